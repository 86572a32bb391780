"""The exports in other tools, with their frames, labels, ids, boxes and masks checked.

It needs: pip install datumaro supervision motmetrics pycocotools
"""

import tempfile
from contextlib import redirect_stdout
from pathlib import Path

import datumaro
import motmetrics
import numpy as np
import supervision
from PIL import Image
from pycocotools import mask as coco_mask
from pycocotools.coco import COCO

import lockon
from lockon.core.mask import Mask

NAMES, FRAMES, SIZE = ("ball", "goal keeper é"), 6, (160, 120)


def disc(frame: int, target: int) -> Mask:
    down, across = np.mgrid[: SIZE[1], : SIZE[0]]
    return Mask.of(np.hypot(across - 30 - 5 * frame, down - 30 - 50 * target) < 15)


def check(reader: str, boxes: dict, slack: float = 0.01) -> None:
    """``boxes`` has x, y, w, h by frame and target's name."""
    assert set(boxes) == {(frame, name) for frame in range(FRAMES) for name in NAMES}, boxes
    for (frame, name), box in boxes.items():
        assert np.allclose(box, disc(frame, NAMES.index(name)).box, atol=slack), (reader, box)
    print(f"- {reader}: loads")


def in_datumaro(path: Path, format: str, first: int = 0, ids: int | None = None) -> None:
    """The format counts frames and pixels from ``first``, and its tracks from ``ids``."""
    dataset, boxes = datumaro.Dataset.import_from(str(path), format), {}
    labels = dataset.categories()[datumaro.AnnotationType.label]
    for item in dataset:
        for shape in item.annotations:
            if isinstance(shape, datumaro.Bbox):
                name = labels[shape.label].name
                frame = int(item.id.removeprefix("frame_")) - first
                boxes[frame, name] = np.subtract(shape.get_bbox(), (first, first, 0, 0))
                assert ids is None or shape.attributes["track_id"] == NAMES.index(name) + ids
    check(f"{path.name} in Datumaro", boxes)


def in_supervision(name: str, dataset: supervision.DetectionDataset, slack: float = 0.01) -> None:
    boxes = {
        (int(Path(path).stem[6:]), dataset.classes[label]): (x, y, right - x, bottom - y)
        for path, _, found in dataset
        for (x, y, right, bottom), label in zip(found.xyxy, found.class_id, strict=True)
    }
    check(f"{name} in supervision", boxes, slack)


def load_all(home: Path) -> None:
    (home / "clip").mkdir()
    rows = []
    for frame in range(FRAMES):
        Image.new("RGB", SIZE, "grey").save(home / "clip" / f"{frame}.png")
        for target, name in enumerate(NAMES):
            outline = disc(frame, target)
            rows.append(lockon.Row(frame, frame / 30, name, outline.box, 1, "tracked", outline))
    for name in "coco", "coco-boxes", "yolo", "yolo-boxes", "mot", "mot.txt", "cvat-boxes.xml":
        format, boxes_only = Path(name).stem.removesuffix("-boxes"), "-boxes" in name
        track = lockon.Track.of(rows)
        lockon.convert(track, format, home / name, video=home / "clip", boxes_only=boxes_only)

    in_datumaro(home / "coco", "coco", ids=1)
    in_datumaro(home / "coco-boxes", "coco_instances", ids=1)
    in_datumaro(home / "yolo-boxes", "yolo")
    in_datumaro(home / "mot", "mot_seq", first=1, ids=1)
    in_datumaro(home / "cvat-boxes.xml", "cvat", ids=0)

    with redirect_stdout(None):  # it chatters
        coco, boxes = COCO(home / "coco" / "annotations.json"), {}
    for entry in coco.anns.values():
        frame, target = entry["image_id"] - 1, entry["track_id"] - 1
        assert (coco_mask.decode(entry["segmentation"]) == disc(frame, target).array()).all()
        boxes[frame, coco.cats[entry["category_id"]]["name"]] = entry["bbox"]
    check("coco in pycocotools", boxes)

    datasets = supervision.DetectionDataset
    for name in "coco", "coco-boxes":
        paths = (str(home / name / part) for part in ("images", "annotations.json"))
        in_supervision(name, datasets.from_coco(*paths))
    for name, slack in ("yolo", 1), ("yolo-boxes", 0.01):  # it rounds a polygon's corners
        paths = (str(home / name / part) for part in ("images", "labels", "data.yaml"))
        in_supervision(name, datasets.from_yolo(*paths), slack)

    for name in "mot.txt", "mot/gt/gt.txt":
        table = motmetrics.io.loadtxt(home / name)[["X", "Y", "Width", "Height"]]
        boxes = {(frame - 1, NAMES[id - 1]): box for (frame, id), box in table.iterrows()}
        check(f"{name} in motmetrics", boxes)


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        load_all(Path(folder))
