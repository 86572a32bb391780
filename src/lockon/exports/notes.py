"""What the user should know about a finished export."""

from dataclasses import dataclass, field
from typing import get_args

import numpy as np

from lockon.core.words import counted, listed
from lockon.exports.annotations import labelled_frames
from lockon.exports.editing.pins import pinned_ids, pinned_rows
from lockon.exports.hiding import Review, review
from lockon.exports.look import WITH_ARTWORK
from lockon.exports.material import Material
from lockon.tracks.formats import Format, Pinned
from lockon.tracks.track import Track, stretches


@dataclass(frozen=True)
class Exported(Review):
    """Only a blur has stretches to review."""

    notes: list[str] = field(default_factory=list)
    """Sentences on what was left out, or should be checked."""


def notes_on(material: Material, format: Format) -> Exported:
    if format == "blur":
        return _on_blur(material)
    if format in ("coco", "yolo"):
        return Exported(notes=_on_unlabelled(material.track))
    if format == "masks":
        return Exported(notes=_on_missing_outlines(material.track))
    if format in get_args(Pinned):
        return Exported(notes=_on_unpinned(material, format))
    return Exported()


def _on_unpinned(material: Material, format: Format) -> list[str]:
    outcome = "nothing is shown" if format in WITH_ARTWORK else "it is interpolated"
    notes = []
    for id in pinned_ids(material):
        missing = np.zeros(material.track.frames[-1] + 1, bool)
        missing[material.track.target(id).frames] = True
        missing[pinned_rows(material.track, id).frames] = False
        if missing.any():
            frames = f"{counted(int(missing.sum()), 'frame')} ({listed(stretches(missing))})"
            notes.append(f"target {id} has no place in {frames}, so {outcome} there")
    return notes


def _on_unlabelled(track: Track) -> list[str]:
    left_out = np.zeros(track.frames[-1] + 1, bool)
    left_out[track.frames[track.statuses != "absent"]] = True
    left_out[labelled_frames(track)] = False
    if not left_out.any():
        return []
    frames = f"{counted(int(left_out.sum()), 'frame')} ({listed(stretches(left_out))})"
    return [f"left out, because a target is lost or not tracked there: {frames}"]


def _on_missing_outlines(track: Track) -> list[str]:
    bare = track.take(track.found & ~track.outlines.astype(bool))
    return [
        f"target {id} is left out of {counted(len(rows), 'frame')}, where it has a box but no "
        "outline: track it with --model steady"
        for id, rows in bare.by_target().items()
    ]


def _on_blur(material: Material) -> Exported:
    length = len(material.video)
    reviewed = review(material.track, length)
    leads = (
        ("hidden whole, because a target is lost or not tracked there", reviewed.hidden_whole),
        ("a target seems to have left; if it is gone, --accept-exits shows", reviewed.exits),
        ("doubtful, so watch them before you share it", reviewed.doubtful),
    )
    notes = [] if reviewed.hidden_whole else ["no frame is hidden whole"]
    if len(material.track.take(material.track.given).targets) < len(material.track.targets):
        notes.append("what was not found is not hidden: watch it before you share it")
    for lead, spans in leads:
        if frames := sum(last - first + 1 for first, last in spans):
            notes.append(f"{lead}: {frames} of {counted(length, 'frame')} ({listed(spans)})")
    return Exported(**vars(reviewed), notes=notes)
