"""Exports that are folders of pictures and labels."""

import io
import json
import re
from collections.abc import Iterator
from pathlib import Path

from PIL import Image

from lockon.core.errors import LockonError
from lockon.exports import annotations
from lockon.exports.material import Material
from lockon.media.source import Frame
from lockon.tracks.masks import mask_indexes, write_mask
from lockon.tracks.table import Row
from lockon.tracks.track import Track

_TRAINING_SHARE = 0.8


def _save(frame: Frame, *folders: Path) -> None:
    # Pillow takes no notice of a write to a file that the disk cuts short.
    content = io.BytesIO()
    Image.fromarray(frame.rgb()).save(content, "jpeg", quality=95)
    for folder in folders:
        folder.mkdir(exist_ok=True)
        (folder / f"{annotations.image_name(frame.index)}.jpg").write_bytes(content.getvalue())


def _labelled(material: Material, numbers: list[int]) -> Iterator[tuple[Frame, list[Row]]]:
    wanted = set(numbers)
    return ((frame, rows) for frame, rows in material.frames() if frame.index in wanted)


def coco(material: Material, folder: Path) -> None:
    content = json.dumps(annotations.coco(material.track, material.video.size))
    (folder / "annotations").mkdir()
    for name in "annotations.json", "annotations/instances_default.json":  # Datumaro's is second
        (folder / name).write_text(content)
    for frame, _ in _labelled(material, annotations.labelled_frames(material.track)):
        _save(frame, folder / "images")


def mot(material: Material, folder: Path) -> None:
    """Write MOTChallenge's ground truth, with the names of its classes as CVAT reads them."""
    names = "".join(" ".join(id.splitlines()) + "\n" for id in material.track.targets)
    (folder / "gt").mkdir()
    (folder / "gt" / "gt.txt").write_text(annotations.mot(material.track, ground_truth=True))
    (folder / "gt" / "labels.txt").write_text(names, encoding="utf-8")


def yolo(material: Material, folder: Path) -> None:
    classes = {id: number for number, id in enumerate(material.track.targets)}
    polygons = annotations.mostly_outlined(material.track)
    numbers = annotations.labelled_frames(material.track)
    # Neighbouring frames are nearly the same picture, so only a split by time tests anything.
    split = max(1, int(_TRAINING_SHARE * len(numbers)))
    for name, part in ("train.txt", numbers[:split]), ("val.txt", numbers[split:]):
        lines = (f"./images/{annotations.image_name(number)}.jpg\n" for number in part)
        (folder / name).write_text("".join(lines))
    # A JSON list is YAML too, and keeps any name as text.
    names = json.dumps(list(classes), ensure_ascii=False)
    (folder / "data.yaml").write_text(
        f"train: train.txt\nval: val.txt\nnc: {len(classes)}\nnames: {names}\n", encoding="utf-8"
    )
    (folder / "labels").mkdir()
    for frame, rows in _labelled(material, numbers):
        _save(frame, folder / "images")
        labels = annotations.yolo(rows, classes, material.video.size, polygons)
        (folder / "labels" / f"{annotations.image_name(frame.index)}.txt").write_text(labels)


def _write_labels(track: Track, span: range, folder: Path) -> None:
    """Give frames without a box NaN, and mark those that nobody called absent as unlabelled."""
    from lockon.datasets.plain import LABELS, UNLABELLED  # the readers are slow to import

    rows = {row.frame: row for row in track if row.status != "lost"}
    lines = []
    for frame in span:
        box = rows[frame].measured if frame in rows else None
        lines.append(",".join(f"{value:.2f}" for value in box) if box else "NaN,NaN,NaN,NaN")
    (folder / LABELS).write_text("\n".join(lines) + "\n")
    if any(frame not in rows for frame in span):
        (folder / UNLABELLED).write_text("".join(f"{int(frame not in rows)}\n" for frame in span))


def plain(material: Material, folder: Path) -> None:
    """Write a plain sequence folder for each target, from its first box to its last."""
    spans = {}
    for number, (id, track) in enumerate(material.track.by_target().items(), 1):
        if found := track.frames[track.found].tolist():
            place = folder / "{}-{}".format(number, re.sub(r"[^\w-]+", "_", id)[:40])
            spans[place] = range(found[0], found[-1] + 1)
            place.mkdir()
            _write_labels(track, spans[place], place)
    for frame, _ in material.frames():
        if places := [place for place, span in spans.items() if frame.index in span]:
            _save(frame, *places)


def masks(material: Material, folder: Path) -> None:
    """Write an indexed PNG for each frame from the track's first row to its last."""
    track = material.track
    outline = next(filter(None, track.outlines), None)
    if outline is None:
        raise LockonError("the track has no outlines: track with --model steady")
    indexes, (first, last) = mask_indexes(track.targets), track.frames[[0, -1]].tolist()
    for frame in range(first, last + 1):
        material.progress((frame - first) / (last - first + 1))
        write_mask(folder, frame, track.at(frame), indexes, outline.size)
