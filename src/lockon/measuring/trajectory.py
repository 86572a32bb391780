"""One target's motion in the scene: from its surveyed positions to smoothed kinematics."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from lockon.aligning.homography import jacobian, project
from lockon.core.errors import LockonError
from lockon.core.geometry import Floats
from lockon.measuring import kinematics, reasons
from lockon.measuring.axes import Axes, stands_on
from lockon.measuring.fits import Fit, fit
from lockon.measuring.shapes import crosses_itself
from lockon.measuring.smoothing import Smoothed, smooth
from lockon.measuring.surveying.optics import size_of
from lockon.measuring.surveying.positions import BOX, Positions, of_bases
from lockon.measuring.timing import Clock
from lockon.tracks.calibration import Calibration, Curve
from lockon.tracks.track import Track

Z95 = 1.96
RATES = {"x": "vx", "y": "vy", "angle": "angle_rate", "rotation": "spin"}
"""The quantities that can be fitted, and the names of their rates of change."""
TURNING = {"angle": "deg", "angle_rate": "deg_s", "rotation": "deg", "spin": "deg_s"}
"""The quantities that only some targets have, and their units."""
_PER_SECOND = "vx", "vy", "speed", "ax", "ay", "spin"
_WANDERING = 1.25
"""How often a bias changes by its own size in the time that is smoothed over. It is set so that
the intervals hold the truth 95% of the time on generated clips."""


@dataclass(frozen=True)
class Trajectory:
    """Arrays have a row for each of the target's rows in the track."""

    rows: Track
    method: str
    """Which point of the target was measured."""
    measured: Floats
    """x and y before smoothing."""
    noise: Floats
    """The standard deviations that are expected of ``measured``."""
    smoothed: Smoothed
    values: dict[str, Floats]
    """x, y, vx, vy, speed, ax, ay, heading, distance, and the ``_ci95`` of the first seven.
    Some targets add rotation and spin, or angle and angle_rate, with theirs."""
    samples: dict[str, tuple[Floats, Floats]]
    """Each quantity that can be fitted, before smoothing, and its expected noise."""
    has_axis: bool
    """Whether the heading is that of a long body, rather than that of its motion."""
    zones: dict[str, NDArray[np.bool_]]
    """Which rows are in each zone."""
    filled: NDArray[np.bool_]
    notes: NDArray[np.object_]
    """Why a row has no position."""
    doubts: NDArray[np.object_]
    """Why a row has nothing per second."""
    joined: NDArray[np.bool_]
    """Whether the path is known to run from each row to the next."""

    @property
    def positions(self) -> Floats:
        return np.c_[self.values["x"], self.values["y"]]

    @property
    def durations(self) -> Floats:
        return kinematics.durations(self.rows.times, self.joined)

    def at(self, frame: int, name: str) -> float:
        """Give one of the ``values`` in a frame, or NaN."""
        row = np.searchsorted(self.rows.frames, frame)
        is_known = name in self.values and row < len(self.rows) and self.rows.frames[row] == frame
        return float(self.values[name][row]) if is_known else np.nan

    def sums(self, start: float = -np.inf, end: float = np.inf) -> dict[str, Any]:
        rows = (self.rows.times >= start) & (self.rows.times <= end)
        known = rows & np.isfinite(self.values["x"])
        durations = kinematics.durations(self.rows.times, self.joined & rows[1:] & rows[:-1])
        seconds, is_timed = float(durations.sum()), not any(self.doubts[rows])
        distance = float(np.ptp(self.values["distance"][known])) if seconds else None
        speeds = self.values["speed"][rows]
        return {
            "frames": int(known.sum()),
            "seconds": seconds if is_timed else None,
            "distance": distance,
            "mean_speed": distance / seconds if distance is not None and is_timed else None,
            "top_speed": float(np.nanmax(speeds)) if np.isfinite(speeds).any() else None,
            "zones": {
                name: {
                    "seconds": float(durations[within].sum()) if is_timed else None,
                    "entries": int((np.diff(within[known].astype(int), prepend=0) > 0).sum()),
                }
                for name, within in self.zones.items()
            },
        }

    def check_timed(self, rows: NDArray[np.bool_] | slice = slice(None)) -> None:
        if doubt := next(filter(None, self.doubts[rows]), None):
            raise LockonError(f"nothing is given per second: {doubt}")

    def fit(self, curve: Curve, quantity: str, start: float, end: float) -> Fit:
        times, (measured, noise) = self.rows.times, self.samples[quantity]
        used = (times >= start) & (times <= end) & ~self.smoothed.glitches
        self.check_timed(used)
        return fit(curve, times[used], measured[used], noise[used])


def turned_away(to_reference: Floats, points: Floats) -> NDArray[np.bool_]:
    """Mark the points that lie over about 60 degrees from where the reference frame looks.

    There its view stretches twice as much one way as the other, and soon without limit.
    """
    stretch = np.nan_to_num(jacobian(to_reference, points))
    most, least = np.linalg.svd(stretch, compute_uv=False).T
    return np.isfinite(to_reference[:, 0, 0] + points[:, 0]) & (most >= 2 * least)


def _zones(positions: Floats, axes: Axes, calibration: Calibration) -> dict[str, NDArray[np.bool_]]:
    # In pixels, since a zone may reach beyond the horizon of a plane.
    pixels = project(np.linalg.inv(axes.matrix), positions) if calibration.zones else positions
    zones: dict[str, NDArray[np.bool_]] = {}
    for zone in calibration.zones:
        corners = axes.in_frame(zone.corners, zone.frame)
        if np.isfinite(corners).all() and not crosses_itself(zone):
            zones[zone.name] = kinematics.inside(pixels, corners) | zones.get(zone.name, False)
    return zones


def _lasting_errors(
    times: Floats, sizes: Floats, known: NDArray[np.bool_], smoothed: Smoothed
) -> Floats:
    """Give the errors in position, velocity and acceleration of a bias that wanders.

    It changes as the ground behind the target does. What changes faster than the smoother follows
    is seen as noise, but what changes more slowly cannot be told from motion.
    """
    sizes = np.transpose([np.interp(times, times[known], axis[known]) for axis in sizes.T])
    periods = np.full(sizes.shape, np.inf)
    for first, last in smoothed.flights:
        duration = times[last] - times[first]
        periods[first : last + 1] = np.clip(
            np.nan_to_num(smoothed.widths[first : last + 1]), duration / (last - first), duration
        )
    return np.array([sizes * (_WANDERING / periods) ** derivative for derivative in range(3)])


def _measured_point(
    rows: Track, positions: Positions, axes: Axes, calibration: Calibration
) -> Positions:
    boxes = rows.boxes[rows.found]
    if calibration.at == "base" or (
        calibration.at is None and calibration.plane and stands_on(axes.matrix, boxes)
    ):
        return of_bases(positions, boxes, rows.footage.size if rows.footage else None)
    return positions


def _at_frame_times(times: Floats, delays: Floats, measured: Floats, noise: Floats) -> Floats:
    """Move positions that a rolling shutter saw late to where they were at their frames' times."""
    if not (known := np.isfinite(delays)).any():
        return measured
    delays = np.interp(times, times[known], delays[known])[:, None]
    if (np.diff(times + delays[:, 0]) <= 0).any():
        raise LockonError(
            "the readout is too long for these frames: it is in seconds, such as 0.03"
        )
    _, velocity, acceleration = np.nan_to_num(smooth(times + delays[:, 0], measured, noise).values)
    return measured - velocity * delays + acceleration * delays**2 / 2


def _turned(
    times: Floats, turned: Floats, noise: Floats, seconds: float | None
) -> dict[str, Floats]:
    smoothed = smooth(times, turned[:, None], noise[:, None], seconds)
    lasting = _lasting_errors(times, noise[:, None], np.isfinite(turned), smoothed)
    values, margins = smoothed.values[..., 0], Z95 * np.hypot(smoothed.errors, lasting)[..., 0]
    return {
        "rotation": values[0],
        "spin": values[1],
        "rotation_ci95": margins[0],
        "spin_ci95": margins[1],
    }


def trajectory(
    rows: Track, positions: Positions | None, axes: Axes, calibration: Calibration, clock: Clock
) -> Trajectory:
    ticks = np.searchsorted(clock.frames, rows.frames)
    points, (spread, angles) = np.full((len(rows), 2), np.nan), np.full((2, len(rows)), np.nan)
    if positions:
        found, positions = rows.found, _measured_point(rows, positions, axes, calibration)
        points[found], spread[found], angles[found] = (
            positions.points,
            positions.noise,
            positions.axes,
        )
    camera = axes.camera
    to_reference = camera.between(rows.frames, axes.frame)
    to_scene = axes.matrix @ to_reference
    straight = axes.lens.straighten(points)
    measured = project(to_scene, straight)
    stretch = jacobian(to_scene, straight) @ axes.lens.jacobian(points)
    too_far = turned_away(to_reference, straight)
    measured[too_far] = np.nan
    per_pixel = np.linalg.norm(stretch, axis=2)
    shake, drift = camera.uncertainties(rows.frames)
    noise = np.hypot(spread, shake)[:, None] * per_pixel

    notes = np.full(len(rows), "", object)
    notes[rows.found & np.isnan(measured[:, 0])] = (
        reasons.OFF_PLANE if np.isfinite(axes.matrix).all() else reasons.NO_ORIGIN
    )
    notes[too_far] = reasons.TURNED_AWAY
    notes[rows.found & np.isnan(points[:, 0])] = reasons.CUT_OFF
    unlinked = np.isnan(to_reference[:, 0, 0])
    for row in np.flatnonzero(unlinked & rows.found):
        notes[row] = reasons.of_camera(camera.why_unlinked(int(rows.frames[row]), axes.frame))
    notes[rows.statuses == "absent"] = reasons.ABSENT
    repeated = clock.repeated[ticks]
    measured[repeated] = np.nan
    if calibration.readout:
        share = points[:, 1] / size_of(rows, "the readout")[1] - (calibration.readout < 0)
        measured = _at_frame_times(rows.times, calibration.readout * share, measured, noise)

    smoothed = smooth(rows.times, measured, noise, calibration.smoothing)
    blank = ((notes != "") | unlinked)[:, None]
    path, errors = (
        np.where(blank, np.nan, smoothed.values),
        np.where(blank, np.nan, smoothed.errors),
    )
    if (known := np.isfinite(measured[:, 0])).any():
        lasting = np.sqrt(spread**2 + shake**2 + drift**2)[:, None] * per_pixel
        errors = np.hypot(errors, _lasting_errors(rows.times, lasting, known, smoothed))
        offset = positions.offset if positions else 0
        errors[0] = np.hypot(errors[0], offset * np.nanmedian(per_pixel, 0))
    placed = np.isfinite(path[0, :, 0])
    unexplained = ~placed & (notes == "")
    notes[unexplained] = np.where(rows.found[unexplained], reasons.REPEATED, reasons.LOST)
    joined = smoothed.joined & placed[1:] & placed[:-1]

    values = {}
    for prefix, vectors, deviations in zip(("", "v", "a"), path, errors, strict=True):
        for axis, name in enumerate("xy"):
            values[prefix + name] = vectors[:, axis]
            values[f"{prefix}{name}_ci95"] = Z95 * deviations[:, axis]
    values["speed"], values["speed_ci95"] = kinematics.magnitude(path[1], Z95 * errors[1])
    values["distance"] = kinematics.distance_travelled(rows.times, path[0], values["speed"], joined)
    has_axis = bool(np.isfinite(angles).sum() > 0.5 * rows.found.sum())
    if has_axis:
        along = np.einsum("nij,nj->ni", stretch, np.c_[np.cos(angles), np.sin(angles)])
        headings = kinematics.facing(np.arctan2(along[:, 1], along[:, 0]), path[1])
    else:
        moving = values["speed"] > 2 * values["speed_ci95"]
        headings = np.where(moving, np.arctan2(values["vy"], values["vx"]), np.nan)
    values["heading"] = np.degrees(headings)
    samples = {name: (measured[:, axis], noise[:, axis]) for axis, name in enumerate("xy")}
    if positions and positions.turns is not None:
        turns = np.full(len(rows), np.nan)
        turns[rows.found] = positions.turns
        turned = kinematics.rotation(rows.times, np.where(known, turns, np.nan), stretch)
        if np.isfinite(turned).any():
            samples["rotation"] = turned, np.full(len(rows), np.degrees(positions.turn_noise))
            values |= _turned(rows.times, *samples["rotation"], calibration.smoothing)
    doubts = np.where(placed, clock.doubts[ticks], "")
    for name in values.keys() & _PER_SECOND:
        for column in name, f"{name}_ci95":
            values[column] = np.where(doubts == "", values[column], np.nan)
    return Trajectory(
        rows,
        positions.method if positions else BOX,
        measured,
        noise,
        smoothed,
        values,
        samples,
        has_axis,
        _zones(path[0], axes, calibration),
        (~rows.found | repeated) & placed,
        notes,
        doubts,
        joined,
    )
