"""Revising the latest results by what has been seen since."""

from collections import deque
from dataclasses import dataclass, replace
from typing import NamedTuple

from lockon.core.geometry import Box
from lockon.tracking.detection import SAME_OBJECT
from lockon.tracking.hypotheses import RARE
from lockon.tracking.step import Reason, Result

REMEMBERED = 30
"""How many frames back a result can be revised."""
_FAIR = 0.1


class Node(NamedTuple):
    """One hypothesis of one frame."""

    box: Box | None
    """None if the target is unseen."""
    chance: float
    parents: list[float]
    """The chance that it came from each of the nodes of the frame before."""


@dataclass
class _Frame:
    nodes: list[Node]
    chances: list[float]
    result: Result


def likeliest(nodes: list[Node], chances: list[float]) -> tuple[Box | None, float]:
    """Give the best box that was seen, and the chance that the target is on its object."""
    seen = [(chance, node.box) for node, chance in zip(nodes, chances, strict=True) if node.box]
    if not seen:
        return None, 0.0
    _, best = max(seen)
    return best, min(1.0, sum(c for c, box in seen if box is best or box.iou(best) > SAME_OBJECT))


def candidates(nodes: list[Node], chances: list[float], claimed: Box | None) -> tuple[Box, ...]:
    """Give the other objects that have a fair chance of being the target."""
    likely = (n.box for n, chance in zip(nodes, chances, strict=True) if chance > _FAIR and n.box)
    return tuple(box for box in likely if not claimed or claimed.iou(box) <= SAME_OBJECT)


class Hindsight:
    """The backward pass of forward-backward smoothing, over the hypotheses of the latest frames.

    Once the hypothesis that the target was hidden wins, the frames since it branched off are
    withdrawn. Once a weak detection leads to a sure one, it is believed. A frame in which nothing
    was seen stays lost: a guess is never made a measurement.
    """

    def __init__(self, threshold: float) -> None:
        self._threshold = threshold
        self._frames: deque[_Frame] = deque(maxlen=REMEMBERED)

    def revise(self, nodes: list[Node], result: Result) -> tuple[tuple[int, Result], ...]:
        """Take a new frame. Give better results for earlier ones, with how many frames ago."""
        later = newest = _Frame(nodes, [node.chance for node in nodes], result)
        revisions = []
        for ago, frame in enumerate(reversed(self._frames), 1):
            chances = [0.0] * len(frame.nodes)
            for node, chance in zip(later.nodes, later.chances, strict=True):
                for parent, share in enumerate(node.parents):
                    chances[parent] += chance * share
            if max(abs(a - b) for a, b in zip(chances, frame.chances, strict=True)) < RARE:
                break
            frame.chances, later = chances, frame
            box, score = likeliest(frame.nodes, chances)
            before, found = frame.result, score >= self._threshold
            reason: Reason = before.reason
            if found != before.found:
                reason = "filled" if found else result.reason if not result.found else "hidden"
            frame.result = replace(
                before,
                box=box or before.box,
                score=score,
                found=found,
                candidates=candidates(frame.nodes, chances, box if found else None),
                reason=reason,
            )
            revisions.append((ago, frame.result))
        self._frames.append(newest)
        return tuple(revisions)
