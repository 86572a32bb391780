"""Labelled pictures, and the COCO-format folder in which `lockon train` reads them."""

import io
import json
from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from lockon.core.files import writing
from lockon.core.geometry import Box, Floats, Size
from lockon.core.mask import Mask
from lockon.exports.outlines import coco_segmentation

ANNOTATIONS, IMAGES = "annotations.json", "images"
_CONTEXT = 160.0
"""The ``Box.context`` that a picture's smallest object is shrunk to. The networks see 128."""
_BACKGROUND_SIDE = 360
_WORTH_SHRINKING = 0.8
_QUALITY = 92


@dataclass(frozen=True)
class Label:
    box: Box
    category: str
    outline: Mask | tuple[Floats, ...] = ()
    """A mask, or polygons of x, y rows. It is empty where only the box is known."""
    track: str = ""
    """The name that the views of one object share."""

    def resized(self, before: Size, after: Size) -> "Label":
        scale = after[0] / before[0], after[1] / before[1]
        outline: Mask | tuple[Floats, ...]
        if isinstance(self.outline, Mask):
            grey = Image.fromarray(self.outline.array()).convert("L")
            outline = Mask.of(np.asarray(grey.resize(after, Image.Resampling.BOX)) > 127) or ()
        else:
            outline = tuple(polygon * scale for polygon in self.outline)
        return replace(self, box=self.box.scaled(*scale), outline=outline)

    def annotation(self) -> dict[str, Any]:
        """Give the label as COCO writes it, but with the names of its category and track."""
        entry: dict[str, Any] = {
            "bbox": [round(float(number), 2) for number in self.box],
            "category_id": self.category,
        }
        if isinstance(self.outline, Mask):
            entry["segmentation"] = coco_segmentation(self.outline)
        elif self.outline:
            entry["segmentation"] = [part.round(1).ravel().tolist() for part in self.outline]
        if self.track:
            entry["track_id"] = self.track
        return entry


@dataclass(frozen=True)
class Photo:
    """A picture as it is stored for training."""

    origin: str
    """The file that it came from and, for a video, the frame."""
    jpeg: bytes
    size: Size
    annotations: list[dict[str, Any]]

    @classmethod
    def of(
        cls, origin: str, image: Image.Image, labels: list[Label], stored: bytes = b""
    ) -> "Photo":
        """Shrink a picture as far as its objects allow. One without objects is a background.

        ``stored`` is the picture's own file, which is kept as it is if it will do.
        """
        size = image.size
        if labels:
            scale = _CONTEXT / min(label.box.context for label in labels)
        else:
            scale = _BACKGROUND_SIDE / min(size)
        if scale < _WORTH_SHRINKING:
            smaller = max(1, round(size[0] * scale)), max(1, round(size[1] * scale))
            labels = [label.resized(size, smaller) for label in labels]
            image = image.convert("RGB").resize(smaller, Image.Resampling.BICUBIC)
        # Labels are on the stored pixels, which a reader would turn if the file had EXIF tags.
        if not stored or image.format != "JPEG" or image.getexif():
            content = io.BytesIO()
            image.convert("RGB").save(content, "JPEG", quality=_QUALITY)
            stored = content.getvalue()
        return cls(origin, stored, image.size, [label.annotation() for label in labels])

    def save(self, images: Path, name: str) -> dict[str, Any]:
        """Write the picture under a folder of images, and give its record for ``coco_text``."""
        (images / name).parent.mkdir(parents=True, exist_ok=True)
        with writing(images / name):
            (images / name).write_bytes(self.jpeg)
        width, height = self.size
        image = {"file_name": name, "width": width, "height": height, "origin": self.origin}
        return {"image": image, "annotations": self.annotations}


def coco_text(records: Iterable[dict[str, Any]], description: str) -> str:
    """Number saved pictures and their objects, categories and tracks, as COCO's JSON."""
    images: list[dict[str, Any]] = []
    annotations: list[dict[str, Any]] = []
    categories: dict[str, int] = {}
    tracks: dict[str, int] = {}
    for record in records:
        images.append({"id": len(images) + 1} | record["image"])
        for entry in record["annotations"]:
            numbers = {"id": len(annotations) + 1, "image_id": len(images)}
            for field, known in (("category_id", categories), ("track_id", tracks)):
                if field in entry:
                    numbers[field] = known.setdefault(entry[field], len(known) + 1)
            annotations.append(entry | numbers)
    content = {
        "info": {"description": description},
        "images": images,
        "annotations": annotations,
        "categories": [{"id": number, "name": name} for name, number in categories.items()],
    }
    return json.dumps(content, separators=(",", ":"))
