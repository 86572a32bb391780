"""The track file: CSV, JSON, or JSON Lines for programs that read as it is written."""

import base64
import csv
import io
import json
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any, Literal, TextIO, cast, get_args

from lockon.core.errors import LockonError
from lockon.core.files import is_stream, write_text
from lockon.core.geometry import Box
from lockon.core.mask import Mask
from lockon.core.text import read_text
from lockon.tracks.footage import Footage, Glimpses
from lockon.tracks.packed import (
    BOX_DIGITS,
    CORNER_DIGITS,
    SCORE_DIGITS,
    TIME_DIGITS,
    checked_outline,
)
from lockon.tracks.sheet import Record, column_names, read_sheet, sheet_cell
from lockon.tracks.table import Reason, Row, Status
from lockon.tracks.track import Track

COLUMNS = "frame", "time", "id", "x", "y", "w", "h", "score", "status"
LAST_COLUMNS = "footage", "candidates", "outline", "reason", "corners", "glimpses"
Form = Literal["csv", "json", "jsonl"]
Extras = Mapping[str, Sequence[Any]]
"""Further columns by name, with a value or None for each row."""
WriteRows = Callable[[Iterable[Row]], None]
_STATUSES, _REASONS = get_args(Status), get_args(Reason)
_DIGITS = {"time": TIME_DIGITS, "score": SCORE_DIGITS} | dict.fromkeys("xywh", BOX_DIGITS)
_NUMBER_FORMS = {column: f"%.{digits}f" for column, digits in _DIGITS.items()}


def form_of(path: Path) -> Form:
    """Tell from its suffix how a track file is to be written. A device or a pipe gets CSV."""
    suffix = path.suffix.lower()[1:]
    if suffix in get_args(Form):
        return cast(Form, suffix)
    if suffix in ("", "txt") or is_stream(path):
        return "csv"
    raise LockonError(f"a track file ends in .csv, .json or .jsonl, not {path.suffix}: {path}")


def _rounded(value: float, digits: int) -> float:
    """Round as NumPy does, so that a track gives the same file before and after it is packed."""
    scale = 10**digits
    return round(value * scale) / scale


def record(row: Row, footage: str | None = None) -> dict[str, Any]:
    """Give a row as the file holds it. A given box keeps every digit that it was given with."""
    digits = 9 if row.status == "given" else BOX_DIGITS
    box = row.measured
    x, y, w, h = [_rounded(value, digits) for value in box] if box else [None] * 4
    fields: dict[str, Any] = {
        "frame": row.frame,
        "time": _rounded(row.time, TIME_DIGITS),
        "id": row.id,
        "x": x,
        "y": y,
        "w": w,
        "h": h,
        "score": _rounded(row.score, SCORE_DIGITS),
        "status": row.status,
    }
    if footage:
        fields["footage"] = footage
    if row.candidates:
        fields["candidates"] = [
            [_rounded(value, BOX_DIGITS) for value in other] for other in row.candidates
        ]
    if row.outline:
        fields["outline"] = _outline_text(row.outline)
    if row.reason:
        fields["reason"] = row.reason
    if row.corners and row.found:
        fields["corners"] = [_rounded(value, max(digits, CORNER_DIGITS)) for value in row.corners]
    return fields


def _outline_text(outline: Mask) -> str:
    bits = base64.b64encode(outline.bits).decode()
    return "{}x{} {} {} {} {} {}".format(*outline.size, *outline.bounds, bits)


def _cells(fields: dict[str, Any], header: Sequence[str]) -> Iterator[Any]:
    """Spell a record for CSV, with its numbers padded to their columns' digits."""
    for column, form in _NUMBER_FORMS.items():
        value = fields[column]
        if value is not None and (fields["status"] != "given" or float(form % value) == value):
            fields[column] = form % value
    fields["id"] = sheet_cell(fields["id"])
    for column in "candidates", "corners":
        if column in fields:
            fields[column] = _as_cell(fields[column])
    return map(fields.get, header)


def _as_cell(value: Any) -> str:
    """Spell a JSON value as in a table. A list of numbers or boxes then needs no quotes."""
    if isinstance(value, list):
        return " ".join(map(str, value)).replace(",", "").replace("] [", "][")
    return "" if value is None else str(value).strip()


@contextmanager
def track_writer(
    file: TextIO, form: Form, footage: Footage | None = None, extras: Extras | None = None
) -> Iterator[WriteRows]:
    """Give a function that adds rows to a track file, which is whole once the block has ended."""
    extras = extras or {}
    header, count = (*COLUMNS, *extras, *LAST_COLUMNS), 0
    table = csv.writer(file, lineterminator="\n")
    footage_text = str(footage) if footage else None
    # The glimpses are long, so they go on the last row alone, which is held back for them.
    glimpses = footage and footage.glimpses
    held: list[Row] = []

    def put(row: Row, **more: str) -> None:
        nonlocal count
        fields = record(row, footage_text) | more
        for name, values in extras.items():
            fields[name] = sheet_cell(values[count]) if form == "csv" else values[count]
        if form == "csv":
            table.writerow(_cells(fields, header))
        elif form == "jsonl":
            file.write(json.dumps(fields) + "\n")
        else:
            file.write((",\n" if count else "\n") + json.dumps(fields))
        count += 1

    def write(rows: Iterable[Row]) -> None:
        for row in rows:
            held.append(row)
            if len(held) > 1 or not glimpses:
                put(held.pop(0))

    if form == "csv":
        table.writerow(map(sheet_cell, header))
    elif form == "json":
        file.write("[")
    try:
        yield write
    finally:
        for row in held:
            put(row, glimpses=str(glimpses))
        if form == "json":
            file.write("\n]\n")


def track_text(track: Track, form: Form = "csv", extras: Extras | None = None) -> str:
    text = io.StringIO()
    with track_writer(text, form, track.footage, extras) as write:
        write(track)
    return text.getvalue()


def write_track(track: Track, path: str | Path) -> None:
    """Write CSV, JSON or JSON Lines, as the suffix says."""
    write_text(Path(path), track_text(track, form_of(Path(path))))


def is_project(path: Path) -> bool:
    """Tell a project of the studio from a track file, either of which may end in .json."""
    if not path.is_file():
        return False
    with path.open("rb") as file:
        return bool(re.match(rb'(\xef\xbb\xbf)?\s*\{(?s:.*)"(format|video)"\s*:', file.read(4096)))


def read_records(
    path: Path, columns: tuple[str, ...], synonyms: Mapping[str, str]
) -> Iterator[Record]:
    """Read the rows of a table, or the objects of JSON or JSON Lines, whatever the file's name."""
    text = read_text(path)
    if not re.match(r"\s*(\[\s*[{\]]|\{)", text):
        yield from read_sheet(path, columns, text, synonyms)
        return
    try:
        if text.lstrip().startswith("["):
            entries = json.loads(text)
        else:
            lines = filter(str.strip, io.StringIO(text, newline=None))
            entries = json.loads(f"[{','.join(lines)}]")
    except (ValueError, RecursionError) as error:
        raise LockonError(f"{path} is neither JSON nor JSON Lines: {error}") from None
    for number, entry in enumerate(entries, 1):
        where = f"{path}, row {number}"
        names = column_names(list(entry), synonyms) if isinstance(entry, dict) else []
        if not set(names) >= set(columns):
            raise LockonError(f"{where} should be an object with the keys {', '.join(columns)}")
        yield Record(dict(zip(names, map(_as_cell, entry.values()), strict=True)), where, False)


def _outline(text: str) -> Mask:
    try:
        size, x, y, w, h, bits = text.split()
        bounds = int(x), int(y), int(w), int(h)
        return checked_outline(Mask(bounds, Footage.parse(size).size, base64.b64decode(bits)))
    except ValueError:
        raise LockonError("an outline is damaged") from None


def _row(line: Record) -> Row:
    status = line.text("status").lower()
    if status not in _STATUSES:
        raise LockonError(f"{line.where}: status is one of {', '.join(_STATUSES)}, not {status!r}")
    if not (id := line.id()):
        raise LockonError(f"{line.where} has no id")
    box = line.box() if status in ("given", "tracked") else None
    frame, time, score = line.frame(), line.number("time"), line.number("score")
    fields = frame, time, id, box, score, cast(Status, status)
    outline, candidates, reason = map(line.text, ("outline", "candidates", "reason"))
    # Notes of a user's own may stand in a column of that name.
    known = cast(Reason, reason.lower() if reason.lower() in _REASONS else "")
    corners = line.corners() if box else None
    if not (outline or candidates):
        return Row(*fields, reason=known, corners=corners)
    with line.blamed():
        others = tuple(map(Box.parse, filter(str.strip, candidates.split("]"))))
        return Row(*fields, _outline(outline) if outline else None, others, known, corners)


def read_track(path: str | Path) -> Track:
    """Read a track file: CSV as lockon or a spreadsheet saved it, JSON, or JSON Lines."""
    rows: dict[tuple[int, str], Row] = {}
    footage, footage_text, glimpses = None, "", None
    for line in read_records(Path(path), COLUMNS, {"width": "w", "height": "h"}):
        row = _row(line)
        earlier = rows.setdefault((row.frame, row.id), row)
        if earlier is not row and earlier != row:
            raise LockonError(
                f"{line.where}: target {row.id} has another row for frame {row.frame}"
            )
        if (text := line.text("footage").lower()) and text != footage_text:
            if footage:
                raise LockonError(f"{line.where} is of other footage than the rows above it")
            with line.blamed():
                footage, footage_text = Footage.parse(text), text
        if text := line.text("glimpses"):
            with line.blamed():
                glimpses = Glimpses.parse(text)
    if not rows:
        raise LockonError(f"{path} has no rows")
    return Track.of(rows.values(), footage and replace(footage, glimpses=glimpses))
