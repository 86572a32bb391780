"""Videos that are lists of other files: FFmpeg's concat scripts, and HLS."""

import os
import re
import shlex
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

_CONCAT, _HLS = b"ffconcat version 1.0", b"#EXTM3U"


def files_read(path: Path) -> list[Path]:
    """List a video's file and, if it is a playlist, the files that it leads to."""
    files, seen = [path], {path.resolve()}
    for file in files:
        for name in _named_in(file):
            member = file.parent / name.removeprefix("file:")
            if os.path.isfile(member) and member.resolve() not in seen:  # noqa: PTH113 (any name)
                seen.add(member.resolve())
                files.append(member)
    return files


def _named_in(path: Path) -> Iterator[str]:
    with path.open("rb") as file:
        start = file.read(len(_CONCAT))
    if not start.startswith((_CONCAT, _HLS)):
        return
    for line in map(os.fsdecode, path.read_bytes().splitlines()):
        if start == _CONCAT:
            with suppress(ValueError):  # a comment with a lone quote
                words = shlex.split(line)
                yield from words[1:2] if words[:1] == ["file"] else ()
        elif line.startswith("#"):
            yield from re.findall(r'URI="([^"]+)"', line)
        else:
            yield line.strip()
