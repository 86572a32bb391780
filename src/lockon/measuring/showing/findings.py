"""A measurement's findings as text, in the unit that suits them, for the report and the page."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import combinations
from typing import Any, NamedTuple, get_args

import numpy as np

from lockon.core.errors import LockonError
from lockon.core.geometry import Floats
from lockon.core.words import counted
from lockon.measuring.answers import Answer, Value, main_quantity, swings
from lockon.measuring.axes import plane_map
from lockon.measuring.motion import Motion
from lockon.measuring.trajectory import TURNING
from lockon.tracks.calibration import Curve
from lockon.tracks.units import length_text, symbol

_MOST_ROWS, _MOST_PAIRS = 12, 45
_PARAMETER_UNITS = {"velocity": "{}/s", "acceleration": "{}/s²", "period": "s"}
_PARAMETER_UNITS |= {"phase": "rad", "decay": "/s"}
Pair = tuple[str, Floats, Floats]


class Table(NamedTuple):
    title: str
    header: list[str]
    rows: list[list[str]]


def _table(title: str, header: list[str], rows: Iterable[Iterable[object]]) -> Table:
    def text(cell: object) -> str:
        if isinstance(cell, float):
            return np.format_float_positional(cell, 5, fractional=False, trim="-")
        return "\N{EN DASH}" if cell is None else str(cell)

    return Table(title, header, [list(map(text, row)) for row in rows])


class Findings:
    def __init__(self, motion: Motion) -> None:
        unit, self.factor = motion.shown_unit
        self.motion, self.unit = motion, symbol(unit)

    def unit_of(self, quantity: str) -> tuple[str, float]:
        """Give the unit in which a quantity's lengths or angles are shown, and its factor."""
        return ("°", 1.0) if quantity in TURNING else (self.unit, self.factor)

    def text(self, value: Value) -> str:
        lengths = 2 if "{}²" in value.unit else value.unit.count("{}")
        unit = value.unit.format(self.unit)
        return f"{value.estimate.scaled(self.factor**lengths)} {unit}".replace(" °", "°")

    @property
    def ids(self) -> list[str]:
        """The targets, with those first at which an angle was asked for."""
        targets = self.motion.targets
        return sorted(targets, key=lambda id: "angle" not in targets[id].values)

    def values(self, answer: Answer) -> list[tuple[str, str]]:
        return [(name, self.text(value)) for name, value in answer.values.items()]

    @staticmethod
    def basis(answer: Answer) -> str:
        """Say what an answer rests on."""
        if not (answer.curve and answer.span):
            return answer.remark
        start, end = answer.span
        chooser = "proposed by lockon" if answer.is_proposed else "as chosen"
        basis = f"A {answer.curve} from {start:.4g} s to {end:.4g} s, {chooser}."
        return f"{basis} {answer.remark}".strip()

    def answers(self, answers: dict[str, Answer]) -> Table:
        rows = (
            [id, "; ".join(map(" ".join, self.values(answer))), self.basis(answer)]
            for id, answer in answers.items()
        )
        return _table("Answers", ["target", "values", ""], rows)

    def calibration(self) -> str:
        motion = self.motion
        line, plane, origin = (getattr(motion.calibration, n) for n in ("line", "plane", "origin"))
        axes = f"y grows {'up' if motion.axes.y_up else 'down'} the picture"
        if origin:
            axes += ", from an origin at {:.0f},{:.0f}".format(*origin.point)
            axes += " with turned axes" if origin.towards else ""
        if motion.unit == "px":
            return f"Lengths are in pixels, and {axes}."
        if line:
            return (
                f"The scale is {length_text(line.metres)} over {line.pixels:.1f} px, and {axes}."
                f" Half a pixel at each end would change every length by"
                f" {100 * 0.5**0.5 / line.pixels:.2g}%, which the intervals leave out."
            )
        if plane and len(plane.pixels) > 4:
            return (
                f"The plane fits its {len(plane.pixels)} points within"
                f" {plane_map(plane, motion.axes.lens)[1]:.2f} px, which the intervals leave out,"
                f" and {axes}."
            )
        if plane:
            return f"The plane rests on four points, which nothing checks, and {axes}."
        return f"The scale is the file's own, and {axes}."

    def _sums(self, answers: dict[str, Answer]) -> Iterator[tuple[str, dict[str, Any]]]:
        """Give the sums of each target's whole path, and of any stretch that the user chose."""
        for id, answer in answers.items():
            target = self.motion.targets[id]
            yield id, target.sums()
            if answer.span and not answer.is_proposed:
                yield f"{id}, in the stretch", target.sums(*answer.span)

    def sums(self, answers: dict[str, Answer]) -> Table:
        header = ["target", "frames", "time (s)", f"distance ({self.unit})"]
        header += [f"mean speed ({self.unit}/s)", f"top speed ({self.unit}/s)"]
        lengths = "distance", "mean_speed", "top_speed"
        rows = (
            [name, sums["frames"], sums["seconds"]]
            + [sums[length] and sums[length] * self.factor for length in lengths]
            for name, sums in self._sums(answers)
        )
        return _table("Sums", header, rows)

    def zones(self, answers: dict[str, Answer]) -> Table:
        rows = (
            [
                name,
                zone,
                stay["seconds"],
                sums["seconds"] and round(100 * stay["seconds"] / sums["seconds"], 1),
                stay["entries"],
            ]
            for name, sums in self._sums(answers)
            for zone, stay in sums["zones"].items()
        )
        return _table("Zones", ["target", "zone", "time (s)", "share (%)", "entries"], rows)

    def repetitions(self, id: str) -> Table:
        """List them if there are two or more. Of many, give the first and their mean."""
        target = self.motion.targets[id]
        quantity, found = main_quantity(target), []
        unit, factor = self.unit_of(quantity)
        with suppress(LockonError):  # the notes say why nothing is given per second
            found = self.motion.repetitions(id)
        rows: list[list[object]] = [
            [
                n,
                round(one.start, 3),
                round(one.end - one.start, 3),
                one.range.scaled(factor),
                one.peak_speed.scaled(factor),
            ]
            for n, one in enumerate(found[:_MOST_ROWS], 1)
        ]
        if len(found) > _MOST_ROWS:
            means = np.mean(
                [(r.end - r.start, r.range.value, r.peak_speed.value) for r in found], 0
            )
            rows[-1] = [f"mean of {len(found)}", None, *(means * (1, factor, factor)).tolist()]
        header = ["", "from (s)", "takes (s)", f"range ({unit})", f"peak speed ({unit}/s)"]
        return _table(f"Repetitions in {quantity}", header, rows if len(rows) > 1 else [])

    def fits(self, id: str, span: tuple[float, float]) -> Table:
        rows = []
        for axis in "xy":
            for curve in get_args(Curve):
                with suppress(LockonError):  # too few positions
                    fit = self.motion.fit(curve, axis, id, *span)
                    if curve != "sine" or swings(fit):
                        parameters = (
                            f"{name} {self.text(Value(value, _PARAMETER_UNITS.get(name, '{}')))}"
                            for name, value in fit.parameters.items()
                        )
                        whole = (text.replace(" ", "\N{NO-BREAK SPACE}") for text in parameters)
                        rows.append(
                            [
                                axis,
                                curve,
                                "; ".join(whole),
                                float(f"{fit.scatter * self.factor:.2g}"),
                            ]
                        )
        header = ["axis", "curve", "parameters", f"scatter ({self.unit})"]
        return _table("Every curve over that stretch, with t from its start", header, rows)

    def flights(self, id: str, answer: Answer) -> Table:
        target, unit, rows = self.motion.targets[id], self.unit, []
        flights = [] if answer.curve == "sine" else target.smoothed.flights
        for first, last in flights if 1 < len(flights) <= _MOST_ROWS else []:
            start, end = target.rows.times[[first, last]].tolist()
            with suppress(LockonError):  # too few positions
                fits = [self.motion.fit("parabola", axis, id, start, end) for axis in "xy"]
                names = "velocity", "acceleration"
                rows.append([start, end, *(f[n].scaled(self.factor) for n in names for f in fits)])
        header = ["from (s)", "to (s)", f"vx at first ({unit}/s)", f"vy at first ({unit}/s)"]
        header += [f"ax ({unit}/s²)", f"ay ({unit}/s²)"]
        return _table("A parabola for each stretch between bounces or gaps", header, rows)

    def closest_pairs(self) -> list[Pair]:
        """Give the names, times and distances of the pairs that come closest."""
        pairs = []
        for first, second in combinations(self.motion.targets, 2):
            times, apart = self.motion.distance_between(first, second)
            if np.isfinite(apart).any():
                pairs.append((f"{first} and {second}", times, apart * self.factor))
        return sorted(pairs, key=lambda pair: np.nanmin(pair[2]))[:_MOST_PAIRS]

    def distances(self, pairs: list[Pair]) -> Table:
        unit, is_timed = self.unit, not any(self.motion.clock.doubts)
        rows = (
            (
                name,
                np.nanmin(apart),
                times[np.nanargmin(apart)] if is_timed else None,
                np.nanmean(apart),
                np.nanmax(apart),
            )
            for name, times, apart in pairs
        )
        header = ["closest pairs", f"least ({unit})", "at (s)", f"mean ({unit})", f"most ({unit})"]
        return _table("Distances between targets", header, rows)

    def pooled_diffusion(self) -> str:
        """Give the diffusion coefficient of all the targets that move at random, if several do."""
        ids = [id for id, target in self.motion.targets.items() if target.smoothed.is_random]
        with suppress(LockonError):  # the notes say why nothing is given per second
            if len(ids) > 1:
                found = self.motion.diffusion(*ids)
                text = self.text(Value(found.coefficient, "{}²/s"))
                text += f" from {counted(len(ids) - len(found.left_out), 'target')}"
                return text + (
                    f", without {len(found.left_out)} that leap" if found.left_out else ""
                )
        return ""

    def method(self, id: str) -> str:
        target = self.motion.targets[id]
        smoothed, text = target.smoothed, f"The position is {target.method}."
        if any(smoothed.seconds) and not any(target.doubts):
            text += " It is smoothed over {:.2g} s in x and {:.2g} s in y.".format(
                *smoothed.seconds
            )
        counts = {
            "Sudden changes kept sharp": len(smoothed.bounces),
            "Stray positions left out": smoothed.glitches.sum(),
            "Frames filled in": target.filled.sum(),
        }
        return text + "".join(f" {label}: {count}." for label, count in counts.items() if count)
