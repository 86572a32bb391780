"""Digests that tell whether footage, a model or lockon's own code has changed."""

import hashlib
from collections.abc import Iterable
from functools import cache
from pathlib import Path

_SAMPLE = 1 << 20
_DECODING = ("core", "media"), ("av", "numpy", "pillow", "tifffile")
_TRACKING = (
    ("aligning", "motion", "planning", "runtime", "tracking", "tracks"),
    ("onnxruntime", "openvino", "scipy"),
)


def digest(*parts: object) -> str:
    return hashlib.sha256(repr(parts).encode()).hexdigest()


def of_footage(paths: Iterable[Path]) -> str:
    """Digest every file's size, and samples of the first, middle and last file.

    It survives a copy or a move. Stored files hold it, so it must never change.
    """
    files = list(paths)
    total = hashlib.sha256(repr([path.stat().st_size for path in files]).encode())
    for path in dict.fromkeys(files[:1] + files[len(files) // 2 :][:1] + files[-1:]):
        size = path.stat().st_size
        with path.open("rb") as file:
            for place in (0, size // 2, max(0, size - _SAMPLE)):
                file.seek(place)
                total.update(file.read(_SAMPLE))
    return total.hexdigest()


def of_decoding() -> str:
    """Digest the code that turns footage into frames."""
    return _of_code(*_DECODING)


def of_tracker(model: str | Path) -> str:
    """Digest a model's weights and settings, and all the code between footage and rows."""
    from lockon.runtime.model import fingerprint  # it loads ONNX Runtime

    return digest(fingerprint(model), of_decoding(), _of_code(*_TRACKING))


@cache
def _of_code(folders: tuple[str, ...], libraries: tuple[str, ...]) -> str:
    from importlib.metadata import distributions

    versions = [found.version for name in libraries for found in distributions(name=name)]
    package = Path(__file__).parents[1]
    files = [path for folder in folders for path in sorted((package / folder).rglob("*.py"))]
    return digest(*versions, *(path.read_bytes() for path in files))
