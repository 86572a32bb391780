"""A plane's first view, and its alignment with a frame from a guess at its pose."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from lockon.core.geometry import Box, Floats
from lockon.tracking.plane.features import Finder
from lockon.tracking.plane.fitting import Fit, Offsets, fit
from lockon.tracking.plane.rim import Rim
from lockon.tracking.plane.texture import Level, Texture
from lockon.tracking.plane.views import View, corners_at, is_facing, pose_of, size_at

_LEAST_OFFSETS, _LEAST_SHARE, _LEAST_CONSENSUS = 14, 0.27, 0.5
_ROUNDS, _SETTLED = 6, 0.25
"""Offsets are measured again until a round moves them by less than this many pixels."""
_TOLERANCE, _TOLERANCE_BY_SIZE = 2.0, 0.01
"""A corner is on target within two pixels, or this share of the plane's size if that is more."""
_LEEWAY, _LASTING = 1.25, 0.4
_AT_REST = 2.0
"""In standard deviations: a smaller move is taken for noise."""
_SHARP = 0.17
"""The usual error of a tile, in its pixels, above which a coarser level is measured too."""
_EXACT = 0.08
"""Texture that places the corners within this share of the tolerance needs no help from edges."""
_CLOSE = 0.25
"""An alignment whose error is a larger share of the tolerance may have stopped short."""


class Guess(NamedTuple):
    pose: Floats
    coarse: int | None = None
    """How many levels above the finest it needs. None is all of them."""


@dataclass(frozen=True)
class Alignment:
    pose: Floats
    covariance: Floats
    """Of the corners' eight coordinates."""
    error: float = 0.0
    """The standard deviation of the worst corner, as a share of the tolerance."""
    support: float = 1.0
    """The share of the texture in view that matches."""
    by_edges: bool = False
    """Whether it rests on four edges, which could be those of something else."""

    @classmethod
    def of(cls, fitted: Fit, support: float, by_edges: bool = False) -> "Alignment":
        """Texture that does not match may be covered, or may show that the pose is wrong, as where
        a pattern repeats. So the less of it matches, the more closely that must fit."""
        error = fitted.error / _tolerance(fitted.pose) / (1 if by_edges else math.sqrt(support))
        return cls(fitted.pose, fitted.covariance, error, support, by_edges)

    @property
    def score(self) -> float:
        """The chance that the worst corner is on target."""
        return 1 - math.exp(-1 / max(self.error, 1e-3) ** 2)

    def is_as_good_as(self, other: "Alignment") -> bool:
        as_exact = self.error < max(_CLOSE, _LEEWAY * other.error)
        return as_exact and _LEEWAY * self.support >= other.support

    def keeps(self, other: "Alignment") -> bool:
        """Whether the texture bears these edges out, as it did ``other``."""
        return self.support >= _LASTING * other.support

    def steadied(self, earlier: Floats) -> "Alignment":
        """Leave out what noise explains of the move from ``earlier``, so that rest stays rest.

        This is a Kalman step. The directions that are measured best say how large the move is.
        """
        before = corners_at(earlier).ravel()
        variances, directions = np.linalg.eigh(self.covariance)
        variances = np.maximum(variances, 1e-9)
        moves = (corners_at(self.pose).ravel() - before) @ directions
        real = np.average(moves**2 - _AT_REST**2 * variances, weights=variances**-2)
        allowed = _AT_REST**2 * np.maximum(max(real, 0), moves**2 - 4 * _AT_REST**2 * variances)
        steps = moves * allowed / (allowed + variances)
        return replace(self, pose=pose_of(before + directions @ steps))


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
        if not self._rim or (found and found.error < _EXACT):
            return found
        if found and found.error < _CLOSE:
            edged = self._by_rim(self._rim, view, found.pose)
        else:
            start = Guess(found.pose) if found else guess
            pose = self._rim.approach(view.picture, start.pose, widely=start.coarse is None)
            edged = None if pose is None else self._by_rim(self._rim, view, pose)
            edged = edged if edged and self._rim.is_whole(view.picture, edged.pose) else None
        if not (edged and found):
            return edged or found
        if edged.error >= found.error or not edged.keeps(found):
            return found
        return replace(edged, by_edges=found.error >= _CLOSE)

    def _by_texture(self, view: View, pose: Floats, coarse: int | None) -> Alignment | None:
        levels = self._texture.levels(pose)
        for level in reversed((levels[1:] or levels)[:coarse]):
            pose = level.approach(view, pose)
        return _settled(levels, view, pose)

    def _by_rim(self, rim: Rim, view: View, pose: Floats) -> Alignment | None:
        for _ in range(_ROUNDS):
            offsets, support = rim.measure(view.picture, pose), 1.0
            if offsets is None:
                return None
            if self._textured:
                printed, support = self._texture.levels(pose)[0].measure(view, pose)
                offsets += printed
            fitted = fit(pose, offsets)
            if not is_facing(pose := fitted.pose):
                return None
            if fitted.moved < 1:
                return Alignment.of(fitted, support, by_edges=True)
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
        support = max(share for _, share in measured)
        if len(offsets) < _LEAST_OFFSETS or support < _LEAST_SHARE:
            return None
        fitted = fit(pose, offsets)
        pose = fitted.pose
        enough = max(_LEAST_OFFSETS, _LEAST_CONSENSUS * len(offsets))
        if not is_facing(pose) or fitted.agreeing.sum() < enough:
            return None
        if fitted.moved < _SETTLED + fitted.error / 2:
            return Alignment.of(fitted, support)
    return None


def _is_sharp(offsets: Offsets, share: float) -> bool:
    return share > _LEAST_SHARE and float(np.median(offsets.errors / offsets.reaches)) < _SHARP
