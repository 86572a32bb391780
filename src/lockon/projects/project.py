"""A project's data. Nothing here changes once it is made, so a project is also its own snapshot."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from lockon.core.mask import Bools, Mask
from lockon.jobs.matching import footage_of
from lockon.media.source import Recording
from lockon.planning.spans import Marks, Span, spans_of
from lockon.tracking.sam.overlap import separated
from lockon.tracking.step import Result
from lockon.tracks.calibration import Calibration
from lockon.tracks.table import DOUBTFUL, Row
from lockon.tracks.track import Track, objects, stretches


class Correction(NamedTuple):
    """A mark that was put among tracked rows, and is still to be followed in one direction."""

    frame: int
    direction: int
    refutes: bool
    """Whether the row that it replaced was on another object."""
    questioned: int
    """For how many frames the old rows went on with the object of that row."""
    redone: int = 0
    """How many frames have rows from an earlier mark on the same frame."""

    def governs(self, span: Span) -> bool:
        mark = span.before if self.direction > 0 else span.after
        return mark is not None and mark.frame == self.frame


@dataclass(frozen=True)
class Doubt:
    """A stretch of one target's frames that is worth a look."""

    first: int
    last: int
    frame: int
    """The one to look at first."""
    lost: bool
    weight: float
    """How many of its frames are expected to lack a right box."""


@dataclass(frozen=True, eq=False)
class Target:
    """One thing that is followed. Its arrays of bools have an entry for each frame of the video."""

    key: int
    name: str
    colour: str
    model: str | None
    """None for the model that the studio was started with."""
    marks: Marks
    track: Track
    """The latest row for each frame, under the id ``self.id``. Marking frames absent only hides
    their rows, so that they are back when the mark is removed."""
    pending: Bools
    """The frames that are still to be tracked. A row that such a frame has is out of date."""
    corrections: tuple[Correction, ...] = ()
    """Out-of-date rows that none of these governs are replaced, whatever the new ones are."""
    exits: tuple[tuple[int, int], ...] = ()
    """The stretches in which the user agreed that it had left the picture."""
    changed: frozenset[int] = frozenset()
    """The frames whose rows were replaced since its latest edit. The file does not keep them."""

    @property
    def id(self) -> str:
        return str(self.key)

    @cached_property
    def spans(self) -> list[Span]:
        return spans_of(self.id, self.marks, len(self.pending) - 1, self.model)

    @cached_property
    def absent(self) -> Bools:
        absent = np.zeros_like(self.pending)
        for frame in sorted(self.marks):
            absent[frame:] = self.marks[frame] is None
        return absent

    @cached_property
    def gone(self) -> Bools:
        """The frames that are marked absent, or in which it is lost by an exit that was agreed."""
        agreed = np.zeros_like(self.pending)
        for first, last in self.exits:
            agreed[first : last + 1] = True
        return self.absent | (agreed & self.frames_where(self.track.left))

    @cached_property
    def left(self) -> Bools:
        """The frames in which it seems to have left the picture, which is not yet agreed."""
        return self.frames_where(self.track.left) & ~self.gone & ~self.pending

    @cached_property
    def was_tracked(self) -> bool:
        """Whether tracking has been asked for, as opposed to the target having marks alone."""
        return bool(self.pending.any() or (self.track.statuses != "given").any())

    @cached_property
    def outlined(self) -> bool:
        return any(self.track.outlines)

    @cached_property
    def has_row(self) -> Bools:
        return self.frames_where(slice(None))

    @cached_property
    def out_of_date(self) -> Bools:
        return self.pending & self.has_row

    @cached_property
    def doubtful(self) -> Bools:
        """The frames where the target is lost, scores low, or may be another object."""
        track = self.track
        unsure = ~track.found | (track.scores < DOUBTFUL) | track.candidates.astype(bool)
        return self.frames_where(unsure | track.reasons.astype(bool)) & ~self.gone

    @cached_property
    def doubts(self) -> list[Doubt]:
        doubts = []
        for first, last in stretches(self.doubtful):
            rows = self.track.span(first, last)
            lost = rows.frames[~rows.found].tolist()
            weight = np.where(rows.found, 1 - rows.scores, 1).sum()
            doubts.append(Doubt(first, last, min(lost, default=first), bool(lost), float(weight)))
        return doubts

    def correction_in(self, span: Span) -> Correction | None:
        return next((each for each in self.corrections if each.governs(span)), None)

    def with_pending(self, pending: Bools) -> "Target":
        """Set the frames to be tracked, and forget the corrections that have no rows left."""
        stale = pending & self.has_row
        left = (self.correction_in(span) for span in self.spans if stale[span.frames].any())
        return replace(self, pending=pending, corrections=tuple(filter(None, left)))

    def visible_track(self, times: list[float]) -> Track:
        """Give the rows as the user sees them: under the target's name, and absent where marked."""
        absent = (
            Row(frame, times[frame], self.id, None, 0.0, "absent")
            for frame in np.flatnonzero(self.gone).tolist()
        )
        return self.track.updated(absent).renamed(self.id, self.name)

    def frames_where(self, rows: slice | Bools) -> Bools:
        frames = np.zeros_like(self.pending)
        frames[self.track.frames[rows]] = True
        return frames


@dataclass(frozen=True, eq=False)
class Project:
    targets: dict[int, Target] = field(default_factory=dict)
    """By their keys."""
    calibration: Calibration = field(default_factory=Calibration)
    stopped: bool = False
    """Whether the user cancelled the tracking, so that what is pending waits until it is asked."""

    @property
    def colours(self) -> dict[str, str]:
        return {target.name: target.colour for target in self.targets.values()}

    @property
    def out_of_date(self) -> int:
        """How many rows are from before an edit, and have not yet been tracked again."""
        return sum(int(target.out_of_date.sum()) for target in self.targets.values())

    def track(self, recording: Recording) -> Track:
        """Give the rows of all targets, with their names as ids."""
        tracks = [target.visible_track(recording.times) for target in self.targets.values()]
        track = Track.joined([Track.of(footage=footage_of(recording)), *tracks])
        if sum(target.outlined for target in self.targets.values()) < 2:
            return track
        outlines = (outline for _, rows in track.by_frame() for outline in outlines_apart(rows))
        return replace(track, outlines=objects(outlines))

    def with_targets(self, *targets: Target) -> "Project":
        """Add targets, each in place of any with the same key."""
        return replace(self, targets=self.targets | {target.key: target for target in targets})


def outlines_apart(rows: list[Row]) -> list[Mask | None]:
    """Give one frame's outlines with no pixel in two: its targets may not have been tracked
    together."""
    results = {
        row.id: Result(row.outline.box, row.score, True, row.outline) for row in rows if row.outline
    }
    apart = separated(results)
    return [apart[row.id].outline if row.outline else None for row in rows]
