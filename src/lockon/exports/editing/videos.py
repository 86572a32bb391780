"""The video with a picture pinned to its targets, or with its target locked in place."""

from contextlib import closing
from functools import partial
from pathlib import Path

import numpy as np
from PIL import Image

from lockon.core.errors import LockonError
from lockon.exports.editing.artwork import Artwork
from lockon.exports.editing.layers import layer_of, longest_sides, warped
from lockon.exports.editing.pins import only_pin, pin_of, pinned_ids, time_into
from lockon.exports.material import Material
from lockon.media.source import Frame
from lockon.media.writer import check_video_name, writing_video
from lockon.tracks.table import Row


def insert(material: Material, path: Path) -> None:
    """A video as artwork starts when a pin does, and its last frame stays."""
    video, ids = material.video, pinned_ids(material)
    if material.look.image is None:
        raise LockonError("insert needs a picture or a video to put in: name it with --image")
    check_video_name(path)

    def draw(frame: Frame, rows: list[Row], picture: Image.Image) -> Image.Image:
        image = Image.fromarray(frame.rgb())
        in_front = [row.outline for row in rows if row.outline and row.id not in ids]
        for pin in pins:
            corners = pin.at(frame.index)
            if corners is not None and (layer := layer_of(picture, corners, image.size, in_front)):
                image.paste(*layer, layer.image)
        return image

    with closing(Artwork(material.look.image)) as artwork, writing_video(path, video) as add:
        pins = [pin_of(material, id).holding(artwork.size) for id in ids]
        first = min(pin.frames[0] for pin in pins)
        largest = longest_sides(np.concatenate([pin.corners for pin in pins]), video.size)
        size, latest = np.minimum(artwork.size, largest).tolist(), None
        for frame, rows in material.frames(whole=True):
            if (due := artwork.at(time_into(video, first, frame.index))) is not latest:
                latest, picture = due, due.resize(size, Image.Resampling.LANCZOS)
            add(frame.time, partial(draw, frame, rows, picture))


def stabilised(material: Material, path: Path) -> None:
    """Hold the target as it was given. The view glides across frames in which it is lost."""
    check_video_name(path)
    video, pin = material.video, only_pin(material)
    columns = np.ascontiguousarray(pin.corners.reshape(-1, 8).T)

    def draw(frame: Frame) -> Image.Image:
        corners = np.reshape([np.interp(frame.index, pin.frames, one) for one in columns], (4, 2))
        return warped(Image.fromarray(frame.rgb()), video.size, corners, pin.reference)

    with writing_video(path, video) as add:
        for frame, _ in material.frames():
            add(frame.time, partial(draw, frame))
