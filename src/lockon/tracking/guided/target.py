"""All that is known of one target, and what is learned from a frame in which it is found."""

from collections.abc import Sequence
from dataclasses import dataclass

from lockon.core.geometry import Box
from lockon.motion.paths import Path
from lockon.runtime.model import Model
from lockon.runtime.settings import ModelSettings
from lockon.tracking.context import FrameContext
from lockon.tracking.guided.anchor import Anchor
from lockon.tracking.guided.background import Background
from lockon.tracking.guided.finder import Finder
from lockon.tracking.guided.identity import Identity
from lockon.tracking.guided.redetection import Redetection
from lockon.tracking.guided.rivals import Rivals
from lockon.tracking.guided.settings import GuidedSettings
from lockon.tracking.guided.sightings import Sighting, at_edge, centre, centred
from lockon.tracking.guided.spotting import CLEAR_FIT, Spotter


@dataclass
class State:
    """What changes from frame to frame, and starts over when the target is corrected."""

    box: Box
    trusted: Box
    """The latest box with a high score. A failing track often shrinks before it is lost."""
    paths: list[Path[Sighting]]
    """The likeliest first."""
    coasted: Path[Sighting]
    """While the target is lost, the path that it was on, carried on blind."""
    rivals: Rivals
    usual_area: float
    usual_score: float = 0.0
    calm: bool = False
    """The latest frame went as expected."""
    unspotted: bool = False
    """The target usually shows as a spot, and on the latest frame it did not."""
    strange: bool = False
    """Its colours were unfamiliar when they were last looked at."""
    crossing_for: int = 0
    """For this many more frames, a look-alike that turns up beside it may be the target."""
    lost_for: int = 0
    broken: bool = False
    """No path links what is seen now to where the target was last found."""
    on_trial_for: int = 0
    """It has just been found again. For this many more frames nothing is learned from it."""
    since_remembered: int = 0
    anchor: Anchor | None = None
    """The network's latest sighting, while it may be followed by its pixels."""
    redetection: Redetection | None = None

    @classmethod
    def at(cls, box: Box, settings: GuidedSettings) -> "State":
        path: Path[Sighting] = Path(centre(box), error=settings.first_error * box.context / 2)
        paths = [path]
        if box.area < settings.small**2:
            paths.append(Path(centre(box), error=settings.first_leap * box.context / 2, chance=0.5))
        return cls(box, box, paths, path, Rivals(settings), box.area)


class Target:
    def __init__(
        self,
        model: Model,
        settings: ModelSettings,
        guided: GuidedSettings,
        context: FrameContext,
        box: Box,
    ) -> None:
        self.settings, self.step, self.guided, self.first = settings, settings.step, guided, box
        self.finder = Finder(model, settings, context.picture, box)
        self.background = Background(context, box)
        self.spotter = Spotter(guided, self.background, box)
        self.identity = Identity(guided, context.picture, box)
        self.state = State.at(box, guided)

    def correct(self, context: FrameContext, box: Box) -> None:
        self.finder.memory.look(context.picture, box)
        self.background.keep(context, box, calm=False)
        self.state = State.at(box, self.guided)

    def learn(
        self, context: FrameContext, seen: Sighting, sure: bool, neighbours: Sequence[Box]
    ) -> None:
        """Learn from a sighting of the target. Its looks are learned only if its path is ``sure``
        and no neighbour is in its box."""
        state, step = self.state, self.step
        state.usual_area += step.usual_rate * (state.box.area - state.usual_area)
        state.since_remembered += context.gap
        state.redetection = None
        corroborated = seen.spot > CLEAR_FIT and seen.score > step.plausible_above
        if not sure or not (seen.score >= step.remember_above or corroborated):
            return
        if any(state.box.intersection(other) for other in neighbours):
            return
        shrunk = state.box.area * self.guided.swollen_above < state.usual_area
        cut_short = shrunk or at_edge(state.box, context.picture.size)
        state.trusted = centred(state.trusted, centre(state.box)) if cut_short else state.box
        if seen.candidate and state.since_remembered >= step.remember_every:
            state.strange = not self.identity.learn(context.picture, state.box)
            if not state.strange:
                features, box = (
                    seen.candidate.maps["features"],
                    seen.box.grown(step.remembered_size),
                )
                self.finder.memory.remember(features, seen.candidate.crop, box)
            self.identity.meet(context.picture, neighbours)
            state.since_remembered = self.finder.turning.tries = 0
