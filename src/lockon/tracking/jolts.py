"""Sudden moves of the camera, by phase correlation of thumbnails."""

from collections import deque
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from lockon.geometry import Floats
from lockon.picture import Picture, Pixels

_SIZE = 128, 96
_TAPER = np.sqrt(np.outer(np.hanning(_SIZE[1]), np.hanning(_SIZE[0]))).astype(np.float32)
_WHITENING = 0.8
"""Short of 1, so that the finest detail, which thumbnails alias, counts for less."""
_CLEAR_PEAK = 9.0
"""In standard deviations. Across a cut, or on a blank scene, a peak is seldom this high."""


@dataclass
class _Glance:
    thumbnail: Pixels
    gap: int

    @cached_property
    def spectrum(self) -> np.ndarray:
        pixels = self.thumbnail.astype(np.float32)
        return np.fft.rfft2((pixels - pixels.mean()) * _TAPER)


class Jolts:
    """Seeing a frame costs next to nothing. The work is done when a jolt is asked for."""

    def __init__(self, picture: Picture) -> None:
        self._size = picture.size
        self._glances = deque([_Glance(picture.thumbnail(_SIZE), 1)] * 2, maxlen=3)

    def see(self, picture: Picture, gap: int) -> None:
        self._glances.append(_Glance(picture.thumbnail(_SIZE), gap))

    def latest(self) -> Floats:
        """How far the scene has just moved, beyond its earlier pace; zero if that is unclear.

        A steady pan is left out, because the target's own velocity already holds it.
        """
        oldest, before, now = self._glances
        if (move := _shift(before, now)) is None:
            return np.zeros(2)
        if (earlier := _shift(oldest, before)) is not None:
            move -= earlier * now.gap / before.gap
        return move * self._size


def _shift(before: _Glance, after: _Glance) -> Floats | None:
    """As a share of the frame's width and height."""
    cross = after.spectrum * before.spectrum.conj()
    surface = np.fft.irfft2(cross / (np.abs(cross) ** _WHITENING + 1e-3))
    if surface.max() <= _CLEAR_PEAK * surface.std():
        return None
    row, column = np.unravel_index(surface.argmax(), surface.shape)
    return (np.divide((column, row), _SIZE) + 0.5) % 1 - 0.5
