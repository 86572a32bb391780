"""A smooth curve through noisy samples of one axis, and its derivatives, with their errors.

It is a quintic spline with a penalty on jerk (a P-spline; Eilers and Marx 1996), so constant
acceleration passes through unbent at any strength. The strength, the noise's size and its
correlation from frame to frame are those under which the samples are likeliest (restricted maximum
likelihood). Errors are the standard deviations of the spline's posterior.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.polynomial.polynomial import polyder, polyval
from numpy.typing import NDArray
from scipy import sparse
from scipy.linalg import cho_solve_banded, cholesky_banded

from lockon.core.geometry import Floats

_DEGREE = 5
_BASIS = np.array(
    [
        [1, 26, 66, 26, 1, 0],
        [-5, -50, 0, 50, 5, 0],
        [10, 20, -60, 20, 10, 0],
        [-10, 20, 0, -20, 10, 0],
        [5, -20, 30, -20, 5, 0],
        [-1, 5, -10, 10, -5, 1],
    ]
)
"""Each column is 120 times one of the six B-splines that reach between the knots 0 and 1, as a
polynomial from its constant up. SciPy's own take longer to import than a short track to smooth."""
_WIDTH_PER_BANDWIDTH = 3.0
"""A moving average of three bandwidths gives a sample the same weight as the spline does."""
_LEAST_BANDWIDTH = 0.3
"""In steps between samples. At this the spline all but passes through them."""
_CORRELATIONS = 0.0, 0.4, 0.7, 0.9
"""Video codecs copy blocks from frame to frame, so that errors last for several frames."""
_MOST_CORRELATED_NOISE = 2.5
"""Times the expected noise. Slow wandering beyond this is motion."""


class _Splines:
    """One spline for each flight, on evenly spaced knots, with all coefficients in one vector."""

    def __init__(self, times: Floats, flight: NDArray[np.int_], spacing: float) -> None:
        self.spacing = spacing
        self.firsts = np.flatnonzero(np.diff(flight, prepend=-1))
        position = (times - times[self.firsts][flight]) / spacing
        interval = position.astype(int)
        sizes = np.maximum.reduceat(interval, self.firsts) + _DEGREE + 1
        self.size = int(sizes.sum())
        self.columns = ((sizes.cumsum() - sizes)[flight] + interval)[:, None] + np.arange(6)
        self._fraction = position - interval
        owner = np.repeat(np.arange(len(sizes)), sizes)
        differences = sparse.diags_array(
            [-1.0, 3.0, -3.0, 1.0], offsets=range(4), shape=(self.size - 3, self.size)
        )
        self.jerk = differences.tocsr()[owner[3:] == owner[:-3]]

    def weights(self, derivative: int) -> Floats:
        """Give the weight of each of a sample's six ``columns`` in this derivative."""
        polynomials = polyder(_BASIS / 120, derivative, scl=1 / self.spacing)
        return np.asarray(polyval(self._fraction, polynomials)).T

    @cached_property
    def design(self) -> sparse.csr_array:
        rows = np.arange(0, self.columns.size + 1, 6)
        return sparse.csr_array(
            (self.weights(0).ravel(), self.columns.ravel(), rows), (len(self.columns), self.size)
        )

    @cached_property
    def penalty(self) -> Floats:
        return _gram_bands(self.jerk)


def _gram_bands(rows: sparse.csr_array) -> Floats:
    """Give the lower bands of ``rows.T @ rows``. Whitened rows span up to eight columns."""
    gram, size = rows.T @ rows, rows.shape[1]
    bands = np.zeros((8, size))
    for offset in range(min(8, size)):
        bands[offset, : size - offset] = gram.diagonal(offset)
    return bands


def _inverse_bands(factor: Floats) -> Floats:
    """Give a banded matrix's inverse near the diagonal, from its Cholesky factor (Takahashi)."""
    width, size = factor.shape
    bands, block = np.zeros((size, width)), np.zeros((width, width))
    ratios, diagonal = (factor[1:] / factor[0]).T, factor[0] ** -2.0
    for index in reversed(range(size)):
        block[1:, 1:] = block[:-1, :-1]
        block[0, 1:] = block[1:, 0] = column = -block[1:, 1:] @ ratios[index]
        block[0, 0] = diagonal[index] - ratios[index] @ column
        bands[index] = block[0]
    return bands


@dataclass(frozen=True)
class _Fit:
    splines: _Splines
    bandwidth: float
    coefficients: Floats
    factor: Floats
    variance: float
    """Of the noise, as a multiple of the expected."""
    deviance: float
    """Minus twice the log of the restricted likelihood."""

    def evaluate(self) -> tuple[Floats, Floats]:
        """Give the position, velocity and acceleration at each sample, and their variances."""
        columns = self.splines.columns
        bands = _inverse_bands(self.factor) * self.variance
        values, variances = np.zeros((2, 3, len(columns)))
        for derivative in range(3):
            weights = self.splines.weights(derivative)
            values[derivative] = (weights * self.coefficients[columns]).sum(1)
            for offset in range(6):
                pairs = weights[:, offset:] * weights[:, : 6 - offset]
                covariances = bands[columns[:, : 6 - offset], offset]
                variances[derivative] += (pairs * covariances).sum(1) * (2 if offset else 1)
        return values, np.maximum(variances, 0)


def _whitener(
    times: Floats, flight: NDArray[np.int_], noise: Floats, correlation: float
) -> tuple[sparse.csr_array, float]:
    """Give the matrix that makes the known samples' errors independent and of equal size, and
    the part of the log determinant of their covariance that the correlation makes."""
    known = np.flatnonzero(np.isfinite(noise))
    follows = (np.diff(times[known]) < 1.5) & (np.diff(flight[known]) == 0)
    carried = np.r_[0, correlation * follows]
    fresh = np.sqrt(1 - carried**2)
    rows, before = np.arange(len(known)), np.roll(known, 1)
    entries = np.r_[1 / (fresh * noise[known]), -carried / (fresh * noise[before])]
    matrix = sparse.csr_array(
        (entries, (np.r_[rows, rows], np.r_[known, before])), (len(known), len(times))
    )
    matrix.eliminate_zeros()
    return matrix, float(2 * np.log(fresh).sum())


def _candidate_fits(
    times: Floats, flight: NDArray[np.int_], values: Floats, noise: Floats, bandwidths: Floats
) -> list[_Fit]:
    """Fit one axis at each bandwidth, and keep the likeliest correlation for each."""
    whiteners = [_whitener(times, flight, noise, correlation) for correlation in _CORRELATIONS]
    flights = flight[-1] + 1
    freedom = np.isfinite(noise).sum() - 3 * flights
    # Knots half a bandwidth apart lose nothing, and keep the equations well conditioned.
    spacings = 2 ** np.floor(np.log2(np.maximum(bandwidths / 2, 1)))
    best: dict[float, _Fit] = {}
    for spacing in np.unique(spacings):
        splines = _Splines(times, flight, spacing)
        for correlation, (whitener, log_determinant) in zip(_CORRELATIONS, whiteners, strict=True):
            design, seen = whitener @ splines.design, whitener @ values
            gram, projection = _gram_bands(design), design.T @ seen
            for bandwidth in bandwidths[spacings == spacing]:
                strength = bandwidth**6 / spacing**5 * (1 - correlation) / (1 + correlation)
                factor = cholesky_banded(gram + strength * splines.penalty, lower=True)
                coefficients = cho_solve_banded((factor, True), projection)
                misfit = np.sum((design @ coefficients - seen) ** 2)
                misfit += strength * np.sum((splines.jerk @ coefficients) ** 2)
                # Two imagined samples of half the expected noise speak for a very short path.
                variance = (misfit + 0.5) / (freedom + 2)
                if correlation and variance > _MOST_CORRELATED_NOISE**2:
                    continue
                deviance = (
                    freedom * np.log(misfit + 1e-6 * (freedom + 1))
                    + log_determinant
                    + 2 * np.log(factor[0]).sum()
                    - splines.jerk.shape[0] * np.log(strength)
                    + 6 * flights * np.log(spacing)
                )
                if bandwidth not in best or deviance < best[bandwidth].deviance:
                    best[bandwidth] = _Fit(
                        splines, bandwidth, coefficients, factor, variance, deviance
                    )
    return list(best.values())


def smooth_axis(
    times: Floats, flight: NDArray[np.int_], values: Floats, noise: Floats, width: float | None
) -> tuple[Floats, Floats, float]:
    """Smooth one axis, with times in steps. Gives values, errors and the width averaged over."""
    longest = np.bincount(flight).max()
    if width is None:
        bandwidths = _LEAST_BANDWIDTH * 2 ** np.arange(0, np.log2(longest / _LEAST_BANDWIDTH), 0.4)
    else:
        bandwidths = np.clip([width / _WIDTH_PER_BANDWIDTH], _LEAST_BANDWIDTH, longest)
    unit, middle = np.nanmedian(noise), np.nanmedian(values)
    fits = _candidate_fits(
        times, flight, np.nan_to_num(values - middle) / unit, noise / unit, bandwidths
    )
    best = min(fits, key=lambda fit: fit.deviance)
    path, variances = best.evaluate()
    # The strength is uncertain too, so errors are those of the weakest that is nearly as likely.
    cautious = next(fit for fit in fits if fit.deviance <= best.deviance + 1)
    if cautious is not best:
        variances = np.maximum(variances, cautious.evaluate()[1])
    path *= unit
    path[0] += middle
    return path, np.sqrt(variances) * unit, best.bandwidth * _WIDTH_PER_BANDWIDTH
