"""Using the studio's page as a person does, on a 320x240 video."""

import io

import numpy as np
from PIL import Image
from playwright.sync_api import expect

from lockon import Row
from lockon.core.prompt import Prompt
from lockon.media.drawing import COLOURS
from lockon.projects.project import Project, Target
from lockon.tracks.track import Track

expect.set_options(timeout=30_000)


def on_screen(page, x, y):
    """Where a pixel of the 320x240 video is, when it fits the stage."""
    stage = page.locator("#stage").bounding_box()
    scale = min(stage["width"] / 320, stage["height"] / 240)
    return np.array(
        [
            stage["x"] + stage["width"] / 2 + (x - 160) * scale,
            stage["y"] + stage["height"] / 2 + (y - 120) * scale,
        ]
    )


def on_stage(page):
    stage = page.locator("#stage").bounding_box()
    return np.array([stage["x"], stage["y"]])


def drag(page, start, end, saved=True):
    page.mouse.move(*start)
    page.mouse.down()
    page.mouse.move(*end, steps=3)
    if not saved:
        return page.mouse.up()
    with page.expect_response("**/change"):
        page.mouse.up()


def draw(page, box):
    drag(page, on_screen(page, *box.corners[:2]), on_screen(page, *box.corners[2:]))
    expect(page.locator("#hint")).not_to_contain_text("Selecting")


def busy(state):
    return state["job"] and state["job"]["running"]


def press(page, key):
    with page.expect_response("**/change"):
        page.keyboard.press(key)
    settle(page)


def settle(page):
    """Wait until the page has had an answer to all that it asked, and tracking is idle."""
    with page.expect_response(lambda answer: "/state" in answer.url and not busy(answer.json())):
        pass
    expect(page.locator("#idle")).to_be_visible()


def go_to(page, frame):
    page.locator("#frame").fill(str(frame))
    page.keyboard.press("Enter")
    expect(page.locator("#stage")).to_have_attribute("data-frame", str(frame))


def exported(page, format="csv"):
    page.locator("#format").select_option(format)
    with page.expect_download() as download:
        page.locator("#export").click()
    return download.value.path()


def names(editor):
    return [target.name for target in editor.project.targets.values()]


def add_targets(page, editor, *boxes):
    for box in boxes:
        editor.add(0, Prompt.of(box))
    settle(page)


def pixels(page):
    return np.asarray(Image.open(io.BytesIO(page.locator("#stage").screenshot())).convert("RGB"))


def click(page, point, **options):
    with page.expect_response("**/change"):
        page.mouse.click(*on_screen(page, *point), **options)


def shows_frame(page, frame):
    expect(page.locator("#stage")).to_have_attribute("data-frame", str(frame))


def stored(editor, *targets):
    """Give an editor targets as if they had been tracked, so that no test rests on a score.

    Each is a list with a box, None for lost, or the fields of a row, for every frame from 0. Its
    marks are the rows that are given, or else the first.
    """
    made, times = {}, editor.recording.times
    for key, entries in enumerate(targets, 1):
        fields = [entry if isinstance(entry, dict) else {"box": entry} for entry in entries]
        if not any(each.get("status") == "given" for each in fields):
            fields[0] |= {"status": "given", "score": 1.0}
        usual = {
            True: {"score": 0.95, "status": "tracked"},
            False: {"score": 0.1, "status": "lost"},
        }
        track = Track.of(
            Row(frame, times[frame], str(key), **usual[bool(each["box"])] | each)
            for frame, each in enumerate(fields)
        )
        marks = {row.frame: Prompt(row.box) for row in track if row.status == "given"}
        described = key, f"target {key}", COLOURS[(key - 1) % len(COLOURS)], None
        made[key] = Target(*described, marks, track, np.zeros(len(times), bool))
    editor.document.edit(Project(made))
    editor.undo_steps.clear()
