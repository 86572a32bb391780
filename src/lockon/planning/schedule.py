"""Tracking a set of spans: one sweep backwards, then one forwards, and the rows that they give."""

from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import closing
from itertools import chain
from typing import cast

from lockon.core.picture import Picture
from lockon.media.source import Frame, Recording, Source
from lockon.media.stack import DiskStack
from lockon.planning.detectors import Search
from lockon.planning.fusing import agree, fuse
from lockon.planning.spans import Span
from lockon.planning.sweep import Settled, sweep
from lockon.tracking.step import Evidence, Result
from lockon.tracking.tracker import MultiTracker
from lockon.tracks.table import Reason, Row, Status

Rows = Generator[tuple[Frame, list[Row]], None, None]
Steps = Generator[tuple[Frame, list[Row]] | None, None, None]
_Stored = DiskStack[tuple[int, dict[str, Result]]]
"""The backward sweep's results, with the number of their frame."""


class Schedule:
    """The two sweeps that track ``spans``.

    With ``in_order``, frames come once each, from the first span's beginning to the last one's
    end. Without, each row comes as soon as it is final, which for a span that is only tracked
    backwards is during the backward sweep; every frame that is read is given, rows or none.
    The forward sweep also makes the ``search`` for targets that nobody gave.
    """

    def __init__(
        self, source: Source, spans: Iterable[Span], *, in_order: bool, search: Search | None = None
    ) -> None:
        self.search = search
        self.source, self._spans, self._in_order = source, list(spans), in_order
        self.evidence: list[Evidence] = []
        """The maps behind the frame that ``run`` has just given, if it was asked for them."""
        self.watch: Callable[[Frame, list[Row]], None] | None = None
        """Is shown each frame as it is read, in either sweep, with rows that may yet be revised."""
        self._backward = [span for span in self._spans if span.backward]
        self._forward = [span for span in self._spans if in_order or span.forward]

    @property
    def work(self) -> int | None:
        """About how many frames the sweeps read."""
        if self.source.expected is None:
            return None
        work = 0
        if self._backward:
            start, end = self._backward_range()
            work += start - end + 1
        if self._forward or self.search:
            start, end = self._forward_range()
            work += min(end + 1, self.source.expected) - start
        return work

    def run(
        self,
        tracker: MultiTracker,
        advance: Callable[[], None] = lambda: None,
        evidence: bool = False,
        pictures: bool = False,
    ) -> Rows:
        """Give frames with their rows. ``advance`` is called for every frame that is read.

        Without ``pictures``, frames that were only tracked backwards are not decoded a second
        time, and come with no pixels.
        """
        with closing(self.steps(tracker, advance, evidence, pictures)) as steps:
            yield from filter(None, steps)

    def steps(
        self,
        tracker: MultiTracker,
        advance: Callable[[], None],
        evidence: bool = False,
        pictures: bool = True,
    ) -> Steps:
        """Do as ``run`` does, and also give None after each frame that has no rows to show yet."""
        stack: _Stored = DiskStack()
        with closing(stack):
            if self._backward:
                yield from self._sweep_back(tracker, stack, advance)
            if self._forward or self.search:
                yield from self._sweep_forward(tracker, stack, advance, evidence, pictures)

    def _show(self, frame: Frame, results: dict[str, Result]) -> None:
        if self.watch:
            self.watch(frame, [row_of(frame, id, result) for id, result in results.items()])

    def _backward_range(self) -> tuple[int, int]:
        passes = [span.backward for span in self._backward if span.backward]
        return max(one.mark.frame for one in passes), min(one.last for one in passes)

    def _forward_range(self) -> tuple[int, int]:
        parts: list[Span | Search] = [*self._forward, *filter(None, [self.search])]
        return min(part.first for part in parts), max(part.last for part in parts)

    def _sweep_back(
        self,
        tracker: MultiTracker,
        stack: _Stored,
        advance: Callable[[], None],
    ) -> Steps:
        passes = [span.backward for span in self._backward if span.backward]
        one_way = [span for span in self._backward if not span.forward]
        watch = self.watch and self._show
        steps = sweep(self.source, passes, tracker, *self._backward_range(), advance, watch=watch)
        with closing(steps):
            for settled in steps:
                if settled is None:
                    yield None
                    continue
                frame, results, _ = settled
                stack.push((frame.index, results))
                if not self._in_order:
                    ids = [span.id for span in one_way if span.first <= frame.index <= span.last]
                    yield frame, [row_of(frame, id, results[id]) for id in ids]

    def _sweep_forward(
        self,
        tracker: MultiTracker,
        stack: _Stored,
        advance: Callable[[], None],
        evidence: bool,
        pictures: bool,
    ) -> Steps:
        passes = [span.forward for span in self._forward if span.forward]
        coming = deque(sorted(self._forward, key=lambda span: span.first))
        places = {id: n for n, id in enumerate(dict.fromkeys(span.id for span in self._forward))}
        current: list[_Merger] = []
        index = -1
        backward: dict[str, Result] = {}
        first, last = self._forward_range()
        starts = [one.mark.frame for one in passes] + ([self.search.first] if self.search else [])
        start = first if pictures else min(starts, default=first)
        watch = self.watch and self._show
        steps = sweep(
            self.source,
            passes,
            tracker,
            start,
            last,
            advance,
            evidence=evidence,
            watch=watch,
            search=self.search,
        )
        with closing(steps):
            for settled in chain(self._without_pictures(range(first, start), advance), steps):
                if settled is None:
                    yield None
                    continue
                frame, forward, self.evidence = settled
                while stack and index < frame.index:
                    index, backward = stack.pop()
                while coming and coming[0].first <= frame.index:
                    current.append(_Merger(coming.popleft()))
                current = [merger for merger in current if frame.index <= merger.span.last]
                current.sort(key=lambda merger: places[merger.span.id])
                rows = [
                    merger.row(frame, forward.get(merger.span.id), backward.get(merger.span.id))
                    for merger in current
                ]
                if self.search:
                    found = sorted(forward.keys() - places.keys(), key=int)
                    rows += [row_of(frame, id, forward[id]) for id in found]
                yield frame, rows

    def _without_pictures(self, numbers: range, advance: Callable[[], None]) -> Iterator[Settled]:
        for index in numbers:
            assert isinstance(self.source, Recording)
            advance()
            frame = Frame(index, self.source.times[index], Picture((), self.source.size))
            yield Settled(frame, {}, [])


class _Merger:
    """Makes a span's rows from the results of its passes, frame by frame."""

    def __init__(self, span: Span) -> None:
        self.span, self._begun = span, False
        self._joined: bool | None = None

    def row(self, frame: Frame, forward: Result | None, backward: Result | None) -> Row:
        span = self.span
        if span.before is None:
            assert backward
            return row_of(frame, span.id, backward)
        assert forward
        # A live source may have dropped the mark's own frame, and then the next one stands for it.
        if not self._begun:
            self._begun = True
            return row_of(frame, span.id, forward, given=True)
        if span.after is None:
            return row_of(frame, span.id, forward)
        assert backward
        if self._joined is None:
            self._joined = agree(forward, backward)
        share = (frame.index - span.first) / (span.after.frame - span.first)
        return row_of(frame, span.id, fuse(forward, backward, share, self._joined))


def row_of(frame: Frame, id: str, result: Result, *, given: bool = False) -> Row:
    place = frame.index, frame.time, id, result.box
    if given:
        return Row(*place, 1.0, "given", result.outline, corners=result.corners)
    status: Status = "tracked" if result.found else "lost"
    return Row(
        *place,
        result.score,
        status,
        result.outline,
        result.candidates,
        cast(Reason, result.reason),
        result.corners,
        result.velocity,
    )
