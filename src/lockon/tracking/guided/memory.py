"""The first view of a target and a recent one, in the form that the search graph takes."""

import math

import numpy as np
from PIL import Image

from lockon.core.geometry import Box, Crop, Floats
from lockon.core.picture import PADDING, Picture, Pixels
from lockon.runtime.engine import Arrays
from lockon.runtime.model import Model
from lockon.runtime.settings import ModelSettings
from lockon.tracking.guide import guide
from lockon.tracking.template import Template

POSES = 8
"""Pose 0 is the first view mirrored. Pose n is that view turned by n eighths of a circle."""


class Memory(Template):
    """The first view and a recent one, each with a guide to where the box lay in it.

    The first view is shown beside a second pose of it: mirrored or, when that serves better,
    turned.
    """

    def __init__(self, model: Model, settings: ModelSettings, picture: Picture, box: Box) -> None:
        super().__init__(model, settings, picture, box)
        network, keys = settings.network, self._keys
        crop = self.crop(box, network.template_size)
        patch = picture.patch(crop)
        local = crop.to_patch(box)
        poses = [(patch[:, ::-1], local)]
        poses += [_turned(patch, local, 360 * pose / POSES) for pose in range(1, POSES)]
        guides = [guide(posed, keys.shape[1], network.stride, crop.size) for _, posed in poses]
        self._poses = [
            {
                "keys": np.concatenate([keys, self._embed(posed)], 1) * self._weights,
                "guide": np.concatenate([guides[0], posed_guide])[None],
            }
            for (posed, _), posed_guide in zip(poses, guides, strict=True)
        ]
        self.look(picture, box)

    def inputs(self, pose: int = 0, first_only: bool = False) -> Arrays:
        inputs = self._poses[pose] | self._recent
        if first_only:
            inputs["recent_guide"] = np.zeros_like(inputs["recent_guide"])
        return inputs

    def look(self, picture: Picture, box: Box) -> None:
        """Take the recent view from a given box."""
        crop = self.crop(box, self._settings.network.search_size)
        self.remember(self._embed(picture.patch(crop)), crop, box)

    def remember(self, features: Floats, crop: Crop, box: Box) -> None:
        """Take the recent view from a search's features, which costs no pass through the
        network."""
        network = self._settings.network
        cells, kept = features.shape[1], network.search_size // network.stride
        local = crop.to_patch(box)
        guides = guide(local, cells, network.stride, crop.size).reshape(1, cells, cells, -1)
        left, top = (
            max(0, min(round(at / network.stride - kept / 2), cells - kept)) for at in local.centre
        )
        window = np.s_[:, top : top + kept, left : left + kept]
        self._recent: Arrays = {
            "recent_keys": _padded(features[window] * self._weights, kept),
            "recent_guide": _padded(guides[window], kept).reshape(1, kept * kept, -1),
        }


def _turned(patch: Pixels, box: Box, degrees: float) -> tuple[Pixels, Box]:
    """Turn a patch about its middle, where the box is. The target is taken to be an ellipse."""
    image = Image.fromarray(patch).rotate(degrees, Image.Resampling.BICUBIC, fillcolor=PADDING)
    cos, sin = math.cos(math.radians(degrees)), math.sin(math.radians(degrees))
    sides = math.hypot(box.w * cos, box.h * sin), math.hypot(box.w * sin, box.h * cos)
    return np.asarray(image), Box.from_centre(*box.centre, *sides)


def _padded(maps: Floats, cells: int) -> Floats:
    """Fill a map out with zeros. Cells with an empty guide are never read."""
    padded = np.zeros((1, cells, cells, maps.shape[3]), np.float32)
    padded[:, : maps.shape[1], : maps.shape[2]] = maps
    return padded
