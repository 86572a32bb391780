"""The mean squared displacement of random motion in a plane, and its diffusion coefficient."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from lockon.core.errors import LockonError
from lockon.core.geometry import Floats
from lockon.measuring.fits import Estimate
from lockon.measuring.trajectory import Trajectory

_FEWEST_STEPS = 15
_LONGEST_MEMORY, _LONGEST_LAG = 6, 100
_LONGEST_STEP = 5.0
"""Times the upper quartile. A longer step is a change of particle. Chance gives up to 3, and a
codec that holds a particle still for some frames gives more."""
_LEAP, _MOST_LEAPS = 6.0, 0.04
"""A path is no one particle's if over this share of its steps are so many times the median."""
_CROWD = 5
"""With this many targets in a frame, their mean step is the drift of the whole sample."""


@dataclass(frozen=True)
class Diffusion:
    coefficient: Estimate
    """D, such that the mean squared displacement grows by 4 D a second."""
    lags: Floats
    """In seconds."""
    msd: Floats
    """The mean squared displacement over each lag, with the drift taken out."""
    left_out: list[str]
    """The targets whose positions keep leaping, as from one particle to another."""


def _keeps_leaping(target: Trajectory) -> bool:
    sizes = np.linalg.norm(np.diff(target.measured, axis=0), axis=1)
    if len(sizes := sizes[np.isfinite(sizes)]) < _FEWEST_STEPS:
        return False
    usual = max(np.median(sizes), np.nanmedian(target.noise))
    return bool((sizes > _LEAP * usual).sum() > max(2, _MOST_LEAPS * len(sizes)))


def _steps(targets: Sequence[Trajectory]) -> tuple[list[tuple[Floats, int]], float]:
    """Give each target's steps between evenly spaced pictures, NaN where unknown, with the place
    of its first, and the time that a step takes."""
    shown = [np.isfinite(target.measured[:, 0]) for target in targets]
    times = [target.rows.times[known] for target, known in zip(targets, shown, strict=True)]
    durations = np.concatenate([np.diff(moments) for moments in times])
    if len(durations) < _FEWEST_STEPS:
        raise LockonError(f"diffusion needs {_FEWEST_STEPS} steps, and there are {len(durations)}")
    usual = np.quantile(durations, 0.5, method="lower")
    period, result = float(durations[durations < 1.5 * usual].mean()), []
    for target, known, moments in zip(targets, shown, times, strict=True):
        if len(moments) > 1:
            places = np.r_[0, np.maximum(np.round(np.diff(moments) / period), 1).cumsum()].astype(
                int
            )
            path = np.full((places[-1] + 1, 2), np.nan)
            path[places] = target.measured[known]
            steps = np.diff(path, axis=0)
            steps[places[np.isin(np.flatnonzero(known), target.smoothed.hops)] - 1] = np.nan
            sizes = np.linalg.norm(steps, axis=1)
            steps[sizes > _LONGEST_STEP * np.nanquantile(np.r_[sizes, 0], 0.75)] = np.nan
            result.append((steps, round(moments[0] / period)))
    return result, period


def _without_drift(walks: list[tuple[Floats, int]]) -> Floats:
    """Take the drift out of the steps, and join them into one series with gaps between targets."""
    first = min(start for _, start in walks)
    sums, counts = np.zeros((2, max(start + len(steps) for steps, start in walks) - first, 2))
    places = [slice(start - first, start - first + len(steps)) for steps, start in walks]
    for (steps, _), place in zip(walks, places, strict=True):
        sums[place] += np.nan_to_num(steps)
        counts[place] += np.isfinite(steps)
    crowded = counts >= _CROWD
    drift = np.where(crowded, sums / counts.clip(1), sums.sum(0) / counts.sum(0))
    # A mean takes a share of each step with it.
    gain = np.where(crowded, np.sqrt(counts / (counts - 1).clip(1)), 1)
    gap = np.full((_LONGEST_MEMORY, 2), np.nan)
    return np.concatenate(
        [
            np.r_[(steps - drift[place]) * gain[place], gap]
            for (steps, _), place in zip(walks, places, strict=True)
        ]
    )


def diffusion(targets: Sequence[Trajectory]) -> Diffusion:
    """Pool the targets' unsmoothed steps.

    Noise, the shutter and a codec tie each step to the next few, which bends the start of the
    curve. D is its slope after that: the sum of the steps' covariances, for as long as they show.
    """
    for target in targets:
        target.check_timed()
    left_out = [str(target.rows.ids[0]) for target in targets if _keeps_leaping(target)]
    if len(left_out) == len(targets):
        raise LockonError(
            "there is no diffusion coefficient, since the position keeps leaping: check that the"
            " box stays on one particle"
        )
    walks, period = _steps([target for target in targets if target.rows.ids[0] not in left_out])
    steps = _without_drift(walks)
    terms = (steps**2).sum(1)
    known = np.isfinite(terms)
    count, memory = int(known.sum()), 0
    for lag in range(1, _LONGEST_MEMORY + 1):
        products = (steps * np.roll(steps, -lag, 0)).sum(1)
        pairs = products[np.isfinite(products)]
        if len(pairs) < 2 or (lag > 1 and pairs.mean() < 2.5 * pairs.std() / np.sqrt(len(pairs))):
            break
        terms, memory = terms + 2 * np.nan_to_num(products) * count / len(pairs), lag
    terms = terms[known] / (4 * period) / (1 - (2 * memory + 1) / count)
    spread = max(terms.std(), abs(terms.mean()) * np.sqrt(2 * memory + 1)) / np.sqrt(count)
    path, gaps = np.nancumsum(np.r_[[[0, 0]], steps], 0), np.r_[0, np.cumsum(~known)]
    lags, msd = [], []
    for lag in range(1, min(_LONGEST_LAG, max(len(walk) for walk, _ in walks) // 4) + 1):
        if (whole := gaps[lag:] == gaps[:-lag]).any():
            lags.append(lag * period)
            msd.append(((path[lag:] - path[:-lag])[whole] ** 2).sum(1).mean())
    coefficient = Estimate(float(terms.mean()), float(1.96 * spread))
    return Diffusion(coefficient, np.array(lags), np.array(msd), left_out)
