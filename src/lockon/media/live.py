"""Cameras, network streams and pipes: always the newest frame, never a growing delay."""

import logging
import re
import threading
import time
from collections.abc import Generator, Iterator
from contextlib import ExitStack, closing
from pathlib import Path

import av

from lockon.core.errors import DamagedVideoError, LockonError
from lockon.media import DEFAULT_TIMEOUT
from lockon.media.connections import Connection, is_networked
from lockon.media.containers import capture_rate, playback_rate, states_no_rate
from lockon.media.decoding import DAMAGE, damage
from lockon.media.presentation import Presentation
from lockon.media.source import DEFAULT_FPS, Frame, Frames, Source

log = logging.getLogger(__name__)

_RETRY_SECONDS, _RECHECK_SECONDS, _CLOSING_SECONDS, _SILENT_SECONDS = 0.25, 0.05, 1.0, 2.0
_CLOSEST_ARRIVALS = 0.002
"""Frames that arrive together are put this many seconds apart, so that each has its own time."""
_RATE_FRAMES = 8


def is_live(source: str) -> bool:
    """Whether a user's name for a source means a camera, a stream or a pipe."""
    if source == "-" or is_networked(source):
        return True
    path = Path(source)
    return path.is_fifo() or path.is_char_device() or (source.isdecimal() and not path.exists())


def redact(source: str) -> str:
    """Cut an address down to its scheme and host: cameras take passwords in all the other parts."""
    scheme, separator, rest = source.partition("://")
    return scheme + separator + re.split(r"[/?#]", rest.rpartition("@")[2])[0]


def _name(address: str) -> str:
    if address == "-":
        return "standard input"
    return f"camera {address}" if address.isdecimal() else redact(address)


class LiveSource(Source):
    """A source that can be read once. A thread decodes it all the time.

    A live frame that is not taken before the next is due is dropped. Frames keep their numbers,
    so drops show as gaps. A file that comes through a pipe or over the network loses none.
    """

    def __init__(
        self, address: str, timeout: float = DEFAULT_TIMEOUT, fps: float | None = None
    ) -> None:
        if not timeout > 0:
            raise LockonError(f"the timeout must be above 0, not {timeout}")
        self._address, self._timeout, self._networked = address, timeout, is_networked(address)
        self.name, self.given_fps, self.fps = _name(address), fps, fps or DEFAULT_FPS
        self.expected, self.dropped = None, 0
        self._changed, self._stop = threading.Condition(), threading.Event()
        self._newest: Frame | None = None
        self._error: Exception | None = None
        self._ended = self._closed = self._measuring_rate = False
        self._presentation: Presentation | None = None
        # The frames decoded so far, and the latest one's playback time and moment of arrival.
        self._count, self._clock, self._arrival = 0, 0.0, time.monotonic()
        self._broke_at: float | None = None
        self._thread = threading.Thread(target=self._read, daemon=True)
        self._thread.start()
        try:
            self._first = self._take()
            if self._first is None:
                raise LockonError(f"{self.name} gave no frame")
        except BaseException:
            self.close()
            raise
        self.size = self._first.picture.size

    def frames(self, start: int = 0) -> Frames:
        with self:
            frame = self._first
            while frame:
                if frame.index >= start:
                    yield frame
                frame = self._take()

    def measured_fps(self) -> float:
        """Give ``fps``. Where it comes from the frames' arrival, wait for a few of them first."""
        with self._changed:
            self._changed.wait_for(lambda: not self._measuring_rate or self._ended, self._timeout)
        return self.fps

    @property
    def status(self) -> str | None:
        if self._ended:
            return None
        if self._broke_at is not None:
            return f"{self.name} broke off after frame {self._count - 1}; reconnecting"
        silence = time.monotonic() - self._arrival
        if self._newest is None and silence > _SILENT_SECONDS:
            return f"{self.name} has sent no frame for {silence:.0f} s"
        return None

    def close(self) -> None:
        """End the thread. One that waits on a silent network ends later, when that times out."""
        with self._changed:
            self._closed = True
            self._stop.set()
            self._changed.notify_all()
        if self._thread is not threading.current_thread():
            self._thread.join(_CLOSING_SECONDS)

    def _take(self) -> Frame | None:
        # A stream has one timeout to stall and one to come back in.
        patience = self._timeout * (2.5 if self._networked else 1)
        with self._changed:
            if not self._changed.wait_for(
                lambda: self._newest or self._ended or self._closed, patience
            ):
                raise DamagedVideoError(f"{self.name} timed out: no frame for {patience:g} s")
            frame, self._newest = self._newest, None
            self._changed.notify_all()
        if frame is None and self._error and not self._closed:
            raise self._error
        return frame

    def _read(self) -> None:
        try:
            with closing(self._reconnecting()) as frames:
                began = None
                for connection, frame in frames:
                    began = began or time.monotonic()
                    self._offer(frame, connection, due=began + self._clock)
                    if self._closed:
                        return
        except Exception as error:
            self._error = error
        finally:
            with self._changed:
                self._ended = True
                self._changed.notify_all()

    def _offer(self, frame: Frame, connection: Connection, due: float) -> None:
        """Make a frame the newest, once the one before it is taken or may be dropped."""
        with self._changed:
            while self._newest and not self._closed:
                # The box refers to the first frame, so that one is never dropped.
                droppable = connection.live and self._newest.index > 0
                wait = due - time.monotonic() if droppable else _RECHECK_SECONDS
                if wait <= 0:
                    self.dropped += 1
                    break
                self._changed.wait(wait)
            self._newest = frame
            self._changed.notify_all()

    def _reconnecting(self) -> Generator[tuple[Connection, Frame], None, None]:
        while not self._closed:
            connection, cause = None, "the stream ended"
            try:
                with ExitStack() as stack:
                    connection = Connection(
                        self._address, self.name, self._timeout, self.given_fps, self._stop, stack
                    )
                    for frame in self._stamped(connection):
                        yield connection, frame
                    if not self._networked or connection.container.duration or self._closed:
                        return
            except (*DAMAGE, OSError) as error:
                if connection and connection.finite and self._count:
                    raise damage(self.name, self._count, error) from None
                cause = getattr(error, "strerror", None) or str(error)
                cause = "timed out" if isinstance(error, av.ExitError) else cause
            self._note_break(cause)
            self._stop.wait(_RETRY_SECONDS)

    def _note_break(self, cause: str) -> None:
        """Raise an error, unless the source is worth opening again."""
        if not self._count:
            raise LockonError(f"cannot read {self.name}: {cause}")
        broke_off = f"{self.name} broke off after frame {self._count - 1}"
        if self._broke_at is None and self._networked and not self._closed:
            self._broke_at = time.monotonic()
            log.warning("%s (%s); reconnecting", broke_off, cause)
        if self._broke_at is None or time.monotonic() - self._broke_at > self._timeout:
            raise DamagedVideoError(f"{broke_off} and did not come back: {cause}")

    def _stamped(self, connection: Connection) -> Iterator[Frame]:
        """Number a connection's frames, and time them by one clock that runs on across breaks."""
        stream = connection.stream
        interval = 1 / playback_rate(stream)
        if not connection.timed_by_arrival:
            self.fps = self.given_fps or capture_rate(stream)
            self.slowdown = self.fps / playback_rate(stream)
            self.rate_guessed = not self.given_fps and states_no_rate(stream)
        previous: float | None = None
        for decoded in connection.frames():
            now = time.monotonic()
            if connection.timed_by_arrival:
                stamp = max(now, (previous or 0) + _CLOSEST_ARRIVALS)
            else:
                stamp = (previous or 0) + interval if decoded.time is None else decoded.time
            if not self._count:
                self._presentation = Presentation.of(decoded, stream.sample_aspect_ratio)
                clock = 0.0
            elif previous is None:  # the time that the break took counts too
                clock = self._clock + max(now - self._arrival, interval)
            else:  # joined recordings restart their clock
                clock = self._clock + (stamp - previous if stamp > previous else interval)
            previous = stamp
            self._clock, self._arrival, self._broke_at = clock, now, None
            if connection.timed_by_arrival and not self.given_fps:
                self.fps = self._count / clock if clock else self.fps
                self._measuring_rate = self._count < _RATE_FRAMES
            index, self._count = self._count, self._count + 1
            seconds = index / self.given_fps if self.given_fps else clock / self.slowdown
            assert self._presentation
            yield self._presentation.frame(decoded, index, seconds)
