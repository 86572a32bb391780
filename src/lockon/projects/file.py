"""The project file: JSON of format 2, and format 1 for reading."""

import os
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any

import msgspec
import numpy as np

from lockon.core.errors import LockonError
from lockon.core.files import write_text
from lockon.core.geometry import Box
from lockon.core.prompt import Prompt
from lockon.jobs import fingerprints
from lockon.media.opening import open_recording, source_files
from lockon.media.source import Recording
from lockon.projects.project import Correction, Project, Target
from lockon.tracks.calibration import Calibration, Line
from lockon.tracks.packed import MAX_FRAME, PackedTrack, checked_outline, pack, unpack
from lockon.tracks.table import Row
from lockon.tracks.track import Track, objects, stretches

FORMAT = 2
COLOUR = "^#[0-9a-fA-F]{6}$"
_Frame = Annotated[int, msgspec.Meta(ge=0, le=MAX_FRAME)]
_Colour = Annotated[str, msgspec.Meta(pattern=COLOUR)]


class VideoReference(msgspec.Struct, frozen=True):
    path: str
    """From the project's folder."""
    fingerprint: str
    fps: float | None = None
    """The rate that the user gave. Format 1 always has one, which held for image folders only."""

    @classmethod
    def of(cls, video: Path, recording: Recording, project: Path) -> "VideoReference":
        home, video = project.resolve().parent, video.resolve()
        path = Path(os.path.relpath(video, home)) if video.drive == home.drive else video
        return cls(path.as_posix(), _fingerprint(recording), recording.given_fps)


class _Version(msgspec.Struct):
    format: int


class _StoredTarget(msgspec.Struct):
    key: int
    name: str
    colour: _Colour
    model: str | None
    marks: dict[_Frame, Prompt | None]
    pending: list[tuple[_Frame, _Frame]]
    track: PackedTrack
    corrections: tuple[Correction, ...] = ()
    exits: tuple[tuple[_Frame, _Frame], ...] = ()


class _File(msgspec.Struct):
    format: int
    video: VideoReference
    calibration: Calibration
    targets: list[_StoredTarget]
    stopped: bool = False


class _Scale1(msgspec.Struct):
    frame: _Frame
    line: tuple[float, float, float, float]
    metres: float


class _Target1(msgspec.Struct):
    key: int
    name: str
    colour: _Colour
    marks: list[Annotated[list[float], msgspec.Meta(min_length=1)]]
    """Each is a frame and a box, or a frame alone for absent."""
    results: list[tuple[_Frame, float, float, float, float, float, int]]
    """Each is a frame, a box, a score, and whether the target was found."""


class _File1(msgspec.Struct):
    video: VideoReference
    scale: _Scale1 | None
    targets: list[_Target1]


class TrackEncoder:
    """Gives targets' tracks as JSON. It keeps each target's latest, as most edits change one."""

    def __init__(self, packer: Callable[[Track], PackedTrack] = pack) -> None:
        self._pack = packer
        self._latest: dict[int, tuple[Track, msgspec.Raw]] = {}

    def __call__(self, target: Target) -> Any:
        latest = self._latest.get(target.key)
        if latest is None or latest[0] is not target.track:
            encoded = msgspec.Raw(msgspec.json.encode(self._pack(target.track)))
            latest = self._latest[target.key] = target.track, encoded
        return latest[1]


def save_project(
    project: Project, video: VideoReference, path: Path, encode: TrackEncoder | None = None
) -> None:
    encode = encode or TrackEncoder()
    targets = [
        _StoredTarget(
            target.key,
            target.name,
            target.colour,
            target.model,
            dict(sorted(target.marks.items())),
            stretches(target.pending),
            encode(target),
            target.corrections,
            target.exits,
        )
        for target in project.targets.values()
    ]
    stored = _File(FORMAT, video, project.calibration, targets, project.stopped)
    write_text(path, msgspec.json.encode(stored).decode())


def open_project(
    path: Path, video: Path | None = None, fps: float | None = None
) -> tuple[Project, Recording]:
    """Open a project with its own video, or with ``video`` if that is the same footage."""
    stored = _decode(path)
    video = video or path.resolve().parent / stored.video.path
    if isinstance(stored, _File) or video.is_dir():
        fps = fps or stored.video.fps
    recording = open_recording(video, fps)
    if not _is_same_footage(stored.video, video, recording):
        raise LockonError(
            f"{path} was made with another video ({stored.video.path} as it was then), "
            f"not {recording.name}"
        )
    try:
        if isinstance(stored, _File1):
            stored = _migrated(stored)
        targets = [_target(target, recording) for target in stored.targets]
        if len({target.key for target in targets}) < len(targets):
            raise LockonError("two targets have one key")
        if len({target.name for target in targets}) < len(targets):
            raise LockonError("two targets have one name")
    except LockonError as error:
        raise LockonError(f"{path} is damaged: {error}") from None
    by_key = {target.key: target for target in targets}
    return Project(by_key, stored.calibration, stored.stopped), recording


def _fingerprint(recording: Recording) -> str:
    return fingerprints.of_footage(source_files(recording))


def _is_same_footage(reference: VideoReference, video: Path, recording: Recording) -> bool:
    """Up to 0.3.0, a playlist's fingerprint was of its text alone."""
    return reference.fingerprint == _fingerprint(recording) or (
        video.is_file() and reference.fingerprint == fingerprints.of_footage([video])
    )


def _decode(path: Path) -> _File | _File1:
    try:
        content = path.read_bytes().removeprefix(b"\xef\xbb\xbf")
        stated = msgspec.json.decode(content, type=_Version).format
        if stated == 1:
            return msgspec.json.decode(content, type=_File1)
        if stated == FORMAT:
            return msgspec.json.decode(content, type=_File)
    except OSError as error:
        raise LockonError(f"cannot read {path}: {error.strerror}") from None
    except (msgspec.DecodeError, UnicodeError, LockonError) as error:
        raise LockonError(f"{path} is not a lockon project: {error}") from None
    raise LockonError(f"{path} has format {stated}, and this lockon reads 1 and {FORMAT}")


def _target(stored: _StoredTarget, recording: Recording) -> Target:
    track = unpack(stored.track)
    last = max([*stored.marks, *track.frames[-1:]], default=0)
    if last >= len(recording):
        raise LockonError(f"{stored.name} reaches frame {last}, which the video does not have")
    for prompt in filter(None, stored.marks.values()):
        if prompt.box:
            Box.of(prompt.box)
        if prompt.mask:
            checked_outline(prompt.mask)
    pending = np.zeros(len(recording), bool)
    for first, last in stored.pending:
        pending[first : last + 1] = True
    # The times are the video's, which may have been opened with another rate.
    track = replace(
        track,
        times=np.array(recording.times)[track.frames],
        ids=objects(str(stored.key) for _ in track.frames),
    )
    described = stored.key, stored.name, stored.colour, stored.model
    return Target(*described, stored.marks, track, pending, stored.corrections, stored.exits)


def _migrated(old: _File1) -> _File:
    line = Line(old.scale.line, old.scale.metres, old.scale.frame) if old.scale else None
    return _File(FORMAT, old.video, Calibration(line), list(map(_migrated_target, old.targets)))


def _migrated_target(old: _Target1) -> _StoredTarget:
    if not all(0 <= frame <= MAX_FRAME for frame, *_ in old.marks):
        raise LockonError(f"{old.name} has a mark on no frame")
    marks = {int(frame): Prompt(Box.of(box)) if box else None for frame, *box in old.marks}
    tracked = Track.of(
        Row(frame, 0.0, old.name, Box(x, y, w, h), score, "tracked" if found else "lost")
        for frame, x, y, w, h, score, found in old.results
    )
    given = [
        Row(frame, 0.0, old.name, mark.box, 1.0, "given") for frame, mark in marks.items() if mark
    ]
    return _StoredTarget(
        old.key, old.name, old.colour, None, marks, [], pack(tracked.updated(given))
    )
