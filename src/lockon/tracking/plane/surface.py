"""A plane's first view, and its alignment with a frame from a guess at its pose."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from lockon.core.geometry import Box, Floats
from lockon.tracking.plane.features import Finder
from lockon.tracking.plane.fitting import Offsets, fit
from lockon.tracking.plane.rim import Rim
from lockon.tracking.plane.texture import Level, Texture
from lockon.tracking.plane.views import View, corners_at, is_facing, pose_of, size_at

_LEAST_OFFSETS, _LEAST_SHARE, _LEAST_CONSENSUS = 14, 0.27, 0.5
_ROUNDS, _SETTLED = 4, 0.25
"""Offsets are measured again until a round moves them by less than this many pixels."""
_TOLERANCE, _TOLERANCE_BY_SIZE = 2.0, 0.01
"""A corner is on target within two pixels, or this share of the plane's size if that is more."""
_LARGEST_NOISE = 0.4
_SHARP = 0.17
"""The usual error of a tile, in its pixels, above which a coarser level is measured too."""
_EXACT = 0.08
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
    by_edges: bool = False

    @property
    def score(self) -> float:
        """The chance that the worst corner is on target."""
        return 1 - math.exp(-1 / max(self.error, 1e-3) ** 2)

    @property
    def exact(self) -> bool:
        return self.error < _EXACT

    def steadied(self, earlier: Floats) -> "Alignment":
        """Take only a part of a move that is no larger than the noise, so that rest stays rest."""
        before, after = corners_at(earlier), corners_at(self.pose)
        noise = min(3 * self.error * _tolerance(self.pose), _LARGEST_NOISE) + 1e-9
        share = np.clip((np.abs(after - before).max() / noise) ** 2, 0.2, 1)
        return replace(self, pose=pose_of(before + share * (after - before)))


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
        return _settled(levels, view, pose)

    def _by_rim(self, rim: Rim, view: View, guess: Guess) -> Alignment | None:
        pose = rim.approach(view.picture, guess.pose, widely=guess.coarse is None)
        for _ in range(_ROUNDS):
            if pose is None or (offsets := rim.measure(view.picture, pose)) is None:
                return None
            if self._textured:
                offsets += self._texture.levels(pose)[0].measure(view, pose)[0]
            fitted = fit(pose, offsets)
            pose = fitted.pose if is_facing(fitted.pose) else None
            if pose is not None and fitted.moved < 1:
                is_whole = rim.is_whole(view.picture, pose)
                return Alignment(pose, fitted.error / _tolerance(pose), True) if is_whole else None
        return None


def _tolerance(pose: Floats) -> float:
    return max(_TOLERANCE, _TOLERANCE_BY_SIZE * size_at(pose))


def _settled(levels: list[Level], view: View, pose: Floats) -> Alignment | None:
    used = 1
    for _ in range(_ROUNDS):
        measured = [level.measure(view, pose) for level in levels[:used]]
        # Blur leaves little at the finest level, and the next one has what it does leave.
        if used == 1 and len(levels) > 1 and not _is_sharp(*measured[0]):
            measured.append(levels[1].measure(view, pose))
            used = 2
        offsets = sum((offsets for offsets, _ in measured), Offsets.none())
        if len(offsets) < _LEAST_OFFSETS or max(share for _, share in measured) < _LEAST_SHARE:
            return None
        fitted = fit(pose, offsets)
        pose = fitted.pose
        enough = max(_LEAST_OFFSETS, _LEAST_CONSENSUS * len(offsets))
        if not is_facing(pose) or fitted.agreeing.sum() < enough:
            return None
        if fitted.moved < _SETTLED + fitted.error:
            return Alignment(pose, fitted.error / _tolerance(pose))
    return None


def _is_sharp(offsets: Offsets, share: float) -> bool:
    return share > _LEAST_SHARE and float(np.median(offsets.errors / offsets.reaches)) < _SHARP
