"""The order in which the whole frame is searched for a lost target."""

import math
from collections import deque
from collections.abc import Iterator

import numpy as np

from lockon.core.geometry import Box, Crop, Floats, Size
from lockon.core.picture import Picture
from lockon.motion.likeness import likeliest

_OTHER_SCALE, _LIKELY_TILES = 1.5, 4
_GUESSED_SIZES = 20
"""In target sizes: the side of the region that guesses are drawn from at one time."""
_TRIED = 8


def tiles(size: Size, around: Crop, factor: float, margin: float) -> Floats:
    """Rows of x, y and side: crops ``factor`` times as large as ``around`` that cover the frame,
    nearest first.

    Neighbours overlap by the share ``margin`` of their side, so that a target is whole in one.
    """
    axes, side = [], around.side * factor
    for length in size:
        count = max(1, math.ceil((length / side - margin) / (1 - margin)))
        inset = side / 2 if count > 1 else length / 2
        axes.append(np.linspace(inset, length - inset, count))
    across, down = (axis.ravel() for axis in np.meshgrid(*axes))
    order = np.argsort(np.hypot(across - around.cx, down - around.cy), kind="stable")
    return np.column_stack([across[order], down[order], np.full(len(order), side)])


class Scan:
    """Tiles without end: mostly at the target's latest scale, and in between at its first scale, a
    larger one and a smaller one."""

    def __init__(self, size: Size, latest: Crop, first_side: float, margin: float) -> None:
        factors, ratio = [_OTHER_SCALE, 1 / _OTHER_SCALE], first_side / latest.side
        if not 1 / _OTHER_SCALE < ratio < _OTHER_SCALE:
            factors.insert(0, ratio)
        self._likely = tiles(size, latest, 1, margin)
        self._others = np.vstack([tiles(size, latest, factor, margin) for factor in factors])
        self._patch_size, self._count = latest.size, 0

    def advance(self) -> Crop:
        rounds, turn = divmod(self._count, _LIKELY_TILES + 1)
        self._count += 1
        if turn < _LIKELY_TILES:
            x, y, side = self._likely[(rounds * _LIKELY_TILES + turn) % len(self._likely)].tolist()
        else:
            x, y, side = self._others[rounds % len(self._others)].tolist()
        return Crop(x, y, side, self._patch_size)


class Guesses:
    """Places whose colours are laid out as the target's were, for the network to try first."""

    def __init__(self, size: Size, last: Box, wanted: Floats) -> None:
        around = Crop(*last.centre, _GUESSED_SIZES * math.sqrt(last.area), 1)
        self._regions = [
            Crop(x, y, side, 1).region.clipped(size)
            for x, y, side in tiles(size, around, 1, margin=1 / _GUESSED_SIZES).tolist()
        ]
        self._last, self._wanted, self._count = last, wanted, 0
        self._tried: deque[Box] = deque(maxlen=_TRIED)

    def fresh(self, picture: Picture) -> Iterator[Box]:
        """Give the next region's best guesses, less those that were taken lately."""
        region = self._regions[self._count % len(self._regions)]
        self._count += 1
        for box in likeliest(picture, region, self._last, self._wanted):
            if not any(box.grown(1.5).intersection(tried.grown(0.1)) for tried in self._tried):
                self._tried.append(box)
                yield box
        self._tried.clear()
