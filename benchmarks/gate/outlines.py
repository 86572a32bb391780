"""Outlined clips, run so that the target's size and pose differ from those of its first frame."""

from collections.abc import Iterator

import numpy as np
from PIL import Image

from gate.trials import Trial, pictures_of
from lockon.core.geometry import Box
from lockon.core.mask import Bools
from lockon.core.picture import PADDING, Picture
from lockon.datasets.masks import true_mask
from lockon.datasets.sequence import Sequence

_LENGTH, _EVERY, _GROWTH = 14, 3, 4.0
"""Only every third frame is taken, since outlines are slow."""


def _trial(pictures: list[Picture], masks: list[Bools]) -> Trial:
    boxes = [Box.from_corners(*Image.fromarray(mask).getbbox()) for mask in masks]
    return Trial("outlines", pictures, np.array([boxes]), masks=masks)


def _shrunk(image: Image.Image, scale: float, ground: object) -> np.ndarray:
    small = image.resize((round(image.width * scale), round(image.height * scale)))
    canvas = Image.new(image.mode, image.size, ground)
    canvas.paste(small, ((image.width - small.width) // 2, (image.height - small.height) // 2))
    return np.asarray(canvas)


def outlined(sequence: Sequence) -> Iterator[Trial]:
    """Backwards, from the middle, and growing fourfold."""
    pictures, count = pictures_of(sequence.footage), len(sequence)
    for run in range(count - 1, -1, -_EVERY), range(count // 2, count, _EVERY):
        frames = run[:_LENGTH]
        yield _trial([pictures[n] for n in frames], [true_mask(sequence, n) for n in frames])
    zoom = list(zip(range(count), np.geomspace(1 / _GROWTH, 1, _LENGTH), strict=False))
    yield _trial(
        [Picture.of(_shrunk(pictures[n].image(), scale, PADDING)) for n, scale in zoom],
        [_shrunk(Image.fromarray(true_mask(sequence, n)), scale, 0) for n, scale in zoom],
    )
