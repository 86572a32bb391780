"""Running a plan into files: the track, and with it a rendered video and masks."""

import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, closing, contextmanager, suppress
from dataclasses import dataclass, field
from functools import cache, partial
from pathlib import Path
from typing import Any, TextIO

from PIL import Image

from lockon.core.errors import LockonError
from lockon.core.files import (
    Output,
    cannot_write,
    claim,
    free_name,
    new_folder,
    replacing,
    standard_output,
)
from lockon.jobs.glimpses import glimpsed
from lockon.jobs.matching import footage_of
from lockon.media.drawing import Overlay, draw_heat, draw_inset
from lockon.media.source import Frame, Recording
from lockon.media.writer import writing_video
from lockon.planning.plan import Plan
from lockon.tracking.step import Evidence
from lockon.tracking.tracker import MultiTracker
from lockon.tracks.file import WriteRows, form_of, track_writer
from lockon.tracks.masks import MASK_NAMES, mask_indexes, write_mask
from lockon.tracks.table import Row

AddFrame = Callable[[Frame, list[Row]], None]


@dataclass
class Summary:
    frames: int = 0
    rows: int = 0
    lost: int = 0
    targets: set[str] = field(default_factory=set)
    seconds: float = 0.0
    stopped_by: BaseException | None = None
    """Damage, another error or Ctrl-C. The outputs then hold what came before it."""
    written: list[str] = field(default_factory=list)
    """Where the outputs are. Those of a stopped run are beside any earlier ones."""
    failures: list[LockonError] = field(default_factory=list)
    """Why outputs are missing. One that fails stops no other."""


class _NothingToKeep(Exception):
    """The run ended before its first row, so earlier outputs stay as they are."""


class _Writer:
    """One output of a run. If it fails it is given up, and its error is kept."""

    def __init__(self, path: Path | None, opened: AbstractContextManager[AddFrame]) -> None:
        self.path = path
        self.failure: LockonError | None = None
        with ExitStack() as stack:
            self.output = stack.enter_context(claim(path)) if path else None
            self._add = stack.enter_context(opened)
            self._stack = stack.pop_all()

    @contextmanager
    def _noting_failure(self) -> Iterator[None]:
        try:
            yield
        except LockonError as error:
            self.failure = error
        except OSError as error:
            self.failure = cannot_write(self.path or "standard output", error)
        except Exception as error:  # even a fault in drawing must not cost the track
            self.failure = LockonError(f"cannot write {self.path}: {error!r}")

    def add(self, frame: Frame, rows: list[Row]) -> None:
        if self.failure is None:
            try:
                self._add(frame, rows)
            except Exception:
                with self._noting_failure(), self._stack:
                    raise

    def finish(self) -> None:
        with self._noting_failure():
            self._stack.close()

    def __enter__(self) -> "_Writer":
        return self

    def __exit__(self, *details: Any) -> None:
        self._stack.__exit__(*details)

    @property
    def place(self) -> str:
        if self.output and self.output.destination != self.output.path:
            return str(self.output.destination)
        return str(self.path or "standard output")


@contextmanager
def _growing(output: Output) -> Iterator[Path]:
    """Let a live track grow in its place. An earlier one waits beside it until it is whole."""
    path = output.path
    previous = path.rename(free_name(path, "previous")) if path.is_file() else None
    try:
        yield path
    except BaseException:
        if previous:
            output.mark_partial()
        raise
    finally:
        if previous is None:
            output.destination = path
        elif output.destination == path and path.exists():
            previous.unlink()
        else:
            if path.exists():
                path.rename(output.destination)
            previous.rename(path)


@contextmanager
def _track_writer(plan: Plan, path: Path | None) -> Iterator[AddFrame]:
    form, footage = form_of(path) if path else "jsonl", footage_of(plan.source)
    live = not isinstance(plan.source, Recording)
    if path and isinstance(plan.source, Recording):
        footage = glimpsed(footage, plan.source)
    with ExitStack() as stack:

        @cache
        def opened() -> tuple[TextIO, WriteRows]:
            """Open the file when there is a first row to put in it."""
            if path is None:
                file = stack.enter_context(standard_output())
            else:
                placing = _growing(stack.enter_context(claim(path))) if live else replacing(path)
                place = stack.enter_context(placing)
                file = stack.enter_context(place.open("w", encoding="utf-8", newline=""))
            return file, stack.enter_context(track_writer(file, form, footage))

        def add(frame: Frame, rows: list[Row]) -> None:
            if rows:
                file, write = opened()
                write(rows)
                if live or path is None:
                    file.flush()

        yield add


@contextmanager
def _video_writer(plan: Plan, path: Path) -> Iterator[AddFrame]:
    overlay = Overlay()

    def draw(frame: Frame, rows: list[Row], evidence: list[Evidence]) -> Image.Image:
        image = Image.fromarray(frame.rgb())
        for number, maps in enumerate(evidence):
            draw_heat(image, maps.region, maps.response)
            if maps.attention is not None:
                draw_inset(image, maps.attention, number)
        return overlay.draw(image, rows)

    with writing_video(path, plan.source) as add:
        yield lambda frame, rows: add(frame.time, partial(draw, frame, rows, list(plan.evidence)))


@contextmanager
def _mask_writer(plan: Plan, path: Path, overwrite: bool) -> Iterator[AddFrame]:
    indexes = mask_indexes(plan.targets)
    with new_folder(path, MASK_NAMES if overwrite else None) as folder:
        yield lambda frame, rows: write_mask(folder, frame.index, rows, indexes, plan.source.size)


def record(
    plan: Plan,
    tracker: MultiTracker,
    output: Path | None,
    render: Path | None = None,
    *,
    masks: Path | None = None,
    overwrite_masks: bool = False,
    heatmap: bool = False,
    endless: bool = False,
    advance: Callable[[], None] = lambda: None,
) -> Summary:
    """Write the track to ``output``, or as JSON Lines to standard output if that is None.

    An ``endless`` source, such as a camera, is ended by Ctrl-C, and its outputs are then whole.
    """
    summary, began = Summary(), time.perf_counter()
    with suppress(_NothingToKeep), ExitStack() as stack:
        run = plan.run(tracker, advance, evidence=heatmap, pictures=bool(render))
        frames = stack.enter_context(closing(run))
        writers = [stack.enter_context(_Writer(output, _track_writer(plan, output)))]
        if masks:
            opened = _mask_writer(plan, masks, overwrite_masks)
            writers.append(stack.enter_context(_Writer(masks, opened)))
        if render:
            writers.append(stack.enter_context(_Writer(render, _video_writer(plan, render))))
        try:
            for frame, rows in frames:
                summary.frames += 1
                summary.rows += len(rows)
                summary.targets.update(row.id for row in rows)
                summary.lost += sum(row.status == "lost" for row in rows)
                for writer in writers:
                    writer.add(frame, rows)
                if failure := writers[0].failure:
                    raise failure
        except (LockonError, KeyboardInterrupt) as stop:
            summary.stopped_by = stop
        if not summary.rows:
            raise _NothingToKeep
        whole = endless and isinstance(summary.stopped_by, KeyboardInterrupt)
        for writer in writers:  # the track first, so that it is safe whatever becomes of the rest
            if summary.stopped_by and not whole and writer.output:
                writer.output.mark_partial()
            writer.finish()
            if writer.failure is None:
                summary.written.append(writer.place)
            elif writer.failure is not summary.stopped_by:
                summary.failures.append(writer.failure)
    summary.seconds = time.perf_counter() - began
    return summary
