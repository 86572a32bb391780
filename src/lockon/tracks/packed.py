"""The compact form of a track, which project files hold and the studio's page receives."""

import zlib
from typing import Annotated

import msgspec
import numpy as np

from lockon.core.errors import LockonError
from lockon.core.geometry import Box, proper
from lockon.core.mask import Mask
from lockon.core.picture import MAX_SIDE
from lockon.tracks.footage import Footage
from lockon.tracks.sheet import MAX_FRAME
from lockon.tracks.table import Reason
from lockon.tracks.track import Track, objects

BOX_DIGITS, CORNER_DIGITS, SCORE_DIGITS, TIME_DIGITS = 2, 3, 3, 6
_STATUSES = {"g": "given", "t": "tracked", "l": "lost", "a": "absent"}

_Index = Annotated[int, msgspec.Meta(ge=0, le=MAX_FRAME)]
_Numbers = tuple[float, float, float, float]
_Corners = Annotated[tuple[float, ...], msgspec.Meta(min_length=8, max_length=8)]


class PackedTrack(msgspec.Struct, frozen=True, omit_defaults=True):
    """A track's columns, rounded as in the track file."""

    targets: list[str]
    ids: list[_Index]
    """Each row's place in ``targets``."""
    frames: list[_Index]
    times: list[float]
    boxes: list[_Numbers | None]
    scores: list[float]
    statuses: Annotated[str, msgspec.Meta(pattern="^[gtla]*$")]
    """The first letter of each row's status."""
    outlines: dict[_Index, Mask] = {}
    """By the number of the row, like ``candidates``, ``reasons`` and ``corners``."""
    candidates: dict[_Index, list[_Numbers]] = {}
    footage: str | None = None
    reasons: dict[_Index, Reason] = {}
    corners: dict[_Index, _Corners] = {}


def pack(track: Track) -> PackedTrack:
    places = {id: place for place, id in enumerate(track.targets)}
    given = track.given[:, None]
    boxes = np.where(given, track.boxes, track.boxes.round(BOX_DIGITS)).tolist()
    return PackedTrack(
        track.targets,
        [places[id] for id in track.ids.tolist()],
        track.frames.tolist(),
        track.times.round(TIME_DIGITS).tolist(),
        [tuple(box) if box[0] == box[0] else None for box in boxes],
        track.scores.round(SCORE_DIGITS).tolist(),
        "".join(status[0] for status in track.statuses.tolist()),
        {row: outline for row, outline in enumerate(track.outlines.tolist()) if outline},
        {
            row: list(map(tuple, np.round(others, BOX_DIGITS).tolist()))
            for row, others in enumerate(track.candidates.tolist())
            if others
        },
        str(track.footage) if track.footage else None,
        {row: reason for row, reason in enumerate(track.reasons.tolist()) if reason},
        {
            row: corners if given[row, 0] else tuple(np.round(corners, CORNER_DIGITS).tolist())
            for row, corners in enumerate(track.corners.tolist())
            if corners
        },
    )


def unpack(packed: PackedTrack) -> Track:
    count = len(packed.frames)
    columns = packed.ids, packed.times, packed.boxes, packed.scores, packed.statuses
    if any(len(column) != count for column in columns):
        raise LockonError("the track's columns differ in length")
    if max(packed.ids, default=-1) >= len(packed.targets):
        raise LockonError("the track has a row of no target")
    outlines = {row: checked_outline(outline) for row, outline in packed.outlines.items()}
    track = Track(
        np.array(packed.frames, np.int64),
        np.array(packed.times, float),
        objects(packed.targets[place] for place in packed.ids),
        np.array([box or (np.nan,) * 4 for box in packed.boxes], float).reshape(-1, 4),
        np.array(packed.scores, float),
        objects(_STATUSES[letter] for letter in packed.statuses),
        objects(outlines.get(row) for row in range(count)),
        objects(tuple(map(Box.of, packed.candidates.get(row, ()))) for row in range(count)),
        objects(packed.reasons.get(row, "") for row in range(count)),
        objects(packed.corners.get(row) for row in range(count)),
        Footage.parse(packed.footage) if packed.footage else None,
    )
    if not proper(track.boxes[track.found]).all():
        raise LockonError("the track has a given or tracked row without a box")
    return Track.joined([track])


def checked_outline(outline: Mask) -> Mask:
    """Refuse an outline from a file whose pixels do not fill its bounds, or leave its frame."""
    (x, y, w, h), (width, height) = outline.bounds, outline.size
    if 0 <= x < x + w <= width <= MAX_SIDE and 0 <= y < y + h <= height <= MAX_SIDE:
        length, stream = (w * h + 7) // 8, zlib.decompressobj()
        try:
            if len(stream.decompress(outline.bits, length + 1)) == length and stream.eof:
                return outline
        except zlib.error:
            pass
    raise LockonError("an outline is damaged")
