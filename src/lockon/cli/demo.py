from pathlib import Path
from statistics import fmean
from typing import TYPE_CHECKING, Annotated

from typer import Option

from lockon.cli.common import ModelName, Overwrite, say
from lockon.cli.track import describe
from lockon.core.files import claiming

if TYPE_CHECKING:
    from lockon.core.geometry import Box
    from lockon.tracking.tracker import MultiTracker


def demo(
    output: Annotated[Path, Option("--output", "-o", help="The folder to write to.")] = Path(
        "lockon-demo"
    ),
    model: ModelName = "swift",
    overwrite: Overwrite = False,
) -> None:
    """Track a real clip and a drawn one, and write samples to try."""
    from lockon.tools import samples
    from lockon.tools.demo import write_demo
    from lockon.tracking.tracker import MultiTracker
    from lockon.tracks.file import read_track

    tracker = MultiTracker(model)
    output.mkdir(parents=True, exist_ok=True)
    real = [output / name for name in ("box.mp4", "box.csv", "box-tracked.mp4")]
    drawn = [output / name for name in ("clip.mp4", "track.csv", "tracked.mp4")]
    with claiming([*real, *drawn, *(output / name for name in samples.WRITERS)], [], overwrite):
        samples.write_real(real[0])
        _follow(tracker, samples.REAL_BOX, *real)
        truth = write_demo(drawn[0])
        assert truth[0] is not None
        tracker.clear()
        _follow(tracker, truth[0], *drawn)
        for name, write in samples.WRITERS.items():
            write(output / name)
    pairs = list(zip(read_track(drawn[1]), truth, strict=True))
    overlap = fmean(true.iou(row.measured) if row.measured else 0 for row, true in pairs if true)
    hidden = [not row.found for row, true in pairs if not true]
    print(f"mean overlap with the drawn clip's known path from the box {truth[0]}: {overlap:.2f}")
    print(
        f"reported lost in {sum(hidden)} of the {len(hidden)} frames in which the target "
        "is mostly hidden"
    )


def _follow(tracker: "MultiTracker", box: "Box", clip: Path, table: Path, rendered: Path) -> None:
    from lockon.jobs.outputs import record
    from lockon.media.video import VideoFile
    from lockon.planning.plan import Given, Plan

    summary = record(Plan(VideoFile(clip), [Given(box)]), tracker, table, rendered)
    if summary.stopped_by or summary.failures:
        raise summary.stopped_by or summary.failures[0]
    say(f"{clip}: {describe(summary, 1)}; wrote {table} and {rendered}")
