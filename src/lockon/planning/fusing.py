"""One result from the two passes over a span that has a mark at each end."""

from dataclasses import replace

import numpy as np

from lockon.core.geometry import Box
from lockon.tracking.step import Result

_AGREEMENT = 0.3
"""Boxes that overlap this much are on the same object."""
_JOINED, _STRAYED = 4.0, 0.5
"""The backward pass's weight in a dispute, if it did or did not reach the earlier mark's object."""
_DISPUTED = 0.6
"""The highest score that a row keeps when the other pass has another object."""


def agree(forward: Result, backward: Result) -> bool:
    return forward.box.iou(backward.box) > _AGREEMENT


def fuse(forward: Result, backward: Result, share: float, joined: bool) -> Result:
    """Blend passes that agree, and otherwise choose one and keep the other's box as a candidate.

    ``share`` is how far the frame lies into the span, from 0 to 1: the pass that is nearer its
    mark counts more. ``joined`` says that the passes agree next to the earlier mark, so that the
    backward one leads from one mark to the other.
    """
    if forward.found != backward.found:
        return forward if forward.found else backward
    ahead, behind = forward.score * (1 - share), backward.score * share
    if agree(forward, backward) and (forward.corners or backward.corners):
        return _one_plane(forward, backward, share)
    if agree(forward, backward):
        nearer = forward if ahead >= behind else backward
        # An outline cannot be blended, and its box has to stay with it.
        blend = forward.box.towards(backward.box, behind / (ahead + behind + 1e-12))
        fused = replace(
            nearer,
            box=nearer.box if nearer.outline else blend,
            score=max(forward.score, backward.score),
        )
        return fused if fused.found else _with_candidates(fused, forward, backward)
    behind *= _JOINED if joined else _STRAYED
    chosen, other = (forward, backward) if ahead > behind else (backward, forward)
    if not chosen.found:
        return _with_candidates(chosen, forward, backward)
    return replace(
        chosen,
        score=chosen.score * _DISPUTED,
        candidates=(other.box, *chosen.candidates, *other.candidates),
    )


def _one_plane(forward: Result, backward: Result, share: float) -> Result:
    """Go evenly from one mark's corners to the other's, so that what is pinned does not jump."""
    if not (forward.corners and backward.corners):
        return forward if forward.corners else backward
    corners = np.average([forward.corners, backward.corners], 0, (1 - share, share))
    return replace(
        forward if share < 0.5 else backward,
        box=Box.from_polygon(corners),
        corners=tuple(corners.tolist()),
    )


def _with_candidates(lost: Result, forward: Result, backward: Result) -> Result:
    return replace(lost, candidates=(*forward.candidates, *backward.candidates))
