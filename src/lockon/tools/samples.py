"""The files that the guide's commands run on."""

import math
import shutil
from collections.abc import Callable
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from lockon.core.files import replacing, write_text
from lockon.core.geometry import Box
from lockon.tools.demo import FPS, SIZE, Drawn, beetle, place, texture

REAL_BOX = Box(169, 32, 364, 251)
_PIXELS_A_METRE, _G = 200, 9.81
_BALL_RADIUS = 12
_STARTS = [(110 + 140 * column, 80 + 100 * row) for row in range(3) for column in range(4)]


def write_real(path: Path) -> None:
    """Write camera footage of a box in a hand. Its credit is in footage/NOTICE."""
    with replacing(path) as scratch:
        shutil.copyfile(Path(__file__).with_name("footage") / "box.mp4", scratch)


def write_throw(path: Path) -> None:
    """Write a ball in flight from 96,288, above a metre rule from 220,340 to 420,340."""
    wall = texture(SIZE, 5, "#70808f", "#dfe6ea")
    ImageDraw.Draw(wall).rectangle((220, 337, 419, 342), "#f2c230")
    down, across = np.mgrid[: SIZE[1], : SIZE[0]] + 0.5

    def draw(index: int) -> Image.Image:
        time, scene = index / FPS, wall.copy()
        x = 96 + _PIXELS_A_METRE * 2.4 * time
        y = 288 - _PIXELS_A_METRE * (4.9 * time - _G * time**2 / 2)
        cover = np.clip(_BALL_RADIUS + 0.5 - np.hypot(across - x, down - y), 0, 1)
        scene.paste("#d2401e", mask=Image.fromarray((255 * cover).astype(np.uint8)))
        return scene

    Drawn(31, draw).write(path)


def write_swarm(path: Path) -> None:
    """Write twelve beetles of one kind, each on a curve of its own."""
    ground, shell = texture(SIZE, 6, "#8a7a55", "#efe3c2"), beetle(3, "#a3120b", "#ff6a3d")
    ways = np.random.default_rng(0).uniform((0, 1), (math.tau, 2), (len(_STARTS), 2))
    ways[0, 0] = 0

    def draw(index: int) -> Image.Image:
        scene = ground.copy()
        for (x, y), (first, rate) in zip(_STARTS, ways, strict=True):
            heading = first + rate * index / FPS
            across, up = math.sin(heading) - math.sin(first), math.cos(first) - math.cos(heading)
            place(scene, shell, (x + 32 * across, y - 32 * up), 0.2, math.degrees(heading))
        return scene

    Drawn(45, draw).write(path)


def write_swarm_boxes(path: Path) -> None:
    write_text(path, "x,y,w,h\n" + "".join(f"{x - 15},{y - 15},30,30\n" for x, y in _STARTS))


def write_title(path: Path) -> None:
    title = Image.new("RGB", (520, 380), "#14304f")
    font = ImageFont.load_default(130)
    ImageDraw.Draw(title).text((260, 190), "lockon", "white", font, anchor="mm")
    with replacing(path) as scratch:
        title.save(scratch)


WRITERS: dict[str, Callable[[Path], None]] = {
    "throw.mp4": write_throw,
    "swarm.mp4": write_swarm,
    "swarm-boxes.csv": write_swarm_boxes,
    "title.png": write_title,
}
