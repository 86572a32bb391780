"""Targets made from found rows, and from parts of other targets."""

from dataclasses import replace

import numpy as np

from lockon.core.errors import LockonError
from lockon.core.prompt import Prompt
from lockon.projects.project import Target
from lockon.tracks.track import Track, objects, stretches

_LONGEST_OVERLAP = 15
"""Two tracks that share more frames are of two objects."""


def with_found_rows(target: Target, rows: Track) -> Target:
    """Mark it on its first box, and absent before that and after its last row."""
    first, end = int(rows.frames[rows.found][0]), int(rows.frames[-1]) + 1
    length = len(target.pending)
    absences = dict.fromkeys(frame for frame in (0, end) if frame != first and frame < length)
    track = _under(target, rows.span(first, end))
    return _marked(replace(target, marks=absences, track=track), first)


def split(target: Target, new: Target, frame: int) -> tuple[Target, Target]:
    """Hand a target's rows, from a frame on, to one that has none."""
    new = replace(new, marks={0: None}, model=target.model)
    return swapped(target, new, frame)


def swapped(one: Target, other: Target, frame: int) -> tuple[Target, Target]:
    return _spliced(one, other, frame), _spliced(other, one, frame)


def joined(one: Target, other: Target) -> Target:
    """Give the earlier target the later one's rows too."""
    earlier, later = sorted((one, other), key=lambda target: _seen(target)[0])
    frame = int(_seen(later)[0])
    if (_seen(earlier) >= frame).sum() > _LONGEST_OVERLAP:
        raise LockonError(
            f"{earlier.name} goes on after {later.name} begins, at frame {frame}: split it first"
        )
    return _spliced(earlier, later, frame)


def _seen(target: Target) -> np.ndarray:
    return np.flatnonzero(target.frames_where(target.track.found) & ~target.absent)


def _spliced(head: Target, tail: Target, frame: int) -> Target:
    """Give ``head`` all that ``tail`` has from a frame on, in place of its own."""
    later = np.arange(len(head.pending)) >= frame
    marks = {at: mark for at, mark in head.marks.items() if at < frame}
    marks |= {frame: None} | {at: mark for at, mark in tail.marks.items() if at >= frame}
    rows = _under(head, tail.track.span(frame, len(later)))
    exits = np.where(later, tail.gone & ~tail.absent, head.gone & ~head.absent)
    new = replace(
        head,
        marks=marks,
        track=Track.joined([head.track.span(0, frame - 1), rows]),
        pending=np.where(later, tail.pending, head.pending),
        corrections=(),
        exits=tuple(stretches(exits)),
        changed=frozenset(),
    )
    if not (tail.absent[frame] or marks[frame]):
        if frame not in _seen(tail):
            raise LockonError(f"{tail.name} has no box on frame {frame}: choose another frame")
        new = _marked(new, frame)
    before = _seen(head)[_seen(head) < frame]
    if len(before) and not any(mark for at, mark in marks.items() if at < frame):
        new = _marked(new, int(before[-1]))  # these rows were tracked back from a later mark
    if not any(new.marks.values()):
        raise LockonError(f"at frame {frame}, that would leave a target without any box")
    return new


def _under(target: Target, rows: Track) -> Track:
    return replace(rows, ids=objects([target.id] * len(rows)))


def _marked(target: Target, frame: int) -> Target:
    (row,) = target.track.at(frame)
    assert row.box
    given = replace(row, status="given", score=1.0, reason="", candidates=())
    prompt = Prompt.of(corners=row.corners) if row.corners else Prompt(row.box)
    pending = target.pending & (np.arange(len(target.pending)) != frame)
    marks, track = {**target.marks, frame: prompt}, target.track.updated([given])
    return replace(target, marks=marks, track=track, pending=pending)
