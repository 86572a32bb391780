"""A frame's speeds, spins and angles, drawn on it."""

import math

import numpy as np
from PIL import Image, ImageDraw

from lockon.core.geometry import Floats
from lockon.measuring.motion import Motion
from lockon.measuring.showing.findings import Findings
from lockon.media.drawing import line_and_text_sizes
from lockon.media.lettering import draw_text
from lockon.tracks.table import Row


def _draw_angle(
    pen: ImageDraw.ImageDraw, corners: Floats, degrees: float, line: int, size: int
) -> None:
    """Draw the arms, and an arc between them if they are two."""
    for colour, width in ("black", line + 2), ("white", line):
        pen.line(corners.ravel().tolist(), colour, width, joint="curve")
    vertex, arms = corners[1], (corners[::2] - corners[1]) @ (1, 1j)
    way, radius = np.angle(arms[0]), min(0.5 * np.abs(arms).min(), 2.5 * size)
    if len(arms) == 2:
        turn = np.angle(arms[1] * arms[0].conjugate())
        start, end = sorted(np.degrees([way, way + turn]))
        pen.arc([*(vertex - radius), *(vertex + radius)], start, end, "white", line)
        way += turn / 2
    x, y = vertex + (radius + 2 * size) * np.array([np.cos(way), np.sin(way)])
    draw_text(pen, (x - 1.5 * size, y - 0.6 * size), f"{degrees:.1f}°", "white", size)


def draw_captions(image: Image.Image, motion: Motion, frame: int, rows: list[Row]) -> None:
    """Draw on a frame of the footage, or of a copy at any size. ``rows`` are in its pixels."""
    pen, findings, footage = ImageDraw.Draw(image), Findings(motion), motion.track.footage
    line, size = line_and_text_sizes(image.size)
    zoom = np.divide(image.size, footage.size if footage else image.size)
    for corners, degrees in motion.angle_corners(frame):
        if np.isfinite(corners).all():
            _draw_angle(pen, corners * zoom, degrees, line, size)
    # The digits are those of one pixel a second, so that they stay the same throughout.
    digits = max(0, -math.floor(math.log10(motion.axes.pixel_size * findings.factor)))
    for row in rows:
        if (box := row.measured) and (target := motion.targets.get(row.id)):
            speed, spin = target.at(frame, "speed") * findings.factor, target.at(frame, "spin")
            texts = [f"{speed:.{digits}f} {findings.unit}/s"] if math.isfinite(speed) else []
            texts += [f"{spin:.0f}°/s"] if math.isfinite(spin) else []
            left = np.clip(box.x, 0, image.width - 6 * size)
            top = min(box.y + box.h + line, image.height - 1.3 * size * len(texts))
            for number, text in enumerate(texts):
                draw_text(pen, (left, top + 1.2 * size * number), text, "white", size)
