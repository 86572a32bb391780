"""Gathering one frame's sightings of a target.

While all goes as expected, that is one tight search. Everything else is for frames in doubt.
"""

import math
from collections.abc import Iterable, Sequence
from dataclasses import replace

from lockon.core.geometry import Box
from lockon.motion.paths import Motion, Path
from lockon.tracking.budget import CHECKS_COST, MATCH_COST, search_cost
from lockon.tracking.candidates import Candidate, size_change
from lockon.tracking.context import FrameContext
from lockon.tracking.guided.identity import familiarity
from lockon.tracking.guided.redetection import Redetection
from lockon.tracking.guided.sightings import SAME_OBJECT, Sighting, centre, centred
from lockon.tracking.guided.spotting import CLEAN_FIT, GOOD_FIT
from lockon.tracking.guided.target import Target
from lockon.tracking.step import Searching, confined

_SHOAL_REACH = 2.5
"""In sizes. With another animal of the shoal this near, the network alone is not believed."""
_MOST_SUSPECTS = 2
_GUESS_EVERY = 3
"""While the target is lost, one frame in this many tries guesses in place of a tile."""
_NETWORK_SCAN_EVERY = 4
"""Where a lost target is scanned for by its motion, the network gets one turn in this many."""


class Search:
    """It also opens a new path of the target's wherever it finds what no path would lead to."""

    def __init__(self, target: Target, context: FrameContext, neighbours: Sequence[Box]) -> None:
        self._target, self._context, self._neighbours = target, context, neighbours
        self._state, self._step, self._guided = target.state, target.step, target.guided
        self._spread = self._step.window_spread * math.sqrt(context.gap + self._state.lost_for)
        self.in_shoal = target.spotter.in_shoal(context)
        self.motion = self._motion()
        self.sightings: list[Sighting] = []
        self.in_doubt = False
        self.spotted = False
        """Whether spots were looked for."""

    def run(self, tile: int) -> Searching[Candidate | None]:
        """Gather the sightings. Gives the best of the search round the target, if there was one.

        A lost target is looked for in tiles of this side, unless that is 0.
        """
        state, nearest = self._state, None
        if self._matched():
            return None
        budget, tiles_turn = self._context.budget, tile > 0 and self._is_tiles_turn()
        if tiles_turn:
            self.in_doubt = True
            with budget.setting_aside(search_cost(tile)):
                lately = state.lost_for <= self._step.hidden_for or state.paths[0].trail[-1]
                if lately and budget.left >= search_cost(self._target.finder.size()):
                    nearest = yield from self._nearby()
        else:
            nearest = yield from self._nearby()
        if tiles_turn or (tile and self._guess_is_due()):
            yield from self._anywhere(tile, tiles_turn)
        if not self.in_shoal and (self.in_doubt or len(self.sightings) > 1):
            self._weigh_colours()
        if state.broken:
            least = self._guided.restart_above
            self.sightings = [s for s in self.sightings if s.score > least or s.spot > GOOD_FIT]
        return nearest

    def _matched(self) -> bool:
        """Follow the target by its pixels, if nothing near it could be taken for it."""
        state, context = self._state, self._context
        if not state.anchor or context.gap > 1 or self.motion.crowded:
            return False
        if self.in_shoal and self._has_neighbour_within(_SHOAL_REACH * self.motion.size):
            return False
        if self._looks_again():
            return False
        context.budget.spend(MATCH_COST)
        expected = state.paths[0].expected(1)
        if seen := state.anchor.sighting(context, expected, wary=state.crossing_for > 0):
            self.sightings.append(seen)
            del state.paths[1:]
        return seen is not None

    def _nearby(self) -> Searching[Candidate]:
        state, finder, context = self._state, self._target.finder, self._context
        if state.lost_for:
            finder.turning.tries += 1
        expected, tight = self._expected(), state.calm and context.gap == 1
        context.budget.spend(search_cost(finder.size(tight)))
        nearby = yield from finder.near(context.picture, expected, self._spread, tight)
        nearby = yield from self._in_another_pose(nearby, expected, tight)
        self._add(nearby)
        self.in_doubt = self._doubts(expected)
        if self.in_doubt:
            context.budget.spend(CHECKS_COST)
            yield from self._after_jolt(expected)
            self._for_spots()
            self._veto_scenery()
            best = max(self.sightings, key=lambda seen: seen.score, default=None)
            yield from self._veto_bystander(best)
        elif not state.rivals.suspects:
            del state.paths[1:]
        if not self.in_shoal:
            yield from self._again()
        return nearby[0]

    def _in_another_pose(
        self, nearby: list[Candidate], expected: Box, tight: bool
    ) -> Searching[list[Candidate]]:
        """A fading score may mean that the target is turning. Give the better of two searches."""
        finder, guided, step, best = self._target.finder, self._guided, self._step, nearby[0]
        share = guided.turn_on_below if finder.turning.held else guided.turn_below
        fading = step.follow_above < best.score < share * self._state.usual_score
        if self._state.broken or self.in_shoal or self.motion.crowded or not fading:
            return nearby
        if not self._affords_search(tight):
            return nearby
        picture, pose = self._context.picture, finder.turning.neighbour
        turned = yield from finder.search(picture, best.crop, expected, self._spread, pose=pose)
        bar = max(step.lost_below, best.score + (guided.turn_gain if pose else 0))
        fits_better = turned[0].score > bar and turned[0].box.iou(best.box) > SAME_OBJECT
        finder.turning.note(fits_better)
        return turned if fits_better else nearby

    def _affords_search(self, tight: bool = False) -> bool:
        return self._context.budget.allows(search_cost(self._target.finder.size(tight)))

    def _motion(self) -> Motion:
        state, guided, context = self._state, self._guided, self._context
        crowded = any(state.box.iou(other) > guided.crowded_above for other in self._neighbours)
        if crowded and self.in_shoal:
            crowded = self._has_neighbour_within(
                guided.merged_within * self._target.first.context / 2
            )
        return Motion(
            guided,
            size=state.box.context / 2,
            gap=context.gap,
            frame=context.picture.size,
            velocity_rate=self._step.velocity_rate,
            coasting=self._step.coasting,
            crowded=crowded,
            trust=1 if self.in_shoal else guided.crowded_trust,
        )

    def _has_neighbour_within(self, distance: float) -> bool:
        place = self._state.paths[0].expected(self._context.gap)
        return any(abs(centre(other) - place) < distance for other in self._neighbours)

    def _box_at(self, box: Box, place: complex) -> Box:
        return confined(centred(box, place), self._context.picture.size)

    def _expected(self) -> Box:
        """A slow target's velocity is mostly noise, so the search goes only part of the way."""
        lead, motion, momentum = self._state.paths[0], self.motion, self._step.momentum
        if motion.gap > 1 or motion.crowded:
            momentum = 1
        momentum += (1 - momentum) * min(1, 2 * abs(lead.velocity) / motion.size)
        return self._box_at(self._state.box, lead.expected(motion.gap * momentum))

    def _sighting(self, candidate: Candidate) -> Sighting:
        guided, box = self._guided, candidate.box
        penalty = math.exp(-self._step.size_penalty * size_change(box, self._state.box))
        score = min(candidate.score, guided.full_score) * penalty
        odds = math.exp(guided.odds_slope * (score - guided.even_score))
        return Sighting(box, centre(box), odds, candidate.score, candidate=candidate)

    def _on(self, box: Box) -> list[Sighting]:
        return [seen for seen in self.sightings if seen.box.iou(box) > SAME_OBJECT]

    def _add(self, candidates: Iterable[Candidate]) -> None:
        """Add what a search saw. Of two sightings of one object, the better is kept."""
        for candidate in candidates:
            same = self._on(candidate.box)
            if candidate.score > max([self._step.follow_above, *(seen.score for seen in same)]):
                self.sightings = [seen for seen in self.sightings if seen not in same]
                self.sightings.append(self._sighting(candidate))

    def _doubts(self, expected: Box) -> bool:
        state, step, lead, size = self._state, self._step, self._state.paths[0], self.motion.size
        if state.lost_for or state.strange or state.unspotted or not self.sightings:
            return True
        best, usual = self.sightings[0], state.usual_score or step.doubt_below
        return (
            best.score < max(step.doubt_below * usual, step.lost_below)
            or lead.chance < self._guided.sure_above
            or abs(best.place - centre(expected)) > step.tight_within * size
            or abs(lead.velocity) > self._guided.fast_from * size
            or (self.in_shoal and self._has_neighbour_within(_SHOAL_REACH * size))
        )

    def _after_jolt(self, expected: Box) -> Searching[None]:
        """A second opinion only: a camera that follows the target moves the scene, and not it."""
        if not self._step.jolt_from:
            return
        jolt, picture = self._context.jolt(), self._context.picture
        self.motion = replace(self.motion, jolt=jolt)
        if abs(jolt) > self._step.jolt_from * self.motion.size and self._affords_search():
            moved = self._box_at(expected, centre(expected) + jolt)
            self._add((yield from self._target.finder.near(picture, moved, self._spread)))

    def _for_spots(self) -> None:
        state, motion, spotter = self._state, self.motion, self._target.spotter
        self.spotted = spotter.serves(self._context, state.trusted)
        if not self.spotted:
            return
        lead = state.paths[0]
        if state.lost_for and not self.in_shoal:
            # A path that has just picked up a clean spot needs its next look before it can lead.
            promising = (p for p in state.paths if p.trail[-1] and p.trail[-1].spot > CLEAN_FIT)
            lead = next(promising, lead)
        expected, speed = self._box_at(state.trusted, lead.expected(motion.gap)), abs(lead.velocity)
        reach = 3 * motion.size + 3 * motion.spread(lead) + speed
        spotter.look(self._context, self.sightings, expected, reach, fast=speed > motion.size / 2)

    def _veto_scenery(self) -> None:
        """A speck strays onto scenery so easily that its own place is checked too."""
        trusted = self._state.trusted
        for seen in (seen for seen in self.sightings if seen.score):
            if (seen.box.iou(trusted) < SAME_OBJECT and self._stood_there(seen.box)) or (
                self._target.spotter.is_speck(trusted)
                and self._stood_there(seen.box, long_ago=True)
            ):
                seen.odds *= self._guided.veto
                seen.score = seen.spot = 0

    def _veto_bystander(self, seen: Sighting | None) -> Searching[None]:
        """Look for a sighting in the frame that the target was last seen in. A look-alike
        that was there then, with the target in view somewhere else, is not the target."""
        then, least = self._target.background.last_seen, self._guided.bystander_above
        if self.in_shoal or not 0 < self._state.lost_for <= self._step.hidden_for:
            return
        if not (seen and then.target and seen.score > least):
            return
        if (shift := self._context.thumbnail.shift_since(then.thumbnail)) is None:
            return
        place = seen.place - shift
        gap = abs(place - centre(then.target))
        if min(gap, abs(seen.place - self._state.coasted.place)) < self.motion.size:
            return  # the target itself would be there by now
        if self._target.identity.is_truer(self._context.picture, seen.box, then):
            return  # the track may have strayed before it was lost
        finder, box = self._target.finder, self._box_at(seen.box, place)
        crop, pose = finder.memory.crop(box, finder.size()), 0 if seen.far else finder.turning.pose
        self._context.budget.spend(search_cost(crop.size))
        found = yield from finder.search(then.picture, crop, box, math.inf, pose=pose)
        others = (c for c in found if c.score > least and c.box.iou(then.target) < SAME_OBJECT)
        if any(abs(centre(other.box) - place) < gap for other in others):
            seen.odds *= self._guided.veto
            seen.score = seen.spot = 0

    def _stood_there(self, box: Box, long_ago: bool = False) -> bool:
        background = self._target.background
        return self._guided.veto < 1 and background.stood_there(self._context, box, long_ago)

    def _is_tiles_turn(self) -> bool:
        """It is decided on the frame before's sightings, since the tile's work must be set aside.

        A tile displaces the search round the last place if the budget is tight, or if the target
        has long been gone. It does not crowd out the spots of a target that has only just gone.
        """
        state, step = self._state, self._step
        if state.lost_for < max(1, step.scan_after):
            return False
        if not state.broken and self._target.spotter.serves(self._context, state.trusted):
            return False
        latest = [seen for path in state.paths if (seen := path.trail[-1])]
        if any(seen.far for seen in latest):
            return False
        if self._is_promising(latest):
            return state.lost_for % step.scan_every == 0
        return state.lost_for % _GUESS_EVERY != 1

    def _guess_is_due(self) -> bool:
        lost_for, step = self._state.lost_for, self._step
        every = step.scan_every if self._is_promising(self.sightings) else 1
        return lost_for >= max(1, step.scan_after) and (lost_for + 1) % every == 0

    def _is_promising(self, sightings: list[Sighting]) -> bool:
        """The scan runs less often while something nearby may be the target."""
        plausible = self._step.lost_below if self._state.broken else self._step.plausible_above
        return any(seen.score >= plausible or seen.spot > GOOD_FIT for seen in sightings)

    def _anywhere(self, tile: int, tiles_turn: bool) -> Searching[None]:
        """Go on with the search of the whole frame for the lost target."""
        state, target, context = self._state, self._target, self._context

        def ruled_out(box: Box) -> bool:
            taken = any(box.iou(other) > self._step.neighbour_overlap for other in self._neighbours)
            return taken or self._stood_there(box)

        by_motion = target.spotter.relied_on and not self.in_shoal
        if tiles_turn and by_motion and state.lost_for % _NETWORK_SCAN_EVERY:
            find, error = target.spotter.scan(context, state.trusted, search_cost(tile)), 3.0
        else:
            state.redetection = state.redetection or Redetection(
                target.finder,
                target.settings,
                context,
                state.trusted,
                target.background.target_layout(),
                tile,
            )
            candidate = yield from state.redetection.advance(context, ruled_out, tiles_turn)
            find, error = self._sighting(candidate) if candidate else None, 0.3
        if find and not self._on(find.box):
            find.far = True
            self.sightings.append(find)
            error *= find.box.context / 2
            state.paths.append(
                Path(find.place, error=error, misses=1, chance=self._guided.new_path)
            )
            yield from self._veto_bystander(find)

    def _looks_again(self) -> bool:
        due = self._context.thumbnail.number % self._guided.look_again_every == 0
        return due and self._state.crossing_for > 0

    def _again(self) -> Searching[None]:
        """Search with the first view alone, round a crossing and round the suspects that came out
        of one. The recent view calls all but the followed object background, and so hides them."""
        state, guided, context = self._state, self._guided, self._context
        if self._looks_again() and self._affords_search():
            found = yield from self._with_first_view(state.box)
            if not state.lost_for:
                self._challenge(found)
        for rival in state.rivals.suspects[:_MOST_SUSPECTS]:
            box = self._box_at(rival.box, rival.path.expected(context.gap))
            if rival.path.misses % 2 and not self._on(box) and self._affords_search():
                yield from self._with_first_view(box)
        chance = guided.new_path if state.lost_for else guided.suspicion
        state.paths += [replace(rival.path, chance=chance) for rival in state.rivals.suspects]

    def _with_first_view(self, box: Box) -> Searching[list[Candidate]]:
        picture = self._context.picture
        found = yield from self._target.finder.near(picture, box, math.inf, first_only=True)
        self._add([candidate for candidate in found if not self._on(candidate.box)])
        return found

    def _challenge(self, found: list[Candidate]) -> None:
        """Open a path to an object that fits the first view far better than the followed one does.
        The recent view may have slid onto an occluder, which it then goes on confirming."""
        state, guided, best = self._state, self._guided, found[0]
        followed = max((c.score for c in found if c.box.iou(state.box) > SAME_OBJECT), default=0)
        if best.score < max(self._step.lost_below, followed + guided.challenge_by):
            return
        if self._target.identity.strangeness(self._context.picture, best.box) < guided.twin_below:
            error = 0.15 * best.box.context
            state.paths.append(Path(centre(best.box), error=error, chance=guided.new_path))
            for seen in self._on(state.box):
                seen.odds *= guided.veto

    def _weigh_colours(self) -> None:
        """A speck or a small blur takes on the colour behind it, so those are left alone."""
        spotter, identity = self._target.spotter, self._target.identity
        if spotter.is_speck(self._state.trusted) or not self.sightings:
            return
        for seen in self.sightings:
            if seen.spot < GOOD_FIT or not spotter.is_small(seen.box):
                seen.strangeness = identity.strangeness(self._context.picture, seen.box)
        # Colours choose between sightings. They count for less against the only one there is.
        best = max(familiarity(seen.strangeness) for seen in self.sightings)
        for seen in self.sightings:
            seen.odds *= familiarity(seen.strangeness) / best * max(best, self._guided.strange_odds)
