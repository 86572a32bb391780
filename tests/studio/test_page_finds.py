"""Finding targets in the studio, sorting them out, and hiding all but one."""

from contextlib import closing

import numpy as np
import pytest
from driving import draw, exported, names, stored
from footage import scene, walk, write
from PIL import Image, ImageDraw
from playwright.sync_api import expect

from lockon import Box, LockonError, MultiTracker
from lockon.media.opening import open_recording
from lockon.projects.file import open_project
from lockon.studio.workspace import Workspace

LEFT, RIGHT = Box(20, 20, 40, 40), Box(200, 100, 40, 40)


def dots(number):
    image = Image.new("RGB", (320, 240), (200,) * 3)
    for place, level in ((50, 50), 20), ((150, 120), 20), ((240, 190), 165):
        ImageDraw.Draw(image).circle(np.add(place, number).tolist(), 12, (level,) * 3)
    return np.array(image)


def test_find_all_like_one_drop_one_and_hide_all_but_another(page, served, tmp_path):
    editor = served(write(tmp_path / "dots.mp4", [dots(number) for number in range(10)]))
    draw(page, Box(37, 37, 26, 26))
    page.locator("#like").click()
    page.locator("#strictness").fill("3")
    expect(page.locator("#find-all")).to_have_text("Track 2 finds")
    page.locator("#strictness").fill("-2")
    expect(page.locator("#find-all")).to_have_text("Track 3 finds")
    page.locator("#find-all").click()
    expect(page.locator("#targets li")).to_have_count(3)
    assert all(len(target.track) == 10 for target in editor.project.targets.values())

    page.locator("#sort").click()
    expect(page.locator("#sheet img").last).to_have_js_property("naturalWidth", 256)
    page.locator("#sheet-list input").last.check()
    page.locator("#drop").click()
    expect(page.locator("#sheet-list label")).to_have_count(2)
    page.get_by_text("Done").click()

    page.locator("#format").select_option("blur")
    page.locator("#style").select_option("fill")
    page.locator("#spare").check()
    pixels = open_recording(exported(page, "blur")).frame(0).rgb()
    assert pixels[120, 165].max() < 20 and pixels[50, 65].min() > 150


def test_detections_are_loaded_and_a_bad_table_is_named(page, served, clip, tmp_path):
    editor, table = served(clip), tmp_path / "seen.csv"
    table.write_text("frame,x,y,w,h\n99,1,1,9,9")
    page.locator("#detections-file").set_input_files(table)
    expect(page.locator("#message")).to_contain_text("een.csv, line 2: the video has no frame 99")
    table.write_text("frame,x,y,w,h\n" + "".join(f"{n},{b}\n" for n, b in enumerate(walk()[1])))
    page.locator("#detections-file").set_input_files(table)
    expect(page.locator("#targets li")).to_have_count(1)
    assert editor.target(1).track.found.sum() == 12


@pytest.fixture
def editor(model, tmp_path):
    video = write(tmp_path / "a.mp4", [scene()[0]] * 20)
    with closing(Workspace(video, None, MultiTracker(model))) as workspace:
        yield workspace.current.editor


def boxes(project, editor):
    tracks = project.track(editor.recording).by_target().values()
    return [[row.measured for row in rows] for rows in tracks]


def test_a_swap_is_saved_and_can_be_undone(editor):
    crossed = [LEFT] * 8 + [RIGHT] * 12, [RIGHT] * 8 + [LEFT] * 12
    stored(editor, *crossed)
    editor.swap(1, 2, 8)
    assert boxes(open_project(editor.document.path, None, None)[0], editor) == [
        [LEFT] * 20,
        [RIGHT] * 20,
    ]
    editor.undo()
    assert boxes(editor.project, editor) == list(crossed)


def test_a_split_and_a_join_undo_each_other(editor):
    stored(editor, [LEFT] * 8 + [RIGHT] * 12)
    editor.split(1, 8)
    assert boxes(editor.project, editor) == [[LEFT] * 8 + [None] * 12, [None] * 8 + [RIGHT] * 12]
    editor.join(2, 1)
    assert boxes(editor.project, editor) == [[LEFT] * 8 + [RIGHT] * 12]
    assert names(editor) == ["target 1"]


def test_splices_that_would_lose_rows_are_refused(editor):
    stored(editor, [LEFT] * 5 + [None] + [LEFT] * 14, [RIGHT] * 20)
    with pytest.raises(LockonError, match="split it first"):
        editor.join(1, 2)
    with pytest.raises(LockonError, match="no box on frame 5"):
        editor.swap(1, 2, 5)
    with pytest.raises(LockonError, match="without any box"):
        editor.split(2, 0)
