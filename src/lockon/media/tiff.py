"""TIFF files of one page or many, read a page at a time through tifffile."""

import logging
import math
import struct
from contextlib import suppress
from functools import reduce
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from PIL import Image

from lockon.core.picture import check_size
from lockon.media.presentation import Orientation

if TYPE_CHECKING:
    from tifffile import TiffPage, TiffPageSeries

_SIGNATURES = b"II*\0", b"MM\0*", b"II+\0", b"MM\0+"
_WHITE_IS_ZERO, _BLACK_IS_ZERO, _RGB, _PALETTE, _YCBCR = 0, 1, 2, 3, 6
_JPEG = 7

# Damage is reported in lockon's own words, so tifffile's notes need not reach the terminal.
logging.getLogger("tifffile").addHandler(logging.NullHandler())


def is_tiff(path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(4) in _SIGNATURES


class TiffStack:
    """The frames of a TIFF file. Each page is one, except in a hyperstack of ImageJ or OME.

    There, the slices of one moment are merged by their maximum, and up to three channels become
    red, green and blue.
    """

    def __init__(self, path: Path) -> None:
        import tifffile  # it is slow to import, and most runs read no TIFF

        # An OME file may name others of its set. A folder's files are read one by one instead.
        self._path, self.file = path, tifffile.TiffFile(path, _multifile=False)
        try:
            if not self.file.pages:
                raise ValueError("it holds no pages")
            self._series = self._described_series()
            self._planes = self._arrange()
        except BaseException:
            self.close()
            raise

    def close(self) -> None:
        self.file.close()

    def __len__(self) -> int:
        return len(self._planes)

    def read(self, index: int) -> np.ndarray:
        """Give a frame upright, as grey or RGB of any depth."""
        channels = [reduce(np.maximum, map(self._plane, slices)) for slices in self._planes[index]]
        if len(channels) in (2, 3) and channels[0].ndim == 2:
            return np.dstack([*channels, np.zeros_like(channels[0])][:3])
        return reduce(np.maximum, channels)

    @property
    def cut_short(self) -> bool:
        """Whether the last page that was found points to a further one, or ImageJ counted more."""
        layout, handle = self.file.tiff, self.file.filehandle
        handle.seek(self.file.pages.next_page_offset or 0)
        pointer = handle.read(layout.offsetsize)
        if len(pointer) < layout.offsetsize or struct.unpack(layout.offsetformat, pointer)[0]:
            return True
        counted = (self.file.imagej_metadata or {}).get("images", 0)
        return len(self.file.pages) == 1 and counted > self._planes.size * self._samples

    @property
    def _samples(self) -> int:
        return self.file.pages.first.samplesperpixel

    def _described_series(self) -> "TiffPageSeries | None":
        """Give the one array that the file's description makes of all its planes, if any."""
        file = self.file
        if not (file.is_imagej or file.is_ome or len(file.pages) == 1) or len(file.series) != 1:
            return None
        series = file.series[0]
        whole = series.size == len(file.pages) * series.keyframe.size
        return series if whole or series.is_truncated else None

    def _arrange(self) -> np.ndarray:
        """Give the numbers of the file's planes, as frames x channels x slices."""
        if self._series is None:
            return np.reshape(self._full_pages() or [0], (-1, 1, 1))
        count = self._series.size // self._series.keyframe.size
        lengths = {
            axis: length
            for axis, length in zip(self._series.axes, self._series.shape, strict=True)
            if axis in "TZC" and length > 1
        }
        if len(lengths) < 2 or math.prod(lengths.values()) != count:
            return np.arange(count).reshape(-1, 1, 1)
        axes = list(lengths)
        order = [axes.index(axis) for axis in ("TCZ" if "T" in axes else "ZC") if axis in axes]
        numbers = np.arange(count).reshape(list(lengths.values())).transpose(order)
        return numbers.reshape(len(numbers), lengths.get("C", 1), -1)

    def _full_pages(self) -> list[int]:
        """List the pages that are not thumbnails or transparency masks of others."""
        pages, accessories = self.file.pages, set()
        with suppress(ValueError, struct.error):  # a broken page is reported when it is read
            for number in range(0 if self.file.is_uniform else len(pages)):
                page = pages.get(number).aspage()
                if page.is_reduced or page.is_mask:
                    accessories.add(number)
        return [number for number in range(len(pages)) if number not in accessories]

    def _plane(self, number: int) -> np.ndarray:
        # ImageJ gives only the first page a header in files over 4 GB. The others follow it.
        headless = self._series is not None and self._series.is_truncated
        page = self.file.pages.get(0 if headless else int(number)).aspage()
        check_size((page.imagewidth, page.imagelength))
        if headless:
            assert page.dtype is not None
            handle, kind = self.file.filehandle, self.file.byteorder + page.dtype.char
            handle.seek(page.dataoffsets[0] + int(number) * page.nbytes)
            pixels = handle.read_array(kind, page.size).reshape(page.shape)
        elif _is_plain(page):
            pixels = page.asarray(maxworkers=1)
        else:
            with Image.open(self._path) as image:  # Pillow converts CMYK and other print colours
                image.seek(int(number))
                return np.asarray(image.convert("RGB"))
        orientation = Orientation.of_tag(page.tags.valueof("Orientation", 1))
        return orientation.upright(_grey_or_rgb(pixels, page))


def _is_plain(page: "TiffPage") -> bool:
    """Whether tifffile gives a page's pixels as grey, RGB or indices into a palette."""
    if page.photometric == _YCBCR:
        return page.compression == _JPEG
    return page.photometric in (_WHITE_IS_ZERO, _BLACK_IS_ZERO, _RGB, _PALETTE)


def _grey_or_rgb(pixels: np.ndarray, page: "TiffPage") -> np.ndarray:
    if "S" in page.axes:
        pixels = np.moveaxis(pixels, page.axes.index("S"), -1)
        pixels = pixels[..., :3] if pixels.shape[-1] >= 3 else pixels[..., 0]
    if page.photometric == _PALETTE and page.colormap is not None:
        palette = page.colormap.T >> 8 if page.colormap.max() > 255 else page.colormap.T
        return palette.astype(np.uint8)[pixels.astype(np.uint16)]
    if page.bitspersample < 8:
        pixels = pixels.astype(np.uint8) * np.uint8(255 // (2**page.bitspersample - 1))
    if page.photometric == _WHITE_IS_ZERO:
        return -pixels if pixels.dtype.kind == "f" else ~pixels
    return pixels
