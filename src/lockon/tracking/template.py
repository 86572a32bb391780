"""What a target looks like, in the form that the search graph takes."""

import numpy as np

from lockon.core.geometry import Box, Crop, Floats
from lockon.core.picture import Picture, Pixels
from lockon.runtime.engine import Arrays
from lockon.runtime.model import Model
from lockon.runtime.settings import ModelSettings
from lockon.tracking.attention import Layers, relative_weights, with_attention
from lockon.tracking.guide import middle
from lockon.tracking.step import Options


class Template:
    """The features of the first view, which never change. The papers' networks need no more."""

    def __init__(self, model: Model, settings: ModelSettings, picture: Picture, box: Box) -> None:
        self._model, self._settings = model, settings
        self._keys = self._embed(picture.patch(self.crop(box, settings.network.template_size)))
        self._weights: Floats | np.float32 = np.float32(1)
        if settings.attention.enabled:
            surroundings = self._embed(picture.patch(self.crop(box, settings.step.search_size)))
            self._weights = relative_weights(
                middle(self._keys), surroundings, settings.attention.radius, settings.attention.peak
            )

    def crop(self, box: Box, size: int) -> Crop:
        """The part of a frame round a box, at the scale that the network sees targets at."""
        box = box.grown(max(1.0, self._settings.step.smallest_context / box.context))
        return Crop.around(box, self._settings.network.template_size, size)

    def inputs(self) -> Arrays:
        """The search graph's inputs, all but the patch."""
        features = np.ascontiguousarray(middle(self._keys))
        inputs = {"keys": features * self._weights}
        if self._settings.network.correlation == "pixel":
            inputs["values"] = features
        return inputs

    def _embed(self, patch: Pixels) -> Floats:
        return self._model.embed({"patch": np.ascontiguousarray(patch)[None]})["features"]


class TemplateFamily:
    """What the families whose networks regress a box have in common."""

    outlines = False

    def __init__(self, model: Model, options: Options) -> None:
        self.model, self.settings = model, with_attention(model.settings, options.channel_attention)

    def layers(self, picture: Picture, box: Box) -> Layers:
        size = self.settings.network.template_size
        sides = size, max(self.settings.step.search_size, 2 * size)
        patches = [picture.patch(Crop.around(box, size, side)) for side in sides]
        template, search = (self.model.embed({"patch": patch[None]}) for patch in patches)
        pairs = {
            name: (middle(maps)[0].transpose(2, 0, 1), search[name][0].transpose(2, 0, 1))
            for name, maps in template.items()
        }
        return Layers(patches[1], pairs)
