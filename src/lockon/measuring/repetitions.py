"""The repetitions of a movement that goes out and comes back, as of a lift or a stroke."""

from typing import NamedTuple

import numpy as np

from lockon.measuring.fits import Estimate
from lockon.measuring.trajectory import RATES, Trajectory

_LEAST_RANGE = 0.3
"""A turn counts if the movement then goes back by this share of its whole range."""


class Repetition(NamedTuple):
    start: float
    end: float
    range: Estimate
    peak_speed: Estimate
    """The greatest rate of change, either way."""


def _turns(values: np.ndarray, least: float) -> list[int]:
    """List the highs and lows in turn that lie at least ``least`` from each other."""
    turns, low, high, rising = [], 0, 0, None
    for number, value in enumerate(values.tolist()):
        low, high = (
            (number if value < values[low] else low),
            (number if value > values[high] else high),
        )
        if rising is not False and values[high] - value > least:
            turns.append(high)
            low, rising = number, False
        elif rising is not True and value - values[low] > least:
            turns.append(low)
            high, rising = number, True
    return [*turns, high if rising else low] if turns else []


def repetitions(target: Trajectory, quantity: str) -> list[Repetition]:
    """Each runs from the side that the movement starts on to the other, and back."""
    names = quantity, RATES[quantity], f"{quantity}_ci95", f"{RATES[quantity]}_ci95"
    table = np.array([target.rows.times, *(target.values[name] for name in names)])
    known = np.flatnonzero(np.isfinite(table).all(0))
    if len(known) < 5 or target.smoothed.is_random:
        return []
    times, values, rates, margins, rate_margins = table[:, known]
    least = max(_LEAST_RANGE * np.ptp(np.quantile(values, (0.02, 0.98))), 4 * np.median(margins))
    turns, found = _turns(values, least), []
    # An end of the clip is a turn only if the movement has all but stopped there.
    fast = 0.35 * np.abs(rates).max()
    turns = [turn for turn in turns if 0 < turn < len(values) - 1 or abs(rates[turn]) < fast]
    for first, middle, last in zip(turns[::2], turns[1::2], turns[2::2], strict=False):
        if not target.joined[known[first] : known[last]].all():
            continue
        moving = first + np.flatnonzero(rates[first : last + 1])
        start, end = max(first, moving[0] - 1), min(last, moving[-1] + 1)
        far = max(first, last, key=lambda turn: abs(values[turn] - values[middle]))
        fastest = first + np.abs(rates[first : last + 1]).argmax()
        reach = abs(values[far] - values[middle]), np.hypot(margins[far], margins[middle])
        peak = Estimate(float(abs(rates[fastest])), float(rate_margins[fastest]))
        found.append(
            Repetition(float(times[start]), float(times[end]), Estimate(*map(float, reach)), peak)
        )
    return found
