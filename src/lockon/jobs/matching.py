"""Matching a track to the footage that it was made on."""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from lockon.core.errors import LockonError
from lockon.core.geometry import Size, overlaps
from lockon.jobs import fingerprints
from lockon.jobs.glimpses import check_copy
from lockon.media.folder import ImageFolder
from lockon.media.opening import check_rate, source_files
from lockon.media.source import DEFAULT_FPS, Recording, Source
from lockon.tracks.footage import DIGEST_LENGTH, Footage
from lockon.tracks.track import Track

_SHAPE_TOLERANCE = 0.02
"""How far a copy's aspect ratio may differ, as it does when its sides are rounded to even ones."""
_OLD_TIME_STEP = 0.001


def footage_of(source: Source) -> Footage:
    files = source_files(source)
    digest = fingerprints.of_footage(files)[:DIGEST_LENGTH] if files else ""
    rate_given = isinstance(source, ImageFolder) and bool(source.given_fps)
    return Footage(source.size, digest, source.rate_guessed, rate_given)


def fitted(track: Track, recording: Recording, copy: bool = False) -> Track:
    """Give the track as one of ``recording``, or refuse footage that it was not made on.

    ``copy`` is the user's word that the recording is the same footage in another file, and perhaps
    at another size. A track that does not know its footage is checked by its frames, boxes and
    times alone.
    """
    name, here, known = recording.name, footage_of(recording), track.footage
    if known and not copy and (known.size != here.size or known.digest not in ("", here.digest)):
        sizes = "" if known.size == here.size else f" ({_text(known.size)}, not {_text(here.size)})"
        raise LockonError(
            f"the track was made on other footage than {name}{sizes}. If this is a copy of that "
            "footage, add --copy, and the boxes are scaled to it"
        )
    if known and known.size != here.size:
        if abs(here.size[0] * known.size[1] / here.size[1] / known.size[0] - 1) > _SHAPE_TOLERANCE:
            raise LockonError(
                f"{name} is {_text(here.size)}, which is not the shape of the tracked footage "
                f"({_text(known.size)}): a cropped or padded copy must be tracked itself"
            )
        track = track.resized(known.size, here.size)
    if len(track):
        _check_extent(track, recording)
        if known and known.glimpses and known.digest != here.digest:
            check_copy(known.glimpses, recording)
        # A live source has its own clock, and a folder has whatever rate it is given.
        unvouched = known is None and not copy
        copied = known is not None and known.digest not in ("", here.digest)
        guessed = known is not None and known.rate_guessed
        if isinstance(recording, ImageFolder) or recording.rate_guessed or guessed:
            if _has_guessed_times(track, recording):
                track = replace(track, times=np.array(recording.times)[track.frames])
            elif here.rate_guessed:  # the track has times that the footage lacks
                here = replace(here, rate_guessed=False, rate_given=True)
        elif unvouched or copied:
            real = _real_times(track, recording, "--fps" if copy else "--copy")
            # Such a track may have playback times, or times to a millisecond only.
            if unvouched or recording.timing:
                track = replace(track, times=real)
    return replace(track, footage=here)


def at_rate(track: Track, fps: float | None) -> Track:
    """Give a track the times of frames that were captured at ``fps``, if that is given."""
    check_rate(fps)
    if not fps:
        return track
    footage = track.footage
    if footage and footage.rate_guessed:
        footage = replace(footage, rate_guessed=False, rate_given=True)
    return replace(track, times=track.frames / fps, footage=footage)


def _has_guessed_times(track: Track, recording: Recording) -> bool:
    """Tell by what the track says or, where it does not say, by its being at the stand-in rate."""
    if track.footage and (track.footage.rate_guessed or track.footage.rate_given):
        return track.footage.rate_guessed
    guess = recording.fps if recording.rate_guessed else DEFAULT_FPS
    return bool(np.abs(track.times - track.frames / guess).max() <= _OLD_TIME_STEP)


def _text(size: Size) -> str:
    return str(Footage(size))


def _check_extent(track: Track, recording: Recording) -> None:
    if track.frames[-1] >= len(recording):
        raise LockonError(
            f"the track reaches frame {track.frames[-1]}, but {recording.name} has "
            f"{len(recording)} frames"
        )
    outside = track.found & (overlaps(track.boxes, np.array([0, 0, *recording.size], float)) == 0)
    if outside.any():
        raise LockonError(
            f"the box in frame {track.frames[outside][0]} is outside {recording.name}: is it the "
            "video that was tracked?"
        )


def _real_times(track: Track, recording: Recording, remedy: str) -> NDArray[np.float64]:
    """Give the recording's time for each row, if the track has those or the playback times."""
    real = np.array(recording.times)[track.frames]
    played = np.array([recording.playback_time(time) for time in real.tolist()])
    for times, fps in ((played, recording.playback_fps), (real, recording.fps)):
        wrong = np.abs(times - track.times) > max(0.5 / fps, _OLD_TIME_STEP)
        if not wrong.any():
            return real
    row = np.flatnonzero(wrong)[-1]
    raise LockonError(
        f"frame {track.frames[row]} is at {track.times[row]:g} s in the track, but at "
        f"{real[row]:g} s in {recording.name}. If it has the same frames all the same, add {remedy}"
    )
