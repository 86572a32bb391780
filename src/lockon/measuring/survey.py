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

from lockon.core.blas import one_blas_thread
from lockon.core.errors import LockonError
from lockon.core.geometry import Box, Floats, Size
from lockon.core.picture import Picture, Pixels
from lockon.measuring.anchoring import follow_scale
from lockon.measuring.axes import NO_LENS
from lockon.measuring.optics import panned_lens, stated_lens
from lockon.measuring.positions import Positions, refine, without_video
from lockon.media.overlap import ahead
from lockon.media.source import Frames, Recording
from lockon.motion.cutouts import Cutouts
from lockon.motion.homography import project
from lockon.motion.lens import Lens
from lockon.motion.scene import CameraPath, CameraTracker, picture_bounds, working_size
from lockon.tracks.calibration import Calibration, Line, Plane
from lockon.tracks.footage import Footage
from lockon.tracks.track import Track

Progress = Callable[[float], None]
_MILLISECOND_ROUNDING = 0.00051
_CAMERA_SHARE = 0.4
"""The part of the work that is following the camera."""
_READS_PER_CUTOUT = 3.2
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
) -> CameraPath:
    found, size = track.take(track.found), working_size(recording.size)
    straighten = lens.grey_straightener(size)
    tracker = CameraTracker(recording.size, bounds, min(frames))
    with (
        closing(_frames(recording, frames, progress)) as pictures,
        closing(ahead((frame.index, _grey(frame.picture, size)) for frame in pictures)) as greys,
    ):
        for index, grey in greys:
            boxes = found.span(index, index).boxes
            low, high = lens.straighten(boxes[:, :2]), lens.straighten(boxes[:, :2] + boxes[:, 2:])
            tracker.add(straighten(grey), np.c_[low, high - low])
    return tracker.path()


def camera_between(track: Track, recording: Recording, first: int, second: int) -> CameraPath:
    """Follow the camera over just the frames from one to another. The track may be empty."""
    bounds = _scene_bounds(track, recording, first)
    return _follow_camera(track, recording, bounds, (first, second), lambda share: None)


def _batches(cutouts: dict[str, Cutouts]) -> list[dict[str, Cutouts]]:
    """Group the targets, so that one reading of the video fills only so much of the disk."""
    batches: list[dict[str, Cutouts]] = []
    room = 0
    for id, target in cutouts.items():
        if target.stored_bytes > room or len(batches[-1]) == _TARGETS_AT_ONCE:
            batches.append({})
            room = _BYTES_AT_ONCE
        batches[-1][id] = target
        room -= target.stored_bytes
    return batches


def _locate(
    targets: dict[str, Track],
    recording: Recording,
    bounds: Box,
    camera: CameraPath,
    progress: Progress,
) -> dict[str, Positions]:
    """Cut the targets out of the video, and refine their positions."""
    cutouts = {}
    for id, rows in targets.items():
        to_scene = camera.between(rows.frames, int(rows.frames[len(rows) // 2]))
        # A ground that is out of place for want of the camera's motion is noticed, and not used.
        to_scene = np.where(np.isnan(to_scene), np.eye(3), to_scene)
        cutouts[id] = Cutouts(rows.frames, rows.boxes, bounds, to_scene)
    positions, share = {}, 1 / sum(map(len, cutouts.values()))
    start = 0.0
    for batch in _batches(cutouts):
        rows_in_batch = sum(map(len, batch.values()))
        middle, end = start + 0.2 * share * rows_in_batch, start + share * rows_in_batch
        on_read = _counter(_stage(progress, middle, end), _READS_PER_CUTOUT * rows_in_batch)
        ends = [int(target.frames[row]) for target in batch.values() for row in (0, -1)]
        with ExitStack() as stack:
            for target in batch.values():
                stack.enter_context(target).on_read = on_read
            with closing(_frames(recording, ends, _stage(progress, start, middle))) as frames:
                for frame in frames:
                    for target in batch.values():
                        target.cut(frame.index, frame.picture)
            for id, target in batch.items():
                rows = targets[id]
                anchor = int((2 * ~target.cut_off + (rows.statuses == "given")).argmax())
                positions[id] = refine(target, rows.times, rows.outlines.tolist(), anchor)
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
    targets = track.take(track.found).by_target()
    camera, checked, positions = CameraPath.fixed(), False, {}
    stated = stated_lens(
        calibration, replace(track, footage=track.footage or Footage(recording.size))
    )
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
        camera, size = (
            follow(_stage(progress, 0, _CAMERA_SHARE), lens),
            working_size(recording.size),
        )
        if camera.moved and not stated:
            grey = cache(lambda frame: _grey(recording.frame(frame).picture, size))
            if panned := panned_lens(camera, track, recording.size, grey):
                lens = panned
                camera = follow(_stage(progress, _CAMERA_SHARE, _CAMERA_SHARE), lens)
        checked, progress = True, _stage(progress, _CAMERA_SHARE, 1)
    if changed:
        positions |= _locate(changed, recording, bounds(), camera, progress)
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
