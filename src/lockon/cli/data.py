from contextlib import closing
from pathlib import Path
from typing import Annotated

from typer import Argument, Exit, Option

from lockon.cli.common import Workers, counted, progress_bar, say
from lockon.core.errors import LockonError


def data(
    names: Annotated[
        list[str] | None, Argument(help="Sources, or open or research. Default: all of them.")
    ] = None,
    output: Annotated[
        Path | None, Option("--output", "-o", help="The folder for the prepared data.")
    ] = None,
    copies: Annotated[
        Path, Option(help="The folder that holds each repository as OWNER/NAME.")
    ] = Path("copies"),
    check: Annotated[bool, Option("--check", help="Only check the prepared data.")] = False,
    notice: Annotated[
        bool, Option("--notice", help="Print the credits for a model that is trained on them.")
    ] = False,
    manifest: Annotated[Path | None, Option(help="A manifest in place of lockon's own.")] = None,
    workers: Workers = None,
) -> None:
    """Prepare lockon's training data from copies on disk. Without -o, list its sources."""
    from lockon.data.public import credits
    from lockon.data.public.manifest import SHIPPED, read_manifest

    listed = read_manifest(manifest or SHIPPED)
    sources = listed.select(names or [])
    if notice and (output or check):
        raise LockonError("--notice only prints: give it without -o and --check")
    if output is None:
        if check:
            raise LockonError("--check needs the prepared data's folder: give it with -o")
        print(credits.notice(sources).rstrip() if notice else credits.listing(sources))
        return

    from lockon.data.public.prepare import Job, prepare, verify
    from lockon.jobs.workers import Failure, run_jobs

    jobs, failed = [Job(source, listed.commits, output, copies) for source in sources], 0
    outcomes = run_jobs(verify, jobs, 1) if check else run_jobs(prepare, jobs, workers)
    with progress_bar("sources", len(jobs)) as update, closing(outcomes):
        for job, outcome in outcomes:
            update(advance=1)
            if isinstance(outcome, Failure):
                failed += 1
            say(f"{job.source.name}: {outcome.cause if isinstance(outcome, Failure) else outcome}")
    say(f"{counted(len(jobs) - failed, 'source')} ready in {output}, {failed} not")
    if failed:
        raise Exit(1)
