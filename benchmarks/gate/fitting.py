"""Fitting the cues' weights, as a conditional logit: of a frame's detections, which is the target?

The weights decide which frames are met, so each round tracks with those of the round before, and
the fit is to the frames of all rounds so far.
"""

from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize
from scipy.special import logsumexp

from gate.figures import Played, Subject, judged, play
from gate.trials import Clip, Trial
from lockon.core.geometry import Floats
from lockon.core.mask import Bools
from lockon.tracks.track import stretches

_ONSET, _MOST_BLAME = 4, 20
"""Once a track is astray it learns the wrong thing, and its cues are no use. So the first few
frames of such a stretch stand for all of it, each for at most this many."""
_GIVEN = "motion", "lost_motion"
"""These are not fitted. Labelled clips have too few true twins, so a fit trusts looks too much."""
_PULL = 1e-3
"""Towards the weights that the fit starts from. It is strong, since a fit knows nothing of the
frames that other weights would lead to."""
_BEYOND_CUES = 0.03
"""The chance that a frame's answer is not in its cues at all, as with a perfect twin."""
_WRONG_COSTS = 2
"""A wrong claim, beside a miss."""


class Example(NamedTuple):
    kind: str
    cues: list[dict[str, float]]
    """Of each detection."""
    on_target: Bools
    """For each detection, and last for the target's being unseen."""
    frames: float
    """How many it stands for."""


def _blame(wrong: Bools) -> Floats:
    frames = np.ones(len(wrong))
    for first, last in stretches(wrong):
        frames[first : last + 1] = 0
        onset = slice(first, min(first + _ONSET, last + 1))
        frames[onset] = np.clip((last + 1 - first) / _ONSET, 1, _MOST_BLAME)
    return frames


def examples(trial: Trial, played: Played) -> Iterator[Example]:
    wrong = played.live.found & judged(trial, played.live.boxes)[1] & trial.labelled
    # Frames without a label do not end a stretch.
    blame = np.zeros(wrong.shape)
    for target, labelled in enumerate(trial.labelled):
        blame[target, labelled] = _blame(wrong[target, labelled])
    for frame, targets in enumerate(played.weighed):
        for target, detections in targets.items():
            if not detections or not blame[target, frame]:
                continue
            on, off = judged(trial, np.array([seen.box for seen in detections]), (target, frame))
            # It is no fault to miss a target that is mostly hidden, or to have only half of one.
            unseen = not (on.any() and trial.visible[target, frame])
            allowed = on if on.any() else ~off
            cues = [seen.cues for seen in detections]
            yield Example(trial.kind, cues, np.append(allowed, unseen), blame[target, frame])


def examples_of(clip: Clip, subject: Subject) -> list[Example]:
    return [each for trial in clip.trials() for each in examples(trial, play(trial, subject))]


def fitted(found: list[Example], start: dict[str, float]) -> tuple[dict[str, float], float]:
    """Give the weights and their loss. A kind of trial counts as the root of its frames."""
    widest = max(len(each.on_target) for each in found)
    cues = np.zeros((len(found), widest, len(start)))
    present, right = np.zeros((2, len(found), widest), bool)
    for row, (_, detections, on_target, _) in enumerate(found):
        cues[row, : len(detections)] = [
            [seen.get(name, 0) for name in start] for seen in detections
        ]
        present[row, : len(on_target)], right[row, : len(on_target)] = True, on_target
    counts = Counter(each.kind for each in found)
    shares = np.array([each.frames * counts[each.kind] ** -0.5 for each in found])
    shares *= [1 if each.on_target[:-1].any() else _WRONG_COSTS for each in found]
    shares /= shares.sum()
    first = np.array([*start.values()], float)

    def loss(weights: np.ndarray) -> tuple[float, np.ndarray]:
        logits = np.where([present, right], cues @ weights, -np.inf)
        totals = logsumexp(logits, -1, keepdims=True)
        every, wanted = np.exp(logits - totals)
        chance = np.exp(totals[1] - totals[0])[:, 0]
        explained = shares * chance / (chance + _BEYOND_CUES)
        slope = np.tensordot(explained[:, None] * (every - wanted), cues, 2)
        apart = weights - first
        cost = -shares @ np.log(chance + _BEYOND_CUES) + _PULL * apart @ apart
        return cost, slope + 2 * _PULL * apart

    bounds = [(at, at) if name in _GIVEN else (None, None) for name, at in start.items()]
    best = minimize(loss, first, jac=True, bounds=bounds)
    return dict(zip(start, best.x.round(1).tolist(), strict=True)), best.fun
