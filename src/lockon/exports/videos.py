"""Exports that are videos."""

from functools import partial
from pathlib import Path

from PIL import Image

from lockon.core.errors import LockonError
from lockon.core.geometry import Box
from lockon.exports.concealing import conceal
from lockon.exports.framing import window_path, window_sides
from lockon.exports.hiding import hidden_in
from lockon.exports.material import Material
from lockon.media.drawing import Overlay
from lockon.media.source import Frame
from lockon.media.writer import writing_video
from lockon.tracks.table import Row


def render(material: Material, path: Path) -> None:
    overlay = Overlay(material.colours)

    def draw(frame: Frame, rows: list[Row]) -> Image.Image:
        image = overlay.draw(Image.fromarray(frame.rgb()), rows)
        if material.motion:
            from lockon.measuring.showing.captions import draw_captions

            draw_captions(image, material.motion, frame.index, rows)
        return image

    with writing_video(path, material.video) as add:
        for frame, rows in material.frames():
            add(frame.time, partial(draw, frame, rows))


def crop(material: Material, path: Path) -> None:
    """Follow one target with a window of one size."""
    video, track, look = material.video, material.track, material.look
    if len(track.targets) > 1:
        names = ", ".join(track.targets)
        raise LockonError(f"a crop follows one target: choose among {names} with --id")
    if not track.found.any():
        raise LockonError("the target has no box to follow")
    sides, size = window_sides(track, video.size, look.aspect, look.size)
    corners = window_path(track, sides, video.size, video.playback_fps)
    with writing_video(path, video, size) as add:
        for frame, _ in material.frames():
            window = Box(*corners[frame.index - track.frames[0]], *sides)
            add(frame.time, partial(frame.picture.image, size, window))


def blur(material: Material, path: Path) -> None:
    def draw(frame: Frame) -> Image.Image:
        hidden = hidden_in(material.track, frame.index)
        return conceal(Image.fromarray(frame.rgb()), hidden, material.look.style)

    with writing_video(path, material.video) as add:
        for frame, _ in material.frames(whole=True):
            add(frame.time, partial(draw, frame))
