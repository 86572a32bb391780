"""The boxes, points and masks that a user gives, and tables of boxes."""

import numbers
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from numpy.typing import ArrayLike

from lockon.core.errors import LockonError
from lockon.core.geometry import Size
from lockon.core.prompt import Prompt
from lockon.tracks.file import COLUMNS, LAST_COLUMNS, read_records
from lockon.tracks.footage import Footage
from lockon.tracks.sheet import Record

_NAMES = {
    "x": "x xpx left",
    "y": "y ypx top",
    "w": "w wpx width widthpx",
    "h": "h hpx height heightpx",
    "frame": "frame frameid frameno framenr framenum framenumber frameidx frameindex",
    "time": "time times timesec seconds",
    "id": "id trackid targetid objectid objid track target",
}
SYNONYMS = {synonym: name for name, synonyms in _NAMES.items() for synonym in synonyms.split()}
_UNDERSTOOD = {*_NAMES, *COLUMNS, *LAST_COLUMNS, "source", "model"}
_TRACKERS = "tracked", "lost"
_HARMLESS = re.compile(r"|unnamed.*|conf.*|area|class.*|categor.*|notes?|comments?")
"""Columns that say neither when a box is nor whose. The first two are data frames' indexes."""
_NUMBER_OR_TIME = re.compile(r"[\d.,:]*\d\s*m?s?|.*\d\.(jpe?g|png|tiff?|bmp)", re.IGNORECASE)


@dataclass(frozen=True)
class Given:
    """A target on one frame, shown by a box, a point on it, a mask or a plane's corners.

    >>> Given((198, 214, 34, 81), frame=120, id="keeper")
    >>> Given(point=(215, 250), frame="4.8s")
    >>> Given(frame=300, id="keeper", absent=True)
    """

    box: Iterable[float] | None = field(default=None, compare=False)
    frame: int | str | None = None
    """A number, a time such as ``"4.8s"``, or None for the frame that tracking starts at."""
    id: str | None = None
    """Those with one id are one target. One without is a target of its own."""
    point: ArrayLike | None = field(default=None, compare=False, kw_only=True)
    mask: ArrayLike | None = field(default=None, compare=False, repr=False, kw_only=True)
    corners: ArrayLike | None = field(default=None, compare=False, kw_only=True)
    absent: bool = field(default=False, kw_only=True)
    """The target is not in the picture, from this frame until its next box."""
    model: str | Path | None = field(default=None, kw_only=True)
    """The model for this target, if it is not the run's."""
    size: Size | None = field(default=None, kw_only=True, repr=False)
    """The size of the picture that it was drawn on, if that is known."""
    origin: str = field(default="", compare=False, kw_only=True, repr=False)
    """The line of a table that it was read from, for messages."""
    prompt: Prompt | None = field(init=False, repr=False)

    def __post_init__(self) -> None:
        shown = self.box, self.point, self.mask, self.corners
        if self.absent and any(way is not None for way in shown):
            raise LockonError("an absent target has no box, point, mask or corners")
        prompt = None if self.absent else Prompt.of(*shown)
        object.__setattr__(self, "prompt", prompt)
        object.__setattr__(self, "box", prompt and prompt.box)
        frame: object = self.frame
        if frame is not None and not isinstance(frame, str):
            if not isinstance(frame, numbers.Real) or frame < 0 or not float(frame).is_integer():
                raise LockonError(
                    f'a frame is a whole number from 0, or a time such as "4.8s"; got {frame!r}'
                )
            object.__setattr__(self, "frame", int(float(frame)))


def given_in(line: Record) -> Given:
    frame: int | str | None = None
    if line.text("frame"):
        frame = line.frame()
    elif ":" in (time := line.text("time")) or time.endswith("s"):
        frame = time.replace(",", ".").replace(" ", "")
    elif time:
        frame = f"{line.number('time'):f}".rstrip("0").rstrip(".") + "s"
    size = None
    if line.text("status") and line.text("footage"):  # a row of a track file
        with line.blamed():
            size = Footage.parse(line.text("footage")).size
    absent = line.text("status").lower() == "absent"
    corners = None if absent else line.corners()
    if line.text("status") and not (absent or corners or line.text("x")):
        raise LockonError(
            f"{line.where} has no box, so its status should be absent, not {line.text('status')!r}"
        )
    box = None if absent or corners else line.box()
    with line.blamed():
        return Given(
            box,
            frame,
            line.id() or None,
            corners=corners,
            absent=absent,
            model=line.text("model") or None,
            size=size,
            origin=line.where,
        )


def read_box_table(path: Path, columns: tuple[str, ...] = ()) -> list[Record]:
    """Read a table with ``columns``, and boxes or corners. Of a track file, take the marks."""
    try:
        lines = list(read_records(path, (*columns, *"xywh"), SYNONYMS))
    except LockonError as for_boxes:
        try:
            lines = list(read_records(path, (*columns, "corners"), SYNONYMS))
        except LockonError:
            raise for_boxes from None
    lines = _marks(lines)
    if not lines:
        raise LockonError(f"{path} has no boxes")
    _refuse_unknown_columns(path, lines)
    return lines


def _marks(lines: Sequence[Record]) -> list[Record]:
    """Leave out the tracker's rows, and any absence that one of them ends.

    An absence lasts until the next box, so such a one would go on over the target's return.
    """
    if not any(line.text("status").lower() in _TRACKERS for line in lines):
        return list(lines)
    kept, returns = set(), {}
    for line in sorted(lines, key=lambda line: line.frame() if line.text("frame") else 0)[::-1]:
        status, target = line.text("status").lower(), (line.text("source"), line.id())
        if status != "absent":
            returns[target] = status in _TRACKERS
        if not returns.get(target):
            kept.add(line.where)
    return [line for line in lines if line.where in kept]


def _refuse_unknown_columns(path: Path, lines: Sequence[Record]) -> None:
    """Refuse a column that may hold the frames or the ids, if the table has no other that does."""
    header = dict.fromkeys(column for line in lines for column in line.cells)
    timed = "frame" in header or "time" in header
    for column in header:
        if column in _UNDERSTOOD or _HARMLESS.fullmatch(column):
            continue
        filled = [line for line in lines if line.text(column)]
        if filled and not timed:
            if all(_NUMBER_OR_TIME.fullmatch(line.text(column)) for line in filled):
                raise LockonError(
                    f"{path}: the column {column!r} is not understood, and may say where the boxes "
                    "belong. Name it frame, time (in seconds) or id, or add a frame column"
                )
        elif "id" not in header:
            names = {(line.text("source"), line.text(column)) for line in filled}
            if len(names) < len(filled):
                raise LockonError(
                    f"{path}: the column {column!r} is not understood, and may say which boxes "
                    "are of one target. Name it id, or add an id column"
                )


def read_given(path: Path) -> list[Given]:
    return [given_in(line) for line in read_box_table(path)]
