"""What a track remembers of the footage that it was made on."""

import re
from dataclasses import dataclass

from lockon.core.errors import LockonError
from lockon.core.geometry import Size

DIGEST_LENGTH = 12
_TEXT = re.compile(r"([1-9]\d{0,5})x([1-9]\d{0,5})(?:-([0-9a-f]+))?(?:-rate-(guessed|given))?")


@dataclass(frozen=True)
class Footage:
    size: Size
    digest: str = ""
    """The start of the fingerprint of its files. A live source has none."""
    rate_guessed: bool = False
    """Whether it has no times of its own and was given no rate, so that times mean nothing."""
    rate_given: bool = False
    """Whether it is images whose rate the user gave, which may be the same as the guess."""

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
