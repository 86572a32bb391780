"""What follows from a path. Arrays have time as their first axis, and NaN for what is unknown."""

import numpy as np
from numpy.typing import NDArray
from scipy.ndimage import median_filter

from lockon.core.geometry import Floats

_LARGEST_SLIP = 0.5
"""Radians. A step that differs by more from those round it is a slip to a like side of a shape."""


def distance_travelled(
    times: Floats, positions: Floats, speeds: Floats, joined: NDArray[np.bool_]
) -> Floats:
    """Give the length of the path so far. Only ``joined`` steps count, and each for no more than
    the speed allows: where two smoothed pieces meet, their ends differ by the noise."""
    steps = np.linalg.norm(np.diff(positions, axis=0), axis=1)
    steps = np.fmin(steps, 1.2 * np.maximum(speeds[1:], speeds[:-1]) * np.diff(times))
    return np.where(
        np.isnan(positions[:, 0]), np.nan, np.r_[0, np.where(joined, steps, 0).cumsum()]
    )


def magnitude(vectors: Floats, errors: Floats) -> tuple[Floats, Floats]:
    """Give the vectors' lengths, and their errors from the independent errors of the axes."""
    lengths = np.linalg.norm(vectors, axis=1)
    shares = (vectors**2 + 1e-30) / (lengths[:, None] ** 2 + 2e-30)
    return lengths, np.sqrt((shares * errors**2).sum(1))


def durations(times: Floats, joined: NDArray[np.bool_]) -> Floats:
    """Give the time that each sample stands for: half of the way to each joined neighbour."""
    halves = np.diff(times) / 2 * joined
    return np.r_[0, halves] + np.r_[halves, 0]


def inside(points: Floats, corners: Floats) -> NDArray[np.bool_]:
    """Mark the points in a polygon, by the even-odd rule."""
    x, y = points.T
    within = np.zeros(len(points), bool)
    for (x1, y1), (x2, y2) in zip(corners, np.roll(corners, 1, 0), strict=True):
        if y1 != y2:
            within ^= ((y1 > y) != (y2 > y)) & (x < x1 + (y - y1) * (x2 - x1) / (y2 - y1))
    return within


def facing(axes: Floats, velocities: Floats) -> Floats:
    """Turn a long body's axis, an angle that points to either end, into the way that it faces.

    The same end stays in front while the axis is known, and it is the one that mostly leads.
    """
    headings = np.full(len(axes), np.nan)
    known = np.flatnonzero(np.isfinite(axes))
    for run in np.split(known, np.flatnonzero(np.diff(known) > 3) + 1):
        angles = np.unwrap(axes[run], period=np.pi)
        advance = np.nansum(np.c_[np.cos(angles), np.sin(angles)] * velocities[run])
        headings[run] = angles + (np.pi if advance < 0 else 0)
    return np.arctan2(np.sin(headings), np.cos(headings))


def rotation(times: Floats, turns: Floats, stretch: Floats) -> Floats:
    """Give how far a target has turned in degrees since its first row, from its ``turns`` in each
    frame and the matrices that take small steps there to the scene."""
    known = np.flatnonzero(np.isfinite(turns + stretch[:, 0, 0]))
    result = np.full(len(turns), np.nan)
    if len(known) < 3:
        return result
    turns, stretch, durations = turns[known], stretch[known], np.diff(times[known])
    along = np.einsum("nij,nj->ni", stretch, np.c_[np.cos(turns), np.sin(turns)])
    signed = np.sign(np.linalg.det(stretch[0])) * turns
    steps = np.diff(signed + np.unwrap(np.arctan2(along[:, 1], along[:, 0]) - signed))
    usual = median_filter(steps / durations, 5, mode="mirror") * durations
    result[known] = np.r_[0, np.where(abs(steps - usual) > _LARGEST_SLIP, usual, steps).cumsum()]
    return np.degrees(result)
