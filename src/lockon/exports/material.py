"""What an export is made from."""

from collections.abc import Callable, Iterator
from contextlib import closing
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING

from lockon.core.errors import LockonError
from lockon.exports.look import Look
from lockon.jobs.glimpses import glimpsed
from lockon.media.overlap import ahead
from lockon.media.source import Frame, Recording
from lockon.tracks.file import Extras
from lockon.tracks.table import Row
from lockon.tracks.track import Track

if TYPE_CHECKING:
    from lockon.measuring.motion import Motion


@dataclass(frozen=True)
class Material:
    """A track and its footage, which a project or ``fitted`` has matched to each other."""

    track: Track
    recording: Recording | None = None
    extras: Extras | None = None
    """Further columns for the CSV and JSON exports."""
    colours: dict[str, str] = field(default_factory=dict)
    progress: Callable[[float], None] = lambda share: None
    look: Look = field(default_factory=Look)
    motion: "Motion | None" = None
    """What a strobe shows, and a render adds."""

    def __post_init__(self) -> None:
        if not len(self.track):
            raise LockonError("there is nothing to export yet: draw a box and track it")

    @property
    def video(self) -> Recording:
        if self.recording is None:
            raise LockonError("this format needs the video that was tracked: name it with --video")
        return self.recording

    def glimpsed(self) -> Track:
        """Give the track with glimpses of its footage, if that is at hand."""
        if self.recording is None or self.track.footage is None:
            return self.track
        return replace(self.track, footage=glimpsed(self.track.footage, self.recording))

    def frames(self, whole: bool = False) -> Iterator[tuple[Frame, list[Row]]]:
        """Read the frames from the track's first row to its last, or the ``whole`` video."""
        first, last = (0, len(self.video) - 1) if whole else self.track.frames[[0, -1]].tolist()
        with closing(ahead(self.video.frames(first))) as frames:
            for frame in frames:
                self.progress((frame.index - first) / (last - first + 1))
                yield frame, self.track.at(frame.index)
                if frame.index >= last:
                    return
