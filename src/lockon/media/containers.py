"""Opening FFmpeg's containers, and reading what they say of their video."""

import math
import warnings
from pathlib import Path
from typing import Any

import av
from av.container import InputContainer
from av.format import Flags
from av.stream import Disposition

from lockon.core.errors import LockonError
from lockon.core.picture import check_size
from lockon.media.source import DEFAULT_FPS

_TEXT_FORMATS = {"tty", "bin", "xbin", "adf", "idf"}
_CAPTURE_RATE = "com.android.capture.fps"
ANY_TAGS: dict[str, Any] = (
    {"metadata_errors": "replace"} if av.__version__.startswith("18.") else {}
)
"""Lets files with undecodable tags open in the last PyAV for Python 3.11, as in later ones."""

# Options are given before a file's format is known, so some are always for other formats.
warnings.filterwarnings("ignore", "The demuxer did not use these options", module=r"lockon\.")


def open_container(path: Path) -> InputContainer:
    """Open one local file. FFmpeg may follow no address that the file names."""
    options = {"protocol_whitelist": "file", "pattern_type": "none"}
    return av.open(f"file:{path.absolute()}", container_options=options, **ANY_TAGS)


def format_name(container: InputContainer) -> str:
    """Give the first of the names of a container's format, such as ``mov`` for any MP4."""
    return container.format.name.split(",")[0]


def main_stream(container: InputContainer, name: str) -> av.VideoStream:
    """Find the first video stream that is not a cover picture. Errors call the source ``name``."""
    if format_name(container) in _TEXT_FORMATS:
        raise LockonError(f"{name} is not a video")
    streams = [s for s in container.streams.video if not s.disposition & Disposition.attached_pic]
    if not streams:
        kind = "sound only" if container.streams.audio else "no picture"
        raise LockonError(f"{name} has no video stream: it holds {kind}")
    stream = min(streams, key=_looks_like_a_cover)
    if stream.codec_context is None:
        raise LockonError(f"{name} uses a video codec that FFmpeg cannot decode")
    if stream.codec_context.width:
        check_size((stream.codec_context.width, stream.codec_context.height))
    return stream


def _looks_like_a_cover(stream: av.VideoStream) -> bool:
    """Some muxers store a cover as an ordinary stream."""
    return stream.frames == 1 or stream.codec_context is None or stream.name in ("mjpeg", "png")


def playback_rate(stream: av.VideoStream) -> float:
    return float(stream.guessed_rate or stream.average_rate or DEFAULT_FPS)


def is_untimed(stream: av.VideoStream) -> bool:
    """Tell whether frames carry no times, so that FFmpeg stamps them itself."""
    format = stream.container.format
    kind = format.name.split(",")[0]
    raw = kind in ("mpjpeg", "mjpeg") or kind.endswith("_pipe")
    return raw or Flags.no_timestamps in Flags(format.flags)


def states_no_rate(stream: av.VideoStream) -> bool:
    """Tell whether FFmpeg's rate is made up. A raw stream may state one in its codec's headers."""
    return is_untimed(stream) and not stream.codec_context.framerate


def capture_rate(stream: av.VideoStream) -> float:
    """Give the rate at which the frames were taken: a tag's for slow motion and time-lapse.

    Phones tag ordinary video too, with the rate that they aimed at. They fall short of it in dim
    light, so a tag counts only if it is far from the stored rate and is not an ordinary rate.
    """
    tags = {**stream.container.metadata, **stream.metadata}
    stored = playback_rate(stream)
    try:
        tagged = float({key.lower(): value for key, value in tags.items()}[_CAPTURE_RATE])
    except (KeyError, ValueError):
        return stored
    slowed = max(1.5 * stored, 31) < tagged < math.inf
    time_lapse = 0 < tagged < min(stored / 1.5, 23)
    return tagged if slowed or time_lapse else stored


def end_time(packet: av.Packet) -> float:
    """Give the time at which a packet ends on its container's clock, or 0 if it has none."""
    if packet.pts is None or not packet.time_base:
        return 0.0
    return float((packet.pts + (packet.duration or 0)) * packet.time_base)
