"""Changes to a target. None deletes a tracked row: it marks the frames to be tracked again."""

from dataclasses import replace

import numpy as np

from lockon.core.mask import Bools
from lockon.core.prompt import Prompt
from lockon.planning.spans import Marks, Span
from lockon.projects.project import Project, Target
from lockon.studio.corrections import correction_of
from lockon.tracks.table import Row
from lockon.tracks.track import stretches


def with_prompt(target: Target, prompt: Prompt, given: Row, plain: bool) -> Target:
    """Mark where the target is. ``given`` is the row that the prompt selected.

    Unless it is in ``plain`` view, the mark reaches only as far as the rows beside it are in doubt.
    """
    frame = given.frame
    marks, track = {**target.marks, frame: prompt}, target.track.updated([given])
    new = replace(target, marks=marks, track=track, changed=frozenset())
    pending, corrections = _covered(new) & target.pending, list(target.corrections)
    reach = _reach(target, new)
    reach[list(marks)] = False
    for span in _beside(new, frame) if target.marks.get(frame) != prompt else ():
        direction, frames = 1 if span.first == frame else -1, span.frames
        correction = correction_of(target, given, direction)
        earlier = next((each for each in corrections if each[:2] == (frame, direction)), None)
        corrections = [each for each in corrections if not each.governs(span)]
        stale, wanted = np.flatnonzero(target.out_of_date[frames]) + span.first, reach[frames]
        if earlier and len(stale):
            corrections.append(earlier._replace(redone=int(np.abs(stale - frame).min()) - 1))
            extent = np.abs(stale - frame).max()
            wanted = wanted & (np.abs(np.arange(len(reach)) - frame) <= extent)[frames]
        elif not len(stale):
            corrections.append(correction)
            if not (plain or correction.refutes):
                wanted = wanted & _in_doubt_beside(target, frame)[frames]
        pending[frames] |= wanted
    pending[frame] = False
    return replace(new, corrections=tuple(corrections)).with_pending(pending)


def with_absence(target: Target, frame: int) -> Target:
    """Mark the target absent from a frame on. That says nothing against any other row."""
    new = _with_marks(target, frame, {**target.marks, frame: None})
    return new.with_pending(_covered(new) & target.pending)


def without_mark(target: Target, frame: int) -> Target:
    """Remove a mark. What was tracked from it, or hidden by it, is tracked again."""
    new = _with_marks(target, frame, {at: mark for at, mark in target.marks.items() if at != frame})
    void, corrections = target.absent.copy(), target.corrections
    for span in _beside(target, frame) if target.marks[frame] else ():
        void[span.frames] = True
    void[list(new.marks)] = False
    for span in new.spans:
        if void[span.frames].any():
            corrections = tuple(each for each in corrections if not each.governs(span))
    pending = _covered(new) & (target.pending | (void & _reach(target, new)))
    return replace(new, corrections=corrections).with_pending(pending)


def with_model(target: Target, model: str, given: list[Row]) -> Target:
    """Change the model. ``given`` are rows that it has selected already."""
    track = target.track.updated(given)
    new = replace(target, model=model, track=track, corrections=(), changed=frozenset())
    return new.with_pending(_covered(new) & _reach(target, new))


def with_exits_agreed(target: Target) -> Target:
    """Take it that the target is gone wherever it is now lost by leaving the picture."""
    return replace(target, exits=tuple(stretches(target.gone | target.left)))


def untracked(target: Target) -> tuple[int, int]:
    """Give the last frame from which ``extended`` finds work forwards, and the first backwards."""
    forwards, backwards = -1, len(target.pending)
    for span in target.spans:
        if len(missing := np.flatnonzero(~target.has_row[span.frames])):
            forwards = max(forwards, span.last if span.before else -1)
            backwards = min(backwards, span.first + (0 if span.after else int(missing[0])))
    return forwards, backwards


def extended(target: Target, frame: int, direction: int) -> Target:
    """Ask for all that is untracked in the spans from ``frame`` to the video's end or beginning."""
    wanted = np.zeros_like(target.pending)
    for span in target.spans:
        if direction > 0:
            wanted[span.frames] = span.before is not None and span.last >= frame
        elif span.after:
            wanted[span.frames] = span.first <= frame
        else:
            wanted[span.first : min(frame, span.last) + 1] = True
    return replace(target, pending=target.pending | (wanted & ~target.has_row))


def stopped(target: Target) -> Target:
    """Give up the frames that were never tracked. Rows that are out of date stay marked."""
    return replace(target, pending=target.out_of_date)


def marks_differ(snapshot: Project, current: Project) -> bool:
    """Whether a target that is in both projects has other marks, or another model."""
    return any(
        (then.marks, then.model) != (now.marks, now.model)
        for then, now in _pairs(snapshot, current)
    )


def with_rows_of(snapshot: Project, current: Project) -> Project:
    """Go back to a snapshot that has the current marks, and keep the current rows."""
    pairs = _pairs(snapshot, current)
    return snapshot.with_targets(
        *(replace(now, name=then.name, colour=then.colour, exits=then.exits) for then, now in pairs)
    )


def restored(snapshot: Project, current: Project) -> Project:
    """Go back to a snapshot and its rows, without losing what was tracked while it was taken."""
    return snapshot.with_targets(*(_filled(then, now) for then, now in _pairs(snapshot, current)))


def _pairs(snapshot: Project, current: Project) -> list[tuple[Target, Target]]:
    shared = [key for key in snapshot.targets if key in current.targets]
    return [(snapshot.targets[key], current.targets[key]) for key in shared]


def _filled(then: Target, now: Target) -> Target:
    """Lend the current rows, as out of date, to the frames that the snapshot was waiting for."""
    waiting = then.pending & ~then.has_row
    rows = now.track.take(waiting[now.track.frames])
    lent = [replace(row, status="tracked") if row.found else row for row in rows]
    corrections = () if lent else then.corrections
    return replace(then, track=then.track.updated(lent), corrections=corrections)


def _with_marks(target: Target, frame: int, marks: Marks) -> Target:
    """Give the target ``marks``, which have no prompt on ``frame``."""
    track = target.track
    if target.marks.get(frame) and target.was_tracked:
        track = track.updated([replace(row, status="tracked") for row in track.at(frame)])
    elif target.marks.get(frame):
        track = track.replaced(target.id, frame, frame)
    return replace(target, marks=marks, track=track, changed=frozenset())


def _beside(target: Target, frame: int) -> list[Span]:
    """Give the spans that a prompt touches. One beyond an absence owes it nothing."""
    return [span for span in target.spans if _touches(span, frame)]


def _touches(span: Span, frame: int) -> bool:
    return (bool(span.before) and span.first == frame) or (
        bool(span.after) and span.last + 1 == frame
    )


def _covered(target: Target) -> Bools:
    covered = np.zeros_like(target.pending)
    for span in target.spans:
        covered[span.frames] = True
    return covered


def _reach(old: Target, new: Target) -> Bools:
    """Give the frames as far as the target has been tracked, or was going to be."""
    return _hull(new.has_row | old.pending) & old.was_tracked


def _in_doubt_beside(target: Target, frame: int) -> Bools:
    unsure = target.doubtful | ~target.has_row
    unsure[frame] = True
    certain = np.cumsum(~unsure)
    return unsure & (certain == certain[frame])


def _hull(flags: Bools) -> Bools:
    """Set everything from the first true value to the last."""
    return np.logical_or.accumulate(flags) & np.logical_or.accumulate(flags[::-1])[::-1]
