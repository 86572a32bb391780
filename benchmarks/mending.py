"""What one click does to an outline that lacks a part of its object, or has too much.

The outline is a true mask with a limb or an end cut off, or with some background beside an end put
on. The click is in the middle of that. It is right if it mends half and keeps 95% of the rest.
"""

import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from common import parser, show
from outlines import next_click
from scipy import ndimage

import lockon
from lockon.datasets import open_dataset
from lockon.datasets.masks import true_mask, with_masks

MENDED, KEPT = 0.5, 0.95


def largest(pixels: np.ndarray) -> np.ndarray:
    islands, _ = ndimage.label(pixels)
    return islands == 1 + np.bincount(islands.ravel(), minlength=2)[1:].argmax()


def parts(true: np.ndarray, chance: np.random.Generator) -> Iterator[tuple[str, np.ndarray]]:
    """A limb is under half as thick as the body. An end is the last 15% in some direction."""
    depth = ndimage.distance_transform_edt(true)
    reach = depth.max() / 2
    yield "limb", largest(true & (ndimage.distance_transform_edt(depth <= reach) > reach + 2))
    angle, (down, across) = chance.uniform(0, 2 * np.pi), np.indices(true.shape)
    along = across * np.cos(angle) + down * np.sin(angle)
    end = largest(true & (along > np.quantile(along[true], 0.85)))
    yield "end", end
    yield "background", largest(~true & (ndimage.distance_transform_edt(~end) < 1.5 * reach))


def main() -> None:
    options = parser(__doc__)
    options.add_argument("masks", type=Path, help="a folder of masks for each sequence")
    options.add_argument("--frames", type=int, nargs="+", default=[10, 30])
    arguments = options.parse_args()
    tracker, chance = lockon.Tracker("steady", threads=1), np.random.default_rng(0)
    trials: dict[str, list[tuple[float, ...]]] = {}
    for sequence in with_masks(open_dataset(arguments.dataset), arguments.masks).sequences:
        for frame in arguments.frames:
            picture, true = sequence.open().frame(frame).picture, true_mask(sequence, frame)
            for kind, part in parts(true, chance):
                given = true ^ part
                click, started = next_click(given, true), time.process_time()
                mask = tracker.init(picture, mask=given, point=[click]).mask
                seconds, spilt = time.process_time() - started, (mask & ~true & ~part).sum()
                mended, kept = (mask == true)[part].mean(), mask[true & ~part].mean()
                trial = mended, kept, spilt / true.sum(), seconds
                trials.setdefault(kind, []).append(trial)
    rows = []
    for kind, values in trials.items():
        mended, kept, spilt, seconds = np.transpose(values)
        right = int(((mended >= MENDED) & (kept >= KEPT)).sum())
        middles = np.median([mended, spilt, seconds], 1)
        rows.append([kind, len(values), right, kept.min(), spilt.max(), *middles])
    header = ["part", "clicks", "right", "least kept", "most spilt", "mended", "spilt", "CPU s"]
    show("One click on a wrong part. The last three columns are medians", header, rows)


if __name__ == "__main__":
    main()
