"""The exports that show measurements. Measuring loads SciPy, so only they import it."""

from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, get_args

from lockon.core.errors import LockonError
from lockon.core.files import replacing
from lockon.exports.material import Material
from lockon.tracks.calibration import Calibration
from lockon.tracks.file import Form
from lockon.tracks.formats import Format

if TYPE_CHECKING:
    from lockon.measuring.measurement import Measurement

_PICTURES = {".png": "PNG", ".jpg": "JPEG", ".jpeg": "JPEG"}


def shows_motion(format: Format, calibration: Calibration) -> bool:
    has_scale = calibration.unit == "m"
    if format == "render":
        return has_scale or bool(calibration.angles)
    return format == "strobe" or (has_scale and format in get_args(Form))


def with_motion(material: Material, motion: "Measurement", format: Format) -> Material:
    extras = motion.export_columns() if format in get_args(Form) else None
    return replace(material, motion=motion, extras=extras)


def strobe(material: Material, path: Path) -> None:
    from lockon.measuring.measurement import measured
    from lockon.measuring.showing import strobe

    if path.suffix.lower() not in _PICTURES:
        raise LockonError(f"a strobe is a picture, whose name ends in .png or .jpg: {path}")
    track, video, progress = material.track, material.video, material.progress
    motion = material.motion or measured(track, video, Calibration(), progress)
    picture = strobe.strobe(motion, video, track.targets, progress)
    with replacing(path) as scratch:
        picture.save(scratch, _PICTURES[path.suffix.lower()], quality=92, compress_level=3)
