"""The tracking step of a plane: guess where it is, and align its first view from there."""

from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from lockon.aligning.homography import similarity
from lockon.core.errors import LockonError
from lockon.core.geometry import Box, Corners, Floats, Size
from lockon.core.picture import Picture
from lockon.tracking.context import FrameContext
from lockon.tracking.plane.shape import Proportions, is_alike
from lockon.tracking.plane.surface import Alignment, Guess, Surface
from lockon.tracking.plane.views import View, bounds_at, corners_at, is_facing, pose_of
from lockon.tracking.step import Evidence, Follower, Options, Result, Searching, visible_part

_LOST_BELOW = 0.9
_SAME_OBJECT = 0.5
"""Boxes that overlap this much are on the same object."""
_LOOKS_BACK = 8
"""How many of the frames in which it was lost are tried again once the plane is found."""
_COASTS = 3
"""For how many frames a lost plane is expected to keep its velocity."""
_RIVALS = 3


@dataclass(frozen=True)
class _Held:
    """The latest frame in which the plane was aligned."""

    alignment: Alignment
    view: View
    velocity: Floats
    """Of each corner, in pixels a frame."""

    def pose_after(self, frames: float) -> Floats:
        moved = pose_of(corners_at(self.alignment.pose) + min(frames, _COASTS) * self.velocity)
        return moved if is_facing(moved) else self.alignment.pose

    def then(self, alignment: Alignment, view: View, frames: int) -> "_Held":
        moves = corners_at(alignment.pose) - corners_at(self.alignment.pose)
        return _Held(alignment, view, moves / frames)


class PlaneFollower:
    def __init__(
        self, guide: Follower, picture: Picture, corners: Corners, options: Options
    ) -> None:
        self.guide, self._redetect = guide, options.redetect
        self._lost_below = _LOST_BELOW if options.lost_threshold is None else options.lost_threshold
        pose, view = pose_of(corners), View(picture)
        self.surface = Surface(view, pose)
        if not self.surface.can_be_held:
            raise LockonError(
                "the plane has nothing to be held by: put the corners round some texture, or on "
                "the four edges of a plain surface"
            )
        self._held = _Held(Alignment(pose, np.zeros((8, 8))), view, np.zeros((4, 2)))
        self._proportions = Proportions(pose, view.size)
        self._since = 0
        """The frames since the plane was held."""
        self._missed: deque[View] = deque(maxlen=_LOOKS_BACK)
        self._has_twin: bool | None = None
        self.result = replace(guide.result, box=Box.from_polygon(corners), corners=corners)

    @property
    def evidence(self) -> Evidence | None:
        return self.guide.evidence

    @property
    def placed(self) -> bool:
        return self.result.found or self.guide.placed

    def expected(self, gap: int) -> Box:
        return (
            bounds_at(self._held.pose_after(gap)) if not self._since else self.guide.expected(gap)
        )

    def correct(self, context: FrameContext, box: Box) -> None:
        """A box cannot place corners, so it only says where to align them."""
        self.guide.correct(context, box)
        if self.result.found and box.iou(self.result.box) > _SAME_OBJECT:
            return
        view, guided = View(context.picture), self.guide.result
        found = self._aligned(view, self._guesses_in(box, view))
        self._missed.clear()
        self._since = 0 if found else self._since + 1
        if found:
            self._held = _Held(found, view, np.zeros((4, 2)))
        self.result = _tracked(self._held) if found else self._lost(guided, context.picture)

    def step(self, context: FrameContext, neighbours: Sequence[Box]) -> Searching[Result]:
        guided = yield from self.guide.step(context, neighbours)
        picture, view = context.picture, View(context.picture)
        was_lost, self._since = self._since > 0, self._since + context.gap
        found = self._aligned(view, self._guesses(guided, view), neighbours if was_lost else ())
        if not found:
            self._missed.append(view)
            self.result = self._lost(guided, picture)
            return self.result
        self._proportions.learn(found.pose)
        steadied = found.steadied(self._held.alignment.pose)
        self._held = self._held.then(steadied, view, self._since)
        if self._since > 2 * context.gap:
            self._held = replace(self._held, velocity=np.zeros((4, 2)))
        self._since, self._has_twin = 0, None
        self.result = _tracked(self._held)
        box = visible_part(self.result.box, picture.size)
        if guided.found and guided.box.iou(box) > _SAME_OBJECT:
            self.result = replace(self.result, outline=guided.outline, sketch=guided.sketch)
        else:
            self.guide.correct(context, box)
        return replace(self.result, revisions=tuple(self._look_back()))

    def _guesses(self, guided: Result, view: View) -> Iterator[Guess]:
        """The likeliest and cheapest come first."""
        expected = self._held.pose_after(self._since)
        if self._since <= _COASTS:
            yield Guess(expected, 1)
        yield Guess(expected)
        if guided.found:
            yield from self._guesses_in(guided.box, view)
        if not self._redetect:
            return
        whole = Box(0, 0, *view.size)
        near = bounds_at(expected).grown(2).intersection(whole)
        # A small plane is too coarse in the whole frame, so its surroundings get a turn too.
        if near and near.area < whole.area / 4 and self._since % 2:
            guesses = self.surface.sought(view, near, expected)
        else:
            guesses = self.surface.sought(view, whole, expected)
        if self._has_twin is None:
            self._has_twin = self._sees_twin()
        if not self._has_twin:
            yield from guesses

    def _guesses_in(self, box: Box, view: View) -> Iterator[Guess]:
        pose = self._held.alignment.pose
        bounds = bounds_at(pose)
        scale = float(np.sqrt(box.area / bounds.area)) if self._missed else 1.0
        shift = np.subtract(box.centre, scale * np.array(bounds.centre))
        moved = similarity(shift, scale) @ pose
        yield Guess(moved)
        if region := box.grown(1.5).intersection(Box(0, 0, *view.size)):
            yield from self.surface.sought(view, region, moved)

    def _sees_twin(self) -> bool:
        """Whether a copy of the plane was in view beside it. Only the guide can tell them apart."""
        view, pose = self._held.view, self._held.alignment.pose
        guesses = self.surface.sought(view, Box(0, 0, *view.size), pose)
        return self._aligned(view, guesses, [bounds_at(pose)], _SAME_OBJECT / 2) is not None

    def _aligned(
        self, view: View, guesses: Iterable[Guess], taken: Sequence[Box] = (), overlap: float = 0.8
    ) -> Alignment | None:
        """Pass over any whose box overlaps one that is ``taken`` by this much. One that is much
        less sure than the latest was has to beat the next few guesses."""
        best, rivals = None, 0
        for guess in guesses:
            rivals += best is not None
            found = self.surface.align(view, guess)
            if (
                found
                and found.score >= self._lost_below
                and (not found.by_edges or self._is_possible(found, view))
                and all(bounds_at(found.pose).iou(box) < overlap for box in taken)
                and (best is None or found.error < best.error)
            ):
                best = found
            if best and (best.is_as_good_as(self._held.alignment) or rivals == _RIVALS):
                break
        return best

    def _is_possible(self, found: Alignment, view: View) -> bool:
        """Whether four edges are the plane's. What was printed between them must still be there."""
        if self._missed and not found.keeps(self._held.alignment):
            return False
        pose, latest = found.pose, self._held.alignment.pose
        expected = self._held.pose_after(self._since)
        # A plane that left the picture was not lost behind something, and may be back in any shape.
        has_left = self._since > _COASTS and not _is_inside(corners_at(expected), view.size)
        return (
            has_left
            or is_alike(pose, expected)
            or is_alike(pose, latest)
            or self._proportions.allow(pose)
        )

    def _look_back(self) -> Iterator[tuple[int, Result]]:
        """Follow the plane back through the frames in which it has just been lost."""
        held = replace(self._held, velocity=-self._held.velocity)
        for ago, view in enumerate(reversed(self._missed), 1):
            found = self._aligned(view, [Guess(held.pose_after(1))])
            if not found:
                break
            held = held.then(found, view, 1)
            yield ago, _tracked(held)
        self._missed.clear()

    def _lost(self, guided: Result, picture: Picture) -> Result:
        """The guide may still have the object, and then that is where it may be."""
        if not guided.found:
            return replace(guided, revisions=())
        expected = corners_at(self._held.pose_after(self._since))
        return Result(
            guided.box,
            min(guided.score, self._lost_below) / 2,
            False,
            candidates=(guided.box, *guided.candidates),
            reason="hidden" if _is_inside(expected, picture.size) else "left",
        )


def _is_inside(corners: Floats, size: Size) -> bool:
    return bool(((corners > 0) & (corners < size)).all())


def _tracked(held: _Held) -> Result:
    corners = corners_at(held.alignment.pose)
    box = Box.from_polygon(corners)
    numbers = tuple(corners.ravel().tolist())
    return Result(box, held.alignment.score, True, corners=numbers)
