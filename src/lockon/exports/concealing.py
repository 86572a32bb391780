"""Making parts of a picture unreadable: by a blur, by large pixels or by a fill."""

import math

import numpy as np
from PIL import Image, ImageFilter

from lockon.core.geometry import Box
from lockon.exports.hiding import Hidden, Shape
from lockon.media.drawing import placed, whole_pixels
from lockon.tracks.formats import Style

_BLOCKS = 4
"""The blocks across the shorter side of a hidden region: too few to recognise anything by."""
_OUTLINE_MARGIN, _LEAST_MARGIN = 0.1, 4
"""How far hiding reaches beyond an outline, as a share of its size and at least in pixels. It
fades out over as much again."""


def conceal(image: Image.Image, hidden: Hidden, style: Style = "blur") -> Image.Image:
    """Hide what ``hidden`` names, in a picture of the track's size."""
    picture = Box(0, 0, *image.size)
    for box in (picture,) if hidden.whole else hidden.boxes:
        if inside := box.intersection(picture):
            corners = whole_pixels(inside)
            image.paste(_unreadable(image, corners, style), corners)
    for shape in hidden.shapes:
        _conceal_shape(image, shape, style)
    return image


def _unreadable(
    image: Image.Image, corners: tuple[int, int, int, int], style: Style
) -> Image.Image:
    """Average a region down to a few blocks, which cannot be undone. A blur smooths those."""
    size = corners[2] - corners[0], corners[3] - corners[1]
    if style == "fill":
        return Image.new(image.mode, size)
    across, down = (
        max(1, min(round(_BLOCKS * side / min(size)), 2 * _BLOCKS, side // 4)) for side in size
    )
    blocks = image.resize((across, down), Image.Resampling.BOX, corners)
    if style == "pixels":
        return blocks.resize(size, Image.Resampling.NEAREST)
    return blocks.filter(ImageFilter.BoxBlur(0.5)).resize(size, Image.Resampling.BILINEAR)


def _conceal_shape(image: Image.Image, shape: Shape, style: Style) -> None:
    """Hide the pixels of one target's masks wholly, with a margin that then fades out."""
    from scipy.ndimage import maximum_filter

    parts = [placed(outline, image.size) for outline in shape.outlines]
    extent = math.sqrt(max(pixels.size for _, _, pixels in parts))
    fade = max(_LEAST_MARGIN, round(_OUTLINE_MARGIN * extent)) // 2
    # Grown by three fades and blurred by one, the cover is opaque for two beyond the masks.
    across, down = (3 * fade + beyond for beyond in shape.beyond)
    left = max(0, min(x for x, _, _ in parts) - across - fade)
    top = max(0, min(y for _, y, _ in parts) - down - fade)
    right = min(image.width, max(x + pixels.shape[1] for x, _, pixels in parts) + across + fade)
    bottom = min(image.height, max(y + len(pixels) for _, y, pixels in parts) + down + fade)
    covered = np.zeros((bottom - top, right - left), np.uint8)
    for x, y, pixels in parts:
        covered[y - top :, x - left :][: pixels.shape[0], : pixels.shape[1]][pixels] = 255
    grown = Image.fromarray(maximum_filter(covered, (2 * down + 1, 2 * across + 1)))
    corners = left, top, right, bottom
    image.paste(
        _unreadable(image, corners, style), corners, grown.filter(ImageFilter.BoxBlur(fade))
    )
