"""Sharing out a frame's objects among the targets, so that no two take the same one."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from lockon.core.geometry import Box, Floats, overlaps

_SAME_OBJECT = 0.5
_ROUNDS = 8
_LEAST_LINK = 0.2
"""A likelier link is made, unless a better one has its target or its object."""
Numbers = NDArray[np.intp]


@dataclass(frozen=True)
class Claim:
    """The objects that one target could be. The answer is how free each of them is, from 0 to 1."""

    boxes: Sequence[Box]
    odds: Sequence[float]
    """For each box, the odds that the target is there rather than hidden."""


def assign(claims: list[Claim], competing: np.ndarray) -> list[list[float]]:
    """For each claimed box, the chance that no other target has that object.

    This is the belief propagation of Williams and Lau (2014) for joint association. Unlike a
    single best assignment, it leaves an object in doubt where two targets fit it equally.
    """
    if not competing.any():
        return [[1.0] * len(claim.boxes) for claim in claims]
    owners = np.repeat(np.arange(len(claims)), [len(claim.boxes) for claim in claims])
    if not len(owners):
        return [[] for _ in claims]
    boxes = np.array([box for claim in claims for box in claim.boxes])
    odds = np.concatenate([claim.odds for claim in claims])
    # Two tracks may box one spot in different shapes, so they are also compared as squares.
    sides = np.sqrt(boxes[:, 2:3] * boxes[:, 3:])
    squares = np.hstack([boxes[:, :2] + (boxes[:, 2:] - sides) / 2, sides, sides])
    spans = np.maximum(boxes[:, 2:], sides)
    bounds = np.hstack([boxes[:, :2] + (boxes[:, 2:] - spans) / 2, spans])
    one, other = touching(bounds, bounds)
    shared = np.maximum(overlaps(boxes[one], boxes[other]), overlaps(squares[one], squares[other]))
    rivals = (shared > _SAME_OBJECT) & competing[owners[one], owners[other]]
    one, other = one[rivals], other[rivals]
    free: Floats = np.ones(len(boxes))
    if len(one):
        free = _freedom(owners, odds, lambda bids: np.bincount(one, bids[other], len(bids)))
    ends = np.cumsum([len(claim.boxes) for claim in claims])
    return [part.tolist() for part in np.split(free, ends[:-1])]


def matched(owners: Numbers, objects: Numbers, odds: Floats) -> dict[int, tuple[int, float]]:
    """Decide among claims on one list of objects: give each owner's object, and its chance."""
    if not len(owners):
        return {}
    wanted = odds * _freedom(owners, odds, lambda bids: _others(objects, bids))
    chances = wanted / (1 + np.bincount(owners, wanted)[owners])
    best = np.argsort(-chances, kind="stable")[: (chances > _LEAST_LINK).sum()]
    links: dict[int, tuple[int, float]] = {}
    taken = set()
    for owner, number, chance in zip(
        owners[best].tolist(), objects[best].tolist(), chances[best].tolist(), strict=True
    ):
        if owner not in links and number not in taken:
            links[owner] = number, chance
            taken.add(number)
    return links


def touching(first: Floats, second: Floats) -> tuple[Numbers, Numbers]:
    """Give the pairs of rows whose boxes overlap, without trying every pair."""
    order = np.argsort(second[:, 0], kind="stable")
    lefts = second[order, 0]
    low = np.searchsorted(lefts, first[:, 0] - second[:, 2].max(initial=0))
    counts = np.searchsorted(lefts, first[:, 0] + first[:, 2]) - low
    one = np.repeat(np.arange(len(first)), counts)
    other = order[np.arange(len(one)) + (low + counts - np.cumsum(counts))[one]]
    for axis in 1, 0:
        near = first[one, axis] < second[other, axis] + second[other, axis + 2]
        near &= second[other, axis] < first[one, axis] + first[one, axis + 2]
        one, other = one[near], other[near]
    return one, other


def _freedom(owners: Numbers, odds: Floats, rivalry: Callable[[Floats], np.ndarray]) -> Floats:
    """``rivalry`` sums, for each claim, the bids of the others on its object."""
    free: Floats = np.ones(len(odds))
    for _ in range(_ROUNDS):
        free = 1 / (1 + rivalry(odds / (1 + _others(owners, odds * free))))
    return free


def _others(groups: Numbers, values: Floats) -> Floats:
    """For each value, give the sum of the rest of its group."""
    return np.bincount(groups, values)[groups] - values
