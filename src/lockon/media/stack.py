"""A stack on disk, so that going backwards a long way takes no more memory than a short way."""

import os
import pickle
import struct
from contextlib import suppress
from tempfile import SpooledTemporaryFile, gettempdir
from typing import Generic, TypeVar

from lockon.core.files import writing

T = TypeVar("T")
_LENGTH = struct.Struct("<Q")
_IN_MEMORY = 1 << 20


class DiskStack(Generic[T]):
    """Each item is stored before its length, so that the file can be read from its end."""

    def __init__(self) -> None:
        self._file = SpooledTemporaryFile(_IN_MEMORY)  # noqa: SIM115 (closed by close)

    def __bool__(self) -> bool:
        return self._file.tell() > 0

    def push(self, item: T) -> None:
        start = self._file.tell()
        with writing(f"a temporary file in {gettempdir()}"):
            pickle.dump(item, self._file, pickle.HIGHEST_PROTOCOL)  # which copies no arrays
            self._file.write(_LENGTH.pack(self._file.tell() - start))
            self._file.flush()

    def pop(self) -> T:
        self._file.seek(-_LENGTH.size, os.SEEK_CUR)
        (length,) = _LENGTH.unpack(self._file.read(_LENGTH.size))
        start = self._file.seek(-_LENGTH.size - length, os.SEEK_CUR)
        item: T = pickle.load(self._file)
        self._file.seek(start)
        return item

    def close(self) -> None:
        with suppress(OSError):  # what a full disk left unwritten is no longer wanted
            self._file.close()
