"""A sign that moves in perspective, with known corners."""

from functools import cache

import av
import numpy as np
from footage import real_clip
from PIL import Image

from lockon.aligning.homography import fit_homography

SIZE = 320, 240
SQUARE = np.array([[0, 0], [1, 0], [1, 1], [0, 1]], float)


@cache
def _picture(name, size):
    with av.open(real_clip(name)) as clip:
        return next(clip.decode(video=0)).to_image().resize(size)


def poster():
    return _picture("bigbuckbunny.mp4", (240, 200))


def corners_at(moment):
    start = np.array([[92.3, 61.6], [231.2, 55.1], [237.7, 180.4], [88.9, 171.8]])
    return start + moment * np.array([[3.1, 0.7], [1.2, 2.9], [0.4, 0.3], [2.3, 1.6]])


def shot(corners, face=None, ground=None):
    """The sign before a street. It is drawn three times as large, to fall between pixels."""
    face, ground = face or poster(), ground or _picture("bikes.mp4", SIZE)
    matrix = fit_homography(3 * np.asarray(corners), SQUARE * face.size)
    sign = face.convert("RGBA").transform(
        (3 * SIZE[0], 3 * SIZE[1]),
        Image.Transform.PERSPECTIVE,
        (matrix / matrix[2, 2]).flat[:8],
        Image.Resampling.BILINEAR,
    )
    return Image.alpha_composite(ground.convert("RGBA"), sign.reduce(3)).convert("RGB")
