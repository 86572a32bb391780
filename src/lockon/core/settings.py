"""Frozen dataclasses from the tables of TOML and JSON files."""

from dataclasses import fields, is_dataclass
from typing import Any, TypeVar

import msgspec

from lockon.core.errors import LockonError

T = TypeVar("T")


def build(kind: type[T], table: Any, where: str) -> T:
    """Make ``kind`` from a table. The error names an unknown key or a value of the wrong type."""
    try:
        built = msgspec.convert(table, kind)
    except msgspec.ValidationError as error:
        raise LockonError(f"{where}: {error}".replace("$.", "")) from None
    _refuse_unknown(table, built, where)
    return built


def _refuse_unknown(given: Any, kept: Any, where: str) -> None:
    """msgspec passes over the keys that a dataclass lacks, which would hide a misspelling.

    A class's pattern ``retired`` matches the keys that files from earlier releases still have.
    """
    if isinstance(given, dict) and (is_dataclass(kept) or isinstance(kept, dict)):
        retired = getattr(kept, "retired", None)
        known = (
            kept
            if isinstance(kept, dict)
            else {f.name: getattr(kept, f.name) for f in fields(kept)}
        )
        for key, value in given.items():
            if key in known:
                _refuse_unknown(value, known[key], f"{where}: {key}")
            elif not (retired and retired.fullmatch(key)):
                raise LockonError(f"{where} has no setting {key!r}; it has {', '.join(known)}")
    elif isinstance(given, list) and isinstance(kept, list | tuple):
        for entry, kept_entry in zip(given, kept, strict=False):
            _refuse_unknown(entry, kept_entry, where)
