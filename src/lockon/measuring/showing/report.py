"""A measurement as one HTML page that needs no other file and no network."""

import math
from importlib.resources import files
from pathlib import Path

import jinja2
import numpy as np

from lockon.core.words import counted
from lockon.measuring.motion import Motion
from lockon.measuring.showing import plots
from lockon.measuring.showing.findings import Findings
from lockon.measuring.showing.notes import notes_on
from lockon.media.source import Recording

_MOST_PLOTTED = 12
"""Targets beyond these get their answers and sums, but no plots of their own."""


def _footage(motion: Motion, name: str) -> str:
    """Name the video, its size and its rate."""
    clock, footage = motion.clock, motion.track.footage
    parts = [name or "Measured without its video"]
    parts += ["{} \N{MULTIPLICATION SIGN} {} px".format(*footage.size)] if footage else []
    parts.append(f"frames {clock.frames[0]} to {clock.frames[-1]}")
    if all(clock.doubts):
        parts.append("at a rate that is not known")
    elif len(clock.frames) > 1:
        parts.append(f"{1 / clock.period:.4g} frames a second")
    return ", ".join([*parts, counted(len(motion.targets), "target")]) + "."


def report_html(motion: Motion, recording: Recording | None = None) -> str:
    """Make the page. Paths are drawn over a frame of the video."""
    picture, name = motion.picture, motion.video_name
    if recording is not None:
        picture, name = recording.frame(motion.axes.frame).picture, Path(recording.name).name
    findings = Findings(motion)
    ids = findings.ids
    answers = {id: motion.answer(id) for id in ids}
    placed = [id for id in ids if np.isfinite(motion.targets[id].values["x"]).any()]
    pairs = findings.closest_pairs()
    template = jinja2.Template(
        files(__package__).joinpath("report.html").read_text("utf-8"), autoescape=True
    )
    return template.render(
        title=f"Motion in {name}" if name else "Motion",
        footage=_footage(motion, name),
        findings=findings,
        notes=notes_on(motion),
        answers=answers,
        tables=[findings.sums(answers), findings.zones(answers)],
        maps=plots.maps(findings, picture),
        sections=[
            {
                "id": id,
                "plots": plots.over_time(findings, id, answers[id]),
                "tables": [
                    findings.repetitions(id),
                    findings.fits(id, answers[id].span or (-math.inf, math.inf)),
                    findings.flights(id, answers[id]),
                ],
            }
            for id in placed[:_MOST_PLOTTED]
        ],
        unplotted=len(placed[_MOST_PLOTTED:]),
        distances=findings.distances(pairs),
        distance_plots=pairs and plots.distances(findings, pairs),
    )
