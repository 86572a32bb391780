"""The video that is open in the studio, and the others that the page may open in its place."""

import os
import secrets
import threading
from contextlib import ExitStack, closing
from pathlib import Path

from natsort import os_sorted

from lockon.core.errors import LockonError
from lockon.media.folder import TIFF_SUFFIXES
from lockon.media.video import VIDEO_SUFFIXES
from lockon.runtime.model import MODELS, locate
from lockon.runtime.published import Published, can_fetch, is_fetched
from lockon.studio.downloads import Downloads
from lockon.studio.editor import editing
from lockon.studio.finds import Finds
from lockon.studio.inserts import Inserts
from lockon.studio.measurements import Measurements
from lockon.tracking.tracker import OUTLINER, MultiTracker


class OpenVideo:
    """One video with its project, its measurements, its artwork and its downloads."""

    def __init__(
        self, video: Path, project: Path | None, tracker: MultiTracker, fps: float | None
    ) -> None:
        self.video, self.id = video.absolute(), secrets.token_hex(8)
        with ExitStack() as stack:
            self.editor = stack.enter_context(editing(video, project, tracker, fps))
            self.measurements = stack.enter_context(closing(Measurements(self.editor)))
            self.downloads = stack.enter_context(closing(Downloads(self.editor, self.measurements)))
            self.inserts = stack.enter_context(closing(Inserts(self.editor)))
            self.finds = stack.enter_context(closing(Finds(self.editor)))
            self._resources = stack.pop_all()

    def close(self) -> None:
        self._resources.close()


class Workspace:
    """The page may open only the videos in the folder of the one that the command named."""

    def __init__(
        self, video: Path, project: Path | None, tracker: MultiTracker, fps: float | None = None
    ) -> None:
        self._tracker, self._first = tracker, Path(os.path.abspath(video))  # noqa: PTH100 (a link stays in its own folder)
        self._options = project, fps
        self.current = OpenVideo(self._first, project, tracker, fps)
        self.changing = threading.Lock()
        """Held for each of the page's changes, which come in on several threads."""

    def close(self) -> None:
        self.current.close()

    def videos(self) -> list[str]:
        try:
            beside = [
                path.name
                for path in self._first.parent.iterdir()
                if path.suffix.lower() in VIDEO_SUFFIXES | TIFF_SUFFIXES
                and not path.name.startswith(".")
                and path.is_file()
            ]
        except OSError:
            beside = []
        return os_sorted({self._first.name, *beside})

    def models(self) -> list[str]:
        """Give the installed models, and the one that the command named."""
        names = [*filter(_is_installed, MODELS), str(self._tracker.model.name)]
        return list(dict.fromkeys(names))

    def open(self, name: str) -> None:
        """Open another video. If that fails, the current one stays open."""
        if name not in self.videos():
            raise LockonError(f"there is no video {name} beside {self._first.name}")
        video = self._first.parent / name
        if video != self.current.video:
            project, fps = self._options if video == self._first else (None, None)
            earlier, self.current = self.current, OpenVideo(video, project, self._tracker, fps)
            earlier.close()


def _is_installed(model: str) -> bool:
    try:
        return is_fetched(locate(model)) or can_fetch()
    except LockonError:
        return False


def download_question() -> str | None:
    """What the page asks before its first outline, if that would download the model."""
    folder = locate(OUTLINER)
    if is_fetched(folder) or not can_fetch():
        return None
    return f"Outlines need the model {OUTLINER}. Download {Published.read(folder)}, once?"
