"""Reading images between their pixels. Pixel i covers [i, i + 1), so its centre is at i + 0.5."""

import numpy as np

from lockon.core.geometry import Floats


def softened(image: np.ndarray) -> Floats:
    """Blur the last two axes by 1-2-1 weights, which damps noise and evens out interpolation."""
    padded = np.concatenate([image[..., :1], image, image[..., -1:]], -1)
    padded = np.concatenate([padded[..., :1, :], padded, padded[..., -1:, :]], -2, dtype=np.float32)
    pairs = padded[..., 1:, :] + padded[..., :-1, :]
    rows = pairs[..., 1:, :] + pairs[..., :-1, :]
    pairs = rows[..., 1:] + rows[..., :-1]
    return (pairs[..., 1:] + pairs[..., :-1]) / np.float32(16)


def sample(image: Floats, x: Floats, y: Floats) -> Floats:
    """Interpolate the last two axes bilinearly. Beyond an edge, the edge's pixels repeat."""
    height, width = image.shape[-2:]
    x = np.fmin(np.fmax(x.astype(np.float32) - 0.5, 0), width - 1.001)
    y = np.fmin(np.fmax(y.astype(np.float32) - 0.5, 0), height - 1.001)
    left, top = np.floor(x), np.floor(y)
    across, down = x - left, y - top
    index = top.astype(np.intp) * width + left.astype(np.intp)
    flat = image.reshape(*image.shape[:-2], -1)
    upper, lower = flat.take(index, -1), flat.take(index + width, -1)
    upper += (flat.take(index + 1, -1) - upper) * across
    lower += (flat.take(index + (width + 1), -1) - lower) * across
    return upper + (lower - upper) * down
