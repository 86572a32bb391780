import threading
from contextlib import ExitStack, closing

import pytest
from playwright.sync_api import expect

from lockon import MultiTracker
from lockon.planning import lookahead
from lockon.runtime.model import locate
from lockon.runtime.published import fetched
from lockon.studio import tracking
from lockon.studio.job import Job
from lockon.studio.routes import studio_routes
from lockon.studio.server import serving
from lockon.studio.workspace import Workspace


class Throttle:
    """Lets the studio's tracking read a set number of frames, so that no test depends on timing."""

    def __init__(self):
        self.allowed, self.parked = 0, threading.Event()

    def advance(self, editor, frames=10**6):
        self.settle(editor)
        if editor.tracking.active and frames:
            self.allowed = frames
            self.parked.clear()
            editor.tracking.job.pause(False)
            self.settle(editor)
        self.allowed = 0
        assert not (editor.tracking.job and editor.tracking.job.error)

    def settle(self, editor):
        while editor.tracking.active and not self.parked.wait(0.002):
            pass


@pytest.fixture(autouse=True, scope="session")
def outliner():
    """Or the page would ask whether to download it."""
    fetched(locate("steady"))


@pytest.fixture
def throttle(monkeypatch):
    throttle, report = Throttle(), Job.report

    def throttled(job, share, frame=None):
        if job.kind == "tracking":
            throttle.allowed -= 1
            if throttle.allowed <= 0:
                job.pause(True)
                throttle.parked.set()
        try:
            report(job, share, frame)
        finally:
            if job.cancelled and job.kind == "tracking":
                throttle.parked.clear()

    monkeypatch.setattr(Job, "report", throttled)
    monkeypatch.setattr(tracking, "_DELIVERY_SECONDS", 0)
    monkeypatch.setattr(lookahead, "REMEMBERED", 4)  # so that a short clip can be stopped midway
    return throttle


@pytest.fixture
def served(page, model):
    """Opens a video in a studio in this process, which is quicker, and gives its editor."""
    with ExitStack() as stack:

        def serve(video, prepare=lambda editor: None):
            page.goto("about:blank")
            stack.close()
            workspace = stack.enter_context(closing(Workspace(video, None, MultiTracker(model))))
            prepare(workspace.current.editor)
            page.goto(stack.enter_context(serving(studio_routes(workspace), browser=False)))
            expect(page.locator("#stage")).to_have_attribute("data-frame", "0")
            return workspace.current.editor

        yield serve
        page.goto("about:blank")
