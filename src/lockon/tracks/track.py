"""A track: where each target is in each frame, as columns."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import groupby
from operator import attrgetter
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from lockon.core.errors import LockonError
from lockon.core.geometry import Box, Size
from lockon.core.mask import Mask
from lockon.tracks.footage import Footage
from lockon.tracks.table import Row

if TYPE_CHECKING:
    import pandas

_COLUMNS = (
    *("frames", "times", "ids", "boxes", "scores", "statuses"),
    *("outlines", "candidates", "reasons", "corners"),
)
_NO_BOX = (np.nan,) * 4


def objects(values: Iterable[Any]) -> NDArray[np.object_]:
    """Make a column that keeps each value whole, even a tuple."""
    return np.fromiter(values, object)


def data_frame(columns: dict[str, Any]) -> "pandas.DataFrame":
    try:
        import pandas
    except ImportError:
        raise LockonError("to_pandas needs pandas: run pip install pandas") from None
    return pandas.DataFrame(columns)


def stretches(flags: NDArray[np.bool_]) -> list[tuple[int, int]]:
    """Give the first and last index of each run of true values."""
    edges = np.flatnonzero(np.diff(flags, prepend=False, append=False))
    return [(first, end - 1) for first, end in edges.reshape(-1, 2).tolist()]


def _resized(outline: Mask, size: Size) -> Mask | None:
    """Give each new pixel the value of the old pixel under its centre."""
    places, origin = [], []
    for axis in (0, 1):
        start, length = outline.bounds[axis], outline.bounds[axis + 2]
        old = ((np.arange(size[axis]) + 0.5) * outline.size[axis] / size[axis]).astype(int) - start
        places.append(old[(old >= 0) & (old < length)])
        origin.append(int((old < 0).sum()))
    pixels = outline.cropped()[np.ix_(places[1], places[0])]
    return Mask.of(pixels, (origin[0], origin[1]), size)


@dataclass(frozen=True, eq=False)
class Track:
    """A row for each frame and target, in order of frames. No method changes a track.

    >>> track = Track.of(lockon.track("clip.mp4", box=(198, 214, 34, 81)))
    >>> track.target("1").span(0, 99).centres
    >>> track.to_pandas()
    """

    frames: NDArray[np.int64]
    times: NDArray[np.float64]
    ids: NDArray[np.object_]
    boxes: NDArray[np.float64]
    """Rows of x, y, w, h. A lost row holds the tracker's best guess, or NaN."""
    scores: NDArray[np.float64]
    statuses: NDArray[np.object_]
    outlines: NDArray[np.object_]
    """A ``Mask`` or None for each row."""
    candidates: NDArray[np.object_]
    """A tuple of boxes for each row."""
    reasons: NDArray[np.object_]
    corners: NDArray[np.object_]
    """A tuple of a plane's eight numbers, or None, for each row."""
    footage: Footage | None = None

    @classmethod
    def of(cls, rows: Iterable[Row] = (), footage: Footage | None = None) -> "Track":
        ordered = sorted(rows, key=attrgetter("frame"))
        return cls(
            np.array([row.frame for row in ordered], np.int64),
            np.array([row.time for row in ordered], float),
            objects(row.id for row in ordered),
            np.array([row.box or _NO_BOX for row in ordered], float).reshape(-1, 4),
            np.array([row.score for row in ordered], float),
            objects(row.status for row in ordered),
            objects(row.outline for row in ordered),
            objects(row.candidates for row in ordered),
            objects(row.reason for row in ordered),
            objects(row.corners for row in ordered),
            footage,
        )

    @classmethod
    def joined(cls, tracks: Iterable["Track"]) -> "Track":
        """Put tracks of different targets or spans together. The first gives the footage."""
        parts = list(tracks) or [cls.of()]
        columns: dict[str, Any] = {
            name: np.concatenate([getattr(part, name) for part in parts]) for name in _COLUMNS
        }
        whole = replace(parts[0], **columns)
        return whole.take(np.argsort(whole.frames, kind="stable"))

    def __len__(self) -> int:
        return len(self.frames)

    def __iter__(self) -> Iterator[Row]:
        columns = (getattr(self, name).tolist() for name in _COLUMNS)
        for frame, time, id, box, *rest in zip(*columns, strict=True):
            has_box = box[0] == box[0]  # NaN equals nothing
            yield Row(frame, time, id, Box(*box) if has_box else None, *rest)

    def __getitem__(self, number: int) -> Row:
        return next(iter(self.take(np.array([number]))))

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Track):
            return NotImplemented
        return self.footage == other.footage and list(self) == list(other)

    def __repr__(self) -> str:
        return f"<Track of {len(self)} rows; targets {self.targets}>"

    @cached_property
    def targets(self) -> list[str]:
        """The ids, in order of first appearance."""
        return list(dict.fromkeys(self.ids.tolist()))

    @cached_property
    def found(self) -> NDArray[np.bool_]:
        """Which rows are given or tracked."""
        return np.asarray((self.statuses == "given") | (self.statuses == "tracked"))

    @cached_property
    def given(self) -> NDArray[np.bool_]:
        return np.asarray(self.statuses == "given")

    @property
    def left(self) -> NDArray[np.bool_]:
        """Which rows are lost because their target seems to have left the picture."""
        return np.asarray((self.statuses == "lost") & (self.reasons == "left"))

    @property
    def measured(self) -> NDArray[np.float64]:
        """The boxes, with NaN in place of guesses."""
        return np.where(self.found[:, None], self.boxes, np.nan)

    @property
    def centres(self) -> NDArray[np.float64]:
        """The x and y of the middle of each measured box."""
        boxes = self.measured
        return boxes[:, :2] + boxes[:, 2:] / 2

    def due(self, frames: NDArray[np.int64]) -> NDArray[np.int64]:
        """Count the targets that should have a row in each of these frames.

        One that was never given was found, and is due only from its entry to its exit. Of the
        frames before and after the whole track nothing is known, so all are due there.
        """
        entries, exits = self._found_spans
        present = np.searchsorted(entries, frames, "right") - np.searchsorted(exits, frames)
        covered = (frames >= self.frames[0]) & (frames <= self.frames[-1]) if len(self) else False
        return len(self.targets) - np.where(covered, len(entries) - present, 0)

    @cached_property
    def _found_spans(self) -> NDArray[np.int64]:
        spans = [rows.frames[[0, -1]] for rows in self._by_target.values() if not rows.given.any()]
        return np.sort(np.reshape(spans, (-1, 2)), 0).T

    def take(self, rows: slice | NDArray[Any]) -> "Track":
        """Select rows by a slice, by their numbers or by an array of bools."""
        return replace(self, **{name: getattr(self, name)[rows] for name in _COLUMNS})

    def target(self, *ids: str) -> "Track":
        """Select the rows of these targets."""
        wanted = set(ids)
        return self.take(np.array([id in wanted for id in self.ids.tolist()], bool))

    def span(self, first: int, last: int) -> "Track":
        """Select the frames from ``first`` to ``last``, both included."""
        start = np.searchsorted(self.frames, first)
        return self.take(slice(start, np.searchsorted(self.frames, last, "right")))

    def at(self, frame: int) -> list[Row]:
        return list(self.span(frame, frame))

    def by_target(self) -> dict[str, "Track"]:
        return dict(self._by_target)

    @cached_property
    def _by_target(self) -> dict[str, "Track"]:
        rows: dict[str, list[int]] = {}
        for number, id in enumerate(self.ids.tolist()):
            rows.setdefault(id, []).append(number)
        return {id: self.take(np.array(numbers)) for id, numbers in rows.items()}

    def by_frame(self) -> Iterator[tuple[int, list[Row]]]:
        """Give each frame that has rows, with those rows."""
        return ((frame, list(rows)) for frame, rows in groupby(self, attrgetter("frame")))

    def replaced(self, id: str, first: int, last: int, rows: Iterable[Row] = ()) -> "Track":
        """Drop a target's rows from frame ``first`` to ``last``, and put ``rows`` there."""
        new = rows if isinstance(rows, Track) else Track.of(rows)
        if len(new) and (new.targets != [id] or new.frames[0] < first or new.frames[-1] > last):
            raise ValueError(f"the rows are not all of target {id} in frames {first}-{last}")
        dropped = (self.ids == id) & (self.frames >= first) & (self.frames <= last)
        return Track.joined([self.take(~dropped), new])

    def updated(self, rows: Iterable[Row]) -> "Track":
        """Add ``rows``, each in place of any row of the same target and frame."""
        new = rows if isinstance(rows, Track) else Track.of(rows)
        dropped = np.zeros(len(self), bool)
        for id, part in new.by_target().items():
            dropped |= (self.ids == id) & np.isin(self.frames, part.frames)
        return Track.joined([self.take(~dropped), new])

    def renamed(self, old: str, new: str) -> "Track":
        return replace(self, ids=objects(new if id == old else id for id in self.ids.tolist()))

    def resized(self, old: Size, new: Size) -> "Track":
        """Scale all that is in pixels from a picture of one size to another."""
        factors = new[0] / old[0], new[1] / old[1]
        return replace(
            self,
            boxes=self.boxes * np.tile(factors, 2),
            outlines=objects(outline and _resized(outline, new) for outline in self.outlines),
            candidates=objects(
                tuple(box.scaled(*factors) for box in boxes) for boxes in self.candidates
            ),
            corners=objects(
                corners and tuple(np.multiply(corners, factors * 4).tolist())
                for corners in self.corners
            ),
        )

    def with_exits_accepted(self) -> "Track":
        """Mark each target absent wherever it seems to have left the picture."""
        return self.updated(
            Row(row.frame, row.time, row.id, None, 0.0, "absent") for row in self.take(self.left)
        )

    def with_absent(self, *ids: str) -> "Track":
        """Mark these targets absent in all their rows."""
        rows = self.target(*ids)
        return self.updated(Row(row.frame, row.time, row.id, None, 0.0, "absent") for row in rows)

    def without_outlines(self) -> "Track":
        return replace(self, outlines=objects([None] * len(self)))

    def to_pandas(self) -> "pandas.DataFrame":
        """Give the track file's first nine columns, and those of its others that are not empty."""
        columns: dict[str, Any] = {
            "frame": self.frames,
            "time": self.times,
            "id": self.ids,
            **dict(zip("xywh", self.measured.T, strict=True)),
            "score": self.scores,
            "status": self.statuses,
        }
        others = {
            "candidates": self.candidates,
            "outline": self.outlines,
            "reason": self.reasons,
            "corners": self.corners,
        }
        return data_frame(columns | {name: cells for name, cells in others.items() if any(cells)})
