"""What a user may choose of how an exported video looks."""

import math
import re
from dataclasses import dataclass
from pathlib import Path
from typing import get_args

from lockon.core.errors import LockonError
from lockon.core.geometry import Size
from lockon.core.picture import check_size
from lockon.tracks.formats import Format, Style

WITH_ARTWORK = "insert", "blender", "mlt"
_SHAPE_TOLERANCE = 0.02
"""How far a size may be from its aspect ratio, as it is when its sides are rounded to even ones."""


@dataclass(frozen=True)
class Look:
    style: Style = "blur"
    aspect: float | None = None
    """A crop's width over its height."""
    size: Size | None = None
    """The size of a crop's video."""
    image: Path | None = None
    """The picture or video that is pinned."""
    pinned: tuple[str, ...] = ()
    """The targets that ``insert`` pins it to, if they were chosen. The others pass in front."""

    @classmethod
    def of(
        cls,
        format: Format,
        style: Style | None = None,
        aspect: str | float | None = None,
        size: str | Size | None = None,
        image: str | Path | None = None,
    ) -> "Look":
        """Check what a user gave, and refuse what ``format`` would take no notice of."""
        options = ("style", style, "blur"), ("aspect", aspect, "crop"), ("size", size, "crop")
        for name, value, owner in options:
            if value is not None and format != owner:
                raise LockonError(f"--{name} is for {owner}, not for {format}")
        if image is not None and format not in WITH_ARTWORK:
            raise LockonError(f"--image is for insert, blender and mlt, not for {format}")
        if style not in (None, *get_args(Style)):
            raise LockonError(f"the style is one of {', '.join(get_args(Style))}, not {style!r}")
        ratio = None if aspect is None else _aspect(str(aspect))
        sides = None if size is None else _size(str(size))
        if ratio and sides and abs(sides[0] / sides[1] / ratio - 1) > _SHAPE_TOLERANCE:
            raise LockonError(f"the size {sides[0]}x{sides[1]} is not of the aspect {aspect}")
        return cls(style or "blur", ratio, sides, None if image is None else Path(image))


def _aspect(text: str) -> float:
    match = re.fullmatch(r"(\d*\.?\d+)(?:\s*[:/x]\s*(\d*\.?\d+))?", text.strip().lower())
    if match and float(match[2] or 1):
        ratio = float(match[1]) / float(match[2] or 1)
        if 0 < ratio < math.inf:
            return ratio
    raise LockonError(f"an aspect is a width to a height, such as 9:16, not {text!r}")


def _size(text: str) -> Size:
    match = re.fullmatch(
        r"(\d{1,9})\s*[x\N{MULTIPLICATION SIGN},]\s*(\d{1,9})", text.strip("()[] ").lower()
    )
    if not match:
        raise LockonError(
            f"a size is a width and a height in pixels, such as 1080x1920, not {text!r}"
        )
    size = int(match[1]), int(match[2])
    check_size(size)
    if size[0] % 2 or size[1] % 2:
        raise LockonError(f"the sides of a video must be even, for players' sake; got {text}")
    return size
