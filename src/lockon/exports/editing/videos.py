"""The video with a picture pinned to its targets, or with its target locked in place."""

import math
from collections.abc import Iterable
from contextlib import closing
from functools import partial
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike
from PIL import Image, ImageChops, ImageFilter

from lockon.core.errors import LockonError
from lockon.core.geometry import Box, Floats, Size
from lockon.core.mask import Mask
from lockon.exports.editing.artwork import Artwork
from lockon.exports.editing.pins import only_pin, pin_of, pinned_ids
from lockon.exports.material import Material
from lockon.media.source import Frame
from lockon.media.writer import check_video_name, writing_video
from lockon.motion.homography import fit_homography
from lockon.tracks.table import Row

_BORDER = 3
"""Clear pixels round the artwork. Interpolating into them is what softens its edges."""
_OUTLINE_SOFTNESS = 1.0
_LARGEST_ZOOM = 2
"""Artwork is prepared at no more than this many times the frame's size."""


def _warped(image: Image.Image, size: Size, sources: Floats, targets: Floats) -> Image.Image:
    matrix = fit_homography(targets, sources)
    numbers = (matrix / matrix[2, 2]).ravel()[:8].tolist()
    return image.transform(size, Image.Transform.PERSPECTIVE, numbers, Image.Resampling.BICUBIC)


def _longest_sides(corners: Floats, picture: Size) -> Size:
    """Give the largest width and height of any number of sets of corners."""
    lengths = np.linalg.norm(corners - np.roll(corners, -1, -2), axis=-1).reshape(-1, 2).max(0)
    width, height = np.clip(np.ceil(lengths), 1, _LARGEST_ZOOM * max(picture)).astype(int).tolist()
    return width, height


def inserted(
    image: Image.Image, artwork: Image.Image, corners: ArrayLike, in_front: Iterable[Mask] = ()
) -> Image.Image:
    """Draw RGBA ``artwork`` into ``image`` between four corners, and behind some outlines."""
    points = np.reshape(corners, (4, 2)).astype(float)
    reached = Box.from_polygon([points - _BORDER / 2, points + _BORDER / 2])
    if not (region := reached.intersection(Box(0, 0, *image.size))):
        return image
    left, top = map(math.floor, region[:2])
    size = math.ceil(region.corners[2]) - left, math.ceil(region.corners[3]) - top
    # A warp skips pixels where it shrinks, so the shrinking is done first.
    width, height = _longest_sides(points, image.size)
    fitted = artwork.resize((width, height), Image.Resampling.LANCZOS)
    bordered = fitted.crop((-_BORDER, -_BORDER, width + _BORDER, height + _BORDER))
    edges = np.reshape(Box(_BORDER, _BORDER, width, height).polygon, (4, 2))
    layer = _warped(bordered, size, edges, points - (left, top))
    covered = Image.new("L", size)
    for outline in in_front:
        place = outline.bounds[0] - left, outline.bounds[1] - top
        covered.paste(255, place, Image.fromarray(outline.cropped()))
    opacity = layer.getchannel("A")
    if covered.getbbox():
        uncovered = ImageChops.invert(covered.filter(ImageFilter.GaussianBlur(_OUTLINE_SOFTNESS)))
        opacity = ImageChops.multiply(opacity, uncovered)
    image.paste(layer, (left, top), opacity)
    return image


def insert(material: Material, path: Path) -> None:
    """A video as artwork starts when a pin does, and its last frame stays."""
    video = material.video
    if material.look.image is None:
        raise LockonError("insert needs a picture or a video to put in: name it with --image")
    check_video_name(path)
    artwork, ids = Artwork(material.look.image), pinned_ids(material)
    pins = [pin_of(material, id).holding(artwork.size) for id in ids]
    start = video.playback_time(video.times[min(pin.frames[0] for pin in pins)])
    largest = _longest_sides(np.concatenate([pin.corners for pin in pins]), video.size)
    width, height = np.minimum(artwork.size, largest).tolist()

    def draw(frame: Frame, rows: list[Row], picture: Image.Image) -> Image.Image:
        image = Image.fromarray(frame.rgb())
        in_front = [row.outline for row in rows if row.outline and row.id not in ids]
        for pin in pins:
            if (corners := pin.at(frame.index)) is not None:
                inserted(image, picture, corners, in_front)
        return image

    with closing(artwork.pictures()) as pictures, writing_video(path, video) as add:
        coming = next(pictures, None)
        for frame, rows in material.frames(whole=True):
            due = max(video.playback_time(frame.time) - start, 0) + 0.5 / video.playback_fps
            while coming and coming[0] < due:
                picture = coming[1].resize((width, height), Image.Resampling.LANCZOS)
                coming = next(pictures, None)
            add(frame.time, partial(draw, frame, rows, picture))


def stabilised(material: Material, path: Path) -> None:
    """Hold the target as it was given. The view glides across frames in which it is lost."""
    check_video_name(path)
    video, pin = material.video, only_pin(material)
    columns = np.ascontiguousarray(pin.corners.reshape(-1, 8).T)

    def draw(frame: Frame) -> Image.Image:
        corners = np.reshape([np.interp(frame.index, pin.frames, one) for one in columns], (4, 2))
        return _warped(Image.fromarray(frame.rgb()), video.size, corners, pin.reference)

    with writing_video(path, video) as add:
        for frame, _ in material.frames():
            add(frame.time, partial(draw, frame))
