"""The answer that a motion holds: a stretch of it, the curve that fits there, and its values."""

from contextlib import suppress
from dataclasses import dataclass, field
from typing import NamedTuple, get_args

import numpy as np

from lockon.core.errors import LockonError
from lockon.measuring.diffusion import diffusion
from lockon.measuring.fits import Estimate, Fit
from lockon.measuring.trajectory import Trajectory
from lockon.tracks.calibration import Curve
from lockon.tracks.track import stretches

_FEWEST = 6
_TRIED = 4
"""How many of a path's longest pieces are tried for a plain curve."""
_PLAIN = 0.01
"""A line or a parabola is plain if it is within the noise, or this share of the path's extent."""
_PLAIN_SINE = 0.1
"""Of the amplitude. A wide swing is no pure sine, but has a period all the same."""
_SHARES = {"line": 0.5, "parabola": 0.15}
"""How much of the whole path a proposed stretch must be. Any short piece of a walk is straight."""
Span = tuple[float, float]


class Value(NamedTuple):
    estimate: Estimate
    unit: str
    """``{}`` in it stands for the unit of length."""


@dataclass(frozen=True)
class Answer:
    """Values are by name, with the main one first."""

    values: dict[str, Value] = field(default_factory=dict)
    curve: Curve | None = None
    span: Span | None = None
    """The times between which the curve is fitted."""
    fits: dict[str, Fit] = field(default_factory=dict)
    """By quantity: x, y, angle or rotation."""
    is_proposed: bool = True
    """Whether lockon chose the stretch."""
    remark: str = ""
    """Why there are no values, or why they should not be relied on."""


def main_quantity(target: Trajectory, span: Span = (-np.inf, np.inf)) -> str:
    """Name the target's angle if it has one, or else the axis along which it moves most."""
    if "angle" in target.samples:
        return "angle"
    rows = (target.rows.times >= span[0]) & (target.rows.times <= span[1])
    points = target.positions[rows & np.isfinite(target.values["x"])]
    return "xy"[int(points.var(0).argmax())] if len(points) else "x"


def swings(sine: Fit, periods: float = 0.5) -> bool:
    """Tell a swing from a bent line or from noise, whose sines have meaningless parameters."""
    is_long_enough = periods * sine["period"].value < sine.end - sine.start
    return is_long_enough and sine["amplitude"].value > max(sine.scatter, 1e-9)


def _pieces(target: Trajectory, parts: list[tuple[int, int]]) -> list[Span]:
    """Cut the rests out of some stretches of rows, and give the longest paths that are left."""
    moving = np.isfinite(target.values["x"])
    for first, last in target.smoothed.rests:
        # A rest is found a little shorter than it is.
        near = slice(max(first - _FEWEST, 0), last + 1 + _FEWEST)
        apart = np.abs(target.measured[near] - target.positions[[first, last]].mean(0))
        moving[near] &= ~(apart < 3 * target.noise[near]).all(1)
        moving[first : last + 1] = False
    pieces = [
        (first + start, first + end)
        for first, last in parts
        for start, end in stretches(moving[first : last + 1])
        if end - start + 1 >= _FEWEST
    ]
    distances, times = target.values["distance"], target.rows.times.tolist()
    pieces.sort(key=lambda piece: distances[piece[0]] - distances[piece[1]])
    return [(times[first], times[last]) for first, last in pieces[:_TRIED]]


def _fits(target: Trajectory, curve: Curve, span: Span) -> dict[str, Fit]:
    quantities = [main_quantity(target, span)] if curve == "sine" else ["x", "y"]
    return {quantity: target.fit(curve, quantity, *span) for quantity in quantities}


def _scatter(fits: dict[str, Fit]) -> float:
    return float(np.linalg.norm([fit.scatter for fit in fits.values()]))


def _is_plain(target: Trajectory, fits: dict[str, Fit]) -> bool:
    fit = next(iter(fits.values()))
    if fit.curve == "sine":
        # A fading swing is judged by its size in the middle.
        fading = np.exp(-fit["decay"].value * (fit.end - fit.start) / 2)
        return swings(fit, 1.2) and fit.scatter < _PLAIN_SINE * fit["amplitude"].value * fading
    rows = (target.rows.times >= fit.start) & (target.rows.times <= fit.end)
    points = target.measured[rows & np.isfinite(target.measured[:, 0])]
    extent, noise = np.linalg.norm(np.ptp(points, axis=0)), np.nanmedian(target.noise[rows])
    return bool(_scatter(fits) < max(_PLAIN * extent, 2 * noise))


def _polynomial(target: Trajectory, span: Span) -> dict[str, Fit]:
    """Fit a line, unless a parabola is clearly better."""
    line, parabola = (_fits(target, curve, span) for curve in ("line", "parabola"))
    acceleration = _length(*(fit["acceleration"] for fit in parabola.values()))
    bends = acceleration.value > 2 * acceleration.ci95
    return parabola if bends and _scatter(line) > 1.3 * _scatter(parabola) else line


def _plain_fits(target: Trajectory, span: Span | None) -> dict[str, Fit]:
    """Find a swing, or else a flight or a glide, in the given stretch or in any."""
    runs = [(first, last + 1) for first, last in stretches(target.joined)]
    for whole in [span] if span else _pieces(target, runs)[:1]:
        with suppress(LockonError):  # too few positions
            if _is_plain(target, fits := _fits(target, "sine", whole)):
                return fits
    flights = _pieces(target, target.smoothed.flights) or _pieces(target, runs)
    for flight in [span] if span else flights:
        with suppress(LockonError):
            fits = _polynomial(target, flight)
            distances = target.values["distance"]
            part = (
                np.ptp(distances[np.searchsorted(target.rows.times, flight)])
                if not span
                else np.inf
            )
            if _is_plain(target, fits) and part >= _SHARES[fits["x"].curve] * np.nanmax(distances):
                return fits
    return {}


def _length(first: Estimate, second: Estimate) -> Estimate:
    size = float(np.hypot(first.value, second.value))
    shares = (first.value / size, second.value / size) if size else (1.0, 1.0)
    return Estimate(size, float(np.hypot(shares[0] * first.ci95, shares[1] * second.ci95)))


def _values(fits: dict[str, Fit]) -> dict[str, Value]:
    quantity, fit = next(iter(fits.items()))
    if fit.curve == "sine":
        return {
            "period": Value(fit["period"], "s"),
            f"amplitude in {quantity}": Value(
                fit["amplitude"], "°" if quantity == "angle" else "{}"
            ),
            "decay": Value(fit["decay"], "/s"),
        }
    vx, vy = fits["x"]["velocity"], fits["y"]["velocity"]
    if fit.curve == "line":
        speeds = {"speed": _length(vx, vy), "vx": vx, "vy": vy}
        return {name: Value(speed, "{}/s") for name, speed in speeds.items()}
    ax, ay = fits["x"]["acceleration"], fits["y"]["acceleration"]
    values = {"acceleration": _length(ax, ay), "ax": ax, "ay": ay}
    return {name: Value(value, "{}/s²") for name, value in values.items()} | {
        "speed at first": Value(_length(vx, vy), "{}/s")
    }


def _turning(target: Trajectory, span: Span) -> dict[str, Value]:
    """Give the extremes of an angle, and a spin if it is steady."""
    values = {}
    rows = (target.rows.times >= span[0]) & (target.rows.times <= span[1])
    if "angle" in target.values and (known := rows & np.isfinite(target.values["angle"])).any():
        angles, margins = target.values["angle"][known], target.values["angle_ci95"][known]
        for name, row in ("least angle", angles.argmin()), ("greatest angle", angles.argmax()):
            values[name] = Value(Estimate(float(angles[row]), float(margins[row])), "°")
    if "rotation" in target.values:
        with suppress(LockonError):
            fit = target.fit("line", "rotation", *span)
            if fit.scatter < 0.03 * abs(fit["velocity"].value) * (fit.end - fit.start):
                values["spin"] = Value(fit["velocity"], "°/s")
    return values


def answer(target: Trajectory, span: Span | None, curve: Curve | None) -> Answer:
    """Keep to the ``span`` and the ``curve`` where they are given, and otherwise propose them."""
    is_proposed, whole = span is None, (-np.inf, np.inf)
    if curve not in (None, *get_args(Curve)):
        raise LockonError(f"a fit is a line, a parabola or a sine, not {curve!r}")
    turning = _turning(target, span or whole)
    try:
        if target.smoothed.is_random and not (span or curve):
            coefficient = Value(diffusion([target]).coefficient, "{}²/s")
            return Answer({"diffusion coefficient": coefficient} | turning)
        fits = _plain_fits(target, span)
        if fits and not span:
            span = next((fit.start, fit.end) for fit in fits.values())
        if curve:
            fits = _fits(target, curve, span or whole)
        elif not fits:
            fits = _polynomial(target, span or whole)
            if is_proposed:
                remark = "No line, parabola or sine fits plainly: choose a stretch."
                return Answer(turning, remark=remark)
    except LockonError as error:
        remark = f"{str(error)[0].upper()}{str(error)[1:]}."
        return Answer(turning, None, span, {}, is_proposed, remark)
    fit, values, remark = next(iter(fits.values())), _values(fits), ""
    if fit.curve == "sine" and not swings(fit):
        values, remark = {}, "This stretch does not swing, so it has no period."
    elif not _is_plain(target, fits):
        remark = f"The {fit.curve} fits this stretch poorly, so these values are only its averages."
    return Answer(values | turning, fit.curve, (fit.start, fit.end), fits, is_proposed, remark)
