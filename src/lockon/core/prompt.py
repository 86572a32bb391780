"""How a user points at a target: with a box, clicks, a mask or a plane's corners."""

import math
from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from lockon.core.errors import LockonError
from lockon.core.geometry import Box, Corners, Size, corners_of
from lockon.core.mask import Mask


class Click(NamedTuple):
    x: float
    y: float
    on_target: bool = True
    """False for a click that takes something out of the selection."""


@dataclass(frozen=True)
class Prompt:
    """A box, clicks or a mask on one frame. Clicks may also refine a box or a mask."""

    box: Box | None = None
    clicks: tuple[Click, ...] = ()
    mask: Mask | None = None
    corners: Corners | None = None
    """They make the target a plane, and its box is then their bounds."""

    def __post_init__(self) -> None:
        if self.corners is not None:
            if self.clicks or self.mask:
                raise LockonError("a plane is given by its corners alone, with no point or mask")
            object.__setattr__(self, "corners", corners_of(self.corners))
            object.__setattr__(self, "box", Box.from_polygon(self.corners))
        if not (self.box or self.mask or any(click.on_target for click in self.clicks)):
            raise LockonError("give a box, a point on the target, or a mask")

    @classmethod
    def of(
        cls,
        box: "Iterable[float] | Prompt | None" = None,
        point: ArrayLike | None = None,
        mask: ArrayLike | None = None,
        corners: ArrayLike | None = None,
    ) -> "Prompt":
        """Check what a user gave. ``point`` is x, y, or rows of x, y; a third number of 0 makes a
        point one that is not on the target."""
        if isinstance(box, Prompt):
            return box
        return cls(
            None if box is None else Box.of(box),
            () if point is None else _clicks(point),
            None if mask is None else _mask(mask),
            None if corners is None else corners_of(corners),
        )

    def inside(self, size: Size) -> "Prompt":
        """Clip the box to a frame, and refuse anything else that does not belong to it."""
        frame = f"the {size[0]}x{size[1]} frame"
        for click in self.clicks:
            if 0 < click.x < 1 and 0 < click.y < 1 < min(size):
                raise LockonError(
                    f"the point {click.x:g},{click.y:g} looks like fractions of the frame: give it "
                    f"in pixels, such as {click.x * size[0]:.0f},{click.y * size[1]:.0f}"
                )
            if not (0 <= click.x <= size[0] and 0 <= click.y <= size[1]):
                raise LockonError(f"the point {click.x:g},{click.y:g} is outside {frame}")
        for x, y in np.reshape(self.corners or (), (-1, 2)):
            if not (0 <= x <= size[0] and 0 <= y <= size[1]):
                raise LockonError(
                    f"the corner {x:g},{y:g} is outside {frame}: give the corners on a frame "
                    "that shows all four"
                )
        if self.mask and self.mask.size != size:
            width, height = self.mask.size
            raise LockonError(f"the mask is {width}x{height}, which does not fit {frame}")
        return replace(self, box=self.box and self.box.given_in(size))


def _clicks(points: ArrayLike) -> tuple[Click, ...]:
    try:
        rows = np.atleast_2d(np.asarray(points, float)).tolist()
        clicks = tuple(Click(x, y, all(label)) for x, y, *label in rows if len(label) < 2)
        if len(clicks) == len(rows) and all(math.isfinite(c.x + c.y) for c in clicks):
            return clicks
    except (TypeError, ValueError):
        pass
    raise LockonError(f"a point is two numbers, x,y; got {points!r}")


def _mask(pixels: ArrayLike) -> Mask:
    array = np.asarray(pixels)
    if array.ndim != 2:
        raise LockonError(f"a mask is height x width; got the shape {array.shape}")
    if (mask := Mask.of(array.astype(bool))) is None:
        raise LockonError("the mask is empty")
    return mask
