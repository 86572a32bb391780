"""From what a user names to a source of frames, and from a moment to a frame number."""

import math
import re
from bisect import bisect_left
from numbers import Real
from pathlib import Path

from lockon.core.errors import LockonError
from lockon.media import DEFAULT_TIMEOUT
from lockon.media.folder import ImageFolder, list_images
from lockon.media.live import LiveSource, is_live, redact
from lockon.media.playlists import files_read
from lockon.media.source import Recording, Source
from lockon.media.tiff import is_tiff
from lockon.media.video import VideoFile

Moment = int | str
"""A frame number, or a time such as ``10s`` or ``1:05.5``."""
_TIME = re.compile(r"(\d+:){0,2}(\d+\.?\d*|\.\d+)s?")


def open_source(
    source: str | int | Path, fps: float | None = None, timeout: float = DEFAULT_TIMEOUT
) -> Source:
    """Open a recording, a camera by its number, a stream by its address, or a pipe (``-``).

    ``fps`` is the rate at which the frames were captured, and replaces the source's own times.
    """
    if not is_live(str(source)):
        return open_recording(source, fps)
    check_rate(fps)
    return LiveSource(str(source), timeout, fps)


def open_recording(source: str | int | Path, fps: float | None = None) -> Recording:
    """Open a video, a TIFF stack or a folder of images. ``fps`` is as in ``open_source``."""
    path = Path(str(source))
    if is_live(str(source)):
        raise LockonError(
            f"{redact(str(source))} is a live source, and this needs a file or a folder"
        )
    check_rate(fps)
    if not path.exists():
        raise LockonError(f"{redact(str(source))} does not exist")
    if not path.is_dir():
        return ImageFolder([path], fps, str(path)) if is_tiff(path) else VideoFile(path, fps=fps)
    if not (images := list_images(path)):
        raise LockonError(f"{path} holds no images")
    return ImageFolder(images, fps)


def check_rate(fps: float | None) -> None:
    if fps is not None and not (isinstance(fps, Real) and 0 < fps < math.inf):
        raise LockonError(f"the frame rate must be above 0, not {fps!r}")


def source_files(source: Source) -> list[Path]:
    """List the files that a source reads, which no output may replace."""
    if isinstance(source, ImageFolder):
        return list(source.paths)
    return files_read(source.path) if isinstance(source, VideoFile) else []


def frame_number(moment: Moment | float, source: Source, *, last: bool = False) -> int:
    """A time names the first frame at or after it or, with ``last``, the last at or before it."""
    if isinstance(moment, float) and moment.is_integer():  # as from a data frame
        moment = int(moment)
    text = str(moment).strip().lower()
    if text.isdecimal():
        return int(text)
    if not _TIME.fullmatch(text) or not re.search("[s:]", text):
        raise LockonError(f"{moment!r} is neither a frame (250) nor a time (10s, 1:05.5)")
    text, seconds = text.removesuffix("s"), 0.0
    for part in text.split(":"):
        seconds = 60 * seconds + float(part)
    if isinstance(source, LiveSource):
        return round(seconds * source.measured_fps())
    assert isinstance(source, Recording)
    tolerance = _rounding(text, source.fps)
    if last:
        return bisect_left(source.times, seconds + tolerance) - 1
    return bisect_left(source.times, seconds - tolerance)


def _rounding(time: str, fps: float) -> float:
    """Give how far a written time may have been rounded, so that it still names its own frame.

    That is half of its last digit, taken to be between a millisecond and a microsecond. Where
    frames are under a millisecond apart, only a time to the microsecond can name one.
    """
    decimals = 6 if fps >= 1000 else min(max(len(time.partition(".")[2]), 3), 6)
    return 0.501 * 10.0**-decimals
