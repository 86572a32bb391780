"""Where a picture is pinned in each frame: on a plane's corners, or on a box that is steadied."""

import re
from dataclasses import dataclass, replace
from fractions import Fraction

import numpy as np
from numpy.typing import NDArray

from lockon.core.errors import LockonError
from lockon.core.geometry import Floats, Size
from lockon.exports.material import Material
from lockon.media.source import Recording
from lockon.tracks.track import Track

Frames = NDArray[np.int64]


@dataclass(frozen=True)
class Pin:
    id: str
    frames: Frames
    """Those in which the target's place is known."""
    corners: Floats
    """N x 4 x 2, clockwise from the top left."""
    reference: Floats
    """The corners as they were given."""
    is_plane: bool

    @property
    def name(self) -> str:
        """A name for nodes, of letters that mean nothing else in any program's scripts."""
        return "lockon_" + re.sub(r"[^A-Za-z0-9]", "_", self.id)[:40]

    @property
    def points(self) -> Floats:
        return self.corners.mean(1)

    @property
    def angles(self) -> Floats:
        """In degrees clockwise. They go on past a whole turn."""
        return np.degrees(np.unwrap(np.angle(self._turns)))

    @property
    def scales(self) -> Floats:
        return np.abs(self._turns)

    @property
    def _turns(self) -> NDArray[np.complex128]:
        given, top = self.reference[1] - self.reference[0], self.corners[:, 1] - self.corners[:, 0]
        return np.asarray(top @ (1, 1j) / complex(*given))

    def at(self, frame: int) -> Floats | None:
        number = int(np.searchsorted(self.frames, frame))
        found = number < len(self.frames) and self.frames[number] == frame
        return self.corners[number] if found else None

    def holding(self, size: Size) -> "Pin":
        """Give the corners of a picture: it fills a plane, and keeps its shape within a box."""
        if self.is_plane:
            return self
        mixing = corners_within(self.reference, size)
        return replace(self, corners=mixing @ self.corners, reference=mixing @ self.reference)

    def conformed(self, shown: Frames) -> "Pin":
        """Number the frames as a timeline does that shows these of the video's."""
        frames = np.flatnonzero(np.isin(shown, self.frames))
        if not len(frames):
            raise LockonError(f"target {self.id} is only in frames that an editor would skip")
        corners = self.corners[np.searchsorted(self.frames, shown[frames])]
        return replace(self, frames=frames, corners=corners)


def corners_within(box: Floats, size: Size) -> Floats:
    """Give the weights of an upright box's corners that make those of a picture fitted into it."""
    room = (box[2] - box[0]) / size
    across, down = room.min() / room
    spans = np.outer([-1, 1, 1, -1], [-1, 1, 1, -1]) * across
    return (1 + spans + np.outer([-1, -1, 1, 1], [-1, -1, 1, 1]) * down) / 4


def time_into(video: Recording, first: int, frame: int) -> float:
    """Give the seconds of playing from frame ``first`` to the middle of ``frame``."""
    start, now = (video.playback_time(video.times[number]) for number in (first, frame))
    return now - start + 0.5 / video.playback_fps


def pinned_ids(material: Material) -> list[str]:
    """Give the targets that were chosen; or else the planes, if there are any; or else all."""
    track = material.track
    planes = track.take(track.corners.astype(bool)).targets
    return list(material.look.pinned) or planes or track.targets


def pinned_rows(track: Track, id: str) -> Track:
    """A plane has no place in the rows that follow a mark which is only a box."""
    rows = track.target(id)
    has_corners = rows.corners.astype(bool)
    return rows.take(rows.found & has_corners if has_corners.any() else rows.found)


def pin_of(material: Material, id: str) -> Pin:
    rows = pinned_rows(material.track, id)
    if not len(rows):
        raise LockonError(f"target {id} is never found, so nothing can be pinned to it")
    anchor, is_plane = int((rows.statuses == "given").argmax()), bool(rows.corners[0])
    if is_plane:
        corners = np.reshape(rows.corners.tolist(), (-1, 4, 2))
    else:
        from lockon.exports.editing.steady import steady_corners  # it loads SciPy

        corners = steady_corners(material, rows, anchor)
    return Pin(id, rows.frames, corners, corners[anchor], is_plane)


def only_pin(material: Material) -> Pin:
    ids = pinned_ids(material)
    if len(ids) > 1:
        raise LockonError(f"this follows one target: choose among {', '.join(ids)} with --id")
    return pin_of(material, ids[0])


def timeline_rate(video: Recording) -> Fraction:
    return Fraction(video.playback_fps).limit_denominator(1001)


def timeline_places(video: Recording) -> Floats:
    """Give each frame's time in frames of an editor's timeline, whose rate is constant."""
    return np.array(list(map(video.playback_time, video.times))) * float(timeline_rate(video))


def shown_frames(video: Recording) -> Frames:
    """Give the frame that each frame of a timeline shows: the latest that is due by its middle."""
    places = timeline_places(video)
    return np.searchsorted(places, np.arange(round(places[-1]) + 1) + 0.5) - 1
