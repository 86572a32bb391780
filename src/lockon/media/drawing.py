"""What is drawn on frames: boxes, outlines, scores, trails and response maps."""

import math
from collections import defaultdict, deque
from collections.abc import Iterable

import numpy as np
from PIL import Image, ImageDraw

from lockon.core.geometry import Box, Floats, Size
from lockon.core.mask import Bools, Mask
from lockon.media.lettering import draw_text
from lockon.tracks.table import Row

COLOURS = "#2ee86b", "#ff9f1c", "#35b7ff", "#ff5d9e", "#ffe94a", "#b18cff", "#25e0d0", "#ff6b57"
_TRAIL = 45
_TINT = 80
"""The opacity, out of 255, of the colour inside an outline."""


def line_and_text_sizes(frame: Size) -> tuple[int, int]:
    line = max(2, min(frame) // 300)
    return line, 6 * line + 1


class Overlay:
    """Draws the rows of one frame after another, and keeps each target's trail."""

    def __init__(self, colours: dict[str, str] | None = None) -> None:
        self._colours = dict(colours or {})
        self._trails: dict[str, deque[tuple[float, float]]] = defaultdict(
            lambda: deque(maxlen=_TRAIL)
        )

    def draw(self, image: Image.Image, rows: Iterable[Row]) -> Image.Image:
        """Draw into ``image``. Targets without a box are listed in its top left corner."""
        pen, (line, text_size) = ImageDraw.Draw(image), line_and_text_sizes(image.size)
        thin_line, notices = line // 2, 0
        for row in rows:
            colour = self._colours.setdefault(row.id, COLOURS[len(self._colours) % len(COLOURS)])
            trail, box = self._trails[row.id], row.measured
            if box is None:
                trail.clear()
                corner = 3.0 * line, 3 * line + notices * 1.4 * text_size
                draw_text(pen, corner, f"{row.id}  {row.status}", colour, text_size)
                notices += 1
                continue
            if row.outline:
                _draw_outline(image, row.outline, colour, line)
            trail.append(box.centre)
            pen.line(list(trail), colour, thin_line, joint="curve")
            if row.corners:
                pen.line(row.corners + row.corners[:4], colour, line, joint="curve")
            else:
                pen.rectangle(box.corners, outline=colour, width=thin_line if row.outline else line)
            corner = max(0, box.x), max(0, box.y - text_size - 2 * line)
            draw_text(pen, corner, f"{row.id}  {row.score:.2f}", colour, text_size)
        return image


def _draw_outline(image: Image.Image, outline: Mask, colour: str, line: int) -> None:
    """Tint a mask's pixels, and paint those within ``line`` of its edge."""
    from scipy.ndimage import minimum_filter  # it is slow to import, and most tracks have no masks

    left, top, pixels = placed(outline, image.size)
    interior = minimum_filter(pixels, 2 * line + 1, mode="constant")
    opacity = np.where(interior, np.uint8(_TINT), pixels * np.uint8(255))
    image.paste(colour, (left, top), Image.fromarray(opacity))


def placed(outline: Mask, size: Size) -> tuple[int, int, Bools]:
    """Give the top left corner and the pixels of a mask's bounds, in a frame of ``size``."""
    if outline.size == size:
        return *outline.bounds[:2], outline.cropped()
    box = outline.box.scaled(size[0] / outline.size[0], size[1] / outline.size[1])
    left, top, right, bottom = whole_pixels(box)
    resized = _grey(outline.cropped()).resize((right - left, bottom - top), Image.Resampling.BOX)
    return left, top, np.asarray(resized) > 0


def whole_pixels(box: Box) -> tuple[int, int, int, int]:
    """Give the corners of the smallest box of whole pixels that holds ``box``."""
    left, top, right, bottom = box.corners
    return math.floor(left), math.floor(top), math.ceil(right), math.ceil(bottom)


def draw_heat(image: Image.Image, region: Box, response: Floats) -> None:
    """Draw a map of values from 0 to 1 as a glow over the region that it covers."""
    shown = region.intersection(Box(0, 0, *image.size))
    if shown is None or min(shown[2:]) < 2:
        return
    part = shown.moved(-region.x, -region.y).scaled(
        len(response) / region.w, len(response) / region.h
    )
    corners = tuple(np.clip(part.corners, 0, len(response)))
    level = _grey(response).resize((int(shown.w), int(shown.h)), Image.Resampling.BICUBIC, corners)
    glow = Image.merge("RGB", [level.point(lambda _: 255), level, level.point(lambda _: 0)])
    image.paste(
        glow, (round(shown.x), round(shown.y)), level.point(lambda value: 20 + value * 2 // 3)
    )


def draw_inset(image: Image.Image, weights: Floats, place: int) -> None:
    """Draw an attention map at the bottom edge, as tile number ``place`` from the right."""
    side = max(8, min(image.size) // 4)
    tile = _grey((weights - weights.min()) / (np.ptp(weights) + 1e-9)).resize((side, side))
    image.paste(tile, (image.width - side * (place + 1), image.height - side))


def _grey(values: Floats | Bools) -> Image.Image:
    return Image.fromarray((np.clip(values, 0, 1) * 255).astype(np.uint8))
