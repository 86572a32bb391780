"""The numbers that the page plots, from the code behind ``lockon measure``."""

import threading
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any

import msgspec
import numpy as np

from lockon.aligning.homography import project as mapped
from lockon.core.errors import LockonError
from lockon.core.geometry import Floats
from lockon.projects.project import Project
from lockon.studio.editor import Editor
from lockon.studio.job import Job
from lockon.tracks.calibration import Calibration
from lockon.tracks.units import length_text

# Measuring loads SciPy, which the page should not have to wait for before it opens.
if TYPE_CHECKING:
    from lockon.measuring.measurement import Measurement
    from lockon.measuring.surveying.survey import Survey

_QUANTITIES = {"x", "y", "speed", "distance", "angle", "angle_rate", "rotation", "spin"}
_SETTINGS = {"at", "output_unit", "angles", "straights", "readout", "stretch", "curve"}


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
        self._measured: tuple[Project, Measurement] | None = None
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
        from lockon.measuring.surveying.survey import survey

        recording, calibration = self._editor.recording, project.calibration
        if self._measured:
            before, motion = self._measured
            refitted = replace(
                before.calibration, stretch=calibration.stretch, curve=calibration.curve
            )
            if before.targets is project.targets and refitted == calibration:
                return replace(motion, calibration=calibration)
        self._survey = surveyed = survey(
            project.track(recording), recording, calibration, progress, earlier=self._survey
        )
        motion = replace(measurement(surveyed, calibration), stale=stale_frames(project))
        self._measured = project, motion
        return motion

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

    def view(self, key: int) -> dict[str, Any] | None:
        """Give a target's values by frame, with NaN where there is none, and its findings."""
        from lockon.measuring.showing.findings import Findings

        latest, id = self._latest, self._names.get(key)
        if latest is None or id is None or id not in latest.targets:
            return None
        findings, target, answer = Findings(latest), latest.targets[id], latest.answer(id)
        rows, times, answers = latest["id"] == id, target.rows.times, {id: answer}
        columns = {name: latest[name][rows] for name in ("frame", "time", "zone", "note")}
        for name in _QUANTITIES & target.values.keys():
            factor = findings.unit_of(name)[1]
            for column in {name, f"{name}_ci95"} & target.values.keys():
                columns[column] = target.values[column] * factor
            if name in answer.fits:
                columns[f"{name}_fit"] = answer.fits[name].within(times) * factor
        values = findings.values(answer)
        if target.smoothed.is_random and (pooled := findings.pooled_diffusion()):
            values.append(("of all", pooled))
        span = answer.span and np.interp(answer.span, times, target.rows.frames).round().tolist()
        tables = findings.sums(answers), findings.zones(answers), findings.repetitions(id)
        return {
            "unit": findings.unit,
            "pixel": latest.axes.pixel_size * findings.factor,
            "timed": not all(latest.clock.doubts),
            "columns": {name: column.tolist() for name, column in columns.items()},
            "answer": {"values": values, "basis": findings.basis(answer), "frames": span},
            "tables": [table._asdict() for table in tables if table.rows],
        }

    def angles(self, frame: int) -> list[tuple[Floats, float]]:
        return list(self._latest.angle_corners(frame)) if self._latest else []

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
        from lockon.measuring.surveying.survey import camera_between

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
            from lockon.measuring.surveying.survey import Survey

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
