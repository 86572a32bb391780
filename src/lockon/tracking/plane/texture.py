"""Aligning what is printed on a plane, from coarse to fine."""

from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from lockon.aligning.homography import project, similarity
from lockon.aligning.patches import Patches
from lockon.core.geometry import Box, Floats, Size
from lockon.tracking.plane.fitting import Offsets, fit
from lockon.tracking.plane.tiles import MARGIN, Tiles
from lockon.tracking.plane.views import View, is_facing, sides_at, size_at, stretch

_LARGEST_AREA = 160_000
_LEAST_FINE_SIDE, _COARSEST_SIDE = 80, 44
"""A level has room for at least six patches along a side if it is the finest, and else three."""
_COARSE_PATCHES, _FINE_PATCHES = 70, 400
_NOISE = 0.5
"""A mean squared gradient below this shows nothing."""
_ROWS_PER_FREEDOM = 2.5
_NOTHING_COVERED = np.zeros((0, 4))


class Level:
    """The first view from the front, at one resolution."""

    def __init__(self, first: View, pose: Floats, sides: Floats, inset: int) -> None:
        """Patches keep ``inset`` pixels from the sides, where the background mixes in."""
        width, height = map(round, sides)
        self.size = float(np.sqrt(width * height))
        self._canvas: Size = width + 2 * MARGIN, height + 2 * MARGIN
        self._plane = Box(MARGIN + inset, MARGIN + inset, width - 2 * inset, height - 2 * inset)
        self._to_unit = stretch(1 / width, 1 / height) @ similarity((-MARGIN, -MARGIN))
        self._image = first.warped(pose @ self._to_unit, self._canvas)

    def _picked(self, count: int) -> Patches:
        return Patches.pick(self._image, self._plane, _NOTHING_COVERED, count, _NOISE)

    @cached_property
    def _patches(self) -> Patches:
        return self._picked(_COARSE_PATCHES)

    @cached_property
    def _tiles(self) -> Tiles | None:
        centres = self._picked(_FINE_PATCHES).centres
        return Tiles(self._image, centres) if len(centres) else None

    def _in_view(self, view: View, pose: Floats, centres: Floats) -> NDArray[np.bool_]:
        reach = 8 * np.array([[-1, -1], [1, -1], [1, 1], [-1, 1]])
        corners = project(pose @ self._to_unit, centres[:, None] + reach)
        return np.asarray(((corners > 0) & (corners < view.size)).all((1, 2)))

    def approach(self, view: View, pose: Floats) -> Floats:
        """Improve a pose that is out by up to three of this level's pixels."""
        to_frame, patches = pose @ self._to_unit, self._patches
        if not len(patches.centres):
            return pose
        image = view.warped(to_frame, self._canvas)
        found = patches.match(image, np.eye(3), Box(0, 0, *self._canvas), _NOTHING_COVERED)
        rows = self._in_view(view, pose, found.sources)
        freedom = min(8, int(rows.sum() / _ROWS_PER_FREEDOM) // 2 * 2)
        if not freedom:
            return pose
        distances = ((found.targets - found.sources) * found.normals).sum(1)
        columns = found.sources, found.normals, distances, 0.15 / np.sqrt(found.weights)
        offsets = Offsets.measured(to_frame, *(column[rows] for column in columns))
        # Patches in one part of the plane cannot show how it leans.
        for count in range(freedom, 0, -2):
            better = fit(pose, offsets, count)
            if better.error < np.median(offsets.reaches) and is_facing(better.pose):
                return better.pose
        return pose

    def measure(self, view: View, pose: Floats) -> tuple[Offsets, float]:
        """Give the offsets from a pose that is nearly right, and the share of the tiles in
        view that gave one."""
        if not self._tiles:
            return Offsets.none(), 0
        to_frame, centres = pose @ self._to_unit, self._tiles.centres
        in_view = self._in_view(view, pose, centres)
        tiles, *columns = self._tiles.measure(view.warped(to_frame, self._canvas), in_view)
        share = len(set(tiles.tolist())) / max(in_view.sum(), 1)
        return Offsets.measured(to_frame, centres[tiles], *columns), share


class Texture:
    def __init__(self, first: View, pose: Floats) -> None:
        sides = sides_at(pose)
        sides = np.maximum(sides * min(1, np.sqrt(_LARGEST_AREA / sides.prod())), _LEAST_FINE_SIDE)
        self._levels = [Level(first, pose, sides, 3)]
        while sides.max() > 1.3 * _COARSEST_SIDE:
            sides = np.maximum(sides / 2, _COARSEST_SIDE)
            self._levels.append(Level(first, pose, sides, 1))

    def levels(self, pose: Floats) -> list[Level]:
        """From fine to coarse, without those that are finer than the frame shows the plane."""
        finest = max(1.6 * size_at(pose), 1.6 * _LEAST_FINE_SIDE)
        return [level for level in self._levels if level.size <= finest] or self._levels[-1:]
