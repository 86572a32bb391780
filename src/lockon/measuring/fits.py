"""Lines, parabolas and sines fitted to positions over time, with the errors of their parameters."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.special import stdtrit

from lockon.core.errors import LockonError
from lockon.core.geometry import Floats
from lockon.tracks.calibration import Curve

_PARAMETERS = {"line": 2, "parabola": 3, "sine": 5}
_BIAS = 0.3
"""The share of the expected noise that is a slow error with the shape of a term of the curve."""


class Estimate(NamedTuple):
    """A value, and half the width of its 95% interval."""

    value: float
    ci95: float

    def scaled(self, factor: float) -> "Estimate":
        return Estimate(self.value * factor, self.ci95 * factor)

    def __str__(self) -> str:
        digits = int(np.clip(1 - np.floor(np.log10(max(self.ci95, 1e-12))), 0, 12))
        return f"{round(self.value, digits) + 0.0:.{digits}f} ± {self.ci95:.{digits}f}"


@dataclass(frozen=True)
class Fit:
    """A fitted curve, in which t is the time since ``start``.

    A line is position + velocity t, and a parabola adds acceleration t² / 2. A sine is
    centre + amplitude exp(-decay t) sin(2π t / period + phase).
    """

    curve: Curve
    start: float
    end: float
    parameters: dict[str, Estimate]
    scatter: float
    """The root mean square distance of the positions from the curve."""
    at: Callable[[Floats], Floats]
    """Gives the curve's values at any times."""

    def __getitem__(self, name: str) -> Estimate:
        return self.parameters[name]

    def within(self, times: Floats) -> Floats:
        """Give the curve's values at the times that it was fitted over, and NaN at others."""
        return self.at(np.where((times >= self.start) & (times <= self.end), times, np.nan))


def _intervals(slopes: Floats, residuals: Floats, bias: float) -> Floats:
    """Give 95% half-widths, from each parameter's effect on each weighted residual.

    Residuals that follow each other hold fewer independent samples than their number. A
    ``bias`` that has the shape of the curve does not show in them at all.
    """
    count, parameters = slopes.shape
    energy = float(residuals @ residuals)
    seen = float(residuals[1:] @ residuals[:-1]) / max(energy, 1e-300)
    # A fit takes up some of the correlation in its residuals, the more so the fewer they are.
    correlation = np.clip(
        seen + (parameters + 3 * max(seen, 0)) / count, 0, (count - 1) / (count + 1)
    )
    inflation = (1 + correlation) / (1 - correlation)
    # Residuals that swing are smooth from one to the next, and yet do not last.
    lagged = np.fft.irfft(np.abs(np.fft.rfft(residuals, 2 * count)) ** 2)[1:count]
    lasting = 1 + 2 * lagged[: np.argmax(lagged <= 0)].sum() / max(energy, 1e-300)
    inflation = min(inflation, 3 * lasting)
    freedom = count - parameters
    sizes = np.linalg.norm(slopes, axis=0) + 1e-300
    variances = np.diag(np.linalg.pinv((slopes / sizes).T @ (slopes / sizes))) / sizes**2
    spread = np.sqrt(variances * energy / freedom * inflation)
    seen_part = spread * stdtrit(max(freedom / inflation, min(freedom, 3)), 0.975)
    return np.hypot(seen_part, 1.96 * bias * np.sqrt(count * variances))


def _solve(basis: Floats, values: Floats, weights: Floats) -> tuple[Floats, Floats]:
    coefficients = np.linalg.lstsq(basis * weights[:, None], values * weights, rcond=None)[0]
    return coefficients, (values - basis @ coefficients) * weights


def _waves(since: Floats, frequency: float, decay: float) -> Floats:
    phases, fading = 2 * np.pi * frequency * since, np.exp(-decay * since)
    return np.c_[np.ones(len(since)), fading * np.sin(phases), fading * np.cos(phases)]


def _oscillation(since: Floats, values: Floats, weights: Floats) -> Floats:
    """Find the frequency and decay, from the spectrum's strongest peak, by least squares."""
    from scipy.optimize import least_squares

    span = since[-1]
    count = int(min(span / np.median(np.diff(since)), 20 * len(since))) + 1
    even = np.interp(np.linspace(0, span, count), since, values - values.mean())
    cycles = np.abs(np.fft.rfft(even, 8 * count)).argmax() * (count - 1) / (8 * count)
    size = max(np.std(values) * weights.mean(), 1e-9)

    def misfits(rates: Floats) -> Floats:
        return _solve(_waves(since, rates[0] / span, rates[1] / span), values, weights)[1] / size

    best = least_squares(misfits, (max(cycles, 0.2), 0.1), bounds=((0.1, -20), (np.inf, 50)))
    return best.x / span


def fit(curve: Curve, times: Floats, values: Floats, noise: Floats | None = None) -> Fit:
    """Fit the values that are not NaN, each weighted by the ``noise`` that is expected of it."""
    if curve not in _PARAMETERS:
        raise LockonError(f"a fit is a line, a parabola or a sine, not {curve!r}")
    known = np.isfinite(values)
    if known.sum() <= _PARAMETERS[curve]:
        raise LockonError(
            f"a {curve} needs over {_PARAMETERS[curve]} positions, and there are {known.sum()}"
        )
    times, values = times[known], values[known]
    weights = np.ones(len(times)) if noise is None else 1 / noise[known]
    start, since = float(times[0]), times - times[0]
    frequency, decay = _oscillation(since, values, weights) if curve == "sine" else (0.0, 0.0)

    def basis(moments: Floats) -> Floats:
        if curve == "sine":
            return _waves(moments, frequency, decay)
        return np.c_[np.ones(len(moments)), moments, moments**2 / 2][:, : _PARAMETERS[curve]]

    coefficients, residuals = _solve(basis(since), values, weights)
    names, found, slopes = ["position", "velocity", "acceleration"], coefficients, basis(since)
    if curve == "sine":
        names = ["centre", "amplitude", "period", "phase", "decay"]
        amplitude, phase = np.hypot(*coefficients[1:]), np.arctan2(coefficients[2], coefficients[1])
        found = np.array([coefficients[0], amplitude, 1 / frequency, phase, decay])
        angles = 2 * np.pi * frequency * since + phase
        wave, swing = np.exp(-decay * since) * [np.sin(angles), amplitude * np.cos(angles)]
        by_period = -swing * (angles - phase) * frequency
        slopes = np.c_[slopes[:, 0], wave, by_period, swing, -since * amplitude * wave]
    intervals = _intervals(slopes * weights[:, None], residuals, 0 if noise is None else _BIAS)
    return Fit(
        curve,
        start,
        float(times[-1]),
        {names[n]: Estimate(float(found[n]), float(intervals[n])) for n in range(len(found))},
        float(np.sqrt(np.mean((residuals / weights) ** 2))),
        lambda moments: basis(np.asarray(moments) - start) @ coefficients,
    )
