"""Reading the files of pinned commits from git repositories on disk. Nothing is downloaded."""

import hashlib
import os
import re
import subprocess
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from lockon.core.errors import LockonError

_LARGEST = 4 << 20
"""Files of this many bytes or more are never used, so that a partial clone is enough."""


class Commit:
    """The files of one commit, whatever is checked out. Close it when done."""

    def __init__(self, copies: Path, repository: str, commit: str) -> None:
        self.folder = copies / repository
        try:
            tree = self._git("ls-tree", "-r", "-z", commit)
        except LockonError as error:
            raise LockonError(f"the commit {commit} is needed, but {error}") from None
        # Asking for the size of a file that a partial clone lacks would make git fetch it.
        stored = self._git("cat-file", "--batch-all-objects", "--unordered", "--batch-check")
        rows = map(str.split, stored.decode().splitlines())
        small = {blob for blob, kind, size in rows if kind == "blob" and int(size) < _LARGEST}
        entries = re.findall(r"blob (\w+)\t([^\0]+)", tree.decode(errors="replace"))
        self.blobs = {path: blob for blob, path in entries if blob in small}
        self._reader = self._start("cat-file", "--batch")

    def read(self, path: str) -> bytes:
        requests, answers = self._reader.stdin, self._reader.stdout
        assert requests and answers
        requests.write(f"{self.blobs[path]}\n".encode())
        requests.flush()
        header = re.fullmatch(rb"\w+ blob (\d+)\n", answers.readline())
        content = answers.read(int(header[1]) + 1) if header else b""
        if not header or len(content) <= int(header[1]):
            raise LockonError(f"git cannot read {path} in {self.folder}: the copy is damaged")
        return content[:-1]

    def close(self) -> None:
        self._reader.communicate()

    def _start(self, *arguments: str) -> subprocess.Popen[bytes]:
        store = self.folder / ".git" if (self.folder / ".git").exists() else self.folder
        return subprocess.Popen(
            ["git", "--git-dir", store, *arguments],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            env=os.environ | {"GIT_ALLOW_PROTOCOL": ""},  # no protocol, so nothing is fetched
        )

    def _git(self, *arguments: str) -> bytes:
        git = self._start(*arguments)
        output, errors = git.communicate()
        if git.returncode:
            cause = errors.decode(errors="replace").strip().rpartition("\n")[2]
            raise LockonError(f"git cannot read {self.folder}: {cause}")
        return output


class Files:
    """One source's files, named ``owner/repository:path``. It notes each one that is read."""

    def __init__(self, commits: dict[str, Commit]) -> None:
        self._commits = commits
        self._digests: dict[str, str] = {}

    def __contains__(self, name: str) -> bool:
        repository, _, path = name.partition(":")
        return path in self._commits[repository].blobs

    def matching(self, pattern: str) -> dict[str, re.Match[str]]:
        """Find the files whose whole path matches, in order of name."""
        repository, _, expression = pattern.partition(":")
        matches = map(re.compile(expression).fullmatch, sorted(self._commits[repository].blobs))
        found = {f"{repository}:{match[0]}": match for match in matches if match}
        if not found:
            raise LockonError(f"no file matches {pattern}")
        return found

    def read(self, name: str) -> bytes:
        if name not in self:
            raise LockonError(f"there is no file {name}")
        repository, _, path = name.partition(":")
        content = self._commits[repository].read(path)
        self._digests[name] = hashlib.sha256(content).hexdigest()
        return content

    @contextmanager
    def on_disk(self, name: str) -> Iterator[Path]:
        """Give a temporary copy of a file, for readers that need a path."""
        with TemporaryDirectory() as folder:
            path = Path(folder, f"copy{Path(name).suffix}")
            path.write_bytes(self.read(name))
            yield path

    def sha256(self) -> str:
        """Digest the names and contents of the files that have been read."""
        lines = (f"{digest}  {name}\n" for name, digest in sorted(self._digests.items()))
        return hashlib.sha256("".join(lines).encode()).hexdigest()


@contextmanager
def open_files(copies: Path, commits: dict[str, str]) -> Iterator[Files]:
    """Open each repository's commit, or say how to clone those that ``copies`` lacks."""
    if missing := [repository for repository in commits if not (copies / repository).is_dir()]:
        clone = f"\n  git clone --bare --filter=blob:limit={_LARGEST} https://github.com"
        commands = (f'{clone}/{repository} "{copies / repository}"' for repository in missing)
        raise LockonError(f"it needs copies, which these commands make:{''.join(commands)}")
    with ExitStack() as stack:
        yield Files(
            {
                repository: stack.enter_context(closing(Commit(copies, repository, commit)))
                for repository, commit in commits.items()
            }
        )
