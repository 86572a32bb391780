"""When frames were really captured, where the motion shows that their stamps are wrong.

A change of frame rate repeats or drops frames in a cadence, a stalled camera repeats one and then
catches up, and a recorder that cannot keep up drops some. Each leaves a file with even stamps, in
which a steady target stands still for a frame or takes a double step.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from fractions import Fraction

import numpy as np
from numpy.typing import NDArray
from scipy.ndimage import rank_filter

from lockon.core.geometry import Floats
from lockon.core.mask import Bools
from lockon.measuring import reasons
from lockon.measuring.breaks import ripples

Ints = NDArray[np.int64]
_USUAL_RATES = np.array([10, 12, 15, 20, 24, 25, 30, 48, 50, 60, 90, 100, 120, 240])
_NTSC = 1.001
"""Many rates are this much under the round one."""
_FEWEST_FRAMES, _FRAMES_SEARCHED = 12, 90
_SMOOTHER = 0.35
"""A cadence must leave at most this share of a path's roughness."""
_CLEAR_STEP = 10.0
"""A step of this many times its noise shows beyond doubt how many frames it took."""
_RARE = 0.05
"""Up to this share of frames may be repeated out of cadence and the rate still be believed."""


@dataclass(frozen=True)
class Seen:
    """Where one target was found, in pixels, with the camera's motion taken out."""

    rows: Ints
    """The places of its frames among the clock's."""
    points: Floats
    step_noise: float


@dataclass(frozen=True)
class Clock:
    """Arrays have an entry for each of ``frames``."""

    frames: Ints
    times: Floats
    repeated: Bools
    """The frames that show the picture of the one before."""
    doubts: NDArray[np.object_]
    """Why nothing can be given per second in a frame, or nothing."""
    note: str = ""

    @classmethod
    def as_stamped(cls, frames: Ints, times: Floats, doubt: str = "") -> "Clock":
        return cls(frames, times, np.zeros(len(frames), bool), np.full(len(frames), doubt, object))

    @property
    def period(self) -> float:
        """The usual time from one frame to the next."""
        # The mean of those near the median, since stamps may be rounded to milliseconds.
        steps = np.diff(self.times) / np.diff(self.frames)
        middle = np.quantile(steps, 0.5, method="lower")
        return float(steps[np.abs(steps - middle) < 0.3 * middle].mean())


def _is_usual(rate: float) -> bool:
    return bool((np.abs(_USUAL_RATES / rate - 1) < 0.004).any())


def _slots(frames: Ints, ratio: float, phase: float) -> Floats:
    """Give the number of the captured picture that each frame of a converted video shows."""
    return np.floor(frames * ratio + phase)


def _roughness(slots: Floats, points: Floats) -> Floats:
    """Give the squares of what a smooth path leaves, if the points were captured in these slots."""
    is_new = np.diff(slots, prepend=-np.inf) > 0
    of_repeats = np.diff(points, axis=0)[~is_new[1:]] / np.sqrt(2)
    return (np.r_[ripples(slots[is_new], points[is_new], 3), of_repeats] ** 2).sum(1)


def _cadence(
    frames: Ints, seen: Seen, rate: float, rate_stated: bool
) -> tuple[float, float] | None:
    """Find the ratio of rates and the phase of a conversion that makes the path smooth."""
    steps = np.linalg.norm(np.diff(seen.points, axis=0), axis=1) / seen.step_noise
    count = min(_FRAMES_SEARCHED, len(frames))
    start = int(np.convolve(np.minimum(steps, 30), np.ones(count - 1), "valid").argmax())
    lively, steps = slice(start, start + count), steps[start : start + count - 1]
    stamped = _roughness(frames[lively].astype(float), seen.points[lively])
    cap = np.quantile(stamped, 0.95)
    if np.quantile(steps, 0.8) < 3 or cap < seen.step_noise**2:
        return None

    def cost(candidate: tuple[float, float], rows: slice = lively) -> float:
        slots = _slots(frames[rows], *candidate)
        return float(np.minimum(_roughness(slots, seen.points[rows]), cap).mean())

    ratios = {Fraction(usual / rate).limit_denominator(25) for usual in _USUAL_RATES.tolist()}
    ratios = {ratio for ratio in ratios if 0.2 <= ratio <= 2.5 and _is_usual(float(ratio) * rate)}
    if not rate_stated:  # repeats show plainly, so they need not be from a usual rate
        ratios |= {Fraction(new, shown) for shown in range(2, 7) for new in range(1, shown)}
    candidates = [
        (float(ratio), (phase + 0.5) / ratio.denominator)
        for ratio in sorted(ratios | {Fraction(1, 2), Fraction(1, 3)})
        for phase in range(ratio.denominator)
        # One dropped frame is no cadence.
        if ratio.denominator > 1 and (ratio < 1 or count >= 2 * ratio.denominator)
    ]
    best = min(candidates, key=cost)
    is_repeat = np.diff(_slots(frames[lively], *best)) == 0
    unmoved = steps[is_repeat] < 0.2 * np.median(steps[~is_repeat])
    is_plain = unmoved.sum() >= max(8, 0.9 * len(unmoved))
    is_smoother = cost(best) <= _SMOOTHER * np.minimum(stamped, cap).mean()
    if not (is_plain or (is_smoother and unmoved.sum() >= 0.5 * len(unmoved))):
        return None
    if len(frames) > count:  # the cadence slips if just one of the two rates is NTSC's
        phases = np.linspace(0, 1, 48, endpoint=False).tolist()
        slipping = [(best[0] * _NTSC**power, phase) for power in (-1, 1) for phase in phases]
        other = min(slipping, key=lambda candidate: cost(candidate, slice(None)))
        if cost(other, slice(None)) < 0.8 * cost(best, slice(None)):
            return other
    return best


def _converted(clock: Clock, targets: Sequence[Seen], rate_stated: bool) -> Clock | None:
    """Undo a change of frame rate, as the target that moves most clearly shows it."""
    period = float(np.ptp(clock.times) / np.ptp(clock.frames))
    even = clock.times[0] + (clock.frames - clock.frames[0]) * period
    if np.abs(clock.times - even).max() > 0.1 * period:
        return None
    seen = max(targets, key=lambda one: np.abs(np.diff(one.points, axis=0)).sum() / one.step_noise)
    cadence = _cadence(clock.frames[seen.rows], seen, 1 / period, rate_stated)
    if cadence is None:
        return None
    slots, rate = _slots(clock.frames, *cadence), cadence[0] / period
    repeated = slots == _slots(clock.frames - 1, *cadence)
    repeated[0] = False
    # A repeat is given a time between its picture's and the next one's.
    ahead = (clock.frames * cadence[0] + cadence[1]) % 1
    times = clock.times[0] + (slots - slots[0] + repeated * np.clip(ahead, 0.01, 0.99)) / rate
    note = (
        f"The motion shows that the video was converted from {rate:.4g} to {1 / period:.4g} frames"
        " a second, so times are those of the capture."
    )
    return replace(clock, times=times, repeated=repeated, note=note)


def _judged(
    steps: Floats, lengths: Floats, noise: float, before: int
) -> tuple[Floats, Floats, Bools]:
    """Compare each step with the trend of four others, of which so many are ``before`` it.

    Gives how many frames it took, the speed that was expected, and whether all five agree.
    """
    own = np.arange(len(steps))[:, None]
    window = (own - before).clip(0, len(steps) - 5) + np.arange(5)
    others = window[window != own].reshape(-1, 4)
    middles = lengths.cumsum() - lengths / 2
    apart, speeds = (middles[others] - middles[own])[..., None], (steps / lengths[:, None])[others]
    offsets, mean = apart - apart.mean(1, keepdims=True), speeds.mean(1)
    slopes = (offsets * speeds).sum(1) / (offsets**2).sum(1)
    expected = mean - slopes * apart.mean(1)
    speed = np.linalg.norm(expected, axis=1) + 1e-9
    found = np.maximum(np.round((steps * expected).sum(1) / speed**2), 1)
    left = speeds - mean[:, None] - slopes[:, None] * offsets
    is_steady = np.sqrt((left**2).sum(2).mean(1)) < 0.08 * speed + noise
    is_steady &= np.linalg.norm(slopes, axis=1) < 0.3 * speed
    misses = np.linalg.norm(steps - found[:, None] * expected, axis=1)
    return found, speed, is_steady & (misses < (0.1 + 0.05 * found.clip(0, 4)) * speed + 3 * noise)


def _step_lengths(steps: Floats, noise: float) -> tuple[Floats, Bools]:
    """Give how many frames each step took, and whether that is sure."""
    sizes = np.linalg.norm(steps, axis=1)
    lengths = np.maximum(np.round(sizes / rank_filter(sizes, 2, 7, mode="mirror")), 1)
    for _ in range(3):
        # Beside a bounce only one side can tell. After a kick the two differ, and it is no drop.
        sides = [_judged(steps, lengths, noise, before) for before in (2, 0, 4)]
        found, speeds, agree = map(np.array, zip(*sides, strict=True))
        agree &= speeds > _CLEAR_STEP * noise
        sure = agree.any(0)
        sided = np.where(agree, found, np.inf).min(0)
        lengths = np.where(agree[0] | ~sure, found[0], sided)
    # In the path of a target that darts about, some steps look double by chance.
    return lengths, sure & (agree[0].sum() >= max(6, 0.6 * (speeds[0] > _CLEAR_STEP * noise).sum()))


def _caught_up(steps: Floats, stamped: Floats, noise: float) -> Bools:
    """Mark the steps that end a standstill by making up for all of it, however the path bends.
    Nothing real stops dead from full speed, and then leaps to where it would have been."""
    speeds = np.linalg.norm(steps, axis=1) / stamped
    before, after = np.r_[np.nan, speeds[:-1]], np.r_[speeds[1:], np.nan]
    slower, faster = np.minimum(before, after), np.maximum(before, after)
    is_even = (speeds > 0.8 * slower) & (speeds < 1.3 * faster) & (slower > 0.5 * faster)
    turns = np.angle((steps[1:] @ (1, 1j)) * (steps[:-1] @ (1, -1j)))
    is_even &= np.quantile(np.abs(turns), 0.75) < 0.6  # a random walk does the same by chance
    return (stamped > 1.5) & is_even & (slower > 0.6 * _CLEAR_STEP * noise)


def _irregular(clock: Clock, targets: Sequence[Seen], period: float) -> tuple[Bools, Floats, Bools]:
    """Give the frames that are repeats, by how many frames the time before each is longer than
    the clock says, and whether any target shows that."""
    stills, extras, votes = np.zeros((3, len(clock.frames)))
    ticks = np.cumsum(~clock.repeated)
    for seen in targets:
        rows, points = (
            seen.rows[~clock.repeated[seen.rows]],
            seen.points[~clock.repeated[seen.rows]],
        )
        is_new = np.r_[True, np.linalg.norm(np.diff(points, axis=0), axis=1) > 4 * seen.step_noise]
        if is_new.sum() < 7:
            continue
        new = rows[is_new]
        lengths, sure = _step_lengths(np.diff(points[is_new], axis=0), seen.step_noise)
        stamped, shown = np.diff(clock.times[new]) / period, np.diff(np.flatnonzero(is_new))
        caught_up = _caught_up(np.diff(points[is_new], axis=0), stamped, seen.step_noise)
        lengths, sure = np.where(caught_up, stamped, lengths), sure | caught_up
        extra = np.round(lengths - stamped)
        sure &= np.abs(lengths - stamped - extra) < 0.2
        # Time is lost by a single repeat only: a longer stop that is not made up for is real.
        is_whole = shown == np.diff(ticks[new])
        sure &= (extra == 0) | (is_whole & ((extra > 0) | (shown == 2)))
        step_of = np.searchsorted(new, rows) - 1
        voting = (step_of >= 0) & (step_of < len(sure)) & sure[step_of.clip(0, len(sure) - 1)]
        votes[rows[voting]] += 1
        stills[rows[voting & ~is_new]] += 1
        extras[new[1:][sure]] += extra[sure]
    counted = np.maximum(votes, 1)
    return stills / counted > 0.5, np.round(extras / counted), votes > 0


def true_clock(clock: Clock, targets: Sequence[Seen], rate_stated: bool) -> Clock:
    """Correct a clock by what the targets' paths show, or say why it cannot be trusted."""
    targets = [seen for seen in targets if len(seen.rows) >= _FEWEST_FRAMES]
    if not targets or (np.diff(clock.times) <= 0).any():
        return clock
    if converted := _converted(clock, targets, rate_stated):
        period = float(np.diff(converted.times[~converted.repeated]).min())
        stalled, extras, _ = _irregular(converted, targets, period)
        if not extras.any():
            return replace(converted, repeated=converted.repeated | stalled)
    period = clock.period
    repeated, extras, shown = _irregular(clock, targets, period)
    dropped, added = int(extras[extras > 0].sum()), int(-extras[extras < 0].sum())
    times = clock.times + extras.cumsum() * period
    times = np.interp(clock.frames, clock.frames[~repeated], times[~repeated])
    doubts = clock.doubts.copy()
    if not rate_stated and (
        added > _RARE * len(times) or (dropped > added and not _is_usual(1 / period))
    ):
        doubts[:] = reasons.UNEVEN
    elif dropped * (~shown[1:]).sum() > 0.5 * shown.sum():  # more are likely where none can show
        doubts[1:][~shown[1:]] = reasons.UNSEEN_DROPS
    counts = {"repeated": int(repeated.sum()), "dropped": dropped}
    found = " and ".join(f"{count} {kind}" for kind, count in counts.items() if count)
    note = f"The motion shows {found} frame{'s' if sum(counts.values()) > 1 else ''}"
    if extras.any():
        note += f"; the others are taken as 1/{1 / period:.4g} s apart, and times are corrected"
    return Clock(clock.frames, times, repeated, doubts, f"{note}." if found else "")
