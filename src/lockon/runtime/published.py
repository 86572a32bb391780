"""Models whose weights someone else publishes: lockon ships their graphs, and fetches the rest.

Such a model's folder has no weights file. ``published.json`` says where the public tensors are,
and how each is rounded and laid into that file. ``remainder.xz`` has the file's other bytes. The
graphs and the finished weights are put together once, in a cache.
"""

import hashlib
import logging
import lzma
import os
import shutil
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path

import msgspec
import numpy as np

from lockon.core.errors import LockonError, missing_extra
from lockon.core.files import new_folder, writing

PUBLISHED, REMAINDER, WEIGHTS = "published.json", "remainder.xz", "weights.bin"
CACHE_VARIABLE = "LOCKON_CACHE"
_TENSORS = "model.safetensors"
_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Piece:
    """One tensor of the weights file, as made from a published one.

    Each step rounds in one way on every machine, so the file's hash can be checked.
    """

    tensor: str
    part: tuple[int, int] = (0, 1)
    """Which of how many equal runs of its rows."""
    factor: float = 1.0
    transposed: bool = False
    levels: int = 0
    """The whole number that the largest weight of each column or filter becomes; 0 keeps floats."""

    def of(self, tensor: np.ndarray) -> bytes:
        values = np.split(tensor, self.part[1])[self.part[0]] * np.float32(self.factor)
        if self.transposed:
            values = values.reshape(len(values), -1).T
        if self.levels:
            within = (0,) if values.ndim == 2 else tuple(range(1, values.ndim))
            largest = np.abs(values).max(within, keepdims=True)
            values = np.rint(values / (largest / self.levels + 1e-20)).astype(np.int8)
        return values.tobytes()


@dataclass(frozen=True)
class Published:
    repository: str
    revision: str
    size: int
    sha256: str
    weights_sha256: str
    pieces: dict[int, Piece]
    """By their offsets in the weights file."""

    @classmethod
    def read(cls, folder: Path) -> "Published":
        return msgspec.json.decode((folder / PUBLISHED).read_bytes(), type=cls)

    def __str__(self) -> str:
        return f"{self.repository} ({self.size / 1e6:.0f} MB) from huggingface.co"


def sha256_of(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def can_fetch() -> bool:
    return all(map(find_spec, ("huggingface_hub", "safetensors")))


def download(repository: str, revision: str) -> Path:
    """Get a public model's tensors from huggingface.co, or from the cache of its client."""
    from huggingface_hub import constants, hf_hub_download

    constants.HF_HUB_DISABLE_TELEMETRY = True
    try:
        return Path(hf_hub_download(repository, _TENSORS, revision=revision, token=False))
    except Exception as error:  # the client lets its transports' errors through
        raise LockonError(f"cannot download {repository} from huggingface.co: {error}") from None


def _home(folder: Path) -> Path:
    """Name a model's place in the cache."""
    from platformdirs import user_cache_path

    # Settings are no part of the name: they are read from the model's own folder.
    files = [folder / PUBLISHED, *sorted(folder.glob("*.onnx"))]
    digest = hashlib.sha256("".join(map(sha256_of, files)).encode()).hexdigest()
    return Path(os.environ.get(CACHE_VARIABLE) or user_cache_path("lockon")) / digest[:16]


def is_fetched(folder: Path) -> bool:
    return not (folder / PUBLISHED).exists() or (_home(folder) / WEIGHTS).exists()


def fetched(folder: Path, copy: Path | None = None) -> Path:
    """Give the folder from which a model's graphs run, and make it if need be.

    ``copy`` is the published file, or a folder that holds it, for a machine without a network.
    """
    from filelock import FileLock

    if not (folder / PUBLISHED).exists():
        return folder
    home = _home(folder)
    if (home / WEIGHTS).exists():
        return home
    if not can_fetch():
        raise missing_extra("steady", f"the model {folder.name}")
    with writing(home.parent):
        home.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(home.with_suffix(".lock")):  # workers that start together wait for one
            if not (home / WEIGHTS).exists():
                _assemble(folder, copy, home)
    return home


def _assemble(folder: Path, copy: Path | None, home: Path) -> None:
    from safetensors import safe_open

    published = Published.read(folder)
    source = _checked_copy(published, copy) if copy else _checked_download(published, folder.name)
    weights = bytearray(lzma.decompress((folder / REMAINDER).read_bytes()))
    with safe_open(source, "np") as tensors:
        for offset, piece in published.pieces.items():
            content = piece.of(tensors.get_tensor(piece.tensor))
            weights[offset : offset + len(content)] = content
    if hashlib.sha256(weights).hexdigest() != published.weights_sha256:
        raise LockonError(f"the files in {folder} do not belong together: install lockon again")
    with new_folder(home, "*") as scratch:
        for pattern in "*.onnx", "LICENSE", "NOTICE":
            for path in folder.glob(pattern):
                shutil.copyfile(path, scratch / path.name)
        (scratch / WEIGHTS).write_bytes(weights)


def _checked_copy(published: Published, copy: Path) -> Path:
    path = copy / _TENSORS if copy.is_dir() else copy
    if not path.is_file():
        raise LockonError(f"there is no {path}")
    if sha256_of(path) != published.sha256:
        raise LockonError(
            f"{path} is not the {_TENSORS} of {published.repository} at {published.revision}: "
            "its SHA-256 differs"
        )
    return path


def _checked_download(published: Published, name: str) -> Path:
    _log.warning("%s needs %s, once", name, published)
    try:
        path = download(published.repository, published.revision)
    except LockonError as error:
        raise LockonError(
            f"{error}\nWithout a network, bring its {_TENSORS} and run: lockon fetch --from FOLDER"
        ) from None
    if sha256_of(path) != published.sha256:
        path.resolve().unlink()  # or the client would serve it again
        path.unlink(missing_ok=True)
        raise LockonError(f"the download of {published.repository} was damaged: try again")
    return path
