"""Artwork as it lies between four corners, with soft edges and behind what passes in front."""

import math
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
from PIL import Image, ImageChops, ImageFilter

from lockon.aligning.homography import fit_homography
from lockon.core.geometry import Box, Floats, Size
from lockon.core.mask import Mask

_BORDER = 3
"""Clear pixels round the artwork. Interpolating into them is what softens its edges."""
_OUTLINE_SOFTNESS = 1.0
_LARGEST_ZOOM = 2
"""Artwork is prepared at no more than this many times the frame's size."""


class Layer(NamedTuple):
    image: Image.Image
    place: tuple[int, int]
    """Of its top left corner in the frame."""


def warped(image: Image.Image, size: Size, sources: Floats, targets: Floats) -> Image.Image:
    matrix = fit_homography(targets, sources)
    numbers = (matrix / matrix[2, 2]).ravel()[:8].tolist()
    return image.transform(size, Image.Transform.PERSPECTIVE, numbers, Image.Resampling.BICUBIC)


def longest_sides(corners: Floats, frame: Size) -> Size:
    """Give the largest width and height of any number of sets of corners."""
    lengths = np.linalg.norm(corners - np.roll(corners, -1, -2), axis=-1).reshape(-1, 2).max(0)
    width, height = np.clip(np.ceil(lengths), 1, _LARGEST_ZOOM * max(frame)).astype(int).tolist()
    return width, height


def layer_of(
    artwork: Image.Image, corners: Floats, frame: Size, in_front: Iterable[Mask]
) -> Layer | None:
    """Warp RGBA ``artwork`` to 4 x 2 ``corners``. Gives None if they are out of the frame."""
    reached = Box.from_polygon([corners - _BORDER / 2, corners + _BORDER / 2])
    if not (region := reached.intersection(Box(0, 0, *frame))):
        return None
    left, top = map(math.floor, region[:2])
    size = math.ceil(region.corners[2]) - left, math.ceil(region.corners[3]) - top
    # A warp skips pixels where it shrinks, so the shrinking is done first.
    width, height = longest_sides(corners, frame)
    fitted = artwork.resize((width, height), Image.Resampling.LANCZOS)
    bordered = fitted.crop((-_BORDER, -_BORDER, width + _BORDER, height + _BORDER))
    edges = np.reshape(Box(_BORDER, _BORDER, width, height).polygon, (4, 2))
    image = warped(bordered, size, edges, corners - (left, top))
    covered = Image.new("L", size)
    for outline in in_front:
        place = outline.bounds[0] - left, outline.bounds[1] - top
        covered.paste(255, place, Image.fromarray(outline.cropped()))
    if covered.getbbox():
        uncovered = ImageChops.invert(covered.filter(ImageFilter.GaussianBlur(_OUTLINE_SOFTNESS)))
        image.putalpha(ImageChops.multiply(image.getchannel("A"), uncovered))
    return Layer(image, (left, top))
