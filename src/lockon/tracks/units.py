"""Units of length, as people type them and as they read best."""

import re
from unicodedata import normalize

from lockon.core.errors import LockonError
from lockon.tracks.sheet import to_number

METRES = {"nm": 1e-9, "um": 1e-6, "mm": 1e-3, "cm": 0.01, "m": 1.0, "km": 1e3}
METRES |= {"in": 0.0254, "ft": 0.3048, "yd": 0.9144}
"""The length of each unit, by the name that it has in a table's header."""
_PREFIXES = {"nano": "n", "micro": "u", "milli": "m", "centi": "c", "": "", "kilo": "k"}
_SPELLINGS = {
    f"{prefix}{word}": f"{letter}m"
    for prefix, letter in _PREFIXES.items()
    for word in ("metre", "metres", "meter", "meters")
}
_SPELLINGS |= {"\N{GREEK SMALL LETTER MU}m": "um", "micron": "um", "microns": "um"}
_SPELLINGS |= {
    "inch": "in",
    "inches": "in",
    "foot": "ft",
    "feet": "ft",
    "yard": "yd",
    "yards": "yd",
}
_LENGTH = re.compile(r"(.*?)\s*([^\W\d]*)")


def unit_named(text: str) -> str:
    """Give the key in ``METRES`` of a unit that is spelt in any usual way."""
    name = normalize("NFKC", text).strip().lower()
    name = _SPELLINGS.get(name, name)
    if name not in METRES:
        raise LockonError(f"{text!r} is not a unit of length: use one of {', '.join(METRES)}")
    return name


def symbol(unit: str) -> str:
    return "µm" if unit == "um" else unit


def to_metres(text: str) -> float:
    """Read a length such as ``30 cm``. One without a unit is in metres."""
    parts = _LENGTH.fullmatch(" ".join(text.split()))
    assert parts
    try:
        length = to_number(parts[1])
    except ValueError:
        raise LockonError(f"{text!r} is not a length, such as 2.5 m, 30 cm or 50 µm") from None
    if not length > 0:
        raise LockonError("a length must be above 0")
    return length * METRES[unit_named(parts[2] or "m")]


def length_text(metres: float) -> str:
    """Write a length in the largest metric unit of which it has at least one."""
    units = (unit for unit in ("km", "m", "cm", "mm", "um") if metres >= METRES[unit])
    unit = next(units, "nm")
    return f"{metres / METRES[unit]:.6g} {symbol(unit)}"


def suited_unit(metres_per_pixel: float) -> str:
    """Choose the unit in which a scene at this scale reads best."""
    least = {"km": 20.0, "m": 2e-4, "mm": 5e-6}
    return next((unit for unit, size in least.items() if metres_per_pixel >= size), "um")
