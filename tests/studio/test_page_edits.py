"""An edit changes the rows that it must, and no others."""

import numpy as np
import pytest
from driving import click, draw, go_to, press, settle, shows_frame, stored
from footage import scene, walk, write
from playwright.sync_api import expect

from lockon import Box
from lockon.core.prompt import Prompt

FRAMES, BOXES = walk(24)
SCENERY = Box(240, 170, 40, 40)


@pytest.fixture
def video(tmp_path):
    return write(tmp_path / "walk.mp4", FRAMES)


def given(frame):
    return {"box": BOXES[frame], "status": "given", "score": 1.0}


def rows(editor, key=1):
    return list(editor.target(key).track)


def test_an_absence_and_its_end_leave_the_frames_before_it_alone(page, served, video):
    editor = served(video, lambda editor: stored(editor, [*BOXES[:20], given(20), *BOXES[21:]]))
    before = rows(editor)
    go_to(page, 7)
    press(page, "a")
    go_to(page, 11)
    draw(page, BOXES[11])
    settle(page)
    assert list(editor.target(1).marks) == [20, 7, 11]
    assert rows(editor)[:7] == before[:7] and rows(editor)[20:] == before[20:]
    # This absence takes the later mark from the span that it cuts short.
    go_to(page, 16)
    before = rows(editor)
    press(page, "a")
    assert rows(editor) == before and not editor.project.out_of_date


def test_adding_and_deleting_targets_leaves_the_others_alone(page, served, video, throttle):
    editor = served(video, lambda editor: stored(editor, BOXES, [SCENERY], [Box(20, 180, 40, 40)]))
    before = rows(editor)
    with page.expect_response("**/change"):
        page.keyboard.press("t")
    throttle.advance(editor, 10)
    early = rows(editor, 2)
    with page.expect_response("**/change"):
        page.get_by_label("Delete").last.click()
    throttle.advance(editor)
    assert rows(editor) == before
    assert len(rows(editor, 2)) == 24 and rows(editor, 2)[: len(early)] == early


def test_a_half_hidden_candidate_changes_only_the_frames_in_doubt(page, served, tmp_path):
    frames = [frame.copy() for frame in FRAMES]
    x, y, w, h = map(round, BOXES[10])
    for frame in frames:
        frame[y - 8 : y + h + 8, x + w // 2 : x + w] = (
            np.indices((h + 16, w - w // 2, 3))[0] % 8 * 30
        )
    lost = [None, {"box": None, "candidates": (BOXES[10],)}, None]
    track = [*BOXES[:9], *lost, *BOXES[12:]]
    editor = served(write(tmp_path / "a.mp4", frames), lambda editor: stored(editor, track))
    before = rows(editor)
    go_to(page, 10)
    click(page, BOXES[10].centre)
    settle(page)
    assert rows(editor)[10].status == "given"
    assert rows(editor)[:9] == before[:9] and rows(editor)[12:] == before[12:]


def test_a_correction_replaces_the_wrong_rows_alone_and_the_page_leads_to_them(page, served, video):
    track = [*BOXES[:8], *[SCENERY] * 10, *BOXES[18:]]
    editor = served(video, lambda editor: stored(editor, track))
    before = rows(editor)
    go_to(page, 12)
    draw(page, BOXES[12])
    settle(page)
    after = rows(editor)
    assert after[:8] == before[:8] and after[18:] == before[18:]
    assert all(row.found and row.box.iou(BOXES[row.frame]) > 0.5 for row in after)
    expect(page.locator("#changed")).to_contain_text("changed 9 frames: 8\N{EN DASH}11, 13")
    page.locator("#changed button").first.click()
    shows_frame(page, 8)


def test_every_doubt_is_visited_the_worst_first(page, served, video):
    faint = {"box": SCENERY, "score": 0.6}
    first = [SCENERY, SCENERY, faint, SCENERY, faint, *[SCENERY] * 15, *[None] * 4]
    second = [*BOXES[:4], *({"box": box, "score": 0.5} for box in BOXES[4:7]), *BOXES[7:]]
    served(video, lambda editor: stored(editor, first, second))
    for place, frame in (0, 20), (1, 4), (0, 2), (0, 4), (0, 20):
        page.keyboard.press("d")
        shows_frame(page, frame)
        expect(page.get_by_label("Select", exact=True).nth(place)).to_be_checked()


def test_the_blur_leads_to_its_stretches_and_one_click_agrees_to_the_exits(page, served, video):
    left, hidden = ({"box": None, "reason": reason} for reason in ("left", "hidden"))
    first = [*BOXES[:3], {"box": BOXES[3], "score": 0.5}, *BOXES[4:18], *[left] * 6]
    second = [*[SCENERY] * 6, hidden, hidden, SCENERY, *[left] * 3, *[SCENERY] * 12]
    editor = served(video, lambda editor: stored(editor, first, second))
    page.locator("#format").select_option("blur")
    page.locator("#doubt-note button").click()
    shows_frame(page, 3)
    expect(page.locator("#blur-note")).to_contain_text("11 frames hidden whole")
    page.locator("#blur-note button").first.click()
    expect(page.locator("#hint")).to_contain_text("something seems to hide it")
    page.locator("#gone").click()
    expect(page.locator("#blur-note")).to_have_text("2 frames hidden whole: 6\N{EN DASH}7.")
    editor = served(video)
    track = editor.project.track(editor.recording).target("target 2")
    assert "".join(status[0] for status in track.statuses[5:14]) == "tlltaaatt"


def test_hints_and_buttons_offer_only_what_can_be_done(page, served, clip):
    editor = served(clip)
    editor.add(0, Prompt(BOXES[0]))
    expect(page.locator("#hint")).to_have_text("Now press Track forward.")
    for refused in "#backward", "#unmark", "#absent", "#doubt":
        expect(page.locator(refused)).to_be_disabled()
    press(page, "t")
    shows_frame(page, 11)
    expect(page.locator("#forward")).to_be_disabled()
    expect(page.locator("#hint")).not_to_contain_text("Track")


def test_the_picture_is_of_the_frame_that_is_being_tracked(page, served, video, throttle):
    editor = served(video, lambda editor: editor.add(0, Prompt(BOXES[0])))
    with page.expect_response("**/change"):
        page.keyboard.press("t")
    with page.expect_response(lambda got: "overlay/2" in got.url and got.json()["provisional"]):
        throttle.advance(editor, 3)
    shows_frame(page, 2)
    throttle.advance(editor)
    shows_frame(page, 23)


def test_after_back_the_blur_is_ticked_only_if_it_is_on(page, served, clip):
    served(clip, lambda editor: stored(editor, BOXES[:5]))
    page.locator("#blur").check()
    expect(page.locator("#blur-note")).to_contain_text("hidden whole")
    page.goto(f"{page.url}style.css")
    page.go_back()
    expect(page.get_by_label("Name")).to_have_count(1)
    expect(page.locator("#blur-note")).to_be_empty()
    expect(page.locator("#blur")).not_to_be_checked()


def test_undo_ends_a_paused_update_and_a_cancelled_one_stays_so(page, served, tmp_path, throttle):
    frame, (left, right) = scene((70, 120), (250, 120))
    video = write(tmp_path / "a.mp4", [frame] * 12)
    editor = served(video, lambda editor: stored(editor, [left] * 12))
    draw(page, right)
    expect(page.locator("#pause")).to_have_text("Resume")
    page.keyboard.press("Control+z")
    expect(page.locator("#pause")).to_be_hidden()
    draw(page, right)
    expect(page.locator("#pause")).to_have_text("Resume")
    press(page, "Escape")
    editor = served(video)
    assert not editor.tracking.active
    page.locator("#update").click()
    expect(page.locator("#pause")).to_have_text("Resume")
    throttle.advance(editor)
    assert all(row.box.iou(right) > 0.5 for row in rows(editor))
