"""The table of commands."""

import typer

from lockon.cli import (
    batch,
    bench,
    convert,
    data,
    demo,
    evaluate,
    export,
    fetch,
    inspect,
    label,
    measure,
    report,
    reproduce,
    studio,
    track,
    train,
    trax,
)

app = typer.Typer(
    help="Follow anything through a video, from one box.",
    add_completion=False,
    no_args_is_help=True,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
)
app.command()(demo.demo)
app.command()(track.track)
app.command()(studio.studio)
app.command()(convert.convert)
app.command()(measure.measure)
app.command()(batch.batch)
app.command()(fetch.fetch)
app.command()(bench.bench)
app.command()(inspect.inspect)
app.command("eval")(evaluate.evaluate)
app.command()(report.report)
app.command()(trax.trax)
app.command()(data.data)
app.command()(label.label)
app.command()(train.train)
app.command()(export.export)
app.command()(reproduce.reproduce)
