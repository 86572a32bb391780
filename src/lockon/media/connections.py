"""Opening cameras, network streams and pipes, each as FFmpeg needs it to be opened."""

import re
import sys
import threading
from collections.abc import Iterator
from contextlib import ExitStack, closing

import av
from av.container import InputContainer

from lockon.core.errors import LockonError
from lockon.media.containers import ANY_TAGS, format_name, is_untimed, main_stream, playback_rate
from lockon.media.decoding import DAMAGE, decode
from lockon.media.fragments import BoxChain
from lockon.media.pipes import Pipe, ReadAhead

_ADDRESS = re.compile(r"(rtsps?|rtmps?|https?|tcp|udp|srt)://", re.IGNORECASE)
_NETWORK_PROTOCOLS = "http,https,tls,tcp,udp,rtp,rtsp,rtsps,rtmp,rtmps,srt,crypto"
_SHORT_PROBE = {"analyzeduration": "200000"}
_CAMERA_POLL_SECONDS = 0.002


def is_networked(address: str) -> bool:
    return bool(_ADDRESS.match(address))


def _is_camera(address: str) -> bool:
    return address.isdecimal() or address.startswith(("/dev/video", "/dev/v4l/"))


class Connection:
    """One opening of a live source. It lasts as long as ``stack``, and ends early on ``stop``."""

    def __init__(
        self,
        address: str,
        name: str,
        timeout: float,
        fps: float | None,
        stop: threading.Event,
        stack: ExitStack,
    ) -> None:
        self._stop, self._boxes = stop, BoxChain()
        self._ahead: ReadAhead | None = None
        piped = not is_networked(address) and not _is_camera(address)
        if piped:
            pipe = stack.enter_context(closing(Pipe(address, stop)))
            container, self._boxes = _open_pipe(pipe), pipe.boxes
        elif is_networked(address):
            container = _open_stream(address, name, timeout)
        else:
            device, kind, options = camera(address, sys.platform)
            container = av.open(device, format=kind, container_options=options)
        self.container = stack.enter_context(container)
        self.stream = main_stream(container, name)
        kind = format_name(container)
        untimed = is_untimed(self.stream)
        self.timed_by_arrival = untimed and not piped
        """Whether frames carry no times, so that FFmpeg would stamp them at a rate it made up."""
        if piped:
            untimed_fps = (fps or playback_rate(self.stream)) if untimed else None
            ahead = ReadAhead(container, self.stream, stop, untimed_fps)
            self._ahead = stack.enter_context(closing(ahead))
            sized = kind in ("mov", "matroska") and not self._boxes.fragmented
        else:
            sized = is_networked(address) and (container.size or 0) > 0
        self._states_length = sized and bool(container.duration)

    @property
    def finite(self) -> bool:
        """Whether this is known to be a file, in which damage is an error."""
        return self._states_length or bool(self._ahead and self._ahead.finite)

    @property
    def live(self) -> bool:
        """Whether this is known to be a live feed, whose frames may be dropped."""
        return not self.finite and (self._ahead is None or self._ahead.live)

    def frames(self) -> Iterator[av.VideoFrame]:
        begun = False

        def tolerant() -> bool:
            return not self.finite or not (begun or self._states_length)

        try:
            for frame in decode(self.stream, self._ahead or self._packets(), self._boxes, tolerant):
                begun = True
                yield frame
        except DAMAGE:
            if self._ahead and not begun and format_name(self.container) == "mov":
                raise EOFError(
                    "an MP4 with its index at the end needs to be named as a file"
                ) from None
            raise

    def _packets(self) -> Iterator[av.Packet]:
        while not self._stop.is_set():
            try:
                for packet in self.container.demux():
                    if self._stop.is_set():
                        return
                    yield packet
                return
            except BlockingIOError:  # AVFoundation answers EAGAIN until it has the next frame
                self._stop.wait(_CAMERA_POLL_SECONDS)


def _open_pipe(pipe: Pipe) -> InputContainer:
    options = _SHORT_PROBE | {"protocol_whitelist": "pipe"}
    return av.open(pipe, "r", container_options=options, **ANY_TAGS)


def _open_stream(address: str, name: str, timeout: float) -> InputContainer:
    scheme, separator, rest = address.partition("://")
    scheme = scheme.lower()
    options = _SHORT_PROBE | {"protocol_whitelist": _NETWORK_PROTOCOLS, "rtsp_flags": "prefer_tcp"}
    if scheme in ("http", "https", "tcp"):
        options["fpsprobesize"] = "0"  # frames held to guess a rate would lose their arrival times
    try:
        return av.open(
            scheme + separator + rest,
            container_options=options,
            timeout=timeout,
            **ANY_TAGS,
        )
    except av.ProtocolNotFoundError:
        raise LockonError(
            f"cannot read {name}: the FFmpeg in PyAV was built without {scheme.upper()}. Relay "
            "the stream: ffmpeg -i ADDRESS -c copy -f mpegts - | lockon track - ..."
        ) from None


def camera(address: str, platform: str) -> tuple[str, str, dict[str, str]]:
    """Give FFmpeg's name for a camera, its input format, and that format's options."""
    if platform == "darwin":
        return f"{address}:none", "avfoundation", {"framerate": "30"}
    if platform == "win32":
        # DirectShow knows cameras by name alone, and lists microphones among them.
        devices = av.enumerate_input_devices("dshow")
        cameras = [device for device in devices if "video" in device.media_types]
        if int(address) >= len(cameras):
            found = ", ".join(f"{n}: {device.description}" for n, device in enumerate(cameras))
            raise LockonError(f"there is no camera {address} (found {found or 'none'})")
        return f"video={cameras[int(address)].name}", "dshow", {"rtbufsize": "64M"}
    return f"/dev/video{address}" if address.isdecimal() else address, "v4l2", {}
