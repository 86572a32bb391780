"""The open project and its file, shared by the threads that edit, track and answer the page."""

import secrets
import threading
import time
from dataclasses import replace
from pathlib import Path

from lockon.projects.file import TrackEncoder, VideoReference, save_project
from lockon.projects.project import Project

_SAVE_SECONDS = 1.0
_LARGEST_SAVING_SHARE = 0.1
"""A project so large that saving would take more of the time than this is saved less often."""


class Document:
    """Hold ``lock`` from reading ``project`` until a change that is based on it has been made."""

    def __init__(self, project: Project, video: VideoReference, path: Path) -> None:
        self.project, self.video, self.path = project, video, path
        self.lock = threading.RLock()
        self.revision = secrets.token_hex(8)
        """New with each edit, so that a page which has missed one can be told."""
        self.news: list[tuple[int, int, int]] = []
        """The target's key and the first and last frame of each batch of rows in this revision."""
        self._next_save, self._encoder = 0.0, TrackEncoder()

    @property
    def version(self) -> tuple[str, int]:
        """Changes with every edit and every tracked row."""
        with self.lock:
            return self.revision, len(self.news)

    def edit(self, project: Project) -> None:
        """Save first, so that the page never shows an edit that the file lacks."""
        with self.lock:
            project = replace(project, stopped=self.project.stopped)
            save_project(project, self.video, self.path, self._encoder)
            self.project, self.revision, self.news = project, secrets.token_hex(8), []

    def save(self) -> None:
        with self.lock:
            began = time.monotonic()
            save_project(self.project, self.video, self.path, self._encoder)
            took = time.monotonic() - began
            self._next_save = began + max(_SAVE_SECONDS, took / _LARGEST_SAVING_SHARE)

    def save_if_due(self) -> None:
        if time.monotonic() >= self._next_save:
            self.save()
