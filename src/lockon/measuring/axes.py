"""From a calibration to the map between a frame's pixels and the measured x and y."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from lockon.aligning.homography import fit_homography, jacobian, project, similarity
from lockon.core.errors import LockonError
from lockon.core.geometry import Floats
from lockon.measuring.surveying.lens import FEWEST_PLANE_POINTS, NO_LENS, Lens
from lockon.measuring.surveying.scene import CameraPath
from lockon.tracks.calibration import Calibration, Plane
from lockon.tracks.units import METRES

_WORST_MISFIT = 0.03
"""As a share of the plane's size in the picture. A point that is further off is a mistake."""
_FLIP = np.diag([1.0, -1.0, 1.0])


def plane_map(plane: Plane, lens: Lens = NO_LENS) -> tuple[Floats, float]:
    """Give the map from pixels to metres, and by how many pixels the worst point misses it."""
    pixels, metres = lens.straighten(plane.pixels), np.array(plane.metres)
    to_pixels = fit_homography(metres, pixels)
    misses = np.linalg.norm(project(to_pixels, metres) - pixels, axis=1)
    if not misses.max() <= _WORST_MISFIT * np.linalg.norm(np.ptp(pixels, axis=0)):
        raise LockonError(
            "no view of a plane puts these points where they are: check that each point's pixels"
            " and metres belong together"
        )
    return np.linalg.inv(to_pixels), float(misses.max())


def check_plane(plane: Plane) -> None:
    """Refuse points that no view fits, unless they are enough for a lens to be the cause."""
    if len(plane.pixels) < FEWEST_PLANE_POINTS:
        plane_map(plane)


def stands_on(plane: Floats, boxes: Floats) -> bool:
    """Whether a target is too tall to be lying flat in a floor that is seen at an angle.

    ``plane`` maps the pixels of the ``boxes`` to the plane.
    """
    stretch = jacobian(plane, boxes[:, :2] + boxes[:, 2:] * (0.5, 1))
    across, upwards = np.linalg.norm(stretch, axis=1).T
    if not (known := np.isfinite(across)).any():
        return False
    flatness = np.median((across / upwards)[known])
    slimness = boxes[:, 3] / boxes[:, 2]
    if np.quantile(slimness, 0.2) > 1.3:
        return bool(flatness < 0.9)
    # A square box may hold a ball or a marker, so it counts only where the view is very low.
    is_square = abs(np.log(np.median(slimness))) < 0.2
    return bool(flatness < 0.35 if is_square else np.median(slimness) > 1.8 * flatness)


@dataclass(frozen=True)
class Axes:
    camera: CameraPath
    first_frame: int
    """The frame of a shape that names none."""
    frame: int
    """The frame that the scale or plane was drawn on, to which all others are related."""
    matrix: Floats
    """From that frame's straightened pixels to x and y."""
    lens: Lens = NO_LENS
    unit: str = "px"
    y_up: bool = False
    pixel_size: float = 1.0
    """The usual length of a pixel, in the unit."""

    @classmethod
    def of(
        cls,
        calibration: Calibration,
        camera: CameraPath,
        first_frame: int,
        lens: Lens,
        own_pixel: float | None,
    ) -> "Axes":
        """``own_pixel`` is a pixel's length in metres, if the footage states it."""
        line, plane, origin = calibration.line, calibration.plane, calibration.origin
        drawn = line or plane
        frame = drawn.frame if drawn and drawn.frame is not None else first_frame
        in_pixels = calibration.output_unit == "px" or not (drawn or own_pixel)
        if in_pixels:
            line = plane = own_pixel = None
        if line:
            own_pixel = line.metres / math.dist(*lens.straighten(np.reshape(line.ends, (2, 2))))
        matrix = similarity(scale=own_pixel or 1.0)
        downwards, stretch = True, matrix[:2, :2]
        if plane:
            matrix = plane_map(plane, lens)[0]
            stretch = jacobian(matrix, np.mean(plane.pixels, 0))
            downwards = bool(stretch[1, 1] > 0)
        if origin:
            unmoved = cls(camera, first_frame, frame, matrix, lens)
            zero, along = unmoved.locate(
                [origin.point, origin.towards or origin.point], origin.frame
            )
            angle = np.arctan2(*(along - zero)[::-1])
            matrix = similarity(angle=-angle) @ similarity(-zero) @ matrix
            if np.cos(angle) < 0:  # an x axis that runs to the left does not turn y over
                matrix = _FLIP @ matrix
        if calibration.y_up if downwards else calibration.y_down:
            matrix, downwards = _FLIP @ matrix, not downwards
        unit = "px" if in_pixels else calibration.output_unit or "m"
        per_metre = 1 / METRES.get(unit, 1.0)
        pixel_size = per_metre * float(np.sqrt(abs(np.linalg.det(stretch))))
        matrix = similarity(scale=per_metre) @ matrix
        return cls(camera, first_frame, frame, matrix, lens, unit, not downwards, pixel_size)

    def in_frame(self, points: ArrayLike, frame: int | None) -> Floats:
        """Carry points of one frame into the pixels of the axes' own frame."""
        source = self.first_frame if frame is None else frame
        return project(self.camera.between(source, self.frame), self.lens.straighten(points))

    def shown(self, positions: Floats, frames: ArrayLike) -> Floats:
        """Give where in these frames each x and y is seen."""
        to_scene = self.matrix @ self.camera.between(frames, self.frame)
        linked = np.isfinite(to_scene[..., :1, :1])
        to_frame = np.where(linked, np.linalg.inv(np.where(linked, to_scene, np.eye(3))), np.nan)
        return self.lens.distort(project(to_frame, positions))

    def locate(self, points: ArrayLike, frame: int | None) -> Floats:
        """Give the x and y of points of one frame."""
        return project(self.matrix, self.in_frame(points, frame))
