"""Writing outputs so that nothing is lost.

An output is made under a hidden scratch name, and takes its place once it is whole. Its writer
holds a lock beside it, which keeps other runs off it. The system frees the lock of a process that
is killed, and that is how a later run knows that scratch files are left over.
"""

import hashlib
import os
import secrets
import shutil
import sys
import threading
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from itertools import count
from pathlib import Path
from typing import TextIO

from lockon.core.errors import LockonError

_LOCK, _SCRATCH = ".lockon-lock", ".lockon-part"
_PATIENCE = 1.0
"""The seconds to wait for another writer, which is enough for one of a small file."""


@dataclass
class Output:
    """A path that this thread alone may write."""

    path: Path
    scratch: Path
    destination: Path
    """Where the scratch file goes when it is done."""

    def mark_partial(self) -> None:
        """Say that the work was cut short, so that it goes beside an earlier output."""
        if self.path.is_file() or (self.path.is_dir() and any(self.path.iterdir())):
            self.destination = free_name(self.path, "partial")


class _Claims(threading.local):
    def __init__(self) -> None:
        self.outputs: dict[Path, Output] = {}


_claims = _Claims()


def free_name(path: Path, label: str) -> Path:
    """Find a name beside ``path`` that nothing has, such as track.partial.csv."""
    labels = (label if number == 1 else f"{label}-{number}" for number in count(1))
    names = (path.with_name(f"{path.stem}.{label}{path.suffix}") for label in labels)
    return next(name for name in names if not os.path.lexists(name))


def is_stream(path: Path) -> bool:
    """Tell a device or a pipe, which is written in place and never replaced."""
    return path.exists() and not path.is_file() and not path.is_dir()


@contextmanager
def writing(place: Path | str) -> Iterator[None]:
    """Name ``place`` in any error of the system's, since a full disk names none."""
    try:
        yield
    except OSError as error:
        raise cannot_write(place, error) from None


@contextmanager
def standard_output() -> Iterator[TextIO]:
    try:
        yield sys.stdout
    except OSError as error:
        # Python would try to write what is still buffered as it exits, and print a traceback.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        raise cannot_write("standard output", error) from None


def print_whole(text: str) -> None:
    """Write to standard output in UTF-8. Unbuffered, it may take only a part at a time."""
    with standard_output() as file:
        rest = memoryview(text.encode())
        while rest:
            rest = rest[file.buffer.write(rest) :]
        file.flush()


def cannot_write(path: Path | str, error: OSError) -> LockonError:
    return LockonError(f"cannot write {path}: {error.strerror or error}")


@contextmanager
def _locked(lock: Path, patience: float) -> Iterator[None]:
    """Hold a lock, or raise TimeoutError. No lock file stays behind."""
    from filelock import FileLock

    with FileLock(lock, timeout=patience):
        try:
            yield
        finally:
            with suppress(OSError):  # Windows removes the file on release
                lock.unlink()


def _remove(path: Path) -> None:
    if path.is_dir() and not path.is_symlink():
        shutil.rmtree(path)
    else:
        path.unlink(missing_ok=True)


@contextmanager
def claim(path: Path) -> Iterator[Output]:
    """Keep other runs from writing ``path``. A claim inside a claim gives the same output."""
    if is_stream(path):
        yield Output(path, path, path)
        return
    path = path.resolve()
    if path in _claims.outputs:
        yield _claims.outputs[path]
        return
    hidden = f".{path.stem[:40]}.{hashlib.sha256(os.fsencode(path.name)).hexdigest()[:8]}"
    output = Output(path, path.with_name(f"{hidden}{_SCRATCH}{path.suffix}"), path)
    with ExitStack() as stack:
        try:
            path.parent.stat()  # the lock would make a missing folder
            stack.enter_context(_locked(path.with_name(hidden + _LOCK), _PATIENCE))
            _remove(output.scratch)
        except TimeoutError:
            raise LockonError(f"another run is writing {path}") from None
        except OSError as error:
            raise cannot_write(path, error) from None
        stack.callback(_claims.outputs.pop, path)
        _claims.outputs[path] = output
        yield output


def clear_leftovers(folder: Path) -> None:
    """Remove the scratch files of runs that were killed while they wrote in ``folder``."""
    for lock in list(folder.glob(f".*{_LOCK}")):
        with suppress(OSError), _locked(lock, 0):
            scratch = lock.name.removesuffix(_LOCK) + _SCRATCH
            for path in list(folder.iterdir()):
                if path.name.startswith(scratch):
                    _remove(path)


@contextmanager
def _scratch(output: Output) -> Iterator[Path]:
    """Remove the scratch path if the block fails, and name the output in errors about it."""
    try:
        yield output.scratch
    except BaseException as error:
        _remove(output.scratch)
        if isinstance(error, OSError) and _SCRATCH in str(error.filename or _SCRATCH):
            raise cannot_write(output.path, error) from None
        raise


@contextmanager
def replacing(path: Path, keep: bool = True) -> Iterator[Path]:
    """Give a scratch path that takes the place of ``path`` only if the block ends well.

    Windows does not replace a file that is open in another program. With ``keep``, the new file
    then gets another name, which the error gives.
    """
    if is_stream(path):
        yield path
        return
    with claim(path) as output:
        with _scratch(output) as scratch:
            yield scratch
            with scratch.open("rb+") as written:
                os.fsync(written.fileno())
            if output.path.is_file():
                scratch.chmod(output.path.stat().st_mode)
        try:
            scratch.replace(output.destination)
        except OSError as error:
            if not keep:
                scratch.unlink()
                raise cannot_write(output.path, error) from None
            kept = scratch
            with suppress(OSError):
                kept = scratch.rename(free_name(output.path, "new"))
            raise LockonError(
                f"cannot replace {output.path}: {error.strerror or error}. Is it open in another "
                f"program? The new one is {kept}"
            ) from None


def write_text(path: Path, text: str) -> None:
    with replacing(path, keep=False) as scratch:
        scratch.write_text(text, encoding="utf-8", newline="")


@contextmanager
def new_folder(path: Path, replaces: str | None = None) -> Iterator[Path]:
    """Give a scratch folder whose content appears at ``path`` only if the block ends well.

    ``path`` must be new or empty, or hold only files that match the pattern ``replaces``.
    """
    with claim(path) as output:
        clear_leftovers(output.path.parent)
        earlier = list(path.iterdir()) if path.is_dir() else []
        foreign = any(not (replaces and entry.match(replaces)) for entry in earlier)
        if foreign or (path.exists() and not path.is_dir()):
            raise LockonError(f"{path} exists: this needs a new or empty folder")
        with _scratch(output) as scratch:
            scratch.mkdir()
            yield scratch
            if not output.destination.exists():
                scratch.rename(output.destination)
                return
            # The folder itself stays: it may be a mount, or the working directory.
            for entry in earlier:
                entry.unlink()
            for entry in list(scratch.iterdir()):
                shutil.move(entry, output.destination)
            scratch.rmdir()


def check_outputs(
    outputs: Iterable[Path | None], inputs: Iterable[Path | None], overwrite: bool
) -> None:
    """Refuse, before any work is done, outputs that could not or should not be written."""
    existing = [path for path in inputs if path and path.exists()]
    seen = set()
    for path in filter(None, outputs):
        if path.resolve() in seen:
            raise LockonError(f"{path} is named for two outputs")
        seen.add(path.resolve())
        if path.is_dir():
            raise LockonError(f"cannot write {path}: it is a folder")
        if path.exists() and any(path.samefile(source) for source in existing):
            raise LockonError(f"{path} is an input, and an output never replaces one")
        if path.is_file() and not overwrite:
            raise LockonError(f"{path} exists; add --overwrite to replace it")
        if not is_stream(path):
            try:
                probe = path.resolve().with_name(f".{secrets.token_hex(4)}")
                probe.touch()
                probe.unlink()
            except OSError as error:
                raise cannot_write(path, error) from None


@contextmanager
def claiming(
    outputs: Iterable[Path | None], inputs: Iterable[Path | None], overwrite: bool
) -> Iterator[None]:
    """Check a command's outputs, and keep other runs off them until the block ends."""
    paths, inputs = list(filter(None, outputs)), list(inputs)
    check_outputs(paths, inputs, overwrite)
    files = [path for path in paths if not is_stream(path)]
    for folder in {path.resolve().parent for path in files}:
        clear_leftovers(folder)
    with ExitStack() as stack:
        for path in files:
            stack.enter_context(claim(path))
        check_outputs(files, (), overwrite)  # the run that this one waited for may have made them
        yield
