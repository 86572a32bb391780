"""Readers of videos, with labels or without. Each gives a few views of each track."""

import io
import pickle
from collections.abc import Iterator
from contextlib import closing
from dataclasses import replace
from functools import cache
from itertools import islice
from typing import Any

from lockon.core.errors import LockonError, missing_extra
from lockon.core.geometry import Box
from lockon.data.clips import Sampling
from lockon.data.labelling import LabelFolder, cut_clips
from lockon.data.photos import Label, Photo
from lockon.data.picking import Picker
from lockon.data.public.copies import Files
from lockon.data.public.manifest import Part, Preparation
from lockon.media.video import VideoFile

Boxes = dict[int, Box]
"""One object's box in each frame that shows it."""


def model_labelled(
    files: Files, part: Part, preparation: Preparation, folder: LabelFolder
) -> Iterator[Photo]:
    """Label footage as `lockon label` does. ``folder`` keeps the clips that are done."""
    sampling = Sampling(preparation.views, preparation.step, preparation.most_objects, part.clips)
    for name in list(files.matching(part.files))[:: part.every]:
        with files.on_disk(name) as path:
            clips = [
                replace(clip, name=name, category=part.category)
                for clip in cut_clips(path, sampling)
            ]
            for _, failure in list(folder.label(clips, workers=1)):
                if failure:
                    raise LockonError(f"{name}: {failure.cause}")
        for clip in clips:
            yield from folder.photos(clip)


def photos(files: Files, part: Part, preparation: Preparation) -> Iterator[Photo]:
    picker = Picker() if preparation.outline else None
    tubes = cache(lambda name: _ArrayUnpickler(files.read(name)).load()["gttubes"])
    for name, match in list(files.matching(part.files).items())[:: part.every]:
        label_file, category = match.expand(part.labels), match.expand(part.category).lower()
        if part.layout == "tubes":
            boxes = _tube(tubes(label_file).get(match.expand(part.track)))
        else:
            boxes = _ground_truth(files, label_file)
        views = _views(boxes, preparation)
        if len(views) < 2:
            continue
        with files.on_disk(name) as path:
            video = VideoFile(path, threads=1)
            # A tube spans its whole clip, so one of another length is that of another cut.
            if part.layout != "tubes" or len(video) == len(boxes):
                labels = {frame: Label(boxes[frame], category, track=name) for frame in views}
                yield from _frames(video, name, labels, picker)


def _frames(
    video: VideoFile, name: str, labels: dict[int, Label], picker: Picker | None
) -> Iterator[Photo]:
    with closing(video.frames()) as frames:
        for frame in islice(frames, max(labels) + 1):
            label = labels.get(frame.index)
            if label and (box := label.box.intersection(Box(0, 0, *video.size))):
                label = replace(label, box=box)
                if picker:
                    label = picker.outlined(frame.picture, label)
                yield Photo.of(f"{name}#{frame.index}", frame.picture.image(), [label])


def _views(boxes: Boxes, preparation: Preparation) -> list[int]:
    """Choose frames from the first unbroken run, since what returns after a gap may be another."""
    first = last = min(boxes, default=0)
    while last + 1 in boxes:
        last += 1
    return list(range(first, last + 1, preparation.step))[: preparation.views]


def _ground_truth(files: Files, name: str) -> Boxes:
    """Read a ``groundTruth`` of MATLAB's Video Labeler, whose pixels count from 1.

    It has no identities, so a video gives nothing if any frame has more than one plain box.
    """
    try:
        from matio import load_from_mat
    except ImportError:
        raise missing_extra("data", "reading MATLAB's video labels") from None
    with files.on_disk(name) as path:
        table = load_from_mat(str(path))["gTruth"].properties["any"]["LabelData"][0, 0]
    boxes = {}
    for frame, row in enumerate(table.ravel()):
        cells = [row[field] for field in table.dtype.names[1:] if row[field].size]
        if [cell.shape for cell in cells] == [(1, 4)]:
            boxes[frame] = Box(*cells[0][0].tolist()).moved(-1, -1)
        elif cells:
            return {}
    return boxes


def _tube(tubes: dict[int, list[Any]] | None) -> Boxes:
    """Read a video's first action tube: rows of a frame and two corners, all counting from 1."""
    rows = next(iter(tubes.values()))[0].tolist() if tubes else []
    return {
        int(frame) - 1: Box.from_corners(left - 1, top - 1, right, bottom)
        for frame, left, top, right, bottom in rows
    }


class _ArrayUnpickler(pickle.Unpickler):
    """Reads a pickle from Python 2 that holds NumPy arrays, and runs no other code."""

    def __init__(self, content: bytes) -> None:
        super().__init__(io.BytesIO(content), encoding="latin1")

    def find_class(self, module: str, name: str) -> Any:
        modules = "numpy", "numpy.core.multiarray", "numpy._core.multiarray"
        if module not in modules or name not in ("_reconstruct", "ndarray", "dtype", "scalar"):
            raise LockonError(f"the labels hold a {module}.{name}, and only arrays are read")
        return super().find_class(module, name)
