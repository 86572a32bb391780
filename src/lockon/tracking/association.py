"""Sharing out a frame's objects among the targets, so that no two take the same one."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from lockon.core.geometry import Box, overlaps

_SAME_OBJECT = 0.5
_ROUNDS = 8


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
    shared = np.maximum(overlaps(boxes[:, None], boxes), overlaps(squares[:, None], squares))
    rivalry = (shared > _SAME_OBJECT) & competing[owners][:, owners]
    free = np.ones(len(boxes))
    for _ in range(_ROUNDS if rivalry.any() else 0):
        wanted = odds * free
        elsewhere = np.bincount(owners, wanted)[owners] - wanted
        free = 1 / (1 + rivalry @ (odds / (1 + elsewhere)))
    return [free[owners == number].tolist() for number in range(len(claims))]
