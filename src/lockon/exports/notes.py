"""What the user should know about a finished export."""

from dataclasses import dataclass, field

from lockon.core.words import counted, listed
from lockon.exports.hiding import Review, review
from lockon.exports.material import Material
from lockon.tracks.formats import Format


@dataclass(frozen=True)
class Exported(Review):
    """Only a blur has stretches to review."""

    notes: list[str] = field(default_factory=list)
    """Sentences on what was left out, or should be checked."""


def notes_on(material: Material, format: Format) -> Exported:
    if format == "blur":
        return _on_blur(material)
    return Exported()


def _on_blur(material: Material) -> Exported:
    length = len(material.video)
    stretches = review(material.track, length)
    leads = (
        ("hidden whole, because a target is lost or not tracked there", stretches.hidden_whole),
        ("a target seems to have left; if it is gone, --accept-exits shows", stretches.exits),
        ("doubtful, so watch them before you share it", stretches.doubtful),
    )
    notes = [] if stretches.hidden_whole else ["no frame is hidden whole"]
    for lead, spans in leads:
        if frames := sum(last - first + 1 for first, last in spans):
            notes.append(f"{lead}: {frames} of {counted(length, 'frame')} ({listed(spans)})")
    return Exported(**vars(stretches), notes=notes)
