"""The trajectories of a scene's targets, and the fits and sums that can be asked of them."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from lockon.core.errors import LockonError
from lockon.core.geometry import Floats
from lockon.core.picture import Picture
from lockon.measuring.answers import Answer, answer, main_quantity
from lockon.measuring.axes import Axes
from lockon.measuring.diffusion import Diffusion, diffusion
from lockon.measuring.fits import Fit
from lockon.measuring.repetitions import Repetition, repetitions
from lockon.measuring.timing import Clock
from lockon.measuring.trajectory import Trajectory
from lockon.tracks.calibration import Calibration, Curve
from lockon.tracks.track import Track
from lockon.tracks.units import METRES, suited_unit


@dataclass(frozen=True)
class Motion:
    track: Track
    calibration: Calibration
    axes: Axes
    targets: dict[str, Trajectory]
    camera_note: str
    clock: Clock
    readout: float = 0.0
    """The seconds of the rolling shutter that is corrected."""
    stale: dict[str, NDArray[np.bool_]] = field(default_factory=dict)
    """By id, which frames of the video have rows from before a project's latest edits."""
    picture: Picture | None = None
    """The frame that the axes are in, for the report."""
    video_files: tuple[Path, ...] = ()
    video_name: str = ""
    span: tuple[float, float] | None = None
    """The times that answers keep to, in place of a project's stretch."""

    @property
    def unit(self) -> str:
        return self.axes.unit

    @property
    def shown_unit(self) -> tuple[str, float]:
        """The unit in which people are shown lengths, and how many of it the table's unit is."""
        if self.unit == "px" or self.calibration.output_unit:
            return self.unit, 1.0
        unit = suited_unit(self.axes.pixel_size)
        return unit, 1 / METRES[unit]

    def target(self, id: str | None = None) -> Trajectory:
        """Give one target's trajectory. The id may be left out if there is only one."""
        if id is None and len(self.targets) == 1:
            return next(iter(self.targets.values()))
        if str(id) not in self.targets:
            raise LockonError(f"name one of the targets as id: {', '.join(self.targets)}")
        return self.targets[str(id)]

    def fit(
        self,
        curve: Curve,
        axis: str,
        id: str | None = None,
        start: float = -np.inf,
        end: float = np.inf,
    ) -> Fit:
        """Fit a curve to the unsmoothed x, y, angle or rotation between two times."""
        return self._target_with(axis, id).fit(curve, axis, start, end)

    def _target_with(self, quantity: str, id: str | None) -> Trajectory:
        having = [target for target in self.targets.values() if quantity in target.samples]
        target = having[0] if id is None and len(having) == 1 else self.target(id)
        if quantity not in target.samples:
            raise LockonError(f"the axis is {' or '.join(target.samples)}, not {quantity!r}")
        return target

    def between(self, start: float | None, end: float | None) -> Self:
        """Give this with its answers, report and strobe kept to the stretch between two times."""
        if start is None and end is None:
            return self
        span = -np.inf if start is None else start, np.inf if end is None else end
        return replace(self, span=span)

    def answer(
        self,
        id: str | None = None,
        start: float | None = None,
        end: float | None = None,
        curve: Curve | None = None,
    ) -> Answer:
        """Fit a stretch, and give its speed, acceleration or period.

        What is not given is the project's choice, or else is proposed where the motion is plain.
        """
        span = self.between(start, end).span
        if span is None and self.calibration.stretch:
            first, last = np.interp(self.calibration.stretch, self.clock.frames, self.clock.times)
            span = float(first), float(last)
        return answer(self.target(id), span, curve or self.calibration.curve)

    def angle_corners(self, frame: int) -> Iterator[tuple[Floats, float]]:
        """Give the targets of each angle in a frame's pixels, in order, and its degrees there."""
        for ids in self.calibration.angles:
            targets = [self.targets[id] for id in ids if id in self.targets]
            if len(targets) == len(ids) and math.isfinite(angle := targets[1].at(frame, "angle")):
                corners = [[target.at(frame, axis) for axis in "xy"] for target in targets]
                yield self.axes.shown(np.array(corners), frame), angle

    def repetitions(self, id: str | None = None, of: str | None = None) -> list[Repetition]:
        """List the repetitions in x, y, angle or rotation. The default is the main one of those."""
        target = self._target_with(of, id) if of else self.target(id)
        target.check_timed()
        return repetitions(target, of or main_quantity(target))

    def diffusion(self, *ids: str) -> Diffusion:
        """Give the mean squared displacement and diffusion coefficient of these targets, or all."""
        return diffusion([self.target(id) for id in ids or self.targets])

    def distance_between(self, first: str, second: str) -> tuple[Floats, Floats]:
        """Give the times of the frames that two targets share, and their distance in each."""
        one, other = self.target(first), self.target(second)
        _, rows, other_rows = np.intersect1d(
            one.rows.frames, other.rows.frames, return_indices=True
        )
        apart = np.linalg.norm(one.positions[rows] - other.positions[other_rows], axis=1)
        return one.rows.times[rows], apart

    def summary(self, start: float = -np.inf, end: float = np.inf) -> dict[str, dict[str, Any]]:
        """Give each target's time, distance and speeds, and its stays in each zone."""
        return {id: target.sums(start, end) for id, target in self.targets.items()}
