"""What a track remembers of the footage that it was made on."""

import base64
import math
import re
from contextlib import suppress
from dataclasses import dataclass, field

from lockon.core.errors import LockonError
from lockon.core.geometry import Size

DIGEST_LENGTH, GLIMPSE_SIZE = 12, (16, 16)
_TEXT = re.compile(r"([1-9]\d{0,5})x([1-9]\d{0,5})(?:-([0-9a-f]+))?(?:-rate-(guessed|given))?")


@dataclass(frozen=True)
class Glimpses:
    """The number of frames, and a few of them in grey, each with its number."""

    length: int
    pictures: tuple[tuple[int, bytes], ...]

    @classmethod
    def parse(cls, text: str) -> "Glimpses":
        with suppress(ValueError):
            length, *rest = text.split()
            pictures = tuple(
                zip(map(int, rest[::2]), map(base64.b64decode, rest[1::2]), strict=True)
            )
            if all(n >= 0 and len(pixels) == math.prod(GLIMPSE_SIZE) for n, pixels in pictures):
                return cls(int(length), pictures)
        raise LockonError("glimpses is damaged; empty that cell")

    def __str__(self) -> str:
        pictures = (f"{n} {base64.b64encode(pixels).decode()}" for n, pixels in self.pictures)
        return " ".join([str(self.length), *pictures])


@dataclass(frozen=True)
class Footage:
    size: Size
    digest: str = ""
    """The start of the fingerprint of its files. A live source has none."""
    rate_guessed: bool = False
    """Whether it has no times of its own and was given no rate, so that times mean nothing."""
    rate_given: bool = False
    """Whether it is images whose rate the user gave, which may be the same as the guess."""
    glimpses: Glimpses | None = field(default=None, compare=False, repr=False)

    @classmethod
    def parse(cls, text: str) -> "Footage":
        match = _TEXT.fullmatch(text.lower())
        if not match:
            raise LockonError(f"footage should look like 640x480-3fa9c2d81b7e, not {text[:60]!r}")
        width, height, digest, rate = match.groups("")
        return cls((int(width), int(height)), digest, rate == "guessed", rate == "given")

    def __str__(self) -> str:
        size = f"{self.size[0]}x{self.size[1]}"
        rate = "rate-guessed" if self.rate_guessed else "rate-given" if self.rate_given else ""
        return "-".join(filter(None, (size, self.digest, rate)))
