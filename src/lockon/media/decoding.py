"""From packets to whole, progressive frames. Damage raises EOFError or one of FFmpeg's errors."""

import math
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import av
from av.filter import Graph

from lockon.core.errors import DamagedVideoError
from lockon.media.containers import end_time, format_name, playback_rate
from lockon.media.fragments import BoxChain

DAMAGE = av.FFmpegError, EOFError
_STATES_DURATION = {"mov", "matroska", "avi"}
_UNKNOWN_COUNT = 2**30
"""The count of frames that FFmpeg states in an AVI that it writes to a pipe."""
_SHORTFALL_FRAMES, _SHORTFALL_SECONDS = 2.5, 0.25
"""A whole file may end this much before its stated length: muxers round, and guess the length of
the last frame."""


def damage(name: str, index: int, error: Exception) -> DamagedVideoError:
    cause = error.strerror if isinstance(error, av.FFmpegError) else error
    return DamagedVideoError(f"{name} is damaged or cut short at frame {index}: {cause}")


def decode(
    stream: av.VideoStream,
    packets: Iterable[av.Packet],
    boxes: BoxChain | None = None,
    tolerant: Callable[[], bool] = lambda: False,
) -> Iterator[av.VideoFrame]:
    """Decode a stream from its container's packets, up to the first frame that is not whole.

    While ``tolerant`` says so, what cannot be decoded is passed over instead: live streams are
    joined midway, and lose packets.
    """
    deinterlacer = _Deinterlacer()
    try:
        for frame in _decode(stream, packets, boxes or BoxChain(), tolerant):
            if frame.is_corrupt and not tolerant():
                raise EOFError("the picture cannot be decoded whole")
            yield from deinterlacer.push(frame)
    except DAMAGE:
        yield from deinterlacer.flush()
        raise
    yield from deinterlacer.flush()


def _decode(
    stream: av.VideoStream,
    packets: Iterable[av.Packet],
    boxes: BoxChain,
    tolerant: Callable[[], bool],
) -> Iterator[av.VideoFrame]:
    container, decoder = stream.container, stream.codec_context
    assert isinstance(container, av.container.InputContainer)
    kind, reached = format_name(container), 0.0
    latest_sent = latest_shown = -math.inf
    for packet in packets:
        reached = max(reached, end_time(packet))
        if packet.stream is not stream or not packet.size:
            continue
        if boxes.broken_before(packet.pos):
            break
        try:
            # MPEG-TS raises this flag at a harmless join of two recordings too.
            if packet.is_corrupt and kind != "mpegts" and not tolerant():
                raise EOFError("part of it is missing")
            frames = decoder.decode(packet)
        except DAMAGE:
            if tolerant():
                continue
            for frame in decoder.decode(None):
                # A frame that is shown later is dropped, for a missing one may belong before it.
                if packet.dts is None or (frame.pts or 0) <= packet.dts:
                    yield frame
            raise
        if packet.pts is not None and not packet.is_discard:
            latest_sent = max(latest_sent, packet.pts)
        latest_shown = _latest(frames, latest_shown)
        yield from frames
    frames = decoder.decode(None)
    yield from frames
    if tolerant():
        return
    if not boxes.whole:
        raise EOFError("one of its fragments cannot be read")
    stated = (container.duration or 0) / av.time_base if stream.frames < _UNKNOWN_COUNT else 0
    allowed = max(_SHORTFALL_FRAMES / playback_rate(stream), _SHORTFALL_SECONDS)
    if kind in _STATES_DURATION and stated - reached > allowed:
        raise EOFError(f"it ends after {reached:.2f} of its {stated:.2f} seconds")
    # PyAV drops an error that comes while it drains a decoder's threads, and the frames after it.
    packet_per_frame = kind in ("mov", "matroska") and decoder.name != "mpeg4"
    if packet_per_frame and _latest(frames, latest_shown) < latest_sent:
        raise EOFError("its last frames cannot be decoded")


def _latest(frames: list[av.VideoFrame], latest: float) -> float:
    """Give the latest timestamp among the frames. An interlaced one has two, so it is unbounded."""
    if any(frame.interlaced_frame or frame.pts is None for frame in frames):
        return math.inf
    return max([latest, *(frame.pts or 0 for frame in frames)])


class _Deinterlacer:
    """Passes runs of interlaced frames through FFmpeg's bwdif, and leaves other frames alone.

    Each frame gives one frame, at the time of its first field. It comes out one frame late.
    """

    def __init__(self) -> None:
        self._graph: Graph | None = None
        self._layout: tuple[int, int, str] | None = None
        self._stamps: deque[tuple[int | None, Any]] = deque()

    def push(self, frame: av.VideoFrame) -> Iterator[av.VideoFrame]:
        layout = (frame.width, frame.height, frame.format.name) if frame.interlaced_frame else None
        if layout != self._layout:
            yield from self.flush()
            self._layout, self._graph = layout, _bwdif(frame) if layout else None
        if self._graph is None:
            yield frame
            return
        self._stamps.append((frame.pts, frame.time_base))
        self._graph.push(frame)
        yield from self._pull(self._graph)

    def flush(self) -> Iterator[av.VideoFrame]:
        graph, self._graph, self._layout = self._graph, None, None
        if graph is not None:
            graph.push(None)
            yield from self._pull(graph)

    def _pull(self, graph: Graph) -> Iterator[av.VideoFrame]:
        while self._stamps:
            try:
                frame = graph.vpull()
            except av.BlockingIOError:
                return
            frame.pts, time_base = self._stamps.popleft()  # the filter counts time in fields
            if time_base:
                frame.time_base = time_base
            yield frame


def _bwdif(frame: av.VideoFrame) -> Graph:
    graph = Graph()
    source = graph.add(
        "buffer",
        video_size=f"{frame.width}x{frame.height}",
        pix_fmt=frame.format.name,
        time_base="1/1",
        colorspace=str(frame.colorspace),
        range=str(frame.color_range),
    )
    graph.link_nodes(source, graph.add("bwdif", "mode=send_frame"), graph.add("buffersink"))
    graph.configure()
    return graph
