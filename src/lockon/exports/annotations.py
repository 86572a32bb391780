"""Tracks in the formats of annotation tools and other trackers."""

import re
from collections.abc import Iterable
from itertools import count
from typing import Any
from xml.etree import ElementTree

import numpy as np

from lockon.core.errors import LockonError
from lockon.core.geometry import Box, Size
from lockon.core.mask import Mask
from lockon.exports.outlines import coco_segmentation, polygon
from lockon.tracks.table import Row, numbering
from lockon.tracks.track import Track

_NOT_IN_XML = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")


def image_name(frame: int) -> str:
    return f"frame_{frame:06d}"


def mot(track: Track, ground_truth: bool = False) -> str:
    """Write MOTChallenge results, which count frames and pixels from 1.

    As ``ground_truth``, a row has no score, and its class is its target's place among the targets.
    """
    numbers, classes = numbering(track.targets), dict(zip(track.targets, count(1), strict=False))
    lines = []
    for row in track:
        if box := row.measured:
            rest = f"1,{classes[row.id]},1" if ground_truth else f"{row.score:.3f},-1,-1,-1"
            lines.append(
                f"{row.frame + 1},{numbers[row.id]},{box.x + 1:.2f},{box.y + 1:.2f},"
                f"{box.w:.2f},{box.h:.2f},{rest}\n"
            )
    return "".join(lines)


def labelled_frames(track: Track) -> list[int]:
    """List the frames in which each target has a box or is absent, and some have a box.

    Any other picture may show a target without a label, which teaches that it is background.
    """
    frames, counts = np.unique(track.frames[track.statuses != "lost"], return_counts=True)
    whole = np.intersect1d(frames[counts == track.due(frames)], track.frames[track.found])
    if not len(whole):
        raise LockonError(
            "in every frame some target is lost or not tracked: choose targets with --id, or mark "
            "them absent where they are not in the picture"
        )
    return list(map(int, whole))


def _add(parent: ElementTree.Element, path: str, text: object = None) -> ElementTree.Element:
    for tag in path.split("/"):
        parent = ElementTree.SubElement(parent, tag)
    parent.text = None if text is None else str(text)
    return parent


def _cvat_box(box: Box) -> dict[str, str]:
    corners = zip(("xtl", "ytl", "xbr", "ybr"), box.corners, strict=True)
    return {name: f"{value:.2f}" for name, value in corners}


def _cvat_polygon(outline: Mask) -> dict[str, str]:
    return {"points": ";".join(f"{x:g},{y:g}" for x, y in polygon(outline).tolist())}


def _add_shapes(
    element: ElementTree.Element, tag: str, shapes: dict[int, dict[str, str]], length: int
) -> None:
    """Make every shape a keyframe, and end each stretch with one that is ``outside``."""
    for frame, shape in shapes.items():
        fields = {**shape, "occluded": "0", "keyframe": "1", "z_order": "0"}
        ElementTree.SubElement(element, tag, fields, frame=str(frame), outside="0")
        if frame + 1 not in shapes and frame + 1 < length:
            ElementTree.SubElement(element, tag, fields, frame=str(frame + 1), outside="1")


def cvat(track: Track, size: Size, length: int) -> str:
    """Write CVAT for video 1.1: for each target a track of boxes, and one of polygons.

    CVAT imports only the first shape of a track of masks, so outlines are not written as those.
    """
    root = ElementTree.Element("annotations")
    _add(root, "version", "1.1")
    task = _add(root, "meta/task")
    about = {"size": length, "mode": "interpolation", "start_frame": 0, "stop_frame": length - 1}
    for tag, value in about.items():
        _add(task, tag, value)
    labels, original = _add(task, "labels"), _add(task, "original_size")
    _add(original, "width", size[0])
    _add(original, "height", size[1])
    numbers = count()
    for group, (id, rows) in enumerate(track.by_target().items(), 1):
        fields = {"label": _NOT_IN_XML.sub("\ufffd", id), "source": "semi-auto"}
        _add(labels, "label/name", fields["label"])
        found = [row for row in rows if row.found]
        boxes = {row.frame: _cvat_box(row.box) for row in found if row.box}
        polygons = {row.frame: _cvat_polygon(row.outline) for row in found if row.outline}
        if polygons:
            fields["group_id"] = str(group)
        for tag, shapes in (("box", boxes), ("polygon", polygons)):
            if shapes:
                element = ElementTree.SubElement(root, "track", fields, id=str(next(numbers)))
                _add_shapes(element, tag, shapes, length)
    ElementTree.indent(root)
    return '<?xml version="1.0" encoding="utf-8"?>\n' + ElementTree.tostring(root, "unicode") + "\n"


def mostly_outlined(track: Track) -> bool:
    """Tell whether a track makes a segmentation dataset, in which every object needs a shape."""
    return 2 * sum(map(bool, track.outlines[track.found])) > int(track.found.sum())


def coco(track: Track, size: Size) -> dict[str, Any]:
    """Make each target a category. An image's id is its frame number plus 1."""
    numbers, outlined = numbering(track.targets), mostly_outlined(track)
    frames = labelled_frames(track)
    annotations: list[dict[str, Any]] = []
    for row in track.take(np.isin(track.frames, frames)):
        if not (box := row.measured):
            continue
        annotation = {
            "id": len(annotations) + 1,
            "image_id": row.frame + 1,
            "category_id": numbers[row.id],
            "bbox": [round(value, 2) for value in box],
            "area": round(box.area, 2),
            "iscrowd": 0,
            "segmentation": [],
            "score": round(row.score, 3),
            "track_id": numbers[row.id],
            "attributes": {"track_id": numbers[row.id]},  # where Datumaro and CVAT look for it
        }
        if row.outline:
            annotation["segmentation"] = coco_segmentation(row.outline)
            annotation["area"] = int(row.outline.cropped().sum())
        elif outlined:
            annotation["segmentation"] = [[round(value, 2) for value in box.polygon]]
        annotations.append(annotation)
    return {
        "info": {"description": "Targets tracked by lockon"},
        "licenses": [],
        "images": [
            {
                "id": frame + 1,
                "file_name": f"{image_name(frame)}.jpg",
                "width": size[0],
                "height": size[1],
            }
            for frame in frames
        ],
        "categories": [{"id": number, "name": id} for id, number in numbers.items()],
        "annotations": annotations,
    }


def yolo(rows: Iterable[Row], classes: dict[str, int], size: Size, polygons: bool) -> str:
    """Write a frame's labels: a class, then a box's centre and size or a polygon, as shares."""
    lines = []
    for row in rows:
        if not (box := row.measured):
            continue
        if not polygons:
            points = np.array([box.centre, box[2:]])
        else:
            points = polygon(row.outline) if row.outline else np.reshape(box.polygon, (4, 2))
        shares = np.clip(points / size, 0, 1).ravel()
        lines.append(f"{classes[row.id]} {' '.join(f'{share:.6f}' for share in shares)}\n")
    return "".join(lines)
