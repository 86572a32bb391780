"""The tracking step of the family "sam": the guide looks first, and SAM looks where it points."""

import math
from bisect import bisect
from collections import deque
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property

from scipy.special import expit

from lockon.core.geometry import Box, Size
from lockon.core.mask import Mask
from lockon.core.picture import Picture
from lockon.runtime.model import Model
from lockon.tracking.context import FrameContext
from lockon.tracking.hindsight import REMEMBERED
from lockon.tracking.sam.fusion import Fusion, Margins, Verdict, presence_chance
from lockon.tracking.sam.memory import Memory
from lockon.tracking.sam.network import Encoded
from lockon.tracking.sam.proposals import Proposal, proposals
from lockon.tracking.sam.selection import logits_of
from lockon.tracking.sam.settings import SamSettings
from lockon.tracking.sam.window import Window, oval, resized
from lockon.tracking.step import Evidence, Follower, Result, Searching, visible_part


class SamFollower:
    def __init__(
        self,
        model: Model,
        settings: SamSettings,
        masks: bool,
        guide: Follower,
        picture: Picture,
        outline: Mask,
        is_part: bool,
    ) -> None:
        self.model, self.settings, self.masks, self.guide = model, settings, masks, guide
        box = guide.result.box
        self.result = Result(box, 1.0, True, outline)
        area = float(outline.cropped().sum())
        margins = Margins.between(outline.box, box)
        self.fusion = Fusion(settings.fusion, margins, area, area / box.area, is_part)
        self.size = settings.window.sizes[bisect(settings.window.larger_from, math.sqrt(box.area))]
        window = Window.around(box, self.size, picture.size, settings.window)
        self._first = window, window.pixels(picture), outline
        self._before = resized(window.covered_by(outline), self.size // 4) > 0.1
        """The target's cells in the latest window. Each is placed round it, so they move little."""
        self._skipped = 0
        self._reported: deque[Box | None] = deque(maxlen=REMEMBERED)
        """The box of each of the latest frames, or None where the target was lost."""
        self._certain: deque[bool] = deque(maxlen=REMEMBERED)
        """For each of them, whether SAM was too sure for the guide's second thoughts to count."""
        self._presence = 0.0
        self._tightening: Margins | None = None
        """How the reported box lay on the guide's when SAM last looked, if the two agreed well."""

    @cached_property
    def memory(self) -> Memory:
        """The memory is begun at the first step, so that a click is answered sooner."""
        window, pixels, outline = self._first
        encoded, mask = Encoded.of(self.model, window, pixels), window.covered_by(outline)
        pointer = encoded.decode(outline.box, hint=logits_of(mask))["pointers"][0]
        return Memory(self.settings.memory, encoded.view(mask), pointer)

    @property
    def evidence(self) -> Evidence | None:
        return self.guide.evidence

    @property
    def placed(self) -> bool:
        """A place that the guide claims and SAM denies is not one to keep other targets from."""
        return self.guide.placed and (self.result.found or not self.guide.result.found)

    def expected(self, gap: int) -> Box:
        return self.guide.expected(gap)

    def correct(self, context: FrameContext, box: Box) -> None:
        self.guide.correct(context, box)
        self.memory.forget_recent()
        self.fusion.lost_for, self._tightening = 0, None
        encoded = self._encoded(context.picture, box)
        if best := self._prompted(encoded, box):
            self.fusion.learn(best, box, rate=1)
            self._remember(encoded, best)
        self.result = Result(box, 1.0, True, self._outline(best, box, context.picture.size))

    def step(self, context: FrameContext, neighbours: Sequence[Box]) -> Searching[Result]:
        guided = yield from self.guide.step(context, neighbours)
        size, self._presence = context.picture.size, 0.0
        if result := self._without_sam(guided, neighbours, size):
            self._skipped += 1
        else:
            result, self._skipped = self._with_sam(context, guided, neighbours), 0
        self.fusion.lost_for = 0 if result.found else self.fusion.lost_for + 1
        self.result = replace(result, revisions=())
        revisions = self._revisions(guided, size)
        self._reported.append(result.box if result.found else None)
        self._certain.append(
            result.found and self._presence > self.settings.fusion.contested_presence
        )
        return replace(result, revisions=revisions)

    def _without_sam(self, guided: Result, neighbours: Sequence[Box], size: Size) -> Result | None:
        """Answer from the guide alone, if SAM would add nothing on this frame."""
        skip = self.settings.skip
        if self._skipped >= skip.frames:
            return None
        if not guided.found:
            hopeless = self.fusion.lost_for >= skip.lost_for
            return guided if hopeless else None
        crowded = any(guided.box.intersection(other) for other in neighbours)
        if self.masks or not self._tightening or crowded or guided.score < skip.guide_score:
            return None
        return replace(guided, box=visible_part(self._tightening.around(guided.box), size))

    def _with_sam(self, context: FrameContext, guided: Result, neighbours: Sequence[Box]) -> Result:
        fusion, size = self.fusion, context.picture.size
        expected = guided.box if guided.found or fusion.lost_for else self.result.box
        # The guide's size lags behind that of a target that comes close.
        seen = self.result.box if self.result.found else expected
        sides = max(expected.w, seen.w), max(expected.h, seen.h)
        encoded = self._encoded(context.picture, Box.from_centre(*expected.centre, *sides))
        encoded = encoded.recalling(self.memory.inputs())
        offered = proposals(encoded.window, encoded.decode(), before=self._before)
        best = fusion.best(offered, expected)
        self._presence = best.presence if best else 0.0
        verdict = fusion.judge(guided, best, neighbours)
        box, self._tightening = visible_part(fusion.box(verdict, guided, best), size), None
        result = replace(guided, box=box, found=verdict is not Verdict.LOST)
        if verdict is Verdict.LOST:
            score = min(guided.score, presence_chance(best))
            return replace(result, score=score, reason="hidden" if guided.found else guided.reason)
        if verdict is Verdict.GUIDE:
            best = self._prompted(encoded, box)
        elif best and verdict is Verdict.MASK:
            result = replace(result, score=best.quality, reason="")
            if not fusion.guide_decides(guided.box):
                self.guide.correct(context, box)
        elif best and fusion.box_of(best).iou(guided.box) > self.settings.skip.agreement:
            self._tightening = Margins.between(guided.box, box)
        elif best and fusion.is_sure(best) and not (fusion.guide_decides(box) or neighbours):
            self.guide.correct(context, visible_part(fusion.box_of(best), size))
        if best:
            fusion.learn(best, self.guide.result.box, self.settings.fusion.usual_rate)
            self._remember(encoded, best)
        return replace(result, outline=self._outline(best, box, size))

    def _revisions(self, guided: Result, size: Size) -> tuple[tuple[int, Result], ...]:
        """Pass on the guide's second thoughts about earlier frames, where they change the answer.

        Those frames are gone, so SAM cannot outline the target in its new place.
        """
        revisions = []
        for ago, revised in guided.revisions:
            reported = self._reported[-ago]
            if self._certain[-ago]:
                continue
            if reported and not revised.found:
                revisions.append((ago, revised))
            elif revised.found and not (
                reported and reported.iou(revised.box) > self.settings.fusion.agree_above
            ):
                outline = self._outline(None, revised.box, size)
                revisions.append((ago, replace(revised, outline=outline)))
            else:
                continue
            self._reported[-ago] = revised.box if revised.found else None
        return tuple(revisions)

    def _encoded(self, picture: Picture, box: Box) -> Encoded:
        window = Window.around(box, self.size, picture.size, self.settings.window)
        return Encoded.of(self.model, window, window.pixels(picture))

    def _prompted(self, encoded: Encoded, box: Box) -> Proposal | None:
        """Outline what is in a box, and nothing far beyond it."""
        limit = box.grown(self.settings.fusion.spill)
        offered = proposals(encoded.window, encoded.decode(box), limit, self._before)
        return self.fusion.best(offered, box)

    def _outline(self, best: Proposal | None, box: Box, size: Size) -> Mask | None:
        return ((best and best.outline()) or oval(box, size)) if self.masks else None

    def _remember(self, encoded: Encoded, best: Proposal) -> None:
        settings, self._before = self.settings.memory, best.logits > 0
        if best.quality > settings.least_quality and best.presence > settings.least_presence:
            self.memory.add(encoded.view(expit(resized(best.logits, self.size))), best.pointer)
