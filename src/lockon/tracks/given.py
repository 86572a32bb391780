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
_SYNONYMS = {synonym: name for name, synonyms in _NAMES.items() for synonym in synonyms.split()}
_UNDERSTOOD = {*_NAMES, *COLUMNS, *LAST_COLUMNS, "source", "model"}
_HARMLESS = re.compile(r"|unnamed.*|conf.*|area|class.*|categor.*|notes?|comments?")
"""Columns that say neither when a box is nor whose. The first two are data frames' indexes."""
_NUMBER_OR_TIME = re.compile(r"[\d.,:]*\d\s*m?s?|.*\d\.(jpe?g|png|tiff?|bmp)", re.IGNORECASE)


@dataclass(frozen=True)
class Given:
    """A target on one frame, shown by a box, by a point on it or by a mask.

    >>> Given((198, 214, 34, 81), frame=120, id="keeper")
    >>> Given(point=(215, 250), frame="4.8s")
    """

    box: Iterable[float] | None = field(default=None, compare=False)
    frame: int | str | None = None
    """A number, a time such as ``"4.8s"``, or None for the frame that tracking starts at."""
    id: str | None = None
    """Those with one id are one target. One without is a target of its own."""
    point: ArrayLike | None = field(default=None, compare=False, kw_only=True)
    mask: ArrayLike | None = field(default=None, compare=False, repr=False, kw_only=True)
    model: str | Path | None = field(default=None, kw_only=True)
    """The model for this target, if it is not the run's."""
    size: Size | None = field(default=None, kw_only=True, repr=False)
    """The size of the picture that it was drawn on, if that is known."""
    prompt: Prompt = field(init=False, repr=False)

    def __post_init__(self) -> None:
        prompt = Prompt.of(self.box, self.point, self.mask)
        object.__setattr__(self, "prompt", prompt)
        object.__setattr__(self, "box", prompt.box)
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
    return Given(line.box(), frame, line.id() or None, model=line.text("model") or None, size=size)


def read_box_table(path: Path, columns: tuple[str, ...] = ()) -> list[Record]:
    """Read a table with x, y, w, h and ``columns``. Of a track file, take the given rows."""
    lines = [
        line
        for line in read_records(path, (*columns, *"xywh"), _SYNONYMS)
        if line.text("status").lower() not in ("tracked", "lost", "absent")
    ]
    if not lines:
        raise LockonError(f"{path} has no boxes")
    _refuse_unknown_columns(path, lines)
    return lines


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
