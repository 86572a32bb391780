"""Tiny pictures of a recording, by which a copy of it is told from other footage."""

from bisect import bisect_right
from contextlib import suppress
from dataclasses import replace
from itertools import combinations

import numpy as np

from lockon.core.errors import LockonError
from lockon.core.geometry import Floats
from lockon.media.source import Recording
from lockon.tracks.footage import GLIMPSE_SIZE, Footage, Glimpses

_PLACES = 0, 0.4, 0.8
_DECODED = 12
"""The most frames after a keyframe that are decoded for one picture."""
_PLAIN = 6
"""Pictures, or changes between them, that span fewer grey levels may be all noise."""
_ALIKE = 0.5
"""The least correlation. Encoding, scaling and grading leave far more."""


def glimpsed(footage: Footage, recording: Recording) -> Footage:
    """Add a recording's glimpses to its footage, unless it is damaged."""
    with suppress(LockonError):
        keys, numbers = recording.keyframes, set()
        for place in _PLACES:
            wanted = int(place * len(recording))
            numbers.add(min(wanted, keys[bisect_right(keys, wanted) - 1] + _DECODED))
        pictures = tuple((number, _glimpse(recording, number)) for number in sorted(numbers))
        return replace(footage, glimpses=Glimpses(len(recording), pictures))
    return footage


def _glimpse(recording: Recording, number: int) -> bytes:
    return recording.frame(number).picture.image(GLIMPSE_SIZE).convert("L").tobytes()


def check_copy(known: Glimpses, copy: Recording) -> None:
    """Refuse a recording that is not, frame for frame, the one that was glimpsed."""
    from scipy.stats import rankdata  # it is slow to import, and tracking has no need of it

    refusal, advice = f"{copy.name} is no copy of the tracked footage", "track it itself"
    if abs(len(copy) - known.length) > 1:  # encoders often repeat or drop the last frame
        raise LockonError(
            f"{refusal}: it has {len(copy)} frames, not {known.length}. If either was trimmed, "
            f"trim the other alike, or {advice}"
        )
    pairs = {
        number: np.array([list(pixels), list(_glimpse(copy, number))], float)
        for number, pixels in known.pictures
        if number < len(copy)
    }
    for number, pair in pairs.items():
        # On plain footage a burnt-in time code outweighs all else, except among ranks.
        if _differ(pair) and _differ(rankdata(pair, axis=1)):
            raise LockonError(f"{refusal}: frame {number} shows something else; {advice}")
    # From a fixed camera all frames look alike, and only what moves tells the moment.
    for first, second in combinations(pairs, 2):
        if _differ(pairs[second] - pairs[first]):
            raise LockonError(
                f"{refusal}, or is out of step with it: other things move from frame {first} to "
                f"{second}; {advice}"
            )


def _differ(pair: Floats) -> bool:
    """Compare the tracked footage's pixels with the copy's, whatever their contrast."""
    tracked, copied = pair - pair.mean(1, keepdims=True)
    if np.ptp(tracked) < _PLAIN:
        return False
    return bool(tracked @ copied <= _ALIKE * np.linalg.norm(tracked) * np.linalg.norm(copied))
