"""Asking the network where a target is."""

from lockon.core.geometry import Box, Crop
from lockon.core.picture import Picture
from lockon.runtime.model import SEARCH, Model
from lockon.runtime.settings import ModelSettings
from lockon.tracking.candidates import Candidate, peaks, windowed
from lockon.tracking.guided.memory import Memory
from lockon.tracking.guided.turning import Turning
from lockon.tracking.step import Searching


class Finder:
    def __init__(self, model: Model, settings: ModelSettings, picture: Picture, box: Box) -> None:
        self._model, self._settings, self.first = model, settings, box
        self.memory = Memory(model, settings, picture, box)
        self.turning = Turning(settings.step.turns)

    def size(self, tight: bool = False) -> int:
        """The side of a search near a place."""
        step = self._settings.step
        return (tight and step.tight_size) or step.search_size

    def near(
        self,
        picture: Picture,
        box: Box,
        spread: float,
        tight: bool = False,
        first_only: bool = False,
    ) -> Searching[list[Candidate]]:
        """The objects round a box, best first. ``spread`` is how far off it may be, in sizes."""
        crop = self.memory.crop(box, self.size(tight))
        return self.search(picture, crop, box, spread, first_only, self.turning.pose)

    def search(
        self,
        picture: Picture,
        crop: Crop,
        expected: Box,
        spread: float,
        first_only: bool = False,
        pose: int = 0,
    ) -> Searching[list[Candidate]]:
        inputs = {"patch": picture.patch(crop)[None]} | self.memory.inputs(pose, first_only)
        maps = yield self._model, SEARCH, inputs
        step = self._settings.step
        rank = windowed(crop.to_patch(expected), spread, step)
        return peaks(maps, crop, self._settings.network.stride, rank, step)
