"""The answers of measuring, on the page."""

import csv

import numpy as np
import pytest
from driving import drag, exported, go_to, on_screen, press, stored
from filming import Film
from footage import lockon, scene, write
from PIL import Image
from playwright.sync_api import expect

from lockon import Box, measure


def answer_on(page):
    expect(page.locator("#motion")).to_have_attribute("aria-busy", "false")
    return page.locator("#answer dd").first.text_content()


def test_an_answer_is_proposed_and_a_dragged_stretch_is_kept_for_every_interface(
    page, served, tmp_path
):
    film = Film(size=(320, 240), seconds=0.8)
    editor = served(
        film.write(tmp_path / "throw.mp4"),
        lambda editor: stored(editor, [film.box(time) for time in film.times]),
    )
    expect(page.locator("#basis")).to_contain_text("proposed by lockon")
    assert float(answer_on(page).split()[0]) == pytest.approx(9.81 * film.pixels_per_metre, 0.01)
    expect(page.locator("#answer")).to_be_in_viewport()

    page.locator("#plot-y").scroll_into_view_if_needed()
    x, y, width, _ = page.locator("#plot-y").bounding_box().values()
    drag(page, (x + 0.8 * width, y + 50), (x + 0.4 * width, y + 50))
    expect(page.locator("#basis")).to_contain_text("as chosen")
    expect(page.locator("#tables")).to_contain_text("in the stretch")
    assert editor.project.calibration.stretch == pytest.approx((7, 19), abs=1)
    shown, project = answer_on(page), editor.document.path
    assert shown.startswith(str(measure(project).answer().values["acceleration"].estimate))
    assert shown in lockon("measure", project, "-o", "-").stderr
    assert shown in exported(page, "report").read_text("utf-8")
    assert Image.open(exported(page, "strobe")).width == 320

    page.locator("#curve").select_option("line")
    expect(page.locator("#basis")).to_contain_text("fits this stretch poorly")
    page.locator("#propose").click()
    expect(page.locator("#basis")).to_contain_text("proposed by lockon")


def test_an_angle_follows_its_targets_names_and_lines_must_show_the_lens(page, served, tmp_path):
    turns = np.radians(30 + 4 * np.arange(10))
    paths = [
        [(260, 60)] * 10,
        [(120, 60)] * 10,
        (120, 60) + 140 * np.c_[np.cos(turns), np.sin(turns)],
    ]
    video = write(tmp_path / "arm.mp4", [scene(*places)[0] for places in zip(*paths, strict=True)])
    boxes = ([Box.from_centre(*point, 40, 40) for point in path] for path in paths)
    editor = served(video, lambda editor: stored(editor, *boxes))
    page.locator("#angle").click()
    page.locator("#angling .primary").click()
    expect(page.locator("#angling")).to_be_hidden()
    page.locator("#targets [type=radio]").nth(1).click()
    page.locator("#targets [type=text]").nth(1).fill("elbow")
    press(page, "Enter")
    expect(page.locator("#calibration")).to_contain_text("Angle: target 1, elbow, target 3")
    go_to(page, 5)
    rows = csv.DictReader(exported(page, "motion").read_text().splitlines())
    angle = [float(row["angle_deg"]) for row in rows if row["id"] == "elbow"][5]
    assert angle == pytest.approx(50, abs=1)
    expect(page.locator("#values")).to_contain_text(f"angle{angle:.1f}")

    page.locator("#straight").click()
    for point in (20, 120), (160, 120), (300, 120):
        page.mouse.click(*on_screen(page, *point))
    page.keyboard.press("Enter")
    expect(page.locator("#message")).to_contain_text("straight through any lens")
    for _ in range(3):
        page.keyboard.press("Backspace")
    for point in (10, 22), (160, 10), (310, 22):
        page.mouse.click(*on_screen(page, *point))
    press(page, "Enter")
    page.locator("#readout").fill("20")
    press(page, "Enter")
    expect(page.locator("#scale-note")).to_contain_text("corrected from the straight lines")
    assert editor.project.calibration.readout == 0.02
