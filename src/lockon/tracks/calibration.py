"""What a user states about a scene so that it can be measured, as plain data that can be stored.

Each shape is in the pixels of the frame that it was drawn on. A ``frame`` of None stands for the
track's first frame.
"""

import math
from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from lockon.core.errors import LockonError
from lockon.tracks.units import METRES

Point = tuple[float, float]
Curve = Literal["line", "parabola", "sine"]
Place = Literal["centre", "base"]
_LARGEST = 1e9
_FLATTEST = 0.01
"""Points whose spread across a line is under this share of their spread along it lie on it."""


def _check_numbers(what: str, numbers: Iterable[float]) -> None:
    if not all(abs(number) < _LARGEST for number in numbers):
        raise LockonError(f"{what} has a number that is not finite, or is too large")


def _on_one_line(points: np.ndarray) -> bool:
    along, across = np.linalg.svd(points - points.mean(0), compute_uv=False)
    return bool(across <= _FLATTEST * along)


@dataclass(frozen=True)
class Line:
    """A line of known length, in a plane that faces the camera."""

    ends: tuple[float, float, float, float]
    metres: float
    frame: int | None = None

    def __post_init__(self) -> None:
        _check_numbers("the scale", (*self.ends, self.metres))
        if self.metres <= 0:
            raise LockonError(f"the scale's length must be above 0 metres, not {self.metres:g}")
        if self.pixels < 1:
            raise LockonError("the scale's two ends must be at least a pixel apart")

    @property
    def pixels(self) -> float:
        return math.dist(self.ends[:2], self.ends[2:])


@dataclass(frozen=True)
class Plane:
    """Four or more points of a plane that is seen at an angle, in pixels and in metres."""

    pixels: tuple[Point, ...]
    metres: tuple[Point, ...]
    frame: int | None = None

    def __post_init__(self) -> None:
        if len(self.pixels) < 4 or len(self.pixels) != len(self.metres):
            raise LockonError(
                "a plane needs four or more points, each in pixels and in metres;"
                f" it has {min(len(self.pixels), len(self.metres))}"
            )
        for unit, points in ("pixels", self.pixels), ("metres", self.metres):
            _check_numbers("the plane", np.ravel(points))
            distinct = np.unique(points, axis=0)
            if len(distinct) < 4 or any(
                _on_one_line(np.delete(distinct, left_out, 0)) for left_out in range(len(distinct))
            ):
                raise LockonError(
                    f"a plane needs four points of which no three lie on one line, also in {unit}"
                )


@dataclass(frozen=True)
class Origin:
    """The point where x and y are zero."""

    point: Point
    frame: int | None = None
    towards: Point | None = None
    """A second point, which the x axis runs through. None leaves the axes unturned."""

    def __post_init__(self) -> None:
        _check_numbers("the origin", (*self.point, *(self.towards or ())))
        if self.towards and math.dist(self.point, self.towards) < 1:
            raise LockonError("the point on the x axis must be at least a pixel from the origin")


@dataclass(frozen=True)
class Zone:
    """A named polygon. Zones may overlap, and several may share a name."""

    name: str
    corners: tuple[Point, ...]
    frame: int | None = None

    def __post_init__(self) -> None:
        if not self.name.strip():
            raise LockonError("a zone needs a name")
        _check_numbers(f"the zone {self.name}", np.ravel(self.corners))
        if len(set(self.corners)) < 3:
            raise LockonError(f"the zone {self.name} needs three or more different corners")


@dataclass(frozen=True)
class Straight:
    """Points on something that is straight in the scene, which show how the lens bends it."""

    points: tuple[Point, ...]
    frame: int | None = None

    def __post_init__(self) -> None:
        _check_numbers("a straight line", np.ravel(self.points))
        if len(set(self.points)) < 3:
            raise LockonError("a straight line needs three or more different points")


@dataclass(frozen=True)
class Calibration:
    """The scale, axes and zones of a scene. With neither a line nor a plane, units are pixels."""

    line: Line | None = None
    plane: Plane | None = None
    origin: Origin | None = None
    y_up: bool = False
    zones: tuple[Zone, ...] = ()
    fixed_camera: bool = False
    """The user's word that the camera did not move, which is then not checked."""
    smoothing: float | None = None
    """The seconds that the smoother averages over. None lets it choose, and 0 turns it off."""
    y_down: bool = False
    """With neither this nor ``y_up``, y grows down the picture, or as a plane's points have it."""
    at: Place | None = None
    """The point of each target that is measured. None is the base of what stands on a plane."""
    output_unit: str | None = None
    """None leaves tables in metres, and shows people a unit that suits the scale."""
    angles: tuple[tuple[str, ...], ...] = ()
    """Each names three targets, for the angle at the second, or two, for their line's."""
    straights: tuple[Straight, ...] = ()
    readout: float | None = None
    """A rolling shutter's seconds from the top row to the bottom. None lets a pan show them."""
    stretch: tuple[int, int] | None = None
    """The first and last frame that are fitted. None lets lockon propose them."""
    curve: Curve | None = None

    def __post_init__(self) -> None:
        if self.line and self.plane:
            raise LockonError("give a scale or a plane, not both")
        if self.at not in (None, "centre", "base"):
            raise LockonError(f"a target is measured at its centre or its base, not {self.at!r}")
        if self.output_unit not in (None, "px", *METRES):
            raise LockonError(f"{self.output_unit!r} is not one of the units {', '.join(METRES)}")
        for ids in self.angles:
            if len(ids) not in (2, 3) or len(set(ids)) < len(ids):
                raise LockonError(
                    f"an angle names two or three different targets, not {','.join(ids)}"
                )
            if sum(other[1:2] == ids[1:2] for other in self.angles) > 1:
                raise LockonError(f"target {ids[1]} has two angles, and its rows have room for one")
        if self.readout is not None and not abs(self.readout) < 1:
            raise LockonError(f"the readout is in seconds, such as 0.03, not {self.readout:g}")
        if self.stretch and not self.stretch[0] < self.stretch[1]:
            raise LockonError("a stretch must start before it ends")
        if self.smoothing is not None and not 0 <= self.smoothing < _LARGEST:
            raise LockonError(f"the smoothing is 0 or more seconds, not {self.smoothing:g}")

    def renamed(self, old: str, new: str) -> "Calibration":
        """Follow a target's change of name."""
        # An angle may still name a deleted target whose name this one takes.
        kept = (ids for ids in self.angles if old == new or new not in ids)
        return replace(
            self, angles=tuple(tuple(new if id == old else id for id in ids) for ids in kept)
        )

    @property
    def unit(self) -> str:
        return "m" if self.line or self.plane else "px"

    @property
    def frames(self) -> list[int]:
        """The frames that its shapes were drawn on, where they name one."""
        shapes = self.line, self.plane, self.origin, *self.zones
        return sorted({shape.frame for shape in shapes if shape and shape.frame is not None})
