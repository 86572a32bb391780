"""Placing a plane, seeing an insert on it, and exporting that."""

import av
import numpy as np
from driving import exported, go_to, on_screen, on_stage, pixels, press, settle
from footage import write
from PIL import Image
from playwright.sync_api import expect
from signs import corners_at, shot

MAGENTA = 255, 0, 255


def shows_insert(page, point):
    x, y = (on_screen(page, *point) - on_stage(page)).astype(int)
    return tuple(pixels(page)[y, x]) == MAGENTA


def test_corners_are_placed_and_an_insert_follows_them_into_the_export(page, served, tmp_path):
    video = write(tmp_path / "sign.mp4", [np.array(shot(corners_at(n))) for n in range(5)])
    Image.new("RGB", (40, 30), MAGENTA).save(tmp_path / "logo.png")
    (tmp_path / "notes.png").write_text("not a picture")
    editor, (first, *others) = served(video), corners_at(0)
    page.keyboard.press("c")
    for corner in first + 25, *others:
        page.mouse.click(*on_screen(page, *corner))
    expect(page.locator("#hint")).to_contain_text("Drag any corner")

    page.locator("#format").select_option("insert")
    page.locator("#artwork-file").set_input_files(tmp_path / "notes.png")
    expect(page.locator("#message")).to_contain_text("Notes.png is not an image")
    page.locator("#artwork-file").set_input_files(tmp_path / "logo.png")
    expect(page.locator("#artwork-name")).to_have_text("logo.png")
    settle(page)
    assert shows_insert(page, (160, 120)) and not shows_insert(page, (200, 60))

    page.mouse.move(*on_screen(page, *first + 25))
    page.mouse.down()
    with page.expect_response("**/overlay/0?*corners=*"):
        page.mouse.move(*on_screen(page, *first))
    settle(page)
    expect(page.locator("#stage")).to_have_attribute("data-magnified", "")
    assert shows_insert(page, (200, 60))
    with page.expect_response("**/change"):
        page.mouse.up()

    press(page, "t")
    go_to(page, 4)
    tracked = np.reshape(editor.target(1).track[4].corners, (4, 2))
    np.testing.assert_allclose(tracked, corners_at(4), atol=1)
    assert shows_insert(page, (160, 120)) and not shows_insert(page, (97, 120))
    with av.open(exported(page, "insert")) as inserted:
        *_, last = (frame.to_ndarray(format="rgb24") for frame in inserted.decode(video=0))
    assert last[120, 160, 1] < 40 < 200 < last[120, 160, 0]

    script = exported(page, "blender").read_text()
    served(video)
    expect(page.locator("#artwork-name")).to_have_text("logo.png")
    (copy,) = (tmp_path / "sign.mp4.lockon.artwork").iterdir()
    assert str(copy) in script
