"""Choosing what to track next, and putting the rows that come of it into a project."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from lockon.core.errors import LockonError
from lockon.core.mask import Bools
from lockon.core.prompt import Prompt
from lockon.media.source import Frame, Recording
from lockon.planning.schedule import Schedule
from lockon.planning.spans import Mark, Span
from lockon.projects.project import Project, Target
from lockon.studio.corrections import Repair
from lockon.tracking.tracker import MultiTracker
from lockon.tracks.packed import pack, unpack
from lockon.tracks.table import Row
from lockon.tracks.track import Track


def next_spans(project: Project) -> list[Span]:
    """Give the span of a correction, or else the earliest that are pending and touch each other."""
    for target in project.targets.values():
        for span in reversed(target.spans):
            if target.correction_in(span):
                return [span]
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

    A correction's span is tracked from that mark alone. Other targets are followed beside them as
    escorts, so that they keep off one another's objects: those start from a stored box, and their
    rows are unused.
    """

    def __init__(
        self, project: Project, spans: list[Span], recording: Recording, tracker: MultiTracker
    ) -> None:
        self.spans = spans
        correction = project.targets[int(spans[0].id)].correction_in(spans[0])
        self._repair = Repair(spans[0], correction) if correction else None
        self._tracked = [self._repair.span] if self._repair else spans
        self._asked = defaultdict(list)
        for span in self._tracked:
            self._asked[span.id].append(span)
        schedule = Schedule(
            recording, [*self._tracked, *_escorts(project, spans, self._tracked)], in_order=False
        )
        schedule.watch = self._see
        self._steps = schedule.steps(tracker, self._advance)
        self._work, self._done = schedule.work or 1, 0
        self._rows: list[Row] = []
        self._read = np.zeros(len(recording), bool)
        self.newest: tuple[Frame, list[Row]] | None = None
        """The frame that was read last, with rows that may yet be revised."""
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
            for span in self._tracked:
                if len(missed := np.flatnonzero(~self._read[span.frames])):
                    raise LockonError(f"frame {span.first + missed[0]} cannot be decoded") from None
            return
        if settled:
            frame, rows = settled
            self._read[frame.index] = True
            self._rows += filter(self._is_asked, rows)

    def fits(self, project: Project) -> bool:
        """Whether the marks that this run started from still stand."""
        return {span for target in project.targets.values() for span in target.spans}.issuperset(
            self.spans
        )

    def is_wanted(self, project: Project) -> bool:
        if self.exhausted or (self._repair and self._repair.spent):
            return False
        return any(project.targets[int(span.id)].pending[span.frames].any() for span in self.spans)

    def deliver(self, project: Project) -> tuple[Project, list[tuple[int, int, int]]]:
        """Put the waiting rows into a project that fits, and say which frames of whom changed."""
        exact, self._rows = Track.of(self._rows), []
        # Rounded as the file rounds them, so that measurements are the same after reopening.
        rows = replace(unpack(pack(exact)), times=exact.times)
        changes = []
        for id, track in rows.by_target().items():
            target = project.targets[int(id)]
            new, settled = self._settle(target, track)
            if not settled.any():
                continue
            changed = target.changed.union(new.frames[target.has_row[new.frames]].tolist())
            target = replace(target, track=target.track.updated(new), changed=changed)
            project = project.with_targets(target.with_pending(target.pending & ~settled))
            first, last = np.flatnonzero(settled)[[0, -1]].tolist()
            changes.append((target.key, first, last))
        return project, changes

    def close(self) -> None:
        self._steps.close()

    def _advance(self) -> None:
        self._done += 1

    def _see(self, frame: Frame, rows: list[Row]) -> None:
        self.newest = frame, list(filter(self._is_asked, rows))

    def _is_asked(self, row: Row) -> bool:
        return any(span.first <= row.frame <= span.last for span in self._asked[row.id])

    def _settle(self, target: Target, rows: Track) -> tuple[Track, Bools]:
        """Choose the rows that a target takes, and the frames that are then no longer pending."""
        if self._repair:
            in_order = list(rows)[:: self._repair.correction.direction]
            kept, settled = self._repair.settle(target, in_order)
            return Track.of(kept), settled
        settled = np.zeros_like(target.pending)
        settled[rows.frames] = target.pending[rows.frames]
        return rows.take(settled[rows.frames]), settled


def _escorts(project: Project, asked: list[Span], tracked: list[Span]) -> Iterator[Span]:
    first, last = min(span.first for span in tracked), max(span.last for span in tracked)
    forwards = any(span.forward for span in tracked)
    backwards = any(span.backward for span in tracked)
    for target in project.targets.values():
        for span in [span for span in target.spans if span not in asked]:
            if escort := _escort(target, span, first, last, forwards, backwards):
                yield escort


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
    before, after = start if forwards else None, end if backwards else None
    stop = end.frame - 1 if after else min(span.last, last)
    return Span(span.id, start.frame, stop, before, after, "swift")
