"""The family of Liu et al. 2023, with SiamCAR's step: one search, a window and a size penalty."""

import math
from collections.abc import Sequence

from lockon.core.geometry import Box
from lockon.core.prompt import Prompt
from lockon.runtime.model import SEARCH, Model
from lockon.tracking.context import FrameContext
from lockon.tracking.peaks import (
    calibrated,
    evidence_of,
    peaks,
    smoothed,
    windowed,
)
from lockon.tracking.step import Evidence, Options, Result, Searching, confined
from lockon.tracking.template import Template, TemplateFamily


class PixcorrFamily(TemplateFamily):
    def __init__(self, model: Model, options: Options) -> None:
        super().__init__(model, options)
        step, given = self.settings.step, options.lost_threshold
        self.threshold = calibrated(step.lost_below, step) if given is None else given

    def start(self, context: FrameContext, prompt: Prompt) -> "PixcorrFollower":
        assert prompt.box is not None
        return PixcorrFollower(self, context, prompt.box)


class PixcorrFollower:
    def __init__(self, family: PixcorrFamily, context: FrameContext, box: Box) -> None:
        self.family, self.first = family, box
        self.template = Template(family.model, family.settings, context.picture, box)
        self.evidence: Evidence | None = None
        self.correct(context, box)

    @property
    def placed(self) -> bool:
        return self.result.found

    def expected(self, gap: int) -> Box:
        return self.box

    def correct(self, context: FrameContext, box: Box) -> None:
        self.box, self.lost_for, self.result = box, 0, Result(box, 1.0, True)

    def step(self, context: FrameContext, neighbours: Sequence[Box]) -> Searching[Result]:
        settings, stride = self.family.settings.step, self.family.settings.network.stride
        crop, picture = self.template.crop(self.box, settings.search_size), context.picture
        inputs = {"patch": picture.patch(crop)[None]} | self.template.inputs()
        maps = yield self.family.model, SEARCH, inputs
        spread = settings.window_spread * math.sqrt(context.gap + self.lost_for)
        prior, others = crop.to_patch(self.box), [crop.to_patch(box) for box in neighbours]
        window = windowed(prior, spread, settings)

        def is_taken(box: Box) -> bool:
            overlap = max(map(box.iou, others), default=0)
            return overlap > max(settings.neighbour_overlap, box.iou(prior))

        def rank(score: float, box: Box) -> float:
            return 0 if is_taken(box) else window(score, box)

        best = peaks(maps, crop, stride, rank, settings)[0]
        score = 0.0 if is_taken(crop.to_patch(best.box)) else calibrated(best.score, settings)
        found = score >= self.family.threshold
        if held := found or (score > 0 and best.score >= settings.plausible_above):
            box = smoothed(self.box, best.box, best.score, self.first, settings)
        else:
            box = Box.from_centre(*(best.box if score else self.box).centre, self.box.w, self.box.h)
        self.box, self.lost_for = confined(box, picture.size), 0 if held else self.lost_for + 1
        self.evidence = evidence_of(best, stride)
        self.result = Result(self.box.clipped(picture.size), score, found)
        return self.result
