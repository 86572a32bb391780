"""What a new mark does to rows that are already there: it changes those that it must.

A pass runs from the mark in each direction, and ends where it meets the old track again. Until
then, each of its rows is weighed against the old one.
"""

from dataclasses import replace

import numpy as np

from lockon.core.geometry import Box
from lockon.core.mask import Bools
from lockon.core.picture import Picture
from lockon.planning.spans import Span
from lockon.projects.project import Correction, Target
from lockon.tracks.table import DOUBTFUL, Row

_SAME_OBJECT, _SAME_BOX, _SAME_OUTLINE = 0.3, 0.9, 0.98
"""The IoU from which two rows show one object, and from which neither improves on the other."""
_DISPUTED = 0.6
"""The highest score of a row while another pass is sure of another object."""
_PLAIN_COLOURS, _PLAIN_AREA = 0.65, 0.65
"""The shares of its colours and of its area that a target keeps while nothing covers it."""


def is_sure(row: Row | None) -> bool:
    return bool(row and row.found and row.score >= DOUBTFUL and not row.candidates)


def _overlap(old: Row, new: Row) -> float:
    return old.box.iou(new.box) if old.found and new.found and old.box and new.box else 0.0


def _is_same(old: Row, new: Row) -> bool:
    if old.corners or new.corners:
        return old.corners == new.corners
    if _overlap(old, new) < _SAME_BOX:
        return False
    before, after = old.mask, new.mask
    if before is None or after is None:
        return before is after
    return bool((before & after).sum() >= _SAME_OUTLINE * (before | after).sum())


def correction_of(target: Target, given: Row, direction: int) -> Correction:
    """Work out what a mark says of the rows on one side of it.

    It questions those that the tracker reached from its frame without losing sight or jumping.
    """
    track, frame = target.track, given.frame
    old = next(iter(track.at(frame)), None)
    if not (old and old.found):
        return Correction(frame, direction, False, 0)
    rows = track.take(slice(np.searchsorted(track.frames, frame), None, direction))
    steps = np.linalg.norm(np.diff(rows.centres, axis=0), axis=1)
    linked = (steps <= rows.boxes[1:, 2:].sum(1)) & (np.abs(np.diff(rows.frames)) == 1)
    reach = int(np.logical_and.accumulate(linked).sum())
    return Correction(frame, direction, _overlap(old, given) < _SAME_OBJECT, reach)


def in_plain_view(
    target: Target, given: Row, picture: Picture, marked: tuple[Picture, Box]
) -> bool:
    """Tell whether a new mark shows the whole target, as the ``marked`` view and rows nearby do.

    A pass from a half-hidden target learns what hides it, and can be sure of that.
    """
    assert given.box
    sure = target.track.take(~target.doubtful[target.track.frames] & target.track.found)
    usual = sure[int(np.abs(sure.frames - given.frame).argmin())].box if len(sure) else None
    if usual and given.box.area < _PLAIN_AREA * usual.area:
        return False
    return bool(np.minimum(_colours(picture, given.box), _colours(*marked)).sum() >= _PLAIN_COLOURS)


def _colours(picture: Picture, box: Box) -> np.ndarray:
    pixels = np.asarray(picture.image((32, 32), box.clipped(picture.size))).reshape(-1, 3)
    return np.histogramdd(pixels, bins=5, range=[(0, 256)] * 3)[0] / len(pixels)


class Repair:
    """The pass of one correction, whose rows come in order from its mark.

    Between two marks, the pass is trusted only if it comes to the other mark's object. If it never
    does, it takes no frame that is nearer to that mark, so its rows wait until that is known.
    """

    def __init__(self, span: Span, correction: Correction) -> None:
        self.correction, self._span = correction, span
        self._between_marks = bool(span.before and span.after)
        self._weighed: list[tuple[Row | None, Row]] = []
        self._unbroken, self._met, self._ended = True, False, False

    @property
    def span(self) -> Span:
        """The span to track, one way only: the old rows stand for the other."""
        span = self._span
        if self.correction.direction > 0:
            return replace(span, after=None)
        return replace(span, first=span.first + bool(span.before), before=None)

    @property
    def spent(self) -> bool:
        """Whether the frames that are still pending need a pass from the other mark too."""
        return self._ended and self._between_marks

    def settle(self, target: Target, rows: list[Row]) -> tuple[list[Row], Bools]:
        """Take the pass's next rows. Give those to keep, and the frames that are now settled."""
        stale = np.zeros_like(target.pending)
        stale[self._span.frames] = target.out_of_date[self._span.frames]
        farthest = max(map(self._distance, np.flatnonzero(stale).tolist()), default=0)
        for new in rows:
            self._unbroken &= new.found
            old = next(iter(target.track.at(new.frame)), None)
            if old and stale[new.frame] and not self._ended:
                self._met |= _overlap(old, new) >= _SAME_OBJECT and is_sure(old)
                if not (rejoined := self._rejoins(old, new)):
                    self._weighed.append((old, self._better(old, new)))
                self._ended = rejoined or self._distance(new.frame) == farthest
            elif target.pending[new.frame] and not (old or self._between_marks):
                self._weighed.append((None, new))
        settled = stale if self._ended else np.zeros_like(stale)
        if self._between_marks and not self._ended:
            return [], settled
        weighed, self._weighed = self._weighed, []
        settled[[row.frame for _, row in weighed]] = True
        if self._between_marks and not self._met:
            weighed = [(old, self._unconfirmed(old, row)) for old, row in weighed if old]
        return [row for old, row in weighed if row != old], settled

    def _distance(self, frame: int) -> int:
        return abs(frame - self.correction.frame)

    def _is_questioned(self, row: Row) -> bool:
        return self._distance(row.frame) <= self.correction.questioned

    def _rejoins(self, old: Row, new: Row) -> bool:
        if not is_sure(old) or self._distance(old.frame) <= self.correction.redone:
            return False
        if self._is_questioned(old):
            return _is_same(old, new)
        # A pass that has lost sight of the target has no better claim than the old rows have.
        return _overlap(old, new) >= _SAME_OBJECT or not self._unbroken

    def _better(self, old: Row, new: Row) -> Row:
        questioned = self._is_questioned(old)
        refuted = questioned and self.correction.refutes and not self._met
        if refuted or not old.found or self._distance(old.frame) <= self.correction.redone:
            return new
        if not is_sure(old):
            return new if new.found and (is_sure(new) or new.score > old.score) else old
        if not is_sure(new):
            return old
        if _overlap(old, new) >= _SAME_OBJECT:
            return new
        return _disputed(new, old) if self._unbroken else old

    def _unconfirmed(self, old: Row, row: Row) -> Row:
        span = self._span
        nearer = 2 * self._distance(row.frame) <= span.last + 1 - span.first
        winner, loser = (row, old) if nearer or not old.found else (old, row)
        agreed = _overlap(old, row) >= _SAME_OBJECT
        return _disputed(winner, loser) if winner.found and not agreed else winner


def _disputed(winner: Row, loser: Row) -> Row:
    if not (loser.found and loser.box):
        return winner
    others = dict.fromkeys((loser.box, *winner.candidates))
    return replace(winner, score=min(winner.score, _DISPUTED), candidates=tuple(others))
