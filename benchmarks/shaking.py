"""Real sequences seen through a window that is knocked about, as a drone's or a hand's view is."""

from collections.abc import Iterator
from itertools import islice

import numpy as np
from absences import Episode

from lockon.datasets.sequence import Sequence

_LENGTH, _WINDOW = 240, 0.8
_KNOCK_CHANCE, _KNOCK, _KEPT = 0.2, 0.035, 0.6
"""A knock's spread is in frame widths per frame. Each frame keeps a share of the last's speed."""


def shaken(sequences: list[Sequence], seed: int = 0) -> Iterator[Episode]:
    """The window holds the target wherever it can."""
    for number, sequence in enumerate(sequences):
        rng, recording = np.random.default_rng([seed, number, 1]), sequence.open()
        window = (np.array(recording.size) * _WINDOW).astype(int)
        room = recording.size - window
        corner, speed, episode = room / 2, np.zeros(2), Episode("shaken", [], [])
        for n, frame in enumerate(islice(recording.frames(), _LENGTH)):
            knock = rng.normal(0, _KNOCK * recording.size[0], 2) * (rng.random() < _KNOCK_CHANCE)
            speed, box = _KEPT * speed + knock, sequence.box(n)
            corner = np.clip(corner + speed, box.corners[2:] - window, box[:2]).clip(0, room)
            (left, top), (right, bottom) = corner.astype(int), corner.astype(int) + window
            episode.frames.append(frame.rgb()[top:bottom, left:right].copy())
            episode.boxes.append(box.moved(-left, -top))
        yield episode
