"""Video files, read through PyAV."""

from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import pairwise
from pathlib import Path

import av
from av.container import InputContainer

from lockon.core.errors import LockonError
from lockon.media.containers import (
    capture_rate,
    end_time,
    format_name,
    main_stream,
    open_container,
    playback_rate,
    states_no_rate,
)
from lockon.media.decoding import DAMAGE, damage, decode
from lockon.media.fragments import BoxChain
from lockon.media.presentation import Presentation
from lockon.media.source import Frame, Frames, Recording

VIDEO_SUFFIXES = {
    *(".3gp", ".avi", ".flv", ".gif", ".m2ts", ".m4v", ".mkv", ".mov", ".mp4", ".mpeg"),
    *(".mpg", ".mts", ".mxf", ".ogv", ".ts", ".webm", ".wmv"),
}


@dataclass(frozen=True)
class _Index:
    """What a file's packets tell without being decoded."""

    stamps: list[int]
    """Every frame's timestamp, in display order."""
    keys: list[tuple[int, int]]
    """Each keyframe's display and decoding timestamps."""
    end: float
    """When the picture and the sound have both ended, in seconds on the container's clock."""


class VideoFile(Recording):
    """A video. ``fps`` replaces its timestamps, and ``threads`` limits its decoder's threads."""

    def __init__(self, path: Path, threads: int = 0, fps: float | None = None) -> None:
        self.path, self.name, self._threads, self.given_fps = path, str(path), threads, fps
        if path.stat().st_size == 0:
            raise LockonError(f"{path} is empty")
        try:
            with open_container(path) as container:
                stream = main_stream(container, self.name)
                first = next(container.decode(stream), None)
                if first is None:
                    raise LockonError(f"{path} has no frame that can be decoded")
                self._presentation = Presentation.of(first, stream.sample_aspect_ratio)
                self.fps = fps or capture_rate(stream)
                self.slowdown = self.fps / playback_rate(stream)
                self.rate_guessed = not fps and states_no_rate(stream)
                seconds = (container.duration or 0) / av.time_base
                self.expected = stream.frames or round(seconds * self.playback_fps) or None
                self._tick = float(stream.time_base or 0)
                self._origin, self._interlaced = first.pts or 0, first.interlaced_frame
                kind = format_name(container)
                # AVI stores no display times, and FFmpeg's stand-ins are in decoding order.
                self._stamped = first.pts is not None and not (
                    kind == "avi" and stream.codec_context.has_b_frames
                )
        except av.FFmpegError as error:
            raise LockonError(f"{path} is not a video that can be read: {error.strerror}") from None
        self._boxes = BoxChain.of_file(path) if kind == "mov" else None
        self.size, self.orientation = self._presentation.size, self._presentation.orientation
        if self._presentation.levels:
            self._settle(self._presentation.levels)

    @property
    def start_time(self) -> float:
        """The first frame's time on the container's clock, which its sound shares."""
        return self._origin * self._tick

    @cached_property
    def times(self) -> list[float]:
        if not self._index:
            return [frame.time for frame in self._from_beginning(0)]
        playback = map(self._seconds, self._index.stamps)
        return [self._real_time(index, time) for index, time in enumerate(playback)]

    @cached_property
    def keyframes(self) -> list[int]:
        if not self._index:
            return [0]
        numbers = (bisect_left(self._index.stamps, shown) for shown, _ in self._index.keys)
        return sorted({0, *numbers} - {len(self._index.stamps)})

    @contextmanager
    def skimming(self) -> Iterator[Callable[[int], Frame | None]]:
        """Give a function that decodes a keyframe roughly, or gives None if it cannot.

        The file stays open between calls, since opening it takes longer than one keyframe does.
        """
        with open_container(self.path) as container:
            stream = self._stream(container)
            stream.codec_context.thread_type = "SLICE"
            stream.codec_context.options = {"skip_loop_filter": "all"}
            yield partial(self._rough_keyframe, container, stream)

    def _rough_keyframe(
        self, container: InputContainer, stream: av.VideoStream, number: int
    ) -> Frame | None:
        if not self._index:
            return None
        shown, decoder = self._index.stamps[number], stream.codec_context
        with suppress(av.FFmpegError):  # damage is reported when a reader reaches it
            for stamp in shown, dict(self._index.keys).get(shown, shown):
                container.seek(stamp, stream=stream)
                key = next(
                    (packet for packet in container.demux(stream) if packet.is_keyframe), None
                )
                if key and key.pts == shown:
                    frames = decoder.decode(key) or decoder.decode(None)
                    return self._frame(frames[0], number, self._seconds(shown)) if frames else None
        return None

    def frames(self, start: int = 0) -> Frames:
        if start and self._index:
            return self._from_keyframe(self._index, start)
        return self._from_beginning(start)

    def playback_time(self, time: float) -> float:
        if self.given_fps and self._index:
            return self._seconds(self._index.stamps[self._number_at(time)])
        return super().playback_time(time)

    def playback_end(self, time: float) -> float:
        if not self._index:
            return super().playback_end(time)
        following = self._number_at(time) + 1
        if following < len(self._index.stamps):
            return self._seconds(self._index.stamps[following])
        return max(self._index.end - self.start_time, super().playback_end(time))

    def _number_at(self, time: float) -> int:
        return max(0, bisect_right(self.times, time + 1e-9) - 1)

    def _seconds(self, stamp: int) -> float:
        return (stamp - self._origin) * self._tick

    def _real_time(self, index: int, playback_time: float) -> float:
        return index / self.given_fps if self.given_fps else playback_time / self.slowdown

    def _frame(self, decoded: av.VideoFrame, index: int, playback_time: float) -> Frame:
        return self._presentation.frame(decoded, index, self._real_time(index, playback_time))

    @cached_property
    def _index(self) -> _Index | None:
        """The file's index, or None where timestamps cannot number the frames."""
        if not self._stamped:
            return None
        stamps, keys, order, end = [], [], [], 0.0
        with open_container(self.path) as container:
            stream = main_stream(container, self.name)
            try:
                for packet in container.demux(stream, *container.streams.audio[:1]):
                    if not packet.is_discard:
                        end = max(end, end_time(packet))
                    if packet.stream is not stream or not packet.size:
                        continue
                    if packet.pts is None:
                        return None
                    if packet.dts is not None:
                        order.append(packet.dts)
                    if packet.is_keyframe:
                        keys.append((packet.pts, packet.pts if packet.dts is None else packet.dts))
                    if packet.pts >= self._origin and not packet.is_discard:
                        stamps.append(packet.pts)
            except av.FFmpegError:
                return None
        if not keys or len(set(stamps)) < len(stamps) or any(b < a for a, b in pairwise(order)):
            return None
        return _Index(sorted(stamps), keys, end)

    def _from_beginning(self, start: int) -> Frames:
        index, time, shift = 0, 0.0, 0.0
        try:
            with open_container(self.path) as container:
                for decoded in decode(self._stream(container), container.demux(), self._boxes):
                    previous, time = time, time + (1 / self.playback_fps if index else 0)
                    if self._stamped and decoded.pts is not None:
                        stamped = self._seconds(decoded.pts)
                        if index and stamped + shift <= previous:
                            shift = time - stamped  # joined recordings restart their clock
                        time = stamped + shift
                    if index >= start:
                        yield self._frame(decoded, index, time)
                    index += 1
        except DAMAGE as error:
            raise damage(self.name, index, error) from None

    def _from_keyframe(self, table: _Index, start: int) -> Frames:
        if start >= len(table.stamps):
            return
        wanted, index = table.stamps[start], start
        # Deinterlacing a frame takes the one before it too.
        needed = table.stamps[start - 1] if self._interlaced else wanted
        key = table.keys[max(0, bisect_right(table.keys, needed, key=lambda key: key[0]) - 1)]
        try:
            # Some containers seek by display time, some by decoding time, and some not at all.
            for stamp in (*key, None):
                landed = False
                for decoded in self._after_seek(stamp, key[0], needed):
                    shown = decoded.pts or 0
                    landed = landed or shown == needed
                    if shown < wanted:
                        continue
                    if not landed:
                        break
                    index = bisect_left(table.stamps, shown)
                    yield self._frame(decoded, index, self._seconds(shown))
                    index += 1
                if index > start:
                    return
        except DAMAGE as error:
            raise damage(self.name, index, error) from None
        yield from self._from_beginning(start)

    def _after_seek(self, stamp: int | None, key: int, needed: int) -> Iterator[av.VideoFrame]:
        """Seek to ``stamp``, if given, and decode from the keyframe that is shown at ``key``."""
        with open_container(self.path) as container:
            stream = self._stream(container)
            if stamp is not None:
                try:
                    container.seek(stamp, stream=stream)
                except av.FFmpegError:
                    return
            packets = _from_key(container.demux(), stream, key, needed)
            yield from decode(stream, packets, self._boxes)

    def _stream(self, container: InputContainer) -> av.VideoStream:
        stream = main_stream(container, self.name)
        stream.codec_context.thread_type, stream.codec_context.thread_count = "AUTO", self._threads
        return stream


def _from_key(
    packets: Iterable[av.Packet], stream: av.VideoStream, key: int, needed: int
) -> Iterator[av.Packet]:
    """Leave out the video before ``key``. Until ``needed``, decode only reference frames."""
    begun = False
    for packet in packets:
        if packet.stream is stream:
            stamp = packet.pts or 0
            begun = begun or (packet.is_keyframe and stamp >= key)
            if not begun:
                continue
            stream.codec_context.skip_frame = "NONREF" if stamp < needed else "DEFAULT"
        yield packet
