"""Inserts, locked views and keyframes, from tracks whose corners are known."""

import ast
import re
from contextlib import closing
from xml.etree import ElementTree

import av
import numpy as np
import pytest
from footage import lockon, write
from PIL import Image
from signs import SIZE, corners_at, shot

from lockon import Box, LockonError, Row, Track, convert, write_track
from lockon.core.mask import Mask
from lockon.exports.editing.artwork import Artwork

COUNT, LOST = 6, 3
AWKWARD = "a\"b'c\n} [exec x] $1 <é&>"


def plane(id="sign", times=None, lost=(LOST,)):
    rows = []
    for n, time in enumerate(np.arange(COUNT) / 25 if times is None else times):
        corners, status = corners_at(n), "tracked" if n else "given"
        found = Row(
            n, time, id, Box.from_polygon(corners), 1, status, corners=tuple(corners.ravel())
        )
        rows.append(Row(n, time, id, None, 0, "lost") if n in lost else found)
    return rows


def frames_of(path):
    with av.open(path) as video:
        return [frame.to_ndarray(format="rgb24").astype(float) for frame in video.decode(video=0)]


def black(count=COUNT):
    return [np.zeros((*SIZE[::-1], 3), np.uint8)] * count


@pytest.fixture(scope="module")
def dark(tmp_path_factory):
    return write(tmp_path_factory.mktemp("dark") / "dark.mp4", black())


@pytest.fixture
def white(tmp_path):
    Image.new("RGB", (40, 30), "white").save(tmp_path / "white.png")
    return tmp_path / "white.png"


def text_of(rows, to, video, folder, **options):
    convert(Track.of(rows), to, folder / "pin.txt", video=video, overwrite=True, **options)
    return (folder / "pin.txt").read_text()


def test_an_insert_fills_the_plane_with_soft_edges_and_is_gone_while_it_is_lost(
    dark, white, tmp_path
):
    write_track(Track.of(plane()), track := tmp_path / "sign.csv")
    output = tmp_path / "out.mp4"
    said = lockon(
        "convert", track, "--to", "insert", "--video", dark, "--image", white, "-o", output
    )
    assert "no place in 1 frame (3)" in " ".join(said.output.split())
    for n, frame in enumerate(frames_of(output)):
        ideal = np.asarray(shot(corners_at(n), Image.open(white), Image.new("RGB", SIZE)))
        # Hard edges, or edges half a pixel out, miss by 128.
        assert np.abs(frame - ideal * (n != LOST)).max() < 90


def test_an_insert_keeps_its_transparency_and_goes_behind_an_outline(dark, tmp_path):
    artwork = Image.new("RGBA", (40, 30), "white")
    artwork.paste((255, 255, 255, 0), (0, 0, 40, 10))
    artwork.save(image := tmp_path / "logo.png")
    post = np.zeros(SIZE[::-1], bool)
    post[:, 150:170] = True
    passer = Row(0, 0, "post", Box(150, 0, 20, 240), 1, "given", Mask.of(post))
    rows = Track.of([*plane(), passer])
    convert(rows, "insert", tmp_path / "out.mp4", video=dark, image=image, ids=["sign"])
    first, second, *_ = frames_of(tmp_path / "out.mp4")
    lit = [first[70, 120], first[140, 120], first[140, 160], second[140, 160]]
    assert (np.mean(lit, 1) > 128).tolist() == [False, True, False, True]


def test_an_inserted_video_plays_at_its_own_rate_and_its_last_frame_stays(dark, tmp_path):
    greys = [np.full((32, 32, 3), level, np.uint8) for level in (60, 140, 220)]
    image = write(tmp_path / "slow.mp4", greys, stamps=[0, 80, 120])
    convert(Track.of(plane(lost=())), "insert", tmp_path / "out.mp4", video=dark, image=image)
    levels = [frame[120, 160].mean() for frame in frames_of(tmp_path / "out.mp4")]
    assert levels == pytest.approx([60, 60, 140, 220, 220, 220], abs=8)


def test_a_webm_keeps_its_transparency_in_any_order_of_reading(tmp_path):
    with av.open(tmp_path / "title.webm", "w") as output:
        stream = output.add_stream("libvpx-vp9", 25, width=32, height=32, pix_fmt="yuva420p")
        for opacity in 40, 130, 220:
            pixels = np.full((32, 32, 4), (255, 255, 255, opacity), np.uint8)
            output.mux(stream.encode(av.VideoFrame.from_ndarray(pixels, "rgba")))
        output.mux(stream.encode())
    with closing(Artwork(tmp_path / "title.webm")) as artwork:
        opacities = [artwork.at(time).getpixel((9, 9))[3] for time in (0.1, 0.05, 0, 9)]
    assert opacities == pytest.approx([220, 130, 40, 220], abs=8)


def test_a_stabilised_plane_stands_still(tmp_path):
    video = write(tmp_path / "sign.mp4", [np.array(shot(corners_at(n))) for n in range(COUNT)])
    convert(Track.of(plane()), "stabilised", tmp_path / "out.mp4", video=video)
    before, after = (
        np.array(frames_of(path))[:, 70:165, 100:225] for path in (video, tmp_path / "out.mp4")
    )
    assert np.abs(after - after[0]).mean() < 0.25 * np.abs(before - before[0]).mean()


def after_effects_tables(text):
    blocks = [block.splitlines() for block in text.split("\n\n")[2:-1]]
    return {name: np.loadtxt(rows) for name, _, *rows in blocks}


def nuke_curves(text, knob):
    line = re.search(rf"^ {knob} (.*)", text, re.MULTILINE)[1]
    return np.array(
        [re.findall(r"x(\d+) ([-.\d]+)", one) for one in line.split("curve")[1:]], float
    )


def fusion_spline(text, name):
    keys = text.split(f"{name} = BezierSpline")[1].split("\n\t\t},")[0]
    return np.array(re.findall(r"\[(\d+)\] = \{ ([-.\d]+)", keys), float)


def blender_values(text):
    assigned = (node for node in ast.parse(text).body[:9] if isinstance(node, ast.Assign))
    return {ast.unparse(node.targets[0]): ast.literal_eval(node.value) for node in assigned}


def mlt_properties(text, element):
    return {one.get("name"): one.text for one in ElementTree.fromstring(text).find(element)}


def test_each_program_gets_corners_by_its_own_origin_order_and_first_frame(dark, tmp_path):
    def text(to):
        return text_of(plane(), to, dark, tmp_path)

    x, y = corners_at(5)[3]  # the bottom left, on the last frame
    tables = after_effects_tables(text("after-effects"))
    third = tables["Effects\tADBE Corner Pin #1\tADBE Corner Pin-0003"]
    assert third[:, 0].tolist() == [0, 1, 2, 4, 5]
    assert third[-1] == pytest.approx([5, x, y])
    assert nuke_curves(text("nuke"), "to1")[:, -1].ravel() == pytest.approx([6, x, 6, 240 - y])
    assert fusion_spline(text("fusion"), "BottomLeftY")[-1] == pytest.approx([5, 1 - y / 240])
    assert blender_values(text("blender"))["CORNERS"][6][6:] == pytest.approx(
        [x / 320, 1 - y / 240]
    )
    frame, value = mlt_properties(text("mlt"), "producer/filter")["6"].split(";")[-1].split("=")
    assert (frame, 320 * (3 * float(value) - 1)) == ("5", pytest.approx(x - 0.5, abs=0.01))


def test_a_wobbling_box_gives_a_steady_point_angle_and_scale(tmp_path):
    start, random = corners_at(0) @ (1, 1j), np.random.default_rng(0)
    frames, rows, count = [], [], 12
    for n in range(count):
        corners = start.mean() + n * (2 + 1j) + (start - start.mean()) * np.exp(n * (0.01 + 0.02j))
        corners = np.c_[corners.real, corners.imag]
        frames.append(np.array(shot(corners)))
        box = Box.from_polygon(corners).moved(*random.uniform(-3, 3, 2) * bool(n))
        rows.append(Row(n, n / 25, "sign", box, 1, "tracked" if n else "given"))
    video, steps = write(tmp_path / "sign.mp4", frames), np.arange(count)
    position, scale, angle = after_effects_tables(
        text_of(rows, "after-effects", video, tmp_path)
    ).values()
    middle = complex(*rows[0].box.centre) - start.mean()
    path = start.mean() + steps * (2 + 1j) + middle * np.exp(steps * (0.01 + 0.02j))
    assert np.abs(position[:, 1:3] @ (1, 1j) - path).max() < 0.5
    assert scale[:, 1] == pytest.approx(100 * np.exp(0.01 * steps), abs=0.5)
    assert angle[:, 1] == pytest.approx(np.degrees(0.02 * steps), abs=0.3)
    anticlockwise = nuke_curves(text_of(rows, "nuke", video, tmp_path), "rotate")[0, :, 1]
    assert anticlockwise == pytest.approx(-angle[:, 1], abs=0.01)


def test_keys_of_variable_rate_footage_are_on_the_timelines_frames(tmp_path):
    stamps = [0, 40, 80, 200, 240, 280]
    video = write(tmp_path / "uneven.mp4", black(), stamps=stamps)
    text = text_of(plane(times=np.divide(stamps, 1000), lost=()), "after-effects", video, tmp_path)
    assert "Units Per Second\t25\n" in text
    top_left = next(iter(after_effects_tables(text).values()))
    assert top_left[:, 1] == pytest.approx([corners_at(n)[0, 0] for n in (0, 1, 2, 2, 2, 3, 4, 5)])


def test_names_stay_text(dark, tmp_path):
    video = tmp_path / f"{AWKWARD}.mp4"
    video.write_bytes(dark.read_bytes())
    for to in "after-effects", "nuke", "fusion":
        assert not re.search(r"\[exec|'|é", text_of(plane(AWKWARD), to, video, tmp_path))
    script, project = (text_of(plane(AWKWARD), to, video, tmp_path) for to in ("blender", "mlt"))
    assert blender_values(script)["VIDEO"] == str(video)
    assert mlt_properties(project, "producer")["resource"] == str(video)
    with pytest.raises(LockonError, match="cannot hold the name"):
        text_of(plane(), "mlt", video.rename(tmp_path / "bell\a.mp4"), tmp_path)


@pytest.mark.parametrize(
    ("to", "image", "message"),
    [
        ("insert", None, "name it with --image"),
        ("insert", "missing.png", "does not exist"),
        ("insert", "broken.png", "broken.png"),
        ("nuke", "broken.png", "--image is for"),
        ("stabilised", None, "choose among other, sign"),
    ],
)
def test_what_cannot_be_pinned_is_refused(dark, tmp_path, to, image, message):
    (tmp_path / "broken.png").write_text("not a picture")
    rows, output = Track.of(plane("other") + plane()), tmp_path / "out.mp4"
    with pytest.raises(LockonError, match=message):
        convert(rows, to, output, video=dark, image=image and tmp_path / image)
    assert not output.exists()
