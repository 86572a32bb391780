"""The kinds of motion that one smooth curve would falsify: random walks, rests and hops.

The functions take ``values`` (n x axes) at about even steps, and the ``noise`` that is expected of
each, as a standard deviation.
"""

import numpy as np
from scipy.ndimage import median_filter

from lockon.core.geometry import Floats
from lockon.core.mask import Bools
from lockon.measuring.breaks import ripples
from lockon.tracks.track import stretches

_SHORTEST_WALK = 24
_REST_REACH = 5
"""A target is still where the means of this many samples before and after agree."""
SHORTEST_REST = 10


def _variance(samples: Floats) -> float:
    """Estimate the variance about zero, whatever a few of the samples do."""
    return float(np.quantile(np.abs(samples), 0.68)) ** 2 + 1e-12


def white_noise(times: Floats, values: Floats, noise: Floats) -> float:
    """Give the noise that shows from one sample to the next, as a multiple of the expected."""
    return _variance(ripples(times, values, 3) / noise[1:-2]) ** 0.5


def is_random(values: Floats, noise: Floats) -> bool:
    """Tell a random walk by how its third differences grow with their lag.

    When the lag doubles, the variance of those of noise stays, that of a walk's doubles, or more if
    the shutter blurs it, and that of a smooth path's grows 64 times.
    """
    if len(values) < _SHORTEST_WALK:
        return False
    path = values / np.median(noise, 0)
    lags = [lag for lag in (1, 2, 4, 8) if len(path) >= 5 * lag]
    thirds = np.array(
        [
            _variance(path[3 * n :] - 3 * path[2 * n : -n] + 3 * path[n : -2 * n] - path[: -3 * n])
            for n in lags
        ]
    )
    thirds /= 20  # which makes it the variance of white noise
    growth = thirds[1:] / thirds[:-1]
    if growth.max() > 11 or np.exp(np.log(growth).mean()) < 1.25:
        return False
    # Noise that lasts grows too, but goes nowhere. Nor is a walker's wobbling box its motion.
    far = min(32, len(path) // 3)
    strayed = _variance(path[far:] - path[:-far])
    is_aimless = strayed < 20 * thirds[-1] * far / lags[-1]
    is_plain = thirds[-1] > 25 and len(lags) == 4 and growth.max() < 7
    return bool(strayed > 12 and thirds[-1] > 1 and (is_aimless or is_plain))


def liveliness(values: Floats, noise: Floats) -> Floats:
    """Give how fast the target moves at each sample, where noise alone stays under 1."""
    reach, sums = _REST_REACH, np.cumsum(np.r_[0 * values[:1], values - values[0]], 0)
    changes = (sums[2 * reach :] - 2 * sums[reach:-reach] + sums[: -2 * reach]) / reach
    changes = np.pad(changes, ((reach, reach - 1), (0, 0)), "edge")
    return np.linalg.norm(changes / noise, axis=1) / (3.7 * np.sqrt(2 / reach))


def find_rests(lively: Floats) -> list[tuple[int, int]]:
    """Give the first and last sample of each stretch in which the target is all but still."""
    rests = []
    for first, last in stretches(lively < 3):
        still = first + np.flatnonzero(lively[first : last + 1] < 1)
        # A target that only turns round is still for a third of the time that it is slow.
        if len(still) >= max(SHORTEST_REST, 0.6 * (last - first + 1)):
            rests.append((first and int(still[0]), last if last == len(lively) - 1 else still[-1]))
    return rests


def find_hops(times: Floats, values: Floats, noise: Floats) -> Bools:
    """Mark the steps that are far longer than those on either side, as when a box changes its
    object. A stray position makes two long steps in a row, and so is none."""
    lengths = np.linalg.norm(np.diff(values, axis=0) / np.hypot(noise[1:], noise[:-1]), axis=1)
    if len(lengths) < 5:
        return np.zeros(len(lengths), bool)
    speeds = np.linalg.norm(np.diff(values, axis=0), axis=1) / np.diff(times)
    beside = np.maximum(np.r_[speeds[1:], 0], np.r_[0, speeds[:-1]])
    return (lengths > 12) & (speeds > 5 * beside) & (speeds > 8 * median_filter(speeds, 9))
