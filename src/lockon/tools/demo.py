"""A short clip drawn from nothing, whose true path is known."""

import math
from collections.abc import Callable
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw, ImageOps

from lockon.core.geometry import Box, Size
from lockon.core.picture import Picture
from lockon.media.source import Frame, Frames, Recording
from lockon.media.writer import writing_video

SIZE, FPS, _FRAMES = (640, 360), 30.0, 180
_PILLAR = Box(330, 0, 96, 360)
_HIDDEN_SHARE = 0.5


def texture(size: Size, seed: int, dark: str, light: str, grain: int = 64) -> Image.Image:
    """Clouds of two colours, with detail from ``grain`` pixels down."""
    rng, total = np.random.default_rng(seed), np.zeros(size[::-1])
    while grain >= 2:
        coarse = rng.normal(0, grain**0.6, (size[1] // grain + 2, size[0] // grain + 2))
        total += np.asarray(
            Image.fromarray(coarse.astype(np.float32)).resize(size, Image.Resampling.BICUBIC)
        )
        grain //= 2
    return ImageOps.colorize(
        Image.fromarray(np.uint8(np.clip(128 + 50 * total / total.std(), 0, 255))), dark, light
    )


def beetle(seed: int, dark: str, light: str) -> Image.Image:
    shell, rng = texture((160, 128), seed, dark, light, 32), np.random.default_rng(seed)
    pen = ImageDraw.Draw(shell)
    for x, y in rng.uniform((20, 16), (115, 112), (8, 2)):
        pen.circle((x, y), rng.uniform(6, 12), "#181010")
    pen.line((0, 64, 130, 64), "#181010", 4)
    pen.ellipse((120, 24, 190, 104), "#181010")
    for y in (48, 80):
        pen.circle((142, y), 7, "white")
    outline = Image.new("L", shell.size)
    ImageDraw.Draw(outline).ellipse((0, 0, 159, 127), 255)
    shell.putalpha(outline)
    return shell


def place(
    scene: Image.Image,
    sprite: Image.Image,
    centre: tuple[float, float],
    scale: float,
    degrees: float,
) -> Box:
    """Paste a sprite turned and scaled, and give its bounds."""
    turned = sprite.rotate(degrees, Image.Resampling.BICUBIC, expand=True)
    turned = turned.resize((round(turned.width * scale), round(turned.height * scale)))
    corner = round(centre[0] - turned.width / 2), round(centre[1] - turned.height / 2)
    scene.paste(turned, corner, turned)
    bounds = turned.getchannel("A").point(lambda value: 255 * (value > 127)).getbbox()
    assert bounds is not None
    return Box.from_corners(*bounds).moved(*corner)


class Drawn(Recording):
    """A clip whose frames a function draws, from their numbers."""

    def __init__(self, count: int, draw: Callable[[int], Image.Image]) -> None:
        self.name, self.size, self.fps, self.expected = "the demo", SIZE, FPS, count
        self._count, self._draw = count, draw

    @property
    def times(self) -> list[float]:
        return [index / FPS for index in range(self._count)]

    def frames(self, start: int = 0) -> Frames:
        for index in range(start, self._count):
            yield Frame(index, index / FPS, Picture.of(self._draw(index)))

    def write(self, path: Path) -> None:
        with writing_video(path, self) as add_frame:
            for index, time in enumerate(self.times):
                add_frame(time, self._draw(index).copy)


def write_demo(path: Path) -> list[Box | None]:
    """Write a beetle that turns, grows, meets a look-alike and passes behind a pillar.

    Give its true box in each frame, unless it is mostly hidden.
    """
    ground = texture(SIZE, 1, "#1f3d1c", "#b5c47e")
    pillar = texture((int(_PILLAR.w), int(_PILLAR.h)), 2, "#4a4440", "#b9b2a8", 16)
    target, twin = beetle(3, "#a3120b", "#ff6a3d"), beetle(4, "#b06a08", "#ffc247")
    truth: list[Box | None] = [None] * _FRAMES

    def draw(index: int) -> Image.Image:
        share, scene = index / (_FRAMES - 1), ground.copy()
        place(scene, twin, (300 - 260 * share, 150 + 60 * share), 0.38, 170 + 40 * share)
        centre = 70 + 500 * share, 180 + 85 * math.sin(7 * share)
        scale, degrees = 0.34 + 0.16 * math.sin(2.6 * share), -50 * math.cos(7 * share)
        box = place(scene, target, centre, scale, degrees)
        scene.paste(pillar, (int(_PILLAR.x), 0))
        covered = box.intersection(_PILLAR)
        truth[index] = None if covered and covered.area > _HIDDEN_SHARE * box.area else box
        return scene

    Drawn(_FRAMES, draw).write(path)
    return truth
