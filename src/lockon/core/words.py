"""Numbers in messages."""

from collections.abc import Iterable


def counted(number: int, noun: str) -> str:
    return f"{number} {noun}" if number == 1 else f"{number} {noun}s"


def listed(spans: Iterable[tuple[int, int]]) -> str:
    """Spell stretches, given by their first and last frames, as 3, 7-12."""
    return ", ".join(f"{first}-{last}" if last > first else str(first) for first, last in spans)
