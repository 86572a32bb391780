"""The window of a crop: its size, and its path, which is a camera operator's.

An operator holds still while the subject only fidgets, eases into a pan and out of it, and never
lets the subject out of the picture.
"""

from itertools import accumulate, pairwise

import numpy as np

from lockon.core.geometry import Floats, Size
from lockon.tracks.track import Track, stretches

_MARGIN, _SMALLEST = 2.0, 64
"""A window fitted to the target is this many times its size, and at least so many pixels."""
_PLAY = 1 / 3
"""The share of the room round the target that it may move in without the window following."""
_EASING_SECONDS = 0.3, 0.15, 0.08, 0.04
"""The path is smoothed by the first, and by each next one where the target would else get out."""


def window_sides(
    track: Track, picture: Size, aspect: float | None, size: Size | None
) -> tuple[Floats, Size]:
    """Give the window's width and height in the picture, and the size of the video."""
    wanted = _MARGIN * np.percentile(track.boxes[track.found, 2:], 95, axis=0)
    if size:
        largest = np.divide(picture, size).min()
        scale = largest if aspect else min(largest, max(1, *(wanted / size)))
        return np.minimum(np.multiply(size, scale), picture), size
    if aspect:
        wanted = np.array([aspect, 1]) * min(picture[0] / aspect, picture[1]) + 1
    else:
        wanted = np.maximum(wanted, _SMALLEST)
    width, height = (np.clip(wanted, 2, picture).astype(int) // 2 * 2).tolist()
    return np.array([width, height], float), (width, height)


def window_path(track: Track, sides: Floats, picture: Size, fps: float) -> Floats:
    """Give the window's top left corner in each frame from one target's first row to its last.

    It glides across frames in which the target is lost, and jumps with a cut.
    """
    found, parts = track.take(track.found), []
    cuts = track.frames[[first for first, _ in stretches(track.reasons == "cut")]].tolist()
    for first, end in pairwise([int(track.frames[0]), *cuts, int(track.frames[-1]) + 1]):
        shot = found.span(first, end - 1)
        seen = shot if len(shot) else found
        frames = np.arange(first, end)
        x, y, w, h = (np.interp(frames, seen.frames, column) for column in seen.boxes.T)
        if len(frames):
            across = _pan(x, w, sides[0], picture[0], fps)
            parts.append(np.transpose([across, _pan(y, h, sides[1], picture[1], fps)]))
    return np.concatenate(parts)


def _pan(start: Floats, length: Floats, side: float, limit: int, fps: float) -> Floats:
    """Give the window's first edge on one axis, from the target's first edge and its length."""
    centred = start + (length - side) / 2
    # A target that fills the window has no room, and is still not followed in every twitch.
    room = np.maximum(side - length, side / 5) / 2
    play = _PLAY * room
    # Dragged forwards in time the window lags, and dragged backwards it leads.
    path: Floats = (_dragged(centred, play) + _dragged(centred[::-1], play[::-1])[::-1]) / 2
    path = path.round()  # at rest, it then takes whole pixels as they are
    lowest, highest = np.clip([centred - room, centred + room], 0, limit - side)
    path = _smoothed(np.clip(path, lowest, highest), _EASING_SECONDS[0] * fps)
    for seconds in _EASING_SECONDS[1:]:
        path += 2 * _smoothed(np.clip(path, lowest, highest) - path, seconds * fps)
    return np.clip(path, lowest, highest)


def _dragged(leader: Floats, play: Floats) -> Floats:
    """Follow ``leader`` on a slack rope: move only when it is further off than ``play``."""
    bounds = zip((leader - play).tolist(), (leader + play).tolist(), strict=True)
    places = accumulate(
        bounds, lambda place, ends: min(max(place, ends[0]), ends[1]), initial=float(leader[0])
    )
    return np.array(list(places)[1:])


def _smoothed(values: Floats, sigma: float) -> Floats:
    """Smooth by a Gaussian. Importing SciPy's would take longer than cropping a short clip."""
    reach = int(4 * sigma + 0.5)
    weights = np.exp(-0.5 * (np.arange(-reach, reach + 1) / sigma) ** 2)
    padded = np.pad(values, reach, "reflect", reflect_type="odd")  # a pan goes on through the ends
    return np.convolve(padded, weights / weights.sum(), "valid")
