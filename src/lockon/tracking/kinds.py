"""A detector made from examples: how like one each blob is."""

import math
from collections.abc import Sequence

import numpy as np
from scipy.special import expit

from lockon.core.errors import LockonError
from lockon.core.geometry import Box, Floats
from lockon.core.picture import Picture
from lockon.motion.blobs import BlobFilter, Blobs
from lockon.tracking.association import touching
from lockon.tracking.members import CrowdSettings
from lockon.tracking.settings import TrackingSettings
from lockon.tracks.detections import Detections

LINKED = CrowdSettings(
    followed=0,
    motion=TrackingSettings(wander=0.15, coasting=0.85, crowded_above=1.0),
    covered=1.0,
    confirm_above=8.0,
    patience=25,
    link=100.0,
    size_spread=math.inf,
)
"""Finds are cheap, well placed and alike, so motion alone links them."""

_FULL = 4.0
"""The log odds of a blob that is as good as the examples."""
_WEIGHTS = np.array([6.0, 10.0, 8.0])
"""What it costs to fall short of them in contrast (by powers of ten), enclosure and shape."""
_USUAL = 0.85
"""No blob needs a better enclosure or shape than this."""
_CLEAR, _NOISE_WEIGHT = 5.0, 12.0
"""A blob's contrast should be this many times the noise."""
_SURE, _SPARED, _GENERATIONS = 2.0, 10, 3
"""Finds with these log odds are examples too, but for this percentage of the weakest."""
_FAINTEST = 0.03
"""The share of the example's contrast under which nothing is looked at."""
_APART = 1.8
"""In a blob's standard deviations: a weaker peak that is nearer is a part of it."""


class Kind:
    """All that is like the object in one box."""

    def __init__(self, picture: Picture, box: Box, strictness: float = 0.0) -> None:
        self._filter = found = BlobFilter(picture, box)
        blobs = found.blobs(picture, 0)
        off = blobs.places - complex(*box.centre)
        inside = (abs(off.real) < box.w / 2) & (abs(off.imag) < box.h / 2)
        if not inside.any():
            raise LockonError(f"nothing in the box {box} stands out from what is round it")
        best = np.where(inside, blobs.contrasts * (1 + blobs.enclosure.clip(0)), 0).argmax()
        self._contrast, shape = float(blobs.contrasts[best]), blobs.shapes[best]
        self._shapes = np.array([shape, shape[::-1], found.plain])
        self._bar = np.array([0, np.clip(blobs.enclosure[best], 0.7, _USUAL), _USUAL])
        self._clear = min(_CLEAR, self._contrast / max(blobs.noise, 1e-3) / 2)
        self._box, self._strictness = box, strictness

    def finds(self, picture: Picture) -> tuple[Floats, np.ndarray, Floats]:
        """Give boxes, the axes of their blobs as pairs of x + iy, and their chances."""
        found = self._filter
        blobs = found.blobs(picture, _FAINTEST * self._contrast)
        chances = expit(self._log_odds(blobs) - self._strictness)
        kept = chances >= LINKED.faintest
        places, angles = blobs.places[kept], blobs.angles[kept]
        sides = self._bounds(angles) * self._box[2:] / self._bounds(np.array([found.angle]))
        corners = np.column_stack([places.real, places.imag]) - sides / 2
        axes = np.exp(1j * angles)[:, None] * [found.length, 1j * found.width]
        return np.hstack([corners, sides]), axes, chances[kept]

    def _bounds(self, angles: Floats) -> Floats:
        turns = np.column_stack([np.cos(angles), np.sin(angles)])
        return np.hypot(self._filter.length * turns, self._filter.width * turns[:, ::-1])

    def _log_odds(self, blobs: Blobs) -> Floats:
        """Each frame starts again from the given example, so that the kind cannot drift."""
        contrasts = np.log10(blobs.contrasts / self._contrast)
        shapes = (blobs.shapes @ self._shapes.T).max(1)
        cues, bar = np.column_stack([contrasts, blobs.enclosure, shapes]), self._bar
        clarity = np.log10(blobs.contrasts / max(blobs.noise, 1e-3) / self._clear)
        # What is far stronger than the example is something else too.
        best = _FULL + _NOISE_WEIGHT * clarity.clip(max=0) - _WEIGHTS[0] * (contrasts - 0.7).clip(0)
        for _ in range(1 + _GENERATIONS):
            odds = best + (cues - bar).clip(max=0) @ _WEIGHTS
            if (sure := odds > _SURE).any():
                bar = np.minimum(bar, np.percentile(cues[sure], _SPARED, axis=0))
        # Among equals, the better blob comes first.
        return odds + cues.clip(max=1) @ _WEIGHTS / 100


def detect(kinds: Sequence[Kind], picture: Picture) -> Detections:
    """Give the finds of all kinds, one for each object."""
    parts = zip(*(kind.finds(picture) for kind in kinds), strict=True)
    boxes, axes, chances = map(np.concatenate, parts)
    weaker, better = touching(boxes, boxes)
    places = (boxes[:, :2] + boxes[:, 2:] / 2) @ [1, 1j]
    along = ((places[weaker] - places[better])[:, None] / axes[better]).real
    ranks = chances.argsort().argsort()
    parts_of = (ranks[weaker] < ranks[better]) & (np.hypot(*along.T) < _APART)
    kept = ~np.isin(np.arange(len(boxes)), weaker[parts_of])
    return Detections(boxes[kept], chances[kept])
