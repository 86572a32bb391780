"""Finding the bounces and the glitches in a path, which a smoother must not spread out.

Both are found by comparing polynomial fits in sliding windows. The functions take ``times`` (n),
``values`` (n x axes) and the ``noise`` expected of each value, as a standard deviation.
"""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray
from scipy.ndimage import maximum_filter1d

from lockon.core.geometry import Floats

SHORTEST_FLIGHT = 4
"""The fewest samples on either side of a bounce."""
_REACHES = 16, 8, SHORTEST_FLIGHT
"""Samples on each side of a candidate. Wide windows find gentle bounces, and place them best."""
_EVIDENCE = 36.0
"""By how many variances a bounce or a glitch must improve the fit: six standard deviations."""
_WINDOWS_AT_ONCE = 4096


def ripples(times: Floats, values: Floats, order: int) -> Floats:
    """Give the divided differences of this order, scaled so that white noise keeps its size."""
    if len(times) <= order:
        return values[:0]
    moments = sliding_window_view((times - times[0]) / np.ptp(times) * len(times), order + 1)
    weights = 1 / (moments[:, :, None] - moments[:, None] + np.eye(order + 1)).prod(2)
    weights /= np.linalg.norm(weights, axis=1, keepdims=True)
    return (sliding_window_view(values, order + 1, axis=0) @ weights[..., None])[..., 0]


def _misfits(times: Floats, values: Floats, picks: NDArray[np.int_], degree: int) -> Floats:
    """Fit a polynomial to the samples at ``picks`` from each start, and sum the squared errors."""
    length = picks[-1] + 1
    all_times = sliding_window_view(times, length)
    all_values = sliding_window_view(values, length, axis=0)
    sums = []
    for start in range(0, len(all_times), _WINDOWS_AT_ONCE):
        batch = slice(start, start + _WINDOWS_AT_ONCE)
        moments = all_times[batch][:, picks]
        moments = (moments - moments[:, :1]) / (moments[:, -1:] - moments[:, :1]) * 2 - 1
        basis, _ = np.linalg.qr(np.polynomial.polynomial.polyvander(moments, degree))
        seen = all_values[batch][..., picks]
        sums.append(((seen - seen @ basis @ basis.swapaxes(1, 2)) ** 2).sum((1, 2)))
    return np.concatenate(sums)


def _variances(times: Floats, values: Floats, noise: Floats) -> Floats:
    """Estimate each sample's variance from the path's roughness, which few bounces touch."""
    expected = (noise**2).mean(1)
    roughness = _misfits(times, values, np.arange(5), 3) / expected[2:-2]
    median_of_chi_squared = 0.7 * values.shape[1]
    return expected * max(float(np.median(roughness)) / median_of_chi_squared, 0.25)


def find_glitches(times: Floats, values: Floats, noise: Floats) -> NDArray[np.bool_]:
    """Mark the single samples that lie far off a curve that their six neighbours agree on."""
    glitches = np.zeros(len(times), bool)
    if len(times) >= 7:
        with_it = _misfits(times, values, np.arange(7), 3)
        without = _misfits(times, values, np.array([0, 1, 2, 4, 5, 6]), 3)
        variances = _variances(times, values, noise)[3:-3]
        # The tip of a bounce is off the curve too, but its neighbours do not agree.
        agree = without < 8 * values.shape[1] * variances
        glitches[3:-3] = agree & (
            with_it - without > np.maximum(_EVIDENCE * variances, 10 * without)
        )
    return glitches


def _moment(times: Floats, values: Floats, allowed_misfit: float) -> float:
    """Find when two parabolas that meet fit a window best, near its middle.

    Where none fit within ``allowed_misfit``, the path jumps, and that happens in the very middle.
    """
    middle = len(times) // 2
    moments = np.linspace(times[middle - 2], times[middle + 1], 62)[1:-1]
    since = (times - moments[:, None]) / np.ptp(times)
    after = np.maximum(since, 0)
    basis, _ = np.linalg.qr(np.stack([since**0, since, since**2, after, after**2], -1))
    misfits = ((values - basis @ (basis.swapaxes(1, 2) @ values)) ** 2).sum((1, 2))
    if misfits.min() > allowed_misfit:
        return float(times[middle - 1 : middle + 1].mean())
    return float(moments[misfits.argmin()])


def find_bounces(times: Floats, values: Floats, noise: Floats) -> list[float]:
    """List the time of each sudden change of velocity, acceleration or position.

    There, two parabolas fit the samples on either side much better than one quartic fits both.
    """
    count = len(times)
    if count < 2 * SHORTEST_FLIGHT:
        return []
    variances = _variances(times, values, noise)
    bounces = []
    taken = np.zeros(count, bool)
    for reach in (reach for reach in _REACHES if count >= 2 * reach):
        whole = _misfits(times, values, np.arange(2 * reach), 4)
        halves = _misfits(times, values, np.arange(reach), 2)
        split = halves[:-reach] + halves[reach:]
        variance = maximum_filter1d(variances, 2 * reach)[reach : count - reach + 1]
        fits_well = split < 3 * (2 * reach - 6) * values.shape[1] * variance
        clear = whole > split * np.where(fits_well, 4, 30)
        candidates = np.flatnonzero(clear & (whole - split > _EVIDENCE * variance))
        for start in candidates[np.argsort(split[candidates])]:
            if not taken[start + 1 : start + 2 * reach].any():
                taken[start + reach] = True
                window = slice(start, start + 2 * reach)
                allowed = split[start] + (whole[start] - split[start]) / 4
                bounces.append(_moment(times[window], values[window], allowed))
    return sorted(bounces)
