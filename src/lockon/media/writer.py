"""H.264 video that plays in a browser, with its source's playback timing and sound."""

from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from fractions import Fraction
from pathlib import Path

import av
import numpy as np
from av.container import OutputContainer
from av.video.reformatter import ColorRange, Colorspace, VideoReformatter
from PIL import Image

from lockon.core.errors import LockonError
from lockon.core.files import replacing
from lockon.core.geometry import Size
from lockon.media.sound import sound_tracks
from lockon.media.source import Source
from lockon.media.video import VideoFile

_TICKS = 90_000
_QUEUED = 4
_BT709 = 1
_CONTAINERS = {".mp4": "mp4", ".m4v": "mp4", ".mov": "mov", ".mkv": "matroska"}

AddFrame = Callable[[float, Callable[[], Image.Image]], None]
"""Takes a frame's real time (``Frame.time``), and a function that draws it."""


def check_video_name(path: Path) -> str:
    """Give FFmpeg's name for the container that a path's suffix asks for, or refuse the path."""
    if path.suffix.lower() not in _CONTAINERS:
        raise LockonError(f"cannot write {path}: a video's name ends in {', '.join(_CONTAINERS)}")
    return _CONTAINERS[path.suffix.lower()]


@contextmanager
def writing_video(path: Path, source: Source, size: Size | None = None) -> Iterator[AddFrame]:
    """Give a function that adds a frame to the video. A thread draws and encodes the frames.

    Each frame is shown when, and for as long as, a player shows it in the source.
    """
    kind = check_video_name(path)
    with replacing(path) as scratch, ExitStack() as stack:
        options = {} if kind == "matroska" else {"movflags": "+faststart"}
        output = stack.enter_context(
            av.open(f"file:{scratch}", "w", format=kind, container_options=options)
        )
        encoder = _Encoder(output, source, size or source.size, stack)
        thread = stack.enter_context(ThreadPoolExecutor(1))
        queued: deque[Future[None]] = deque()

        def add(time: float, draw: Callable[[], Image.Image]) -> None:
            queued.append(thread.submit(lambda: encoder.add(time, draw())))
            if len(queued) > _QUEUED:
                queued.popleft().result()

        try:
            yield add
            for waiting in queued:
                waiting.result()
            encoder.finish()
        except av.FFmpegError as error:
            raise LockonError(f"cannot write {path}: {error.strerror}") from None


class _Encoder:
    """Encodes frames one by one, and copies the source's sound in step with them."""

    def __init__(
        self, output: OutputContainer, source: Source, size: Size, stack: ExitStack
    ) -> None:
        self.output, self.source = output, source
        rate = Fraction(min(max(source.playback_fps, 0.001), _TICKS)).limit_denominator(1001)
        self.video = video = output.add_stream("libx264", rate, {"crf": "20", "preset": "veryfast"})
        # Browsers play 4:2:0 only, which needs even sides: an odd one gets its last line twice.
        codec = video.codec_context
        codec.width, codec.height = (side + side % 2 for side in size)
        codec.pix_fmt = "yuv420p"
        codec.time_base = video.time_base = Fraction(1, _TICKS)
        codec.colorspace = codec.color_primaries = codec.color_trc = _BT709
        codec.color_range = ColorRange.MPEG
        # Without B-frames, the length that an MP4 states is right at any frame rate.
        codec.max_b_frames, codec.thread_type = 0, "AUTO"
        self.sounds = sound_tracks(output, source, stack) if isinstance(source, VideoFile) else []
        self.converter = VideoReformatter()  # setting one up takes as long as a small frame does
        self.origin: float | None = None
        self.ticks, self.latest = -1, 0.0
        self.held: av.Packet | None = None

    def add(self, time: float, image: Image.Image) -> None:
        self.latest, time = time, self.source.playback_time(time)
        self.origin = time if self.origin is None else self.origin
        pixels = np.asarray(image)
        if image.width % 2 or image.height % 2:
            pixels = np.pad(pixels, ((0, image.height % 2), (0, image.width % 2), (0, 0)), "edge")
        frame = self.converter.reformat(
            av.VideoFrame.from_numpy_buffer(pixels),
            format="yuv420p",
            dst_colorspace=Colorspace.ITU709,
            dst_color_range=ColorRange.MPEG,
            threads=1,
        )
        frame.pts = self.ticks = max(self.ticks + 1, round((time - self.origin) * _TICKS))
        frame.time_base = Fraction(1, _TICKS)
        self._mux(frame)
        for sound in self.sounds:
            sound.copy(self.origin, time)

    def finish(self) -> None:
        self._mux(None)
        if self.origin is None:
            return
        end = self.source.playback_end(self.latest)
        self._release(round((end - self.origin) * _TICKS))
        for sound in self.sounds:
            sound.copy(self.origin, end)
            sound.finish()

    def _mux(self, frame: av.VideoFrame | None) -> None:
        for packet in self.video.encode(frame):
            self._release(packet.pts or 0)
            self.held = packet

    def _release(self, end: int) -> None:
        """Write the packet that was held back until the tick at which it ends was known."""
        if self.held is not None:
            self.held.duration = max(1, end - (self.held.pts or 0))
            self.output.mux(self.held)
