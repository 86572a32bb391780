"""What every source of frames gives."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Generator, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass
from typing import Self

import numpy as np

from lockon.core.errors import LockonError
from lockon.core.geometry import Size
from lockon.core.picture import Levels, Picture, Pixels


@dataclass(frozen=True)
class Frame:
    """A picture, with its number in display order and its real time since the first frame."""

    index: int
    time: float
    picture: Picture
    convert: Callable[[], Pixels] | None = None
    """The decoder's own way to the whole picture in RGB, where it has a faster one."""

    def rgb(self) -> Pixels:
        return self.convert() if self.convert else np.array(self.picture.image())


Frames = Generator[Frame, None, None]
DEFAULT_FPS = 30.0
HELD_PIXELS = 80_000_000
"""How much of a recording may be held in memory at once: about forty frames of 1080p."""
_LEVEL_SAMPLES = 9


class Source(ABC):
    """Frames in display order. Close it when done, or use it in a ``with`` block.

    It has two clocks. Frames carry real time, in which the scene took place. Playback time is
    when a player shows them, and differs for slow motion and time-lapse.
    """

    name: str
    """What messages call the source. It never holds a password."""
    size: Size
    fps: float
    """The nominal number of frames in a second of real time. Frames carry their exact times."""
    given_fps: float | None = None
    """The rate that the user gave in place of the source's own times, if any."""
    rate_guessed: bool = False
    """Whether the source has no times and none were given, so that ``fps`` is a stand-in."""
    slowdown: float = 1.0
    """How many seconds of playback one real second takes."""
    pixel_metres: float | None = None
    """The side of a pixel in the scene, where a microscope recorded it."""
    expected: int | None
    """How many frames the source claims to have. It is good for a progress bar only."""

    @abstractmethod
    def frames(self, start: int = 0) -> Frames:
        """Yield the frames from number ``start`` on."""

    @property
    def playback_fps(self) -> float:
        return self.fps / self.slowdown

    def playback_time(self, time: float) -> float:
        """Give the time at which a player shows the frame whose real time is ``time``."""
        return time * self.slowdown

    def playback_end(self, time: float) -> float:
        """Give the time at which a player stops showing the frame whose real time is ``time``."""
        return self.playback_time(time) + 1 / self.playback_fps

    @property
    def timing(self) -> str | None:
        """A phrase that tells the user that times are not a player's, or None if they are."""
        if self.rate_guessed:
            return f"it records no frame rate, so times assume {self.fps:g} fps (see --fps)"
        if self.slowdown == 1:
            return None
        return f"times are real time at {self.fps:g} fps (it plays at {self.playback_fps:.4g})"

    @property
    def status(self) -> str | None:
        """A sentence on why no frames are coming, or None while all is well."""
        return None

    def close(self) -> None:  # noqa: B027
        """Let go of threads and connections. Recordings hold none between reads."""

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.close()


class Recording(Source):
    """A source that can be read again, from anywhere, and by several readers at once."""

    @property
    @abstractmethod
    def times(self) -> list[float]:
        """The real time of every frame."""

    def __len__(self) -> int:
        return len(self.times)

    def frame(self, index: int) -> Frame:
        with closing(self.frames(index)) as frames:
            for frame in frames:
                return frame
        raise LockonError(f"{self.name} has no frame {index}: its last is {len(self) - 1}")

    @property
    def frames_held(self) -> int:
        """How many frames a reader may keep in memory."""
        return max(2, HELD_PIXELS // (self.size[0] * self.size[1]))

    @property
    def keyframes(self) -> Sequence[int]:
        """The frames that can be read without decoding earlier ones, in order and from 0."""
        return range(len(self))

    def _settle(self, levels: Levels) -> None:
        """Fix the mapping of deep pixels now, so that it is the same wherever reading starts."""
        levels.provisional = False
        levels.settle(self._samples())

    def _samples(self) -> Generator[np.ndarray, None, None]:
        with suppress(LockonError):  # damage is reported when a reader reaches it
            spread = np.linspace(0, len(self) - 1, _LEVEL_SAMPLES).round().astype(int)
            for index in sorted(set(spread.tolist())):
                yield self.frame(index).picture.planes[0]
