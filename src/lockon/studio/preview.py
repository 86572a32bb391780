"""`lockon track --show`: the studio's page, showing the newest frame of a run."""

import base64
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

from fastapi import APIRouter
from PIL import Image

from lockon.core.errors import LockonError
from lockon.media.drawing import COLOURS
from lockon.media.source import Frame, Recording, Source
from lockon.studio.frames import jpeg
from lockon.studio.server import serving
from lockon.studio.views import outline_picture
from lockon.tracks.file import record
from lockon.tracks.table import Row

_OPENING_SECONDS = 20.0
"""How long a browser is given to open the page."""
_FAREWELL_SECONDS = 2.0
"""How long the server waits for an open page to hear how the run ended."""


class _Preview:
    def __init__(self, source: Source) -> None:
        self._source = source
        self._newest: tuple[Frame, list[Row]] | None = None
        self._colours: dict[str, str] = {}
        self._opens_by = time.monotonic() + _OPENING_SECONDS
        self._due = 0.0
        self._ending: str | None = None
        self._opened, self._told = threading.Event(), threading.Event()

    def watch(self, frame: Frame, rows: list[Row]) -> None:
        earlier, self._newest = self._newest, (frame, rows)
        if not isinstance(self._source, Recording):
            return
        if earlier is None:
            self.wait_for_page()
        elif abs(frame.index - earlier[0].index) == 1:
            self._due += self._source.playback_time(abs(frame.time - earlier[0].time))
        self._due = max(self._due, time.monotonic())
        time.sleep(max(0, self._due - time.monotonic()))

    def wait_for_page(self) -> None:
        self._opened.wait(max(0, self._opens_by - time.monotonic()))

    def end(self, ending: str) -> None:
        self._ending = ending
        if self._opened.is_set():
            self._told.wait(_FAREWELL_SECONDS)

    def video(self) -> dict[str, Any]:
        return {"name": Path(self._source.name).name, "size": self._source.size, "preview": True}

    def news(self, after: int = -1) -> dict[str, Any]:
        self._opened.set()
        news: dict[str, Any] = {"ending": self._ending, "status": self._source.status}
        if news["ending"]:
            self._told.set()
        if self._newest and self._newest[0].index != after:
            frame, rows = self._newest
            colours = self._colours
            for row in rows:
                colours.setdefault(row.id, COLOURS[len(colours) % len(COLOURS)])
            news["newest"] = {
                "frame": frame.index,
                "time": frame.time,
                "rows": [record(replace(row, outline=None)) for row in rows],
                "colours": colours,
                "outlines": {
                    row.id: outline_picture(row.outline, colours[row.id])
                    for row in rows
                    if row.outline
                },
                "jpeg": base64.b64encode(jpeg(Image.fromarray(frame.rgb()))),
            }
        return news


@contextmanager
def previewing(
    source: Source, announce: Callable[[str], None], browser: bool = True
) -> Iterator[Callable[[Frame, list[Row]], None]]:
    """Give a function to call with each frame, which holds a recording to its own pace.

    A recording waits at its first frame for the page, which is told how the block ended.
    """
    preview, routes = _Preview(source), APIRouter()
    routes.get("/video")(preview.video)
    routes.get("/news")(preview.news)
    with serving(routes, browser=browser) as url:
        announce(url)
        try:
            yield preview.watch
        except (LockonError, OSError) as error:
            preview.end(f"Tracking failed: {error}")
            raise
        except BaseException:
            preview.end("Tracking was stopped before the end.")
            raise
        preview.wait_for_page()
        preview.end("Tracking has ended.")
