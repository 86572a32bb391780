"""The quick step from a survey and a calibration to a table of motion."""

from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from lockon.aligning.homography import project
from lockon.core.blas import one_blas_thread
from lockon.core.errors import LockonError
from lockon.core.files import write_text
from lockon.measuring import reasons
from lockon.measuring.angles import with_angle
from lockon.measuring.answers import main_quantity
from lockon.measuring.axes import Axes
from lockon.measuring.motion import Motion
from lockon.measuring.showing.notes import notes_on
from lockon.measuring.surveying.optics import panned_readout, stated_lens
from lockon.measuring.surveying.scene import CameraPath
from lockon.measuring.surveying.survey import Progress, Survey, survey
from lockon.measuring.timing import Clock, Seen, true_clock
from lockon.measuring.trajectory import TURNING, trajectory, turned_away
from lockon.media.source import Recording
from lockon.tracks.calibration import Calibration
from lockon.tracks.sheet import sheet_text
from lockon.tracks.track import Track, data_frame
from lockon.tracks.units import METRES

if TYPE_CHECKING:
    import pandas

_UNITS = {
    "x": "{}",
    "y": "{}",
    "vx": "{}_s",
    "vy": "{}_s",
    "speed": "{}_s",
    "ax": "{}_s2",
    "ay": "{}_s2",
    "heading": "deg",
    "distance": "{}",
}
_LONGEST_READOUT = 0.2
"""Seconds. What seems longer, as in a time-lapse, is no shutter's."""
_INTERVALS = [f"{name}_ci95" for name in list(_UNITS)[:7]]
_STANDARD = ["frame", "time", "id", *_UNITS, "zone", "status"]


def cells(column: NDArray[Any]) -> list[Any]:
    """Give a column as plain values, with None for NaN. Numbers have seven digits, and more where
    they all begin alike, as survey coordinates do."""
    if column.dtype.kind != "f":
        return list(column.tolist())
    known = column[np.isfinite(column)]
    alike = np.abs(known).max() / max(np.ptp(known), 1.0) if len(known) else 1
    form = f".{7 + int(np.log10(max(alike, 1)))}g"
    return [
        float(format(value, form)) + 0.0 if value == value else None for value in column.tolist()
    ]


class Measurement(Motion):
    """The motion of every target, with one row for each row of the track.

    >>> motion = lockon.measure("throw.csv", "throw.mp4", scale=(220, 341, 420, 341, 2.0))
    >>> motion["speed"], motion["speed_ci95"]
    >>> print(motion.fit("parabola", "y")["acceleration"])
    """

    def column_name(self, name: str) -> str:
        """Add a quantity's unit to its name, as in ``vx_m_s``."""
        unit = (_UNITS | TURNING).get(name.removesuffix("_ci95"))
        return f"{name}_{unit.format(self.unit)}" if unit else name

    @cached_property
    def columns(self) -> dict[str, NDArray[Any]]:
        """The CSV's columns, the half-widths of the 95% intervals, and each row's ``note``."""
        track = self.track
        columns: dict[str, NDArray[Any]] = {
            name: np.full(len(track), "", object)
            if name in ("zone", "note")
            else np.zeros(len(track))
            for name in [*_STANDARD, *_INTERVALS, "note"]
        }
        present = [name for name in TURNING if any(name in t.values for t in self.targets.values())]
        for name in *present, *(f"{name}_ci95" for name in present):
            columns[name] = np.full(len(track), np.nan)
        columns |= {"frame": track.frames, "time": track.times, "id": track.ids}
        columns["status"] = track.statuses.copy()
        for id, target in self.targets.items():
            rows = np.flatnonzero(track.ids == id)
            for name, values in target.values.items():
                columns[name][rows] = values
            for name, within in target.zones.items():
                before = columns["zone"][rows[within]]
                columns["zone"][rows[within]] = np.where(before == "", "", before + "|") + name
            columns["status"][rows[target.filled]] = "filled"
            notes = np.where(target.notes == "", target.doubts, target.notes)
            if id in self.stale:
                stale = self.stale[id][target.rows.frames]
                notes[stale] += (
                    np.where(notes[stale] == "", "", "; ").astype(object) + reasons.STALE
                )
            columns["note"][rows] = notes
        return {self.column_name(name): values for name, values in columns.items()}

    def __getitem__(self, name: str) -> NDArray[Any]:
        """Give a column, named with or without its unit."""
        return self.columns[self.column_name(name)]

    def __repr__(self) -> str:
        return (
            f"<Measurement of {len(self.track)} rows in {self.unit}; targets {list(self.targets)}>"
        )

    @cached_property
    def notes(self) -> list[str]:
        """Sentences on what was assumed, and on what is withheld and why."""
        return notes_on(self)

    def csv_text(self, uncertainties: bool = False) -> str:
        table = {
            name: cells(values)
            for name, values in self.columns.items()
            if uncertainties or "_ci95" not in name
        }
        table["time"] = self.track.times.round(6).tolist()
        return sheet_text(list(table), zip(*table.values(), strict=True))

    def distances_text(self) -> str:
        """Give the distance between each pair of targets in each frame, as CSV."""
        ids, rows = list(self.targets), []
        frames = dict(zip(self.track.times.tolist(), self.track.frames.tolist(), strict=True))
        for number, first in enumerate(ids):
            for second in ids[number + 1 :]:
                times, apart = self.distance_between(first, second)
                rows += [
                    (frames[time], round(time, 6), first, second, distance)
                    for time, distance in zip(times.tolist(), cells(apart), strict=True)
                ]
        header = "frame", "time", "id", "other_id", self.column_name("distance")
        return sheet_text(header, sorted(rows, key=lambda row: row[0]))

    def repetitions_text(self) -> str:
        """Give each target's repetitions, as CSV."""
        rows = []
        for id, target in self.targets.items():
            quantity = main_quantity(target)
            unit = "deg" if quantity == "angle" else self.unit
            for number, one in enumerate(self.repetitions(id), 1):
                numbers = cells(np.array([*one.range, *one.peak_speed]))
                rows.append(
                    (id, number, round(one.start, 6), round(one.end, 6), quantity, unit, *numbers)
                )
        header = "id,repetition,start,end,of,unit,range,range_ci95,peak_speed,peak_speed_ci95"
        return sheet_text(header.split(","), rows)

    def write_csv(self, path: str | Path, uncertainties: bool = False) -> None:
        write_text(Path(path), self.csv_text(uncertainties))

    def write_report(self, path: str | Path) -> None:
        from lockon.measuring.showing.report import report_html  # Matplotlib is slow to load

        write_text(Path(path), report_html(self))

    def to_pandas(self) -> "pandas.DataFrame":
        return data_frame(self.columns)

    def export_columns(self) -> dict[str, list[float | None]]:
        """Give the three columns that a track's exports gain from a scale or a plane."""
        if self.unit == "px":
            return {}
        names = {"x_m": "x", "y_m": "y", "speed_m_s": "speed"}
        return {column: cells(self[name] * METRES[self.unit]) for column, name in names.items()}


def _camera(surveyed: Survey, calibration: Calibration) -> tuple[CameraPath, str]:
    """Choose the camera's path to go by, and say in a sentence which it is."""
    camera = surveyed.camera
    if calibration.fixed_camera:
        return CameraPath.fixed(), "The camera is taken as fixed, as stated."
    if not surveyed.camera_checked:
        return camera, "The camera is taken as fixed: without the video, that is not checked."
    if anchored := surveyed.anchored.get(calibration.line or calibration.plane):
        return anchored, (
            "The camera travelled, so positions follow what the scale was drawn on, and not the"
            " background."
        )
    frames = surveyed.track.frames
    if calibration.unit == "px":
        to_first = camera.between(frames, int(frames[0]))
        linked = np.isfinite(to_first[:, 0, 0])
        own_pixels = "so pixels are those of each frame's own picture."
        if turned_away(to_first, surveyed.track.centres).any():
            return CameraPath.fixed(), f"The camera turns too far for one view, {own_pixels}"
        if not linked.all() and (linked.mean() < 0.5 or not camera.moved):
            note = f"The background does not show the camera's motion throughout, {own_pixels}"
            return CameraPath.fixed(), note
    if camera.breaks:
        return camera, "The background does not show the camera's motion throughout."
    if camera.moved:
        return camera, "The camera moved, and its motion is taken out."
    return camera, "The camera stood still."


def _clock(surveyed: Survey, axes: Axes) -> Clock:
    """Give the true time of each of the track's frames."""
    track, camera, targets = surveyed.track, axes.camera, []
    frames, firsts = np.unique(track.frames, return_index=True)
    for id, rows in track.by_target().items():
        if (stalled := np.flatnonzero(np.diff(rows.times) <= 0)).size:
            raise LockonError(
                f"the time of target {id} does not rise from frame {rows.frames[stalled[0]]} to the"
                " next, so it has no speed: give --video, or track it again"
            )
        if positions := surveyed.positions.get(id):
            found = rows.frames[rows.found]
            points = project(
                camera.between(found, int(found[len(found) // 2])),
                axes.lens.straighten(positions.points),
            )
            known = np.isfinite(points[:, 0])
            noise = np.sqrt(2) * np.median(
                np.hypot(positions.noise, camera.uncertainties(found)[0])
            )
            targets.append(Seen(np.searchsorted(frames, found[known]), points[known], noise))
    if track.footage and track.footage.rate_guessed:
        return Clock.as_stamped(frames, track.times[firsts], reasons.GUESSED_RATE)
    return true_clock(Clock.as_stamped(frames, track.times[firsts]), targets, surveyed.rate_stated)


def _readout(surveyed: Survey, calibration: Calibration, clock: Clock) -> float:
    """Give a rolling shutter's time in seconds: as stated, as a pan shows it, or else none."""
    footage = surveyed.track.footage
    if calibration.readout is not None or calibration.fixed_camera or footage is None:
        return calibration.readout or 0.0
    frames = len(clock.frames) > 1 and panned_readout(surveyed.camera, footage.size)
    return frames * clock.period if frames and abs(frames) * clock.period < _LONGEST_READOUT else 0


@one_blas_thread()
def measurement(surveyed: Survey, calibration: Calibration) -> Measurement:
    """Work out the motion. This reads no video."""
    track = surveyed.track
    camera, note = _camera(surveyed, calibration)
    lens = stated_lens(calibration, track) or surveyed.lens
    axes = Axes.of(calibration, camera, int(track.frames[0]), lens, surveyed.pixel_metres)
    clock = _clock(surveyed, axes)
    if clock.note:
        times = clock.times[np.searchsorted(clock.frames, track.frames)]
        track = replace(track, times=times.astype(float))
    readout = _readout(surveyed, calibration, clock)
    shutter_known = replace(calibration, readout=readout)
    targets = {
        id: trajectory(rows, surveyed.positions.get(id), axes, shutter_known, clock)
        for id, rows in track.by_target().items()
    }
    for first, vertex, *last in calibration.angles:
        if {first, vertex, *last} <= targets.keys():
            targets[vertex] = with_angle(targets[vertex], [targets[id] for id in (first, *last)])
    return Measurement(track, calibration, axes, targets, note, clock, readout)


def measured(
    track: Track, recording: Recording, calibration: Calibration, progress: Progress
) -> Measurement:
    return measurement(survey(track, recording, calibration, progress), calibration)
