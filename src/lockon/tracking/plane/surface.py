"""A plane's first view, and its alignment with a frame from a guess at its pose."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from lockon.core.geometry import Box, Floats
from lockon.tracking.plane.features import Finder
from lockon.tracking.plane.fitting import Offsets, fit
from lockon.tracking.plane.rim import Rim
from lockon.tracking.plane.texture import Level, Texture
from lockon.tracking.plane.views import View, is_facing, size_at

_LEAST_OFFSETS, _LEAST_SHARE, _LEAST_CONSENSUS = 14, 0.12, 0.5
_ROUNDS, _SETTLED = 4, 0.15
"""Offsets are measured again until a round moves them by less than this many pixels."""
_TOLERANCE, _TOLERANCE_BY_SIZE = 1.0, 0.005
"""A corner is on target within a pixel, or this share of the plane's size if that is more."""
_EXACT = 0.15
"""Texture that places the corners within this share of the tolerance needs no help from edges."""


class Guess(NamedTuple):
    pose: Floats
    coarse: int | None = None
    """How many levels above the finest it needs. None is all of them."""


@dataclass(frozen=True)
class Alignment:
    pose: Floats
    error: float
    """The standard deviation of the worst corner, as a share of the tolerance."""

    @property
    def score(self) -> float:
        """The chance that the worst corner is on target."""
        return 1 - math.exp(-1 / max(self.error, 1e-3) ** 2)

    @property
    def exact(self) -> bool:
        return self.error < _EXACT


class Surface:
    def __init__(self, first: View, pose: Floats) -> None:
        self._first = first, pose
        self._texture = Texture(first, pose)
        self._rim = Rim.of(first.picture, pose)
        self._textured = self._by_texture(first, pose, 0) is not None

    @property
    def can_be_held(self) -> bool:
        return self._textured or self._rim is not None

    @cached_property
    def _finder(self) -> Finder:
        """It is made when the plane is first lost."""
        return Finder(*self._first)

    def sought(self, view: View, region: Box, like: Floats) -> Iterator[Guess]:
        """Look for the plane anywhere in a region. ``like`` is a pose of about its size."""
        if self._textured:
            yield from (Guess(pose, 2) for pose in self._finder.poses(view, region, size_at(like)))
        if self._rim:
            yield from map(Guess, self._rim.poses(view.picture, region, like))

    def align(self, view: View, guess: Guess) -> Alignment | None:
        if not is_facing(guess.pose):
            return None
        found = self._by_texture(view, *guess) if self._textured else None
        if self._rim and not (found and found.exact):
            by_rim = self._by_rim(self._rim, view, Guess(found.pose, 0) if found else guess)
            if by_rim and (not found or by_rim.error < found.error):
                return by_rim
        return found

    def _by_texture(self, view: View, pose: Floats, coarse: int | None) -> Alignment | None:
        levels = self._texture.levels(pose)
        for level in reversed((levels[1:] or levels)[:coarse]):
            pose = level.approach(view, pose)
        found = _settled(levels[:1], view, pose)
        if len(levels) == 1 or (found and found.exact):
            return found
        # Blur leaves little at the finest level, and the next one has what it does leave.
        return _settled(levels[:2], view, found.pose if found else pose) or found

    def _by_rim(self, rim: Rim, view: View, guess: Guess) -> Alignment | None:
        pose = rim.approach(view.picture, guess.pose, widely=guess.coarse is None)
        if pose is None or (offsets := rim.measure(view.picture, pose)) is None:
            return None
        if self._textured:
            offsets += self._texture.levels(pose)[0].measure(view, pose)[0]
        fitted = fit(pose, offsets)
        if not is_facing(fitted.pose):
            return None
        return Alignment(fitted.pose, fitted.error / _tolerance(pose))


def _tolerance(pose: Floats) -> float:
    return max(_TOLERANCE, _TOLERANCE_BY_SIZE * size_at(pose))


def _settled(levels: list[Level], view: View, pose: Floats) -> Alignment | None:
    for _ in range(_ROUNDS):
        measured = [level.measure(view, pose) for level in levels]
        offsets = sum((offsets for offsets, _ in measured), Offsets.none())
        if len(offsets) < _LEAST_OFFSETS or max(share for _, share in measured) < _LEAST_SHARE:
            return None
        fitted = fit(pose, offsets)
        pose = fitted.pose
        if not is_facing(pose):
            return None
        if fitted.moved < _SETTLED + fitted.error:
            break
    else:
        return None
    agreeing = fitted.agreeing.sum()
    if agreeing < max(_LEAST_OFFSETS, _LEAST_CONSENSUS * len(offsets)):
        return None
    return Alignment(pose, fitted.error / _tolerance(pose))
