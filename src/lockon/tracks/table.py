"""One row of a track, and the numbers that formats without names give its target."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal

from lockon.core.geometry import Box
from lockon.core.mask import Bools, Mask

Status = Literal["given", "tracked", "lost", "absent"]
"""``absent`` is a person's word that the target is not there; ``lost`` is the tracker's."""
Reason = Literal["", "hidden", "left", "cut", "ambiguous", "crossing", "filled"]
"""The last two are for tracked rows, and the others for lost ones."""
DOUBTFUL = 0.7
"""A row with a lower score is worth a person's look."""


@dataclass(frozen=True, slots=True)
class Row:
    """One target in one frame."""

    frame: int
    time: float
    id: str
    box: Box | None
    """While lost, the tracker's best guess; None where the row was read from a file."""
    score: float
    status: Status
    outline: Mask | None = None
    """The target's pixels in packed form, if the model outlines and the target is found."""
    candidates: tuple[Box, ...] = ()
    """Other objects that may be the target."""
    reason: Reason = ""
    corners: tuple[float, ...] | None = None
    """A plane's x1, y1 ... x4, y4, clockwise from its top left. The box is then their bounds."""
    velocity: tuple[float, float] | None = field(default=None, compare=False)
    """In pixels a second, as the tracker had it. Neither a ``Track`` nor a file keeps it."""

    @property
    def found(self) -> bool:
        return self.status in ("given", "tracked")

    @property
    def measured(self) -> Box | None:
        """The box, unless it is a guess."""
        return self.box if self.found else None

    @property
    def mask(self) -> Bools | None:
        """The target's pixels, as an array of the frame's size."""
        return self.outline.array() if self.outline else None


def numbering(ids: Sequence[str], largest: int = 999_999_999) -> dict[str, int]:
    """Give each target a number from 1. Ids that are all such numbers already are kept."""
    if all(re.fullmatch(r"[1-9][0-9]{0,8}", id) and int(id) <= largest for id in ids):
        return {id: int(id) for id in ids}
    return {id: number for number, id in enumerate(ids, 1)}
