"""Reading the points of a plane and the outlines of zones from users' tables."""

import math
from pathlib import Path
from unicodedata import normalize

import numpy as np

from lockon.core.errors import LockonError
from lockon.measuring.axes import check_plane
from lockon.tracks.calibration import Plane, Point, Straight, Zone
from lockon.tracks.sheet import Record, read_sheet

_PIXELS = {
    spelling.format(axis): axis
    for axis in "xy"
    for spelling in ("{}px", "{}pixel", "{}pixels", "pixel{}", "p{}", "image{}")
}
_METRES = {
    spelling.format(axis): f"{axis}_m"
    for axis in "xy"
    for spelling in ("{}m", "{}metres", "{}meters", "metres{}", "meters{}", "world{}")
}
_ZONES = {"name": "zone", "zonename": "zone", "width": "w", "height": "h", "radius": "r"}
_CIRCLE_CORNERS = 90


def read_plane(path: Path) -> Plane:
    """Read rows of ``x,y,x_m,y_m``."""
    rows = list(read_sheet(path, ("x", "y", "x_m", "y_m"), synonyms=_PIXELS | _METRES))
    points = dict.fromkeys(
        ((row.number("x"), row.number("y")), (row.number("x_m"), row.number("y_m"))) for row in rows
    )
    try:
        plane = Plane(tuple(pixels for pixels, _ in points), tuple(metres for _, metres in points))
        check_plane(plane)
    except LockonError as error:
        raise LockonError(f"{path}: {error}") from None
    return plane


def read_straights(path: Path) -> tuple[Straight, ...]:
    """Read rows of ``line,x,y``: three or more points for each line's name."""
    lines: dict[str, tuple[Record, list[Point]]] = {}
    name, synonyms = "", _PIXELS | dict.fromkeys(("name", "id", "linename", "lineid"), "line")
    for row in read_sheet(path, ("line", "x", "y"), synonyms=synonyms):
        name = normalize("NFKC", row.text("line")).casefold() or name
        lines.setdefault(name, (row, []))[1].append((row.number("x"), row.number("y")))
    if not lines:
        raise LockonError(f"{path} has no lines")
    straights = []
    for name, (row, points) in lines.items():
        if len(points) < 3:
            raise LockonError(
                f"{row.where}: the line {name!r} needs three points, and has {len(points)}"
            )
        with row.blamed():
            straights.append(Straight(tuple(points)))
    return tuple(straights)


def crosses_itself(zone: Zone) -> bool:
    starts = np.array(zone.corners) @ (1, 1j)
    sides = np.roll(starts, -1) - starts
    # For each side, which side of it every corner is on.
    hands = np.sign(((starts - starts[:, None]) * sides[:, None].conj()).imag.round(6))
    straddles = hands * np.roll(hands, -1, 1) < 0
    return bool((straddles & straddles.T).any())


def checked_zone(zone: Zone) -> Zone:
    if crosses_itself(zone):
        raise LockonError(
            f"the sides of the zone {zone.name} cross: give its corners in order round it, and end"
            " each of two areas of one name on its first corner"
        )
    return zone


def _whole_shape(row: Record) -> list[Point] | None:
    """Give the corners of a row that is a rectangle or a circle by itself."""
    sizes = {name: row.number(name) for name in "whr" if row.text(name)}
    if not sizes:
        return None
    if set(sizes) not in ({"w", "h"}, {"r"}) or min(sizes.values()) <= 0:
        raise LockonError(f"{row.where}: a zone has either w and h, or r, and they are above 0")
    x, y = row.number("x"), row.number("y")
    if radius := sizes.get("r"):
        angles = [2 * math.pi * corner / _CIRCLE_CORNERS for corner in range(_CIRCLE_CORNERS)]
        return [(x + radius * math.cos(angle), y + radius * math.sin(angle)) for angle in angles]
    right, bottom = x + sizes["w"], y + sizes["h"]
    return [(x, y), (right, y), (right, bottom), (x, bottom)]


def read_zones(path: Path) -> tuple[Zone, ...]:
    """Read ``zone,x,y``: a row for each corner of a polygon, or one with ``w,h`` or with ``r``.

    A polygon ends on its first corner, or at another zone's row unless their rows are shuffled.
    """
    zones: list[tuple[str, list[Point], Record]] = []
    polygons: dict[str, list[Point]] = {}
    name, is_shuffled = "", False
    for row in read_sheet(path, ("zone", "x", "y"), synonyms=_PIXELS | _ZONES):
        before, name = name, normalize("NFC", row.text("zone")) or name  # cells may be merged
        if len(polygons.get(before, ())) >= 3 and name != before and not is_shuffled:
            del polygons[before]
        if corners := _whole_shape(row):
            zones.append((name, corners, row))
            continue
        if name not in polygons:
            zones.append((name, polygons.setdefault(name, []), row))
        is_shuffled |= name != before and len(polygons[name]) > 0
        polygon = polygons[name]
        polygon.append((row.number("x"), row.number("y")))
        if len(polygon) > 3 and polygon[-1] == polygon[0]:
            del polygons[name]
    if not zones:
        raise LockonError(f"{path} has no zones")
    checked = []
    for name, corners, row in zones:
        with row.blamed():
            checked.append(checked_zone(Zone(name, tuple(corners))))
    return tuple(checked)
