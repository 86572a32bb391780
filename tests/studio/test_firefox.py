"""The studio's main path in Firefox."""

import os
import shutil
from contextlib import closing

import pytest
from footage import follows, walk
from marionette_driver import By, Wait
from marionette_driver.marionette import Marionette

from lockon import MultiTracker
from lockon.studio.routes import studio_routes
from lockon.studio.server import serving
from lockon.studio.workspace import Workspace
from lockon.tracks.file import read_track

BOXES = walk()[1]


@pytest.fixture
def firefox(tmp_path):
    path = shutil.which("firefox-esr") or shutil.which("firefox")
    if not path and not os.environ.get("CI"):
        pytest.skip("needs Firefox on the PATH")
    prefs = {"browser.download.folderList": 2, "browser.download.dir": str(tmp_path)}
    # Port 0 lets Firefox choose a free one.
    places = {"workspace": str(tmp_path), "gecko_log": str(tmp_path / "gecko.log")}
    browser = Marionette(bin=path, port=0, headless=True, prefs=prefs, **places)
    try:
        browser.start_session()
        browser.set_window_rect(width=1366, height=768)
        yield browser
    finally:
        browser.cleanup()


def test_draw_track_correct_and_export(firefox, clip, model, tmp_path):
    def element(id):
        return firefox.find_element(By.ID, id)

    def until(condition):
        Wait(firefox, timeout=60, interval=0.05).until(lambda _: condition())

    def drag(start, end):
        stage = element("stage")
        scale = min(stage.rect["width"] / 320, stage.rect["height"] / 240)
        first, last = (
            (round((x - 160) * scale), round((y - 120) * scale)) for x, y in (start, end)
        )
        mouse = firefox.actions.sequence("pointer", "mouse", {"pointerType": "mouse"})
        mouse.pointer_move(*first, origin=stage).pointer_down()
        mouse.pointer_move(*last, origin=stage).pointer_up().perform()

    with (
        closing(Workspace(clip, None, MultiTracker(model))) as workspace,
        serving(studio_routes(workspace), browser=False) as url,
    ):
        editor = workspace.current.editor
        firefox.navigate(url)
        until(lambda: element("stage").get_attribute("data-frame") == "0")
        drag(BOXES[0].corners[:2], BOXES[0].corners[2:])
        until(lambda: "Track forward" in element("hint").text)
        element("forward").click()
        until(lambda: element("stage").get_attribute("data-frame") == "11")
        until(element("idle").is_displayed)
        drag(BOXES[11].grown(1.6).corners[:2], BOXES[11].corners[2:])
        until(lambda: 11 in editor.target(1).marks and not editor.tracking.active)
        element("export").click()
        table = tmp_path / "clip-csv.csv"
        until(lambda: table.exists() and table.stat().st_size)
    rows = read_track(table)
    assert [row.frame for row in rows if row.status == "given"] == [0, 11]
    assert rows[0].box == pytest.approx(BOXES[0], abs=1) and follows(rows, BOXES, 0.4)
