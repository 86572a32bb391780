"""The angles between targets, in degrees from x towards y."""

from dataclasses import replace

import numpy as np

from lockon.core.geometry import Floats
from lockon.measuring.trajectory import Trajectory


def _unwrapped(radians: Floats) -> Floats:
    known, result = np.isfinite(radians), radians.copy()
    result[known] = np.unwrap(radians[known])
    return result


def _on_rows_of(vertex: Trajectory, other: Trajectory) -> Floats:
    """Give 6 x rows x 2: another's measured position and its noise, and its smoothed position and
    velocity with their intervals, in the frames of ``vertex``."""
    names = "{}", "{}_ci95", "v{}", "v{}_ci95"
    smoothed = [np.c_[other.values[n.format("x")], other.values[n.format("y")]] for n in names]
    rows = np.searchsorted(other.rows.frames, vertex.rows.frames).clip(0, len(other.rows) - 1)
    is_shared = other.rows.frames[rows] == vertex.rows.frames
    columns = np.array([other.measured, other.noise, *smoothed])
    return np.where(is_shared[:, None], columns[:, rows], np.nan)


def with_angle(vertex: Trajectory, others: list[Trajectory]) -> Trajectory:
    """Add the angle at ``vertex`` between two others, from 0 to 180, or the direction of the line
    to it from one other, which counts whole turns."""
    own = _on_rows_of(vertex, vertex)
    values, variances, at_vertex = np.zeros((3, len(vertex.rows))), np.zeros((3, len(own[0]))), 0.0
    for sign, other in zip((1, -1), others, strict=False):
        end = _on_rows_of(vertex, other)
        raw, arm, velocity = (own - end)[::2] @ (1, 1j)
        arm = np.where(np.abs(arm) > 0, arm, np.nan)
        with np.errstate(invalid="ignore"):
            values += sign * np.array([np.angle(raw), np.angle(arm), (velocity / arm).imag])
            slopes = sign * np.c_[(1 / arm).imag, (1 / arm).real]
        variances += ((slopes * end[1::2]) ** 2).sum(2)
        at_vertex = at_vertex + slopes
    variances += ((at_vertex * own[1::2]) ** 2).sum(2)
    if len(others) == 2:
        values[2] *= np.sign(np.sin(values[1]))
        values[:2] = np.arccos(np.cos(values[:2]))
    else:
        values[1] = _unwrapped(values[1])
        values[0] += 2 * np.pi * np.round((values[1] - values[0]) / (2 * np.pi))
    (measured, angle, rate), (noise, angle_ci95, rate_ci95) = np.degrees([values, variances**0.5])
    added = {"angle": angle, "angle_rate": rate}
    added |= {"angle_ci95": angle_ci95, "angle_rate_ci95": rate_ci95}
    samples = vertex.samples | {"angle": (measured, noise)}
    return replace(vertex, values=vertex.values | added, samples=samples)
