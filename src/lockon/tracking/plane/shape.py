"""Whether four edges can be those of the plane.

Any four lines fit some pose, so the straight edge of something in front would pass for a side. What
gives it away is a shape that changes at once, into one that no turn of the plane explains.
"""

import numpy as np

from lockon.aligning.homography import similarity
from lockon.core.geometry import Floats, Size
from lockon.tracking.plane.views import corners_at, size_at, stretch

_FOCAL_LENGTHS = np.geomspace(0.35, 6, 150)
"""In widths of the frame: from an action camera's to a long lens's."""
_STRAIN, _STRAIN_IN_PIXELS = 0.01, 3.0
_JUMP, _JUMP_BY_SIZE = 1.5, 0.006
_LEARNING_RATE = 0.1


class Proportions:
    """The plane's aspect ratio and angle, as its first view gives them through each lens."""

    def __init__(self, first: Floats, size: Size) -> None:
        lenses = [stretch(1 / focal, 1 / focal) for focal in _FOCAL_LENGTHS * max(size)]
        self._to_rays = np.array(lenses) @ similarity(np.divide(size, -2))
        self._first = self._of(first)
        self._usual = np.zeros(len(lenses))
        """The strain of recent poses. It stays small for the lens that the camera has."""

    def _of(self, pose: Floats) -> Floats:
        sides = (self._to_rays @ pose)[..., :2]
        lengths = np.linalg.norm(sides, axis=1)
        return np.c_[sides.prod(2).sum(1) / lengths.prod(1), np.log(lengths[:, 0] / lengths[:, 1])]

    def _strains(self, pose: Floats) -> Floats:
        return np.linalg.norm(self._of(pose) - self._first, axis=1)

    def learn(self, pose: Floats) -> None:
        self._usual += _LEARNING_RATE * (self._strains(pose) - self._usual)

    def allow(self, pose: Floats) -> bool:
        limit = _STRAIN + _STRAIN_IN_PIXELS / size_at(pose) + 2 * self._usual.min()
        return bool((self._strains(pose) + self._usual).min() < limit)


def is_alike(pose: Floats, expected: Floats) -> bool:
    """Whether a shift, a turn and a change of size make one shape the other."""
    seen, known = (corners_at(one) @ (1, 1j) for one in (pose, expected))
    seen, known = seen - seen.mean(), known - known.mean()
    misses = np.abs(seen - known * np.vdot(known, seen) / np.vdot(known, known))
    return bool(misses.max() < _JUMP + _JUMP_BY_SIZE * size_at(pose))
