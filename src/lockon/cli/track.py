import shlex
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Exit, Option

from lockon.cli import INTERRUPTED
from lockon.cli.common import (
    MODELS,
    Device,
    Fps,
    Overwrite,
    Threads,
    counted,
    progress_bar,
    require,
    say,
)
from lockon.core.errors import LockonError
from lockon.core.files import claiming
from lockon.media import DEFAULT_TIMEOUT

if TYPE_CHECKING:
    from lockon.jobs.outputs import Summary
    from lockon.media.source import Source


def track(
    source: Annotated[
        str,
        Argument(
            help="A video, an image folder, a camera's number, a stream's address, or - for a pipe."
        ),
    ],
    box: Annotated[
        list[str] | None,
        Option(metavar="X,Y,W,H", help="A target on the start frame. Repeat it for more."),
    ] = None,
    point: Annotated[
        list[str] | None,
        Option(metavar="X,Y", help="A target on the start frame, by a point on it. Repeatable."),
    ] = None,
    corners: Annotated[
        list[str] | None,
        Option(
            metavar="X1,Y1,...,X4,Y4",
            help="A plane on the start frame, clockwise from its top left. Repeatable.",
        ),
    ] = None,
    boxes: Annotated[
        Path | None, Option(help="A table of x,y,w,h, and perhaps frame, id, status and model.")
    ] = None,
    start: Annotated[
        str, Option(metavar="FRAME|TIME", help="Where to begin: 250, 10s or 1:05.5.")
    ] = "0",
    end: Annotated[
        str | None, Option(metavar="FRAME|TIME", help="The last frame to track.")
    ] = None,
    backward: Annotated[
        bool, Option("--backward", help="Also track from each first box back to frame 0.")
    ] = False,
    model: Annotated[
        str | None, Option(help=f"{MODELS} Default: swift, or steady with --masks.")
    ] = None,
    output: Annotated[
        Path | None,
        Option(
            "--output",
            "-o",
            help="A .csv, .json or .jsonl file, or - for standard output. Default: NAME.csv here.",
        ),
    ] = None,
    render: Annotated[Path | None, Option(help="Write a video with the boxes drawn in.")] = None,
    masks: Annotated[
        Path | None, Option(help="Write an indexed PNG for each frame into this folder.")
    ] = None,
    boxes_only: Annotated[
        bool, Option("--boxes-only", help="Let a model that outlines skip that work, for speed.")
    ] = False,
    heatmap: Annotated[
        bool, Option("--heatmap", help="Draw the response and attention maps into that video.")
    ] = False,
    show: Annotated[bool, Option("--show", help="Watch in a browser.")] = False,
    lost_threshold: Annotated[
        float | None, Option(help="The score below which a target is lost.")
    ] = None,
    redetect: Annotated[bool, Option(help="Search the whole frame for a lost target.")] = True,
    channel_attention: Annotated[
        bool | None,
        Option(
            "--channel-attention/--no-channel-attention",
            help="Weight channels as in Yuan et al. 2022.",
        ),
    ] = None,
    fps: Fps = None,
    timeout: Annotated[float, Option(help="Seconds to wait for a live source.")] = DEFAULT_TIMEOUT,
    threads: Threads = None,
    device: Device = "cpu",
    overwrite: Overwrite = False,
) -> None:
    """Follow targets through a video, and write their track."""
    from lockon.core.geometry import Box
    from lockon.jobs.outputs import record
    from lockon.media.live import is_live
    from lockon.media.opening import open_source, source_files
    from lockon.media.writer import check_video_name
    from lockon.planning.plan import Plan, check_models
    from lockon.tracking.tracker import MultiTracker
    from lockon.tracks.given import Given, read_given

    live = is_live(source)
    given = [Given(Box.parse(text)) for text in box or ()]
    given += [Given(point=_point(text)) for text in point or ()]
    given += [Given(corners=text) for text in corners or ()]
    given += read_given(boxes) if boxes else []
    check_models(given)
    if not given:
        studio = "" if live else f", or draw one: lockon studio {shlex.quote(source)}"
        raise LockonError(f"give a box with --box X,Y,W,H or a point with --point X,Y{studio}")
    if heatmap and not render:
        raise LockonError("--heatmap draws into a video: add --render FILE")
    if masks and boxes_only:
        raise LockonError("--masks needs the outlines that --boxes-only leaves out")
    if show:
        require("studio", "--show")
    if render:
        check_video_name(render)
    model = model or ("steady" if masks else "swift")
    tracker = MultiTracker(
        model,
        threads,
        device,
        lost_threshold=lost_threshold,
        redetect=redetect,
        channel_attention=channel_attention,
        masks=not boxes_only,
    )
    outlined = [
        not entry.corners and tracker.family(entry.model).outlines
        for entry in given
        if masks and not entry.absent
    ]
    if masks and not any(outlined):
        raise LockonError(f"--masks needs a model that outlines, such as steady; {model} does not")
    if masks and not all(outlined):
        say("the masks leave out the targets whose model does not outline")
    output = output or Path("track.csv" if live else f"{Path(source).resolve().stem}.csv")
    file = None if str(output) == "-" else output
    with ExitStack() as stack:
        footage = stack.enter_context(open_source(source, fps, timeout))
        inputs = [*source_files(footage), boxes]
        stack.enter_context(claiming([file, render], inputs, overwrite))
        if masks:
            _check_masks_folder(masks, [file, render, *inputs], overwrite)
        plan = Plan(footage, given, start, end, backward)
        if show:
            from lockon.studio.preview import previewing

            page = previewing(footage, lambda url: say(f"watch at {url}"))
            plan.watch = stack.enter_context(page)
        with progress_bar("tracking", plan.work) as update:
            summary = record(
                plan,
                tracker,
                file,
                render,
                masks=masks,
                overwrite_masks=overwrite,
                heatmap=heatmap,
                endless=live and source != "-" and not Path(source).is_fifo(),
                advance=lambda: update(advance=1),
            )
        _report(summary, len(plan.targets), footage)


def _point(text: str) -> list[str]:
    from lockon.core.geometry import split_numbers

    numbers = split_numbers(text)
    if len(numbers) != 2:
        raise LockonError(f"a point is two numbers, x,y; got {text!r}")
    return numbers


def _check_masks_folder(folder: Path, others: list[Path | None], overwrite: bool) -> None:
    from lockon.tracks.masks import MASK_NAMES

    place = folder.resolve()
    for path in filter(None, others):
        if path.resolve().is_relative_to(place):
            raise LockonError(f"the masks need a folder of their own, and {path} is in {folder}")
    if not overwrite and folder.is_dir() and any(folder.glob(MASK_NAMES)):
        raise LockonError(f"{folder} holds masks; add --overwrite to replace them")


def _report(summary: "Summary", targets: int, footage: "Source") -> None:
    """Say what was written, and end as the run did."""
    from lockon.media.live import LiveSource

    stop, written = summary.stopped_by, " and ".join(summary.written)
    causes = "; ".join(
        str(error) for error in (stop, *summary.failures) if isinstance(error, LockonError)
    )
    if causes and not written:
        raise LockonError(causes)
    if isinstance(stop, LockonError):
        frames = counted(summary.frames, "frame")
        raise LockonError(f"{causes}; the {frames} before it went to {written}")
    if causes:
        raise LockonError(f"{causes}; wrote {written}")
    if written:
        notes = [describe(summary, targets), footage.timing, f"wrote {written}"]
        if isinstance(footage, LiveSource):
            notes[0] = f"{notes[0]}, {footage.dropped} dropped"
        line = "; ".join(filter(None, notes))
        say(f"stopped: {line}" if stop else line)
    if stop:
        raise Exit(INTERRUPTED)


def describe(summary: "Summary", targets: int) -> str:
    speed = summary.frames / summary.seconds
    return (
        f"{counted(summary.frames, 'frame')}, {counted(targets, 'target')}, lost in "
        f"{summary.lost} of {summary.rows} rows, {speed:.0f} frames/s"
    )
