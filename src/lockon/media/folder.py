"""Recordings that are made of images: numbered files in a folder, and the pages of TIFF stacks."""

import struct
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from dataclasses import replace
from functools import cached_property
from itertools import accumulate
from pathlib import Path

import av
import numpy as np
from PIL import ExifTags, Image, ImageOps
from PIL.BmpImagePlugin import BmpImageFile
from PIL.JpegImagePlugin import JpegImageFile
from PIL.PngImagePlugin import PngImageFile
from PIL.PpmImagePlugin import PpmImageFile
from PIL.WebPImagePlugin import WebPImageFile

from lockon.core.errors import DamagedVideoError, LockonError
from lockon.core.picture import Picture, check_size
from lockon.media import scales
from lockon.media.containers import open_container
from lockon.media.presentation import Orientation
from lockon.media.source import DEFAULT_FPS, Frame, Frames, Recording
from lockon.media.tiff import TiffStack, is_tiff

TIFF_SUFFIXES = {".tif", ".tiff"}
IMAGE_SUFFIXES = {".jpg", ".jpeg", ".png", ".bmp", ".webp", ".pgm", ".ppm", *TIFF_SUFFIXES}
_UNREADABLE = (
    *(OSError, SyntaxError, ValueError, struct.error, av.FFmpegError, Image.DecompressionBombError),
    *(RuntimeError, LookupError, TypeError, ZeroDivisionError),  # tifffile's, on broken headers
)
_READERS = JpegImageFile, PngImageFile, BmpImageFile, PpmImageFile, WebPImageFile


def list_images(folder: Path) -> list[Path]:
    """List a folder's images in natural order, without hidden files and other strays."""
    from natsort import natsorted, ns

    paths = [
        path
        for path in folder.iterdir()
        if path.suffix.lower() in IMAGE_SUFFIXES and not path.name.startswith(".")
    ]
    return natsorted(paths, key=lambda path: path.stem, alg=ns.IGNORECASE)


def read_image(path: Path, first: Picture | None = None) -> Picture:
    """Read an image, or a stack's first, upright. It takes its size and levels from ``first``."""
    return Picture.of(next(_images_in(path)), first)


@contextmanager
def _reading(path: Path) -> Iterator[None]:
    try:
        yield
    except _UNREADABLE as error:
        raise LockonError(f"{path} is not an image that can be read: {error}") from None


def _images_in(path: Path, start: int = 0) -> Iterator[np.ndarray | Image.Image]:
    """Yield the upright images that a file holds, from number ``start`` on."""
    with _reading(path):
        if not is_tiff(path):
            yield _single_image(path)
            return
        with closing(TiffStack(path)) as stack:
            yield from map(stack.read, range(start, len(stack)))
            if stack.cut_short:
                raise LockonError(f"{path} is cut short")


def _open_image(path: Path) -> Image.Image:
    """Open the usual formats without ``Image.open``, whose limit on size is below lockon's.

    That limit is one for the whole process, so it is for the host program to set.
    """
    for reader in _READERS:
        with suppress(SyntaxError, OSError):  # it is of another format
            return reader(path)
    return Image.open(path)


def _single_image(path: Path) -> np.ndarray | Image.Image:
    with _open_image(path) as image:
        check_size(image.size)
        if not _is_deep_colour(image):
            ImageOps.exif_transpose(image, in_place=True)
            return image
        orientation = Orientation.of_tag(image.getexif().get(ExifTags.Base.Orientation, 1))
    with open_container(path) as container:
        return orientation.upright(next(container.decode(video=0)).to_ndarray(format="rgb48le"))


def _is_deep_colour(image: Image.Image) -> bool:
    """Whether an image is a PNG or PPM in 16-bit colour, of which Pillow keeps the top 8 bits."""
    if image.format not in ("PNG", "PPM") or image.mode not in ("RGB", "RGBA"):
        return False
    layout = image.tile[0].args  # type: ignore[attr-defined]
    return layout in ("RGB;16B", "RGBA;16B", ("RGB", 65535))


def _count_images(path: Path) -> int:
    if path.suffix.lower() in TIFF_SUFFIXES or path.suffix.lower() not in IMAGE_SUFFIXES:
        # A broken file counts as one frame, and is reported when a reader reaches it.
        with suppress(*_UNREADABLE), closing(TiffStack(path)) as stack:
            return len(stack)
    return 1


class ImageFolder(Recording):
    """The images in some files. A TIFF file may hold many.

    Without ``fps``, the times are those that ImageJ or OME recorded, or else a guess.
    """

    def __init__(
        self, paths: Sequence[Path], fps: float | None = None, name: str | None = None
    ) -> None:
        self.paths, self.name, self.given_fps = paths, name or str(paths[0].parent), fps
        self._first = replace(read_image(paths[0]), planes=())
        self.size, self.expected = self._first.size, len(paths)
        self._moments: list[float] = []
        interval = None
        if is_tiff(paths[0]):
            with _reading(paths[0]), closing(TiffStack(paths[0])) as stack:
                self.expected *= len(stack)
                self.pixel_metres = scales.pixel_metres(stack.file)
                if not fps:
                    interval = self._read_times(stack)
        self.fps = 1 / interval if interval else fps or DEFAULT_FPS
        self.slowdown = self.fps / DEFAULT_FPS if interval else 1.0
        self.rate_guessed = not (fps or interval)
        if self._first.levels:
            self._settle(self._first.levels)

    def _read_times(self, first: TiffStack) -> float | None:
        """Keep each frame's own time, if all have one. Give the usual interval between frames."""
        moments = of_first = scales.moments(first.file)
        if len(moments) == len(first):  # it does not describe the files that follow it
            for path in self.paths[1:]:
                with suppress(*_UNREADABLE), closing(TiffStack(path)) as stack:
                    moments = moments + scales.moments(stack.file)
        for times in moments, of_first:
            if len(steps := np.diff(times)) and (steps > 0).all():
                if len(times) >= self._starts[-1]:
                    self._moments = [time - times[0] for time in times]
                return float(np.median(steps))
        return scales.interval(first.file)

    def _time(self, index: int) -> float:
        return self._moments[index] if self._moments else index / self.fps

    @cached_property
    def _starts(self) -> list[int]:
        """The number of each file's first frame and, last, the number of frames."""
        return list(accumulate(map(_count_images, self.paths), initial=0))

    @cached_property
    def times(self) -> list[float]:
        return list(map(self._time, range(self._starts[-1])))

    def frames(self, start: int = 0) -> Frames:
        file, page = 0, 0
        if start:
            file = bisect_right(self._starts, start) - 1
            page = start - self._starts[file]
        index = start
        try:
            for number in range(file, len(self.paths)):
                for image in _images_in(self.paths[number], page if number == file else 0):
                    yield Frame(index, self._time(index), Picture.of(image, self._first))
                    index += 1
        except LockonError as error:
            raise DamagedVideoError(f"frame {index} is damaged: {error}") from None
