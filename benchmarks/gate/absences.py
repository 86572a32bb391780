"""Real sequences with a seeded absence cut into each: a cover, a pan away, or other footage."""

from collections.abc import Iterator

import numpy as np

from gate.trials import Trial, pictures_of
from lockon.core.geometry import Box
from lockon.core.picture import Picture, Pixels
from lockon.datasets.sequence import Sequence

KINDS = "cover", "pan", "cut"
BEFORE, AWAY, AFTER = 25, 15, 25
_PAN_FRAMES = 4


def _slid(frame: Pixels, scenery: Pixels, shift: np.ndarray) -> Pixels:
    """The picture moved by ``shift``, with other scenery coming into view."""
    (height, width), (dx, dy) = frame.shape[:2], shift.astype(int)
    view = np.roll(scenery, (dy, dx), (0, 1))
    if abs(dx) < width and abs(dy) < height:
        view[max(dy, 0) : height + min(dy, 0), max(dx, 0) : width + min(dx, 0)] = frame[
            max(-dy, 0) : height - max(dy, 0), max(-dx, 0) : width - max(dx, 0)
        ]
    return view


def absences(sequences: list[Sequence], number: int, pictures: list[Picture]) -> Iterator[Trial]:
    """One of each kind for the sequence with this number. The target returns at a random place."""
    sequence, length, gone = sequences[number], BEFORE + AWAY + AFTER, (np.nan,) * 4
    size = np.array(pictures[0].size)
    starts = [
        n for n in range(len(sequence) - length + 1) if sequence.visible[n : n + length].all()
    ]
    for kind in KINDS if starts else ():
        rng = np.random.default_rng([0, number, KINDS.index(kind)])
        start = starts[rng.integers(len(starts))]
        other = sequences[(number + rng.integers(1, len(sequences))) % len(sequences)]
        foreign = [
            np.array(picture.image(pictures[0].size))
            for picture in pictures_of(other.footage, 0, AWAY if kind == "cut" else 1)
        ]
        frames = [np.array(picture.image()) for picture in pictures[start : start + length]]
        boxes = [sequence.box(start + n) for n in range(length)]
        returned = np.array([box.corners for box in boxes[-AFTER:]])
        low, high = (
            np.minimum(-returned[:, :2].min(0), 0),
            np.maximum(size - returned[:, 2:].max(0), 0),
        )
        elsewhere = rng.uniform(low, high).round()
        truth = [
            *boxes[:BEFORE],
            *[gone] * AWAY,
            *(box.moved(*elsewhere) for box in boxes[-AFTER:]),
        ]
        away = np.array([box.corners for box in boxes[BEFORE - _PAN_FRAMES : BEFORE + AWAY]])
        leftwards = away[:, 2].max() < size[0] - away[:, 0].min()
        out = np.array([-away[:, 2].max() - 2 if leftwards else size[0] - away[:, 0].min() + 2, 0])
        for n in range(length):
            if n >= BEFORE + AWAY:
                frames[n] = _slid(frames[n], foreign[0], elsewhere)
            elif kind == "pan" and n > BEFORE - _PAN_FRAMES:
                shift = (out * min(1, (n - BEFORE + _PAN_FRAMES) / _PAN_FRAMES)).round()
                frames[n] = _slid(frames[n], foreign[0], shift)
                truth[n] = boxes[n].moved(*shift) if n < BEFORE else gone
            elif kind == "cut" and n >= BEFORE:
                frames[n] = foreign[n - BEFORE]
            elif kind == "cover" and n >= BEFORE:
                left, top, right, bottom = np.maximum(
                    Box.from_polygon(away[_PAN_FRAMES:]).grown(1.2).corners, 0
                ).astype(int)
                frames[n][top:bottom, left:right] = foreign[0][top:bottom, left:right]
        yield Trial("absences", list(map(Picture.of, frames)), np.array([truth], float))
