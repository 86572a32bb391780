"""Choosing what to track next, and putting the rows that come of it into a project."""

from collections import defaultdict
from dataclasses import replace

import numpy as np

from lockon.core.errors import LockonError
from lockon.core.prompt import Prompt
from lockon.media.source import Frame, Recording
from lockon.planning.schedule import Schedule
from lockon.planning.spans import Mark, Span
from lockon.projects.project import Project, Target
from lockon.tracking.tracker import MultiTracker
from lockon.tracks.packed import pack, unpack
from lockon.tracks.table import Row
from lockon.tracks.track import Track


def next_spans(project: Project) -> list[Span]:
    """Give the earliest spans with pending frames, as far as they touch one another."""
    waiting = [
        span
        for target in project.targets.values()
        for span in target.spans
        if target.pending[span.frames].any()
    ]
    chosen: list[Span] = []
    reached = 0
    for span in sorted(waiting, key=lambda span: span.first):
        if chosen and span.first > reached + 1:
            break
        chosen.append(span)
        reached = max(reached, span.last)
    return chosen


class Run:
    """One schedule for some spans, each tracked from its marks, as the command would track it.

    Other targets are followed beside them, so that they keep off one another's objects. Their
    spans are renewed too where they lie wholly within the run and have no outlines, which would
    be slow. The others are only escorts: they start from a stored box, and their rows are unused.
    """

    def __init__(
        self, project: Project, spans: list[Span], recording: Recording, tracker: MultiTracker
    ) -> None:
        self.spans = spans
        self._kept: list[Span] = []
        first, last = min(span.first for span in spans), max(span.last for span in spans)
        forwards = any(span.forward for span in spans)
        backwards = any(span.backward for span in spans)
        scheduled, asked = [], set(spans)
        for target in project.targets.values():
            for span in target.spans:
                if span in asked or _is_renewed(target, span, first, last, forwards):
                    self._kept.append(span)
                    scheduled.append(span)
                elif escort := _escort(target, span, first, last, forwards, backwards):
                    scheduled.append(escort)
        schedule = Schedule(recording, scheduled, in_order=False)
        self._steps = schedule.steps(tracker, self._advance)
        self._work, self._done = schedule.work or 1, 0
        self._rows: list[Row] = []
        self._read = np.zeros(len(recording), bool)
        self.frame: Frame | None = None
        """The latest one that has its rows."""
        self.exhausted = False

    @property
    def share(self) -> float:
        return min(self._done / self._work, 1.0)

    def step(self) -> None:
        """Track one more frame. Its rows wait for ``deliver``."""
        try:
            settled = next(self._steps)
        except StopIteration:
            self.exhausted = True
            for span in self.spans:
                if len(missed := np.flatnonzero(~self._read[span.frames])):
                    raise LockonError(f"frame {span.first + missed[0]} cannot be decoded") from None
            return
        if settled:
            frame, rows = settled
            self.frame, self._read[frame.index] = frame, True
            self._rows += rows

    def fits(self, project: Project) -> bool:
        """Whether the marks that this run started from still stand."""
        return {span for target in project.targets.values() for span in target.spans}.issuperset(
            self._kept
        )

    def is_wanted(self, project: Project) -> bool:
        return not self.exhausted and any(
            project.targets[int(span.id)].pending[span.frames].any() for span in self.spans
        )

    def deliver(self, project: Project) -> tuple[Project, list[tuple[int, int, int]]]:
        """Put the waiting rows into a project that fits, and say which frames of whom changed."""
        exact, self._rows = Track.of(self._rows), []
        # Rounded as the file rounds them, so that measurements are the same after reopening.
        rows = replace(unpack(pack(exact)), times=exact.times)
        kept = defaultdict(list)
        for span in self._kept:
            kept[span.id].append(span)
        changes = []
        for id, track in rows.by_target().items():
            if id not in kept:
                continue
            target = project.targets[int(id)]
            wanted = np.zeros_like(target.pending)
            for span in kept[id]:
                wanted[span.frames] = True
            wanted &= target.pending | target.has_row
            if len(new := track.take(wanted[track.frames])):
                pending = target.pending.copy()
                pending[new.frames] = False
                target = replace(target, track=target.track.updated(new), pending=pending)
                project = project.with_targets(target)
                changes.append((target.key, int(new.frames[0]), int(new.frames[-1])))
        return project, changes

    def close(self) -> None:
        self._steps.close()

    def _advance(self) -> None:
        self._done += 1


def _is_renewed(target: Target, span: Span, first: int, last: int, forwards: bool) -> bool:
    if span.first < first or span.last > last or (span.forward and not forwards):
        return False
    rows = target.track.span(span.first, span.last)
    return bool((rows.statuses != "given").any() and not any(rows.outlines))


def _escort(
    target: Target, span: Span, first: int, last: int, forwards: bool, backwards: bool
) -> Span | None:
    """Cut a span down to the frames from ``first`` to ``last`` and to the directions in use."""
    if span.last < first or span.first > last:
        return None
    rows = target.track.span(max(span.first, first), min(span.last + 1, last + 1))
    found = list(rows.take(rows.found))
    if len(found) < 2:
        return None
    start, end = (Mark(row.frame, Prompt(row.box)) for row in (found[0], found[-1]))
    before = start if span.before and forwards else None
    after = end if span.after and backwards else None
    if not (before or after):
        return None
    stop = end.frame - 1 if after else min(span.last, last)
    return Span(span.id, start.frame, stop, before, after, "swift")
