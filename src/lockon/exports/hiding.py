"""What a blur hides in each frame. It errs towards covering."""

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from lockon.core.geometry import Box, Floats
from lockon.core.mask import Bools, Mask
from lockon.tracks.table import DOUBTFUL, Row
from lockon.tracks.track import Track, stretches

_MARGIN = 1.5
_NEIGHBOURS = 2
"""The frames on either side whose boxes are hidden too, in case a box lags behind its target."""
_OUTLINE_COVER = 0.6
"""The share of its box that an outline's bounds must cover. A smaller one may have lost a part."""
_SAME_SIZE, _SAME_SHAPE = 25, 250
"""The frames on either side in which a target is taken to keep its size, and its proportions."""
_COVERED_MARGIN = 0.1
"""The margin round a target at its whole size, as a share of its box."""


class Shape(NamedTuple):
    """A target's outlines in one frame and those nearby."""

    outlines: tuple[Mask, ...]
    beyond: tuple[int, int] = (0, 0)
    """How far the target may reach beyond them, across and down, behind something in front."""


@dataclass(frozen=True)
class Hidden:
    """The parts of one frame that a blur hides."""

    whole: bool = False
    boxes: tuple[Box, ...] = ()
    """Regions with their margins included."""
    shapes: tuple[Shape, ...] = ()


@dataclass(frozen=True)
class Review:
    """The stretches of a blur that a person should look at, by their first and last frames."""

    hidden_whole: list[tuple[int, int]] = field(default_factory=list)
    """A target is lost, or has no row."""
    exits: list[tuple[int, int]] = field(default_factory=list)
    """Those frames of ``hidden_whole`` that would be shown if the exits were accepted."""
    doubtful: list[tuple[int, int]] = field(default_factory=list)
    """The picture is shown, but a box may be on something else than its target."""


def _trusted_outline(row: Row) -> Mask | None:
    if not (row.outline and row.box):
        return None
    shared = row.outline.box.intersection(row.box)
    return row.outline if shared and shared.area >= _OUTLINE_COVER * row.box.area else None


def _covered(target: Track, frame: int, box: Box) -> Floats:
    """Give the width and height that ``box`` lacks of the target as it is in other frames.

    A box holds what is seen in one piece. The rest may come out beyond a post, on either side.
    """
    distances = np.abs(target.frames - frame)
    comparable = target.found & ((distances <= _SAME_SHAPE) | target.given)
    sizes = target.boxes[comparable, 2:]
    # A target that is smaller both ways than it was long ago has gone further off.
    scales = np.minimum((box[2:] / sizes).max(1), 1)
    scales[distances[comparable] <= _SAME_SIZE] = 1
    return np.asarray((sizes * scales[:, None]).max(0) - box[2:])


def hidden_in(track: Track, frame: int) -> Hidden:
    """Choose what to hide: each target and all its candidates, or else the whole frame."""
    if (track.span(frame, frame).statuses != "lost").sum() < track.due(np.array([frame]))[0]:
        return Hidden(whole=True)
    boxes: list[Box] = []
    shapes = []
    targets = track.by_target()
    for target in map(
        targets.__getitem__, track.span(frame - _NEIGHBOURS, frame + _NEIGHBOURS).targets
    ):
        rows = list(target.span(frame - _NEIGHBOURS, frame + _NEIGHBOURS))
        boxes += [candidate.grown(_MARGIN) for row in rows for candidate in row.candidates]
        found = {row.frame: box for row in rows if (box := row.measured)}
        if not found:
            continue
        nearest = min(found, key=lambda number: abs(number - frame))
        box, covered = found[nearest], _covered(target, nearest, found[nearest])
        outlines = tuple(filter(None, (_trusted_outline(row) for row in rows if row.found)))
        if outlines:
            shapes.append(Shape(outlines, (round(covered[0]), round(covered[1]))))
        if len(outlines) < len(found):
            sides = np.multiply(box[2:], 1 + 2 * _COVERED_MARGIN) + 2 * covered
            regions = [each.grown(_MARGIN) for each in found.values()]
            regions.append(Box.from_centre(*box.centre, *sides.tolist()))
            boxes.append(Box.from_polygon([region.corners for region in regions]))
    return Hidden(False, tuple(dict.fromkeys(boxes)), tuple(shapes))


def review(track: Track, length: int) -> Review:
    """List what deserves a look in the blur of a video of ``length`` frames."""

    def rows_in_each_frame(rows: Bools) -> NDArray[np.int64]:
        return np.bincount(track.frames[rows], minlength=length)[:length]

    located, targets = track.statuses != "lost", track.due(np.arange(length))
    whole = rows_in_each_frame(located) < targets
    exits = whole & (rows_in_each_frame(located | track.left) == targets)
    unsure = (track.scores < DOUBTFUL) | track.candidates.astype(bool) | track.reasons.astype(bool)
    doubtful = ~whole & (rows_in_each_frame(unsure & (track.statuses == "tracked")) > 0)
    return Review(stretches(whole), stretches(exits), stretches(doubtful))
