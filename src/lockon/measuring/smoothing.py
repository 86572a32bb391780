"""Position, velocity and acceleration from noisy samples at any times, with their errors.

A path is cut at its gaps, hops and bounces, and splines are fitted to the pieces. Rests and the
moves between them get strengths of their own, and a random walk is left as it is.
"""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from lockon.core.geometry import Floats
from lockon.measuring import regimes
from lockon.measuring.breaks import find_bounces, find_glitches
from lockon.measuring.splines import smooth_axis

_OVERLAP = 3
"""How many samples of a rest are smoothed with the move beside it, to hold that move's end."""
LONGEST_GAP_SECONDS = 0.25
LONGEST_GAP_STEPS = 3.5, 30.5
"""A gap is bridged up to that many seconds, kept within these numbers of usual steps."""


@dataclass(frozen=True)
class Smoothed:
    """A path and its derivatives, NaN where there is none."""

    values: Floats
    """3 x samples x axes: position, velocity and acceleration."""
    errors: Floats
    """The standard deviations of ``values``."""
    flights: list[tuple[int, int]]
    """The first and last sample of each stretch without a bounce or a long gap."""
    bounces: list[float]
    """The time of each bounce, or other sudden change."""
    glitches: NDArray[np.bool_]
    """The samples that were left out because they lie far off their neighbours' curve."""
    widths: Floats
    """Samples x axes: how long a time is averaged over."""
    joined: NDArray[np.bool_]
    """Whether the path is known to run from each sample to the next, with no gap or hop."""
    hops: list[int]
    """The samples that the path jumps to, out of all proportion to its speed."""
    rests: list[tuple[int, int]]
    is_random: bool = False

    @property
    def seconds(self) -> tuple[float, ...]:
        """How long a time each axis is mostly averaged over."""
        widths = self.widths[np.isfinite(self.widths[:, 0])]
        return tuple(np.median(widths, 0).tolist()) if len(widths) else ()


def _smooth_together(
    result: Smoothed,
    parts: list[tuple[int, int]],
    times: Floats,
    values: Floats,
    usable: Floats,
    step: float,
    seconds: float | None,
) -> None:
    """Smooth some stretches at one strength. ``usable`` is the noise, or NaN to skip a sample."""
    rows = np.concatenate([np.arange(first, last + 1) for first, last in parts])
    part = np.repeat(np.arange(len(parts)), [last - first + 1 for first, last in parts])
    per_second = step ** -np.arange(3.0)[:, None]
    for axis in range(values.shape[1]):
        fitted, spread, width = smooth_axis(
            times[rows] / step,
            part,
            values[rows, axis],
            usable[rows, axis],
            None if seconds is None else seconds / step,
        )
        result.values[:, rows, axis] = fitted * per_second
        result.errors[:, rows, axis] = spread * per_second
        result.widths[rows, axis] = 0.0 if seconds == 0 else width * step


def _moves(
    result: Smoothed, values: Floats, usable: Floats, excess: float
) -> list[list[tuple[int, int]]]:
    """Note the rests in ``result``, and give the moves between them, in groups of like speed."""
    moves = []
    for first, last in result.flights:
        rows = first + np.flatnonzero(np.isfinite(usable[first : last + 1, 0]))
        if len(rows) < regimes.SHORTEST_REST:
            moves.append((first, last, 1.0))
            continue
        lively = regimes.liveliness(values[rows], usable[rows] * max(excess, 1))
        rests = regimes.find_rests(lively)
        result.rests.extend((int(rows[start]), int(rows[end])) for start, end in rests)
        edges = [0, *np.ravel(rests).astype(int), len(rows) - 1]
        for start, end in zip(edges[::2], edges[1::2], strict=True):
            if end > start:
                ends = rows[max(start - _OVERLAP, 0)], rows[min(end + _OVERLAP, len(rows) - 1)]
                moves.append((*ends, lively[start : end + 1].max()))
    groups: dict[int, list[tuple[int, int]]] = {}
    for first, last, peak in moves:
        groups.setdefault(int(np.log2(peak + 1)) if result.rests else 0, []).append((first, last))
    return list(groups.values())


def _hold_rests(result: Smoothed, noise: Floats) -> None:
    """Take what is left of the motion in a rest to be noise, unless it is too much for that."""
    for first, last in result.rests:
        rows = slice(first, last + 1)
        path, errors = result.values[:, rows], result.errors[:, rows]
        is_slight = (np.ptp(path[0], axis=0) < 3 * np.nanmedian(noise[rows], 0)).all()
        if is_slight or (np.abs(path[1]) < 3 * errors[1]).all():
            still = np.zeros_like(path)
            still[0] = path[0].mean(0)
            errors[:], path[:] = np.hypot(errors, (path - still) / 2), still


def _keep_steps(result: Smoothed, runs: list[NDArray[np.intp]], times: Floats) -> None:
    """Leave a random walk as measured. Its velocity is that of the step to the next sample."""
    for run in (run for run in runs if len(run) > 2):
        rows = np.arange(run[0], run[-1] + 1)
        seen, noise = result.values[0, run], result.errors[0, run]
        path = np.transpose([np.interp(times[rows], times[run], axis) for axis in seen.T])
        stray = np.sqrt(np.mean(np.diff(seen, axis=0) ** 2, 0))
        errors = np.where(np.isin(rows, run)[:, None], result.errors[0, rows], stray + noise.max(0))
        durations = np.diff(times[rows])[:, None]
        for derivative, margins in enumerate([(0, 0), (0, 1), (1, 1)]):
            result.values[derivative, rows] = np.pad(path, (margins, (0, 0)), "edge")
            result.errors[derivative, rows] = np.pad(errors, (margins, (0, 0)), "edge")
            if derivative < 2:
                path = np.diff(path, axis=0) / durations
                errors = np.hypot(errors[1:], errors[:-1]) / durations * 1.5 ** (derivative / 2)
                durations = (durations[1:] + durations[:-1]) / 2
        result.flights.append((int(run[0]), int(run[-1])))


def _cut_into_flights(
    result: Smoothed, run: NDArray[np.intp], times: Floats, values: Floats, noise: Floats
) -> None:
    glitches = result.glitches
    kept = run[~glitches[run]]
    moments = find_bounces(times[kept], values[kept], noise[kept])
    result.bounces.extend(moments)
    for part in np.split(run, np.searchsorted(times[run], moments)):
        glitches[part[[0, -1]]] = False  # the tip of a bounce can look like one
        if (~glitches[part]).sum() >= 3:
            result.flights.append((int(part[0]), int(part[-1])))
        elif len(part) > 1:
            duration = np.ptp(times[part])
            result.values[1, part] = (values[part[-1]] - values[part[0]]) / duration
            result.errors[1, part] = np.hypot(*noise[part[[0, -1]]]) / duration


def smooth(times: Floats, values: Floats, noise: Floats, seconds: float | None = None) -> Smoothed:
    """Smooth ``values`` (samples x axes, NaN where missing) at rising ``times``.

    ``noise`` is the standard deviation that is roughly expected of each value. ``seconds`` fixes
    the time that is averaged over, and 0 leaves the positions as they are. Short gaps are filled.
    """
    path, errors = np.full((2, 3, *values.shape), np.nan)
    glitches, joined = np.zeros(len(times), bool), np.zeros(max(len(times) - 1, 0), bool)
    result = Smoothed(path, errors, [], [], glitches, np.full(values.shape, np.nan), joined, [], [])
    known = np.flatnonzero(np.isfinite(values).all(1))
    path[0, known], errors[0, known] = values[known], noise[known]
    if len(known) < 2:
        return result
    step = float(np.median(np.diff(times[known])))
    longest_gap = np.clip(LONGEST_GAP_SECONDS / step, *LONGEST_GAP_STEPS) * step
    is_gap = np.diff(times[known]) > longest_gap
    is_hop = regimes.find_hops(times[known], values[known], noise[known]) & ~is_gap
    result.hops.extend(known[1:][is_hop].tolist())
    runs = np.split(known, np.flatnonzero(is_gap | is_hop) + 1)
    for run in runs:
        joined[run[0] : run[-1]] = True
    longest = max(runs, key=len)
    if seconds is None and regimes.is_random(values[longest], noise[longest]):
        _keep_steps(result, runs, times)
        return replace(result, is_random=True)
    for run in runs:
        if seconds != 0:
            glitches[run] = find_glitches(times[run], values[run], noise[run])
        _cut_into_flights(result, run, times, values, noise)
    usable = np.where((np.isfinite(values).all(1) & ~glitches)[:, None], noise, np.nan)
    groups, excess = [result.flights], 1.0
    if seconds is None and len(longest) >= regimes.SHORTEST_REST:
        excess = regimes.white_noise(times[known], values[known], noise[known])
        groups = [*_moves(result, values, usable, excess), result.rests]
    for parts in filter(None, groups):
        _smooth_together(result, parts, times, values, usable, step, seconds)
    _hold_rests(result, usable * min(3 * excess, max(excess, 1)))
    for moment in result.bounces:
        # A sample at the very moment of a bounce may belong to either side of it.
        after = int(np.searchsorted(times, moment))
        jump = np.abs(path[1:, after] - path[1:, after - 1])
        for row in after - 1, after:
            if abs(times[row] - moment) * np.linalg.norm(jump[0]) < 3 * np.linalg.norm(noise[row]):
                errors[1:, row] = np.hypot(errors[1:, row], jump / 2)
    if seconds == 0:
        path[0, known] = values[known]
    return result
