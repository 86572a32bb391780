"""The numbers that the page plots, from the code behind ``lockon measure``."""

import threading
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any

import msgspec
import numpy as np

from lockon.core.errors import LockonError
from lockon.core.geometry import Floats
from lockon.motion.homography import project as mapped
from lockon.projects.project import Project
from lockon.studio.editor import Editor
from lockon.studio.job import Job
from lockon.tracks.calibration import Calibration
from lockon.tracks.units import length_text, symbol

# Measuring loads SciPy, which the page should not have to wait for before it opens.
if TYPE_CHECKING:
    from lockon.measuring.measurement import Measurement
    from lockon.measuring.survey import Survey

_LENGTHS = "x", "y", "speed", "distance", "x_ci95", "y_ci95", "speed_ci95"
_SETTINGS = {"at", "output_unit", "angles", "readout", "stretch", "curve"}


def restated(calibration: Calibration, settings: dict[str, Any]) -> Calibration:
    """Change the settings that the page's measuring controls hold."""
    if unknown := settings.keys() - _SETTINGS:
        raise LockonError(f"there is no setting {min(unknown)}")
    try:
        return msgspec.json.decode(
            msgspec.json.encode(msgspec.to_builtins(calibration) | settings), type=Calibration
        )
    except msgspec.ValidationError as error:
        raise LockonError(f"that setting cannot be used: {error}") from None


class Measurements:
    """Measures the project in the background whenever it has changed and tracking is idle."""

    def __init__(self, editor: Editor) -> None:
        self._editor = editor
        self._survey: Survey | None = None
        self._latest: Measurement | None = None
        self._names: dict[int, str] = {}
        """The targets' names when the latest measurement was made, by key."""
        self._count = 0
        self._job: Job | None = None
        self._version: tuple[str, int] | None = None
        self._starting = threading.Lock()

    def close(self) -> None:
        with self._starting:
            if self._job:
                self._job.cancel()

    def measure(self, project: Project, progress: Callable[[float], None]) -> "Measurement":
        """Measure a project, reading the video only for what the last survey does not hold."""
        from lockon.measuring.api import stale_frames
        from lockon.measuring.measurement import measurement
        from lockon.measuring.survey import survey

        recording, calibration = self._editor.recording, project.calibration
        self._survey = surveyed = survey(
            project.track(recording), recording, calibration, progress, earlier=self._survey
        )
        return replace(measurement(surveyed, calibration), stale=stale_frames(project))

    def state(self) -> dict[str, Any]:
        """Say how far measuring has come, and start it if it is due."""
        editor = self._editor
        with editor.document.lock:
            project, version = editor.project, editor.document.version
            tracking = editor.tracking.active
        with self._starting:
            if version != self._version and self._job and self._job.running:
                self._job.abandon()
            elif version != self._version and not tracking:
                self._job, self._version = Job("measuring", partial(self._work, project)), version
            job = self._job and self._job.state()
            current = version == self._version and not (job and job["running"])
        latest, line = self._latest if current else None, project.calibration.line
        return {
            "number": self._count,
            "current": current,
            "share": job["share"] if job and version == self._version else 0,
            "error": job["error"] if job and current else None,
            "notes": latest.notes if latest else [],
            "y_up": latest and latest.axes.y_up,
            "scale": line and length_text(line.metres),
        }

    def columns(self, key: int) -> dict[str, Any] | None:
        """Give a target's values by frame, with None where there is none."""
        latest, name = self._latest, self._names.get(key)
        if latest is None or name is None:
            return None
        rows, (unit, factor) = latest["id"] == name, latest.shown_unit
        values = {column: latest[column][rows] for column in ("frame", "time", "zone", "note")}
        values |= {column: latest[column][rows] * factor for column in _LENGTHS}
        about = {
            "unit": symbol(unit),
            "pixel": latest.axes.pixel_size * factor,
            "timed": not all(latest.clock.doubts),
        }
        return about | {name: column.tolist() for name, column in values.items()}

    def carried(self, points: Any, source: int | None, frame: int) -> Floats | None:
        """Move points of one frame to another, or give None if the camera's motion is unknown."""
        points = np.reshape(points, (-1, 2)).astype(float)
        if source in (None, frame) or self._editor.project.calibration.fixed_camera:
            return points
        if self._survey is None:
            return None
        moved = self._survey.carry(points, source, frame)
        return moved if np.isfinite(moved).all() else None

    def carry(self, points: Any, source: int, frame: int) -> Floats:
        """Move points as ``carried`` does, but read the video if need be, or say why it cannot."""
        from lockon.measuring.reasons import of_camera
        from lockon.measuring.survey import camera_between

        is_fixed = self._editor.project.calibration.fixed_camera
        is_known = source == frame or is_fixed or (self._survey and self._survey.camera_checked)
        if is_known and (moved := self.carried(points, source, frame)) is not None:
            return moved
        recording = self._editor.recording
        camera = camera_between(self._editor.project.track(recording), recording, source, frame)
        moved = mapped(camera.between(source, frame), np.reshape(points, (-1, 2)))
        if not np.isfinite(moved).all():
            cause = camera.why_unlinked(source, frame) if camera.breaks else "the view is another"
            raise LockonError(f"between frames {source} and {frame}, {of_camera(cause)}")
        return moved

    def _work(self, project: Project, job: Job) -> None:
        # Marks alone are not worth the time that the next click would then have to wait.
        if not any(target.was_tracked for target in project.targets.values()):
            self._publish(project, None)
            return
        if self._survey is None:
            from lockon.measuring.measurement import measurement
            from lockon.measuring.survey import Survey

            # The boxes' centres stand in for the minutes that a long video takes to be read.
            boxes = Survey.of_boxes(project.track(self._editor.recording))
            self._publish(project, measurement(boxes, Calibration()))
        try:
            self._publish(project, self.measure(project, job.report))
        except LockonError:
            self._publish(project, None)
            raise

    def _publish(self, project: Project, latest: "Measurement | None") -> None:
        self._latest = latest
        self._names = {key: target.name for key, target in project.targets.items()}
        self._count += 1
