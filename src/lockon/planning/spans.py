"""The spans into which a target's marks divide a video, and the passes that each span needs."""

from collections.abc import Mapping
from dataclasses import dataclass
from itertools import groupby, pairwise
from pathlib import Path
from typing import NamedTuple

from lockon.core.prompt import Prompt

Marks = Mapping[int, Prompt | None]
"""What the user said of a target, by frame. None says that it is absent until the next mark."""


class Mark(NamedTuple):
    frame: int
    prompt: Prompt


@dataclass(frozen=True)
class Pass:
    """One run of the tracker on one target, from a mark to frame ``last``, in either direction."""

    id: str
    mark: Mark
    last: int
    model: str | Path | None


@dataclass(frozen=True)
class Span:
    """Frames ``first`` to ``last`` of one target, whose rows come from the same marks.

    A span is tracked forwards from the mark ``before`` it, which is on its first frame, backwards
    from the mark ``after`` it, or both ways.
    """

    id: str
    first: int
    last: int
    before: Mark | None
    after: Mark | None
    model: str | Path | None = None
    """None for the tracker's own model."""

    @property
    def frames(self) -> slice:
        return slice(self.first, self.last + 1)

    @property
    def forward(self) -> Pass | None:
        return Pass(self.id, self.before, self.last, self.model) if self.before else None

    @property
    def backward(self) -> Pass | None:
        last = self.first + 1 if self.before else self.first
        if self.after is None or last > self.last:
            return None
        return Pass(self.id, self.after, last, self.model)


def absences_of(marks: Marks, last: int) -> list[tuple[int, int]]:
    """Give the first frame of each absence, and the first frame after it."""
    runs = groupby(sorted(marks), lambda frame: marks[frame] is None)
    firsts = [*(next(frames) for _, frames in runs), last + 1]
    return [(first, end) for first, end in pairwise(firsts) if marks[first] is None]


def spans_of(
    id: str, marks: Marks, last: int, model: str | Path | None = None, *, backward: bool = True
) -> list[Span]:
    """Divide frames 0 to ``last`` at a target's marks. Frames marked absent are in no span.

    The frames before all marks are a span only with ``backward``. They are tracked from the first
    prompt, through any absence that lies between.
    """
    prompts = {frame: Mark(frame, prompt) for frame, prompt in sorted(marks.items()) if prompt}
    spans = [
        Span(id, frame, following - 1, prompts[frame], prompts.get(following), model)
        for frame, following in pairwise([*sorted(marks), last + 1])
        if frame in prompts
    ]
    if backward and spans and min(marks) > 0:
        spans.insert(0, Span(id, 0, min(marks) - 1, None, spans[0].before, model))
    return spans
