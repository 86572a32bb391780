"""The slow pass over a video: the camera's motion, and each target's position in each frame.

Little here depends on a scale, axes or zones, so a survey can be kept while those change.
"""

from collections.abc import Callable, Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass, field, replace
from functools import cache, partial
from itertools import count, islice

import numpy as np
from numpy.typing import ArrayLike
from PIL import Image

from lockon.aligning.cutouts import Cutouts
from lockon.aligning.homography import project
from lockon.core.blas import one_blas_thread
from lockon.core.errors import LockonError
from lockon.core.geometry import Box, Floats, Size
from lockon.core.picture import Picture, Pixels
from lockon.measuring.surveying.anchoring import follow_scale
from lockon.measuring.surveying.lens import NO_LENS, Lens
from lockon.measuring.surveying.optics import panned_lens, stated_lens
from lockon.measuring.surveying.positions import Positions, refine, without_video
from lockon.measuring.surveying.scene import CameraPath, CameraTracker, picture_bounds, working_size
from lockon.measuring.surveying.stillness import Stillness
from lockon.media.overlap import ahead
from lockon.media.source import Frame, Frames, Recording
from lockon.tracks.calibration import Calibration, Line, Plane
from lockon.tracks.footage import Footage
from lockon.tracks.track import Track

Progress = Callable[[float], None]
_MILLISECOND_ROUNDING = 0.00051
_CAMERA_SHARE = 0.4
"""The part of the work that is following the camera."""
_READS_PER_CUTOUT = 3.2
_LONGEST_UNREGISTERED = 60
"""Frames. A scene at rest may change slowly, and then needs a new keyframe."""
_BYTES_AT_ONCE, _TARGETS_AT_ONCE = 2**30, 64


@dataclass(frozen=True)
class Survey:
    """What the video shows of a track."""

    track: Track
    camera: CameraPath
    positions: dict[str, Positions]
    """By id, for each of the target's rows that has a box."""
    has_video: bool = False
    camera_checked: bool = False
    anchored: dict[Line | Plane | None, CameraPath | None] = field(default_factory=dict)
    """The path that goes with the scale or plane, where that moves against the background."""
    rate_stated: bool = False
    """Whether the track's times come from a rate of capture that the user gave."""
    lens: Lens = NO_LENS
    """The camera's path is in the pixels that this has straightened."""
    stated_lens: Lens | None = None
    pixel_metres: float | None = None
    """The length of a pixel that the footage itself states."""

    @classmethod
    def of_boxes(cls, track: Track) -> "Survey":
        """Do without the video: take the track as it stands, and the camera as fixed."""
        _check_rows(track)
        bounds = Box(0, 0, *track.footage.size) if track.footage else None
        positions = {
            id: without_video(rows.boxes, rows.outlines.tolist(), bounds)
            for id, rows in track.take(track.found).by_target().items()
        }
        return cls(_with_exact_times(track), CameraPath.fixed(), positions)

    def carry(self, points: ArrayLike, from_frame: int, to_frame: int) -> Floats:
        """Give where points of the scene are in another frame, or NaN if that is not known."""
        camera = next(filter(None, self.anchored.values()), self.camera)
        straight = self.lens.straighten(np.reshape(points, (-1, 2)))
        return self.lens.distort(project(camera.between(from_frame, to_frame), straight))


def _check_rows(track: Track) -> None:
    if not len(track):
        raise LockonError("there is nothing to measure yet: draw a box and track it")


def _with_exact_times(track: Track, recording: Recording | None = None) -> Track:
    """Undo the rounding in a file whose times have three decimals, as those of format 1 have."""
    if np.abs(track.times - track.times.round(3)).max() > 1e-9:
        return track
    if recording:
        exact = np.array(recording.times)[track.frames]
    elif np.ptp(track.frames):
        exact = track.frames * (track.times.sum() / track.frames.sum())
    else:
        return track
    slack = _MILLISECOND_ROUNDING * (1 if recording else 1.3)
    if 1e-9 < np.abs(exact - track.times).max() <= slack:
        return replace(track, times=exact)
    return track


def _grey(picture: Picture, size: Size) -> Pixels:
    plane, factor = picture.planes[0], picture.size[0] // size[0]
    if plane.shape == (factor * size[1], factor * size[0]) and not picture.levels:
        return np.asarray(Image.fromarray(plane).reduce(factor))  # several times quicker
    brightness = replace(picture, planes=picture.planes[:1], matrix=None)
    return np.asarray(brightness.image(size).convert("L"))


def _scene_bounds(track: Track, recording: Recording, frame: int) -> Box:
    """Give the picture without its black bars, unless a target shows that they are scenery."""
    whole, size = Box(0, 0, *recording.size), working_size(recording.size)
    first = recording.frame(frame).picture
    bounds = picture_bounds(_grey(first, size)).scaled(whole.w / size[0], whole.h / size[1])
    boxes = track.boxes[track.found]
    outside = (boxes[:, :2] > bounds.corners[2:]) | (boxes[:, :2] + boxes[:, 2:] < bounds[:2])
    return whole if outside.any() else bounds


def _frames(recording: Recording, numbers: Sequence[int], progress: Progress) -> Frames:
    """Read from the least of these frames to the greatest."""
    span = range(min(numbers), max(numbers) + 1)
    with closing(ahead(recording.frames(span.start))) as frames:
        for done, frame in enumerate(islice(frames, len(span))):
            progress(done / len(span))
            yield frame


def _stage(progress: Progress, start: float, end: float) -> Progress:
    return lambda share: progress(start + (end - start) * min(share, 1.0))


def _counter(progress: Progress, expected: float) -> Callable[[], None]:
    calls = count()
    return lambda: progress(next(calls) / expected)


def _follow_camera(
    track: Track,
    recording: Recording,
    bounds: Box,
    frames: Sequence[int],
    progress: Progress,
    lens: Lens = NO_LENS,
    while_still: Callable[[Frame], None] = lambda frame: None,
) -> CameraPath:
    """``while_still`` is given each frame, for as long as the camera has not moved."""
    found, size = track.take(track.found), working_size(recording.size)
    straighten = lens.grey_straightener(size)
    tracker, stillness = CameraTracker(recording.size, bounds, min(frames)), None
    with closing(_frames(recording, frames, progress)) as pictures:
        for frame in pictures:
            if stillness and frame.index % _LONGEST_UNREGISTERED and stillness.holds(frame.picture):
                tracker.repeat()
            else:
                boxes = found.span(frame.index, frame.index).boxes
                low, high = map(lens.straighten, (boxes[:, :2], boxes[:, :2] + boxes[:, 2:]))
                tracker.add(straighten(_grey(frame.picture, size)), np.c_[low, high - low])
                patches = tracker.resting_patches
                stillness = patches and Stillness(patches, size, frame.picture, lens)
            if not tracker.moved:
                while_still(frame)
    return tracker.path()


def camera_between(track: Track, recording: Recording, first: int, second: int) -> CameraPath:
    """Follow the camera over just the frames from one to another. The track may be empty."""
    bounds = _scene_bounds(track, recording, first)
    return _follow_camera(track, recording, bounds, (first, second), lambda share: None)


class _Batch(ExitStack):
    """The cutouts of as many targets as one reading of the video has room for on the disk."""

    def __init__(self, targets: dict[str, Track], bounds: Box, camera: CameraPath) -> None:
        super().__init__()
        self._targets, room = targets, _BYTES_AT_ONCE
        self.cutouts: dict[str, Cutouts] = {}
        for id, rows in islice(targets.items(), _TARGETS_AT_ONCE):
            to_scene = camera.between(rows.frames, int(rows.frames[len(rows) // 2]))
            # A ground that is out of place for want of the camera's motion is noticed, and unused.
            to_scene = np.where(np.isnan(to_scene), np.eye(3), to_scene)
            cutouts = Cutouts(rows.frames, rows.boxes, bounds, to_scene)
            room -= cutouts.stored_bytes
            if self.cutouts and room < 0:
                break
            self.cutouts[id] = self.enter_context(cutouts)
        self.rows = sum(map(len, self.cutouts.values()))

    def cut(self, frame: Frame) -> None:
        for cutouts in self.cutouts.values():
            cutouts.cut(frame.index, frame.picture)

    def read(self, recording: Recording, progress: Progress) -> None:
        ends = [int(cutouts.frames[row]) for cutouts in self.cutouts.values() for row in (0, -1)]
        with closing(_frames(recording, ends, progress)) as frames:
            for frame in frames:
                self.cut(frame)

    def positions(self, progress: Progress) -> dict[str, Positions]:
        positions, on_read = {}, _counter(progress, _READS_PER_CUTOUT * self.rows)
        for id, cutouts in self.cutouts.items():
            rows, cutouts.on_read = self._targets[id], on_read
            anchor = int((2 * ~cutouts.cut_off + (rows.statuses == "given")).argmax())
            positions[id] = refine(cutouts, rows.times, rows.outlines.tolist(), anchor)
        return positions


def _locate(
    targets: dict[str, Track],
    recording: Recording,
    bounds: Box,
    camera: CameraPath,
    progress: Progress,
) -> dict[str, Positions]:
    """Cut the targets out of the video, and refine their positions."""
    positions: dict[str, Positions] = {}
    start, total = 0.0, sum(map(len, targets.values()))
    while left := {id: rows for id, rows in targets.items() if id not in positions}:
        with _Batch(left, bounds, camera) as batch:
            middle, end = start + 0.2 * batch.rows / total, start + batch.rows / total
            batch.read(recording, _stage(progress, start, middle))
            positions |= batch.positions(_stage(progress, middle, end))
        start = end
    return positions


def _same_rows(first: Track, second: Track) -> bool:
    columns = "frames", "boxes", "statuses", "outlines"
    return all(np.array_equal(getattr(first, name), getattr(second, name)) for name in columns)


@one_blas_thread()
def survey(
    track: Track,
    recording: Recording,
    calibration: Calibration | None = None,
    progress: Progress = lambda share: None,
    earlier: Survey | None = None,
) -> Survey:
    """Read the track's frames, and those that the calibration was drawn on.

    ``progress`` is told the share that is done, and may raise to cancel. What an ``earlier`` survey
    of the same video found is not looked for again.
    """
    _check_rows(track)
    calibration = calibration or Calibration()
    needed = [int(track.frames[0]), int(track.frames[-1]), *calibration.frames]
    if max(needed) >= len(recording) or min(needed) < 0:
        raise LockonError(
            f"frame {max(needed)} is needed, but {recording.name} has {len(recording)}"
        )
    track = _with_exact_times(track, recording)
    track = replace(track, footage=track.footage or Footage(recording.size))
    targets = track.take(track.found).by_target()
    camera, checked, positions = CameraPath.fixed(), False, {}
    stated = stated_lens(calibration, track)
    lens = stated or NO_LENS
    if earlier and earlier.has_video:
        before = earlier.track.take(earlier.track.found).by_target()
        positions = {
            id: earlier.positions[id]
            for id, rows in targets.items()
            if id in before and _same_rows(rows, before[id])
        }
        # A target that was not left out of the background may be what broke the camera's path.
        may_improve = earlier.camera.breaks and len(positions) < len(targets)
        is_usable = earlier.camera_checked and earlier.stated_lens == stated
        if is_usable and earlier.camera.spans(needed) and not may_improve:
            camera, checked, lens = earlier.camera, True, earlier.lens
    changed = {id: rows for id, rows in targets.items() if id not in positions}
    bounds = cache(partial(_scene_bounds, track, recording, needed[0]))
    if not (checked or calibration.fixed_camera):
        follow = partial(_follow_camera, track, recording, bounds(), needed)
        # The targets are cut out in the same pass. Their bare ground is elsewhere if the camera
        # turns out to move, and then they are cut again.
        with _Batch(changed, bounds(), camera) as batch:
            camera, done = (
                follow(_stage(progress, 0, _CAMERA_SHARE), lens, batch.cut),
                _CAMERA_SHARE,
            )
            if changed and not camera.moved:
                done += (1 - done) * batch.rows / sum(map(len, changed.values()))
                positions |= batch.positions(_stage(progress, _CAMERA_SHARE, done))
        if camera.moved and not stated:
            size = working_size(recording.size)
            grey = cache(lambda frame: _grey(recording.frame(frame).picture, size))
            if panned := panned_lens(camera, track, recording.size, grey):
                lens = panned
                camera = follow(_stage(progress, done, done), lens)
        checked, progress = True, _stage(progress, done, 1)
    if left := {id: rows for id, rows in changed.items() if id not in positions}:
        positions |= _locate(left, recording, bounds(), camera, progress)
    anchored: dict[Line | Plane | None, CameraPath | None] = {}
    if (shape := calibration.line or calibration.plane) and camera.moved:
        if earlier and earlier.camera is camera and shape in earlier.anchored:
            anchored = earlier.anchored
        elif not calibration.fixed_camera:
            anchored[shape] = follow_scale(
                shape, track, recording, camera, lens, lambda: progress(1.0)
            )
    return Survey(
        track,
        camera,
        positions,
        True,
        checked,
        anchored,
        bool(recording.given_fps),
        lens,
        stated,
        recording.pixel_metres,
    )
