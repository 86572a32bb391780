from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from lockon.cli.common import require, say


def export(
    folder: Annotated[Path, Argument(help="From `lockon train`, finished or not.")],
    output: Annotated[
        Path | None,
        Option("--output", "-o", help="A new folder for a model to hand on. Default: in place."),
    ] = None,
) -> None:
    """Turn a run's latest checkpoint into a model that needs no torch."""
    require("train", "lockon export")
    from lockon.nn import export as exporting

    say(f"track with --model {exporting.export(folder, output)}")
