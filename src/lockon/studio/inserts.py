"""The artwork that the page has sent, and its preview."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import BinaryIO

import numpy as np

from lockon.core.errors import LockonError
from lockon.core.files import writing
from lockon.core.geometry import Floats, bulges
from lockon.exports.editing.artwork import Artwork
from lockon.exports.editing.layers import Layer, layer_of
from lockon.exports.editing.pins import corners_within, time_into
from lockon.studio.editor import Editor
from lockon.tracks.table import Row


class Inserts:
    """Copies are kept beside the project, since exports for Blender and MLT name them."""

    def __init__(self, editor: Editor) -> None:
        self._editor, self._lock = editor, threading.Lock()
        self._folder = editor.document.path.with_suffix(".artwork")
        self._artwork: Artwork | None = None
        if copies := [path for path in self._folder.glob("*") if path.is_file()]:
            with suppress(LockonError):  # the page then asks for one
                self._artwork = Artwork(max(copies, key=lambda path: path.stat().st_mtime))

    @property
    def path(self) -> Path | None:
        return self._artwork.path if self._artwork else None

    def close(self) -> None:
        with self._lock:
            if self._artwork:
                self._artwork.close()

    @contextmanager
    def receiving(self, name: str) -> Iterator[BinaryIO]:
        """Give a file that will replace the artwork, unless it is no picture or video."""
        if name != Path(name).name or name in ("", "..") or "\0" in name:
            raise LockonError(f"{name!r} is not the name of a file")
        path = self._folder / name
        with writing(path), TemporaryDirectory(".lockon-part", ".", path.parent.parent) as folder:
            scratch = Path(folder, name)
            with scratch.open("wb") as file:
                yield file
            try:
                Artwork(scratch).close()
            except LockonError as error:
                raise LockonError(str(error).replace(str(scratch), name)) from None
            self._folder.mkdir(exist_ok=True)
            self.close()
            scratch.replace(path)
        self._artwork = Artwork(path)

    def layer(self, key: int, rows: dict[str, Row], dragged: Floats | None) -> Layer | None:
        """Give the insert on one target of a frame's ``rows``, or on corners that are being moved.

        A box is taken as it was tracked: steadying it needs the whole clip.
        """
        target, video = self._editor.project.targets.get(key), self._editor.recording
        row = rows.get(str(key))
        if not (self._artwork and target and row and row.found and row.box):
            return None
        if row.corners:
            corners = np.reshape(row.corners if dragged is None else dragged, (4, 2))
        else:
            box = np.reshape(row.box.polygon, (4, 2))
            corners = corners_within(box, self._artwork.size) @ box
        if bulges(corners).min() <= 0:
            return None
        first = target.track.frames[target.track.found].min(initial=row.frame)
        with self._lock:
            picture = self._artwork.at(time_into(video, first, row.frame))
        in_front = [other.outline for other in rows.values() if other.outline and other is not row]
        return layer_of(picture, corners, video.size, in_front)
