"""The image or video that is pinned, with its transparency."""

from collections.abc import Generator
from contextlib import closing
from itertools import repeat
from pathlib import Path

from PIL import Image, ImageOps

from lockon.core.errors import LockonError
from lockon.media.containers import main_stream, open_container
from lockon.media.folder import IMAGE_SUFFIXES, read_image
from lockon.media.presentation import Orientation
from lockon.media.video import VideoFile


class Artwork:
    def __init__(self, path: Path) -> None:
        self.path = path
        if not path.is_file():
            raise LockonError(f"{path} {'is not a file' if path.exists() else 'does not exist'}")
        self._still = _still(path) if path.suffix.lower() in IMAGE_SUFFIXES else None
        self._video = None
        if self._still:
            self.size = self._still.size
        else:
            self._video = VideoFile(path)
            self.size = self._video.size

    @property
    def is_still(self) -> bool:
        return self._video is None

    def pictures(self) -> Generator[tuple[float, Image.Image], None, None]:
        """Give each RGBA picture with the time at which a player shows it."""
        if self._still:
            yield 0.0, self._still
        if self._video is None:
            return
        video = self._video
        with closing(video.frames()) as frames, closing(_opacities(self.path)) as opacities:
            for frame, opacity in zip(frames, opacities, strict=False):
                image = Image.fromarray(frame.rgb())
                image.putalpha(opacity.resize(image.size) if opacity else 255)
                yield video.playback_time(frame.time), image


def _still(path: Path) -> Image.Image:
    image = read_image(path).image()
    with Image.open(path) as stored:
        if stored.has_transparency_data:
            image.putalpha(ImageOps.exif_transpose(stored).convert("RGBA").getchannel("A"))
    return image.convert("RGBA")


def _opacities(path: Path) -> Generator[Image.Image | None, None, None]:
    """Read the alpha channel, which footage is read without."""
    with open_container(path) as container:
        stream = main_stream(container, str(path))
        if not any(component.is_alpha for component in stream.format.components):
            yield from repeat(None)
        for frame in container.decode(stream):
            alpha = frame.to_ndarray(format="rgba")[..., 3]
            yield Image.fromarray(Orientation.of_frame(frame).upright(alpha))
