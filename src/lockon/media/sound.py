"""Carrying a video's sound over into one that is written from it."""

import logging
from collections.abc import Iterator
from contextlib import ExitStack, suppress
from fractions import Fraction
from itertools import chain, groupby

import av
from av.container import OutputContainer

from lockon.media.containers import open_container
from lockon.media.video import VideoFile

log = logging.getLogger(__name__)
_SAMPLE_RATE = 48_000


class SoundTrack:
    """One sound track as AAC, which every browser plays, with its language and its role."""

    def __init__(self, output: OutputContainer, track: av.AudioStream, start: float) -> None:
        self._output, self._start = output, start
        layout = "mono" if track.codec_context.channels == 1 else "stereo"
        self._stream = output.add_stream("aac", _SAMPLE_RATE, layout=layout)
        self._stream.disposition = track.disposition
        if track.language and track.language.isascii():
            self._stream.metadata["language"] = track.language
        self._frames = _resampled(track, layout)
        self._next, self._written = next(self._frames, None), 0

    def copy(self, origin: float, until: float) -> None:
        """Write the sound up to the playback time ``until``. The video starts at ``origin``."""
        while frame := self._next:
            time = (frame.time or 0) - self._start
            if time >= until:
                return
            self._next = next(self._frames, None)
            place = round((time - origin) * _SAMPLE_RATE)
            if place >= 0 or self._written:  # joined recordings restart their clock
                frame.pts, frame.time_base = max(place, self._written), Fraction(1, _SAMPLE_RATE)
                self._written = frame.pts + frame.samples
                self._output.mux(self._stream.encode(frame))

    def finish(self) -> None:
        self._output.mux(self._stream.encode(None))


def sound_tracks(output: OutputContainer, source: VideoFile, stack: ExitStack) -> list[SoundTrack]:
    """Add each of the source's sound tracks to ``output``. Each reads the file by itself."""
    with open_container(source.path) as container:
        numbers = [track.index for track in container.streams.audio if track.codec_context]
        if len(numbers) < len(container.streams.audio):
            log.warning(
                "%s has a sound track that FFmpeg cannot decode; it is left out", source.name
            )
    tracks = []
    for number in numbers:
        track = stack.enter_context(open_container(source.path)).streams[number]
        assert isinstance(track, av.AudioStream)
        tracks.append(SoundTrack(output, track, source.start_time))
    return tracks


def _resampled(track: av.AudioStream, layout: str) -> Iterator[av.AudioFrame]:
    """A resampler takes one kind of frame, so each change of rate or channels needs a new one."""
    runs = groupby(
        _decoded(track), lambda frame: (frame.sample_rate, frame.layout.name, frame.format.name)
    )
    for _, frames in runs:
        resampler = av.AudioResampler("fltp", layout, _SAMPLE_RATE)
        for frame in chain(frames, [None]):
            yield from resampler.resample(frame)


def _decoded(track: av.AudioStream) -> Iterator[av.AudioFrame]:
    assert isinstance(track.container, av.container.InputContainer)
    for packet in track.container.demux(track):
        with suppress(av.InvalidDataError, ValueError):  # a broken stretch is left silent
            yield from packet.decode()
