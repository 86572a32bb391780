"""The errors that lockon raises for bad input. Their text is written for the user."""

from collections.abc import Iterator
from contextlib import contextmanager


class LockonError(Exception):
    """Input that lockon cannot work with; the message names the cause."""


class DamagedVideoError(LockonError):
    """A source that gave good frames and then broke off."""


def missing_extra(extra: str, purpose: str) -> LockonError:
    return LockonError(
        f'{purpose} needs the {extra} extra: in lockon\'s folder, run pip install ".[{extra}]"'
    )


@contextmanager
def blamed(place: str) -> Iterator[None]:
    """Put a place, such as a line of a file, before any error that the block raises."""
    try:
        yield
    except LockonError as error:
        if not place:
            raise
        raise LockonError(f"{place}: {error}") from None
