"""The gate's clips, each on the side for tuning or on the side for reporting."""

import re
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from gate.absences import absences
from gate.generated import generated_clips
from gate.outlines import outlined
from gate.trials import Clip, Trial, crowd, pictures_of, pieces, together
from lockon.datasets import open_dataset
from lockon.datasets.masks import with_masks
from lockon.datasets.sequence import Sequence, by_video

PARTS = "generated", "pieces", "dev", "absences", "field", "crowds", "outlines"
_ONE_SOURCE = re.compile("antiuav|car16|campus|stadtmitte")
"""Clips that share one of these words show the same scene, and so stay on one side."""


def _of_sequence(sequences: list[Sequence], number: int, parts: list[str]) -> Iterator[Trial]:
    sequence = sequences[number]
    pictures = pictures_of(sequence.footage)
    if "pieces" in parts:
        yield from pieces(sequence, pictures)
    if "dev" in parts:
        yield together("dev", [sequence], pictures)
    if "absences" in parts:
        yield from absences(sequences, number, pictures)


def _of_video(targets: list[Sequence]) -> Iterator[Trial]:
    yield together("field", targets, pictures_of(targets[0].footage))


def _real_clips(data: Path, parts: list[str]) -> list[Clip]:
    """Every other clip of a set, in the order of their names, is for tuning."""
    dev = list(open_dataset(data / "dev").sequences)
    field = by_video(open_dataset(data / "field").sequences)
    sets = {
        "crowds": {f.name: partial(crowd, f) for f in sorted((data / "crowds").iterdir())},
        "field": {name: partial(_of_video, targets) for name, targets in field.items()},
        "pieces dev absences": {
            sequence.name: partial(_of_sequence, dev, number, parts)
            for number, sequence in enumerate(dev)
        },
    }
    if "outlines" in parts:
        masked = with_masks(open_dataset(data / "train" / "videos"), data / "masks").sequences
        sets["outlines"] = {sequence.name: partial(outlined, sequence) for sequence in masked}
    clips, sides = [], {}
    for kinds, members in sets.items():
        for number, (name, trials) in enumerate(members.items()):
            source = match[0] if (match := _ONE_SOURCE.search(name)) else name
            tuning = sides.setdefault(source, number % 2 == 0)
            if set(kinds.split()) & set(parts):
                clips.append(Clip(name, tuning, trials))
    return clips


def clips_of(data: Path | None, parts: list[str], half: str) -> list[Clip]:
    """``half`` is tuning, reporting or both."""
    clips = _real_clips(data, parts) if data else []
    clips += generated_clips() if "generated" in parts else []
    return [clip for clip in clips if half in ("both", "tuning" if clip.tuning else "reporting")]
