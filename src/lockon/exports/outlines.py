"""Outlines as run lengths and as polygons."""

from typing import Any

import numpy as np

from lockon.core.geometry import Floats
from lockon.core.mask import Bools, Mask

_SPECK = 0.005
"""The share of an outline's area under which a separate part or a hole gets no polygon."""


def coco_segmentation(outline: Mask) -> dict[str, Any]:
    """Give an outline in COCO's compressed run lengths, as pycocotools writes them.

    From the fourth on, a count is its difference from the one two before. Each is signed, and
    takes five bits of a character at a time, lowest first; a sixth bit says that more follow.
    """
    counts, characters = _run_lengths(outline), []
    for number, count in enumerate(counts):
        value, more = count - counts[number - 2] if number > 2 else count, True
        while more:
            value, bits = divmod(value, 32)
            more = value != (-1 if bits & 16 else 0)
            characters.append(chr(48 + bits + 32 * more))
    return {"size": list(outline.size[::-1]), "counts": "".join(characters)}


def _run_lengths(outline: Mask) -> list[int]:
    """Count the frame's runs of unset and set pixels in turn, column by column."""
    (x, y, w, h), (width, height) = outline.bounds, outline.size
    columns = np.pad(outline.cropped(), ((y, height - y - h), (0, 0))).T.ravel()
    changes = np.flatnonzero(np.diff(columns, prepend=False))
    counts: list[int] = np.diff(changes, prepend=0, append=columns.size).tolist()
    counts[0] += x * height
    rest = (width - x - w) * height
    if len(counts) % 2:
        counts[-1] += rest
    elif rest:
        counts.append(rest)
    return counts


def _borders(pixels: Bools) -> list[Floats]:
    """Trace each closed border through the middles of its pixels' outer edges."""
    from contourpy import contour_generator

    # Pixels that touch at a corner are joined only below the level of a half, their saddle.
    contours = contour_generator(z=np.pad(pixels, 1), line_type="Separate").lines(0.49)
    return [_corners(np.round(2 * np.asarray(closed)[:-1]) / 2 - 0.5) for closed in contours]


def _corners(points: Floats) -> Floats:
    """Drop the points that lie on a straight stretch."""
    steps = np.roll(points, -1, 0) - points
    return points[(steps != np.roll(steps, 1, 0)).any(1)]


def _area(points: Floats) -> float:
    x, y = points.T
    return abs(float(x @ np.roll(y, -1) - y @ np.roll(x, -1))) / 2


def polygon(outline: Mask) -> Floats:
    """Trace an outline as one polygon. Parts and holes are joined to it by cuts of no width."""
    from scipy.spatial import KDTree

    whole, *others = sorted(_borders(outline.cropped()), key=_area, reverse=True)
    smallest = _SPECK * _area(whole)
    for border in others:
        if _area(border) < smallest:
            break
        distances, nearest = KDTree(whole).query(border)
        start = int(np.argmin(distances))
        place, loop = np.take(nearest, start), np.roll(border, -start, 0)
        whole = np.concatenate([whole[: place + 1], loop, loop[:1], whole[place:]])
    return whole + outline.bounds[:2]
