"""What ImageJ and OME record in a TIFF stack of its times, and of the size of its pixels."""

import math
import re
import unicodedata
from collections.abc import Mapping
from contextlib import suppress
from typing import TYPE_CHECKING
from xml.etree import ElementTree

from lockon.core.errors import LockonError

if TYPE_CHECKING:
    from tifffile import TiffFile


def _units(sizes: Mapping[str, float]) -> dict[str, float]:
    return {name: size for names, size in sizes.items() for name in names.split()}


_SECONDS = _units(
    {
        "ps picosecond": 1e-12,
        "ns nsec nanosecond": 1e-9,
        "us usec microsecond": 1e-6,
        "ms msec millisec millisecond": 1e-3,
        "cs": 0.01,
        "ds": 0.1,
        "s sec second": 1,
        "m min minute": 60,
        "ks": 1000,
        "h hr hour": 3600,
        "d day": 86_400,
        "frame": 0,  # ImageJ's way to say that it is not calibrated
    }
)
_METRES = _units(
    {
        "pm": 1e-12,
        "å angstrom": 1e-10,
        "nm nanometer nanometre": 1e-9,
        "um micron micrometer micrometre": 1e-6,
        "mm millimeter millimetre": 1e-3,
        "cm centimeter centimetre": 1e-2,
        "m meter metre": 1,
    }
)


def _size_of(unit: object, sizes: Mapping[str, float]) -> float | None:
    """Look a unit up however it is spelt. ImageJ escapes all but ASCII."""
    name = re.sub(r"\\u([0-9A-Fa-f]{4})", lambda code: chr(int(code[1], 16)), str(unit))
    name = unicodedata.normalize("NFKC", name).lower().replace("\N{GREEK SMALL LETTER MU}", "u")
    name = name.strip(" .")
    return sizes.get(name, sizes.get(name.removesuffix("s")) if len(name) > 2 else None)


def _seconds(file: "TiffFile", value: object, unit: object) -> float:
    if (size := _size_of(unit, _SECONDS)) is None:
        raise LockonError(
            f"{file.filename} gives its times in {unit!r}, a unit that is not known: give its "
            "frames a second with --fps"
        )
    return float(str(value)) * size


def _ome_pixels(file: "TiffFile") -> ElementTree.Element:
    """Give the description of the first image, which is empty if the file is not OME's."""
    pixels = None
    with suppress(ElementTree.ParseError):
        pixels = ElementTree.fromstring(file.ome_metadata or "").find(".//{*}Pixels")
    return ElementTree.Element("Pixels") if pixels is None else pixels


def interval(file: "TiffFile") -> float | None:
    """Give the seconds from one frame to the next."""
    pixels, imagej = _ome_pixels(file), file.imagej_metadata or {}
    for value, unit in (
        (pixels.get("TimeIncrement"), pixels.get("TimeIncrementUnit", "s")),
        (imagej.get("finterval"), imagej.get("tunit", "s")),
    ):
        if value and 0 < (seconds := _seconds(file, value, unit)) < math.inf:
            return seconds
    return None


def moments(file: "TiffFile") -> list[float]:
    """Give the time of each time point's first plane, if OME has them all."""
    times: dict[int, float] = {}
    for plane in _ome_pixels(file).findall("{*}Plane[@DeltaT]"):
        point = int(plane.get("TheT", 0))
        seconds = _seconds(file, plane.get("DeltaT"), plane.get("DeltaTUnit", "s"))
        times[point] = min(seconds, times.get(point, seconds))
    numbers = range(len(times))
    return [times[point] for point in numbers] if set(times) == set(numbers) else []


def pixel_metres(file: "TiffFile") -> float | None:
    """Give the side of a pixel, if it is square. A print's dots per inch say nothing of that."""
    pixels, sides = _ome_pixels(file), []
    for axis in "XY":
        if size := pixels.get(f"PhysicalSize{axis}"):
            length, unit = float(size), pixels.get(f"PhysicalSize{axis}Unit", "um")
        else:
            dots, per = file.pages.first.tags.valueof(f"{axis}Resolution", (0, 0))
            imagej = file.imagej_metadata or {}
            length = per / dots if dots else 0
            unit = imagej.get(f"{axis.lower()}unit", imagej.get("unit", ""))
        sides.append(length * (_size_of(unit, _METRES) or 0))
    return sides[0] if 0 < sides[0] < math.inf and math.isclose(*sides, rel_tol=1e-3) else None
