import json
import resource
import signal
import subprocess
import time

import numpy as np
import pytest
from footage import LOCKON, follows, lockon, spawn, walk, write
from PIL import Image

from lockon import LockonError
from lockon.media.opening import open_recording
from lockon.tracks.file import read_track

FRAMES, BOXES = walk()
BOX = str(BOXES[0])


def test_the_main_job_writes_a_track_and_one_line(clip, tmp_path):
    done = spawn("track", clip, "--box", f"({BOX})", "--render", "out.mp4", cwd=tmp_path)
    assert (done.returncode, done.stdout, done.stderr.count("\n")) == (0, "", 1)
    assert follows(read_track(tmp_path / "clip.csv"), BOXES)
    assert sorted(path.name for path in tmp_path.iterdir()) == ["clip.csv", "clip.mp4", "out.mp4"]


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["nothing.mp4", "--box", BOX], "does not exist"),
        (["empty.mp4", "--box", BOX], "is empty"),
        (["notes.txt", "--box", BOX], "not a video"),
        (["clip.mp4"], "lockon studio clip.mp4"),
        (["clip.mp4", "--box", "1,2,3"], "four numbers"),
        (["clip.mp4", "--box", "1,2,0,3"], "empty"),
        (["clip.mp4", "--box", "900,2,5,5"], "outside"),
        (["clip.mp4", "--box", BOX, "-o", "no/such/t.csv"], "cannot write"),
        (["clip.mp4", "--box", BOX, "-o", "notes.txt"], "--overwrite"),
        (["clip.mp4", "--box", BOX, "--render", "link.mp4", "--overwrite"], "is an input"),
        (["clip.mp4", "--box", BOX, "-o", "a.mp4", "--render", "a.mp4"], "two outputs"),
        (["clip.mp4", "--box", BOX, "--render", "a.gif"], "ends in"),
        (["clip.mp4", "--box", BOX, "--model", "best"], "no model best"),
        (["clip.mp4", "--box", "0.16,0.19,0.08,0.26"], "fractions"),
        (["clip.mp4", "--box", BOX, "-o", "out.mp4"], "ends in .csv"),
        (["clip.mp4", "--point", "5"], "two numbers"),
        (["clip.mp4", "--point", "900,5"], "outside"),
        (["clip.mp4", "--box", BOX, "--model", "swift", "--masks", "m"], "outlines"),
    ],
)
def test_bad_input_is_refused_and_changes_nothing(clip, tmp_path, monkeypatch, arguments, cause):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "empty.mp4").touch()
    (tmp_path / "notes.txt").write_text("some notes\n" * 200)
    (tmp_path / "link.mp4").symlink_to(clip)
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    with pytest.raises(LockonError, match=cause):
        lockon("track", *arguments)
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


def test_a_box_partly_outside_is_clipped(clip, tmp_path):
    lockon("track", clip, "--box", "-10,230,40,40", "--end", 0, "-o", tmp_path / "t.csv")
    assert [row.box for row in read_track(tmp_path / "t.csv")] == [(0, 230, 30, 10)]


def test_a_cut_file_keeps_its_rows_and_fails_in_one_line(tmp_path):
    path = write(tmp_path / "a.mkv", walk(40)[0], options={"g": "1"})
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    done = spawn("track", path, "--box", BOX, cwd=tmp_path)
    assert (done.returncode, done.stderr.count("\n")) == (1, 1)
    assert f"at frame {len(read_track(tmp_path / 'a.csv'))}" in done.stderr


@pytest.fixture(scope="module")
def long_clip(tmp_path_factory):
    path = tmp_path_factory.mktemp("long") / "a.mp4"
    return write(path, FRAMES[:1] * 2000, options={"preset": "ultrafast"})


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGHUP])
def test_a_signal_keeps_the_rows_so_far(long_clip, tmp_path, number):
    with subprocess.Popen([*LOCKON, "track", long_clip, "--box", BOX], cwd=tmp_path) as process:
        while process.poll() is None and not any(
            path.stat().st_size for path in tmp_path.glob(".a.*.csv")
        ):
            time.sleep(0.01)
        process.send_signal(number)
    assert process.returncode == 130
    assert 50 < len(read_track(tmp_path / "a.csv")) < 2000
    assert [path.name for path in tmp_path.iterdir()] == ["a.csv"]


def test_a_closed_pipe_is_not_blamed_on_the_render(long_clip, tmp_path):
    command = [*LOCKON, "track", long_clip, "--box", BOX, "-o", "-", "--render", "r.mp4"]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen(command, cwd=tmp_path, text=True, **pipes) as process:
        assert json.loads(process.stdout.readline())["status"] == "given"
        process.stdout.close()
        (message,) = process.stderr.read().splitlines()
    assert message.startswith("lockon: cannot write standard output")


@pytest.mark.parametrize("name", ["t.json", "t.jsonl"])
def test_a_suffix_is_honoured_and_convert_reads_the_result(clip, tmp_path, name):
    lockon("track", clip, "--box", BOX, "--end", 2, "-o", tmp_path / name)
    text = (tmp_path / name).read_text()
    rows = json.loads(text) if name == "t.json" else list(map(json.loads, text.splitlines()))
    assert [row["frame"] for row in rows] == [0, 1, 2]
    assert lockon("convert", tmp_path / name, "--to", "mot", "-o", "-").stdout.count("\n") == 3


def test_times_are_real_and_good_to_a_microsecond(clip, tmp_path):
    done = lockon("track", clip, "--box", BOX, "--fps", 9000, "-o", tmp_path / "t.csv")
    assert read_track(tmp_path / "t.csv").times == pytest.approx(np.arange(12) / 9000, abs=5e-7)
    assert "real time" in done.stderr


def test_a_box_may_be_given_for_a_time(clip, tmp_path):
    (tmp_path / "b.csv").write_text(f"time,track_id,x,y,w,h\n0.2,ant,{BOXES[5]}")
    lockon("track", clip, "--boxes", tmp_path / "b.csv", "-o", tmp_path / "t.csv")
    track = read_track(tmp_path / "t.csv")
    assert (track[0].frame, track.targets) == (5, ["ant"]) and follows(track, BOXES[5:])


def test_a_point_gives_masks_that_the_track_file_keeps(clip, tmp_path):
    point, masks = "{:g},{:g}".format(*BOXES[0].centre), tmp_path / "masks"
    lockon("track", clip, "--point", point, "--end", 1, "--masks", masks, "-o", tmp_path / "t.csv")
    track = read_track(tmp_path / "t.csv")
    assert follows(track, BOXES[:2], least=0.4)
    assert np.array_equal(Image.open(masks / "00001.png"), track[1].mask)


@pytest.mark.parametrize(("room", "name"), [(300, "t.csv"), (3000, "t.mp4")])
def test_a_full_disk_leaves_the_earlier_output_whole(clip, tmp_path, room, name):
    (tmp_path / name).write_text("earlier")
    arguments = [
        "track",
        clip,
        "--box",
        BOX,
        "-o",
        "t.csv",
        "--overwrite",
        *(["--render", name] if name == "t.mp4" else []),
    ]
    done = spawn(
        *arguments,
        cwd=tmp_path,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (room, room)),
    )
    assert (done.returncode, done.stderr.count("\n")) == (1, 1)
    assert f"cannot write {tmp_path / name}" in done.stderr
    assert (tmp_path / name).read_text() == "earlier"
    assert not list(tmp_path.glob(".*"))
    if name == "t.mp4":
        assert follows(read_track(tmp_path / "t.csv"), BOXES)


def test_a_render_shows_the_frames_that_were_tracked_backwards(clip, tmp_path):
    outputs = "-o", tmp_path / "a.csv", "--render", tmp_path / "a.mp4"
    lockon("track", clip, "--box", BOXES[7], "--start", 7, "--backward", *outputs)
    rendered = open_recording(tmp_path / "a.mp4")
    assert len(rendered) == len(FRAMES)
    assert abs(rendered.frame(0).rgb().astype(int) - FRAMES[0]).mean() < 8


@pytest.mark.parametrize("render", [False, True])
def test_an_absent_row_of_a_table_lasts_until_the_next_box(clip, tmp_path, render):
    boxes, table = walk()[1], tmp_path / "b.csv"
    marks = ["0,,,,,absent", f"2,{boxes[2]},", "4,,,,,Absent", f"7,{boxes[7]},", "9,,,,,absent"]
    table.write_text("\n".join(["id,frame,x,y,w,h,status", *(f"a,{mark}" for mark in marks)]))
    options = ["--render", tmp_path / "r.mp4"] if render else []
    said = lockon("track", clip, "--boxes", table, "-o", tmp_path / "t.csv", *options).stderr
    assert "".join(row.status[0] for row in read_track(tmp_path / "t.csv")) == "aagtaaagtaaa"
    assert "lost in 0 of 12" in said
    assert not render or len(open_recording(tmp_path / "r.mp4")) == 12


@pytest.mark.parametrize(
    ("column", "cell", "cause"),
    [
        ("model", "Corolla", "line 2: the column model .* rename"),
        ("time", "14:05", "line 2: time is 14:05, but counts from the first frame"),
        ("status", "absent", "line 2: an absence needs the id of a target that has a box"),
        (
            "status",
            "\ncar,,,,,gone",
            "line 3 has no box, so its status should be absent, not 'gone'",
        ),
    ],
)
def test_a_column_that_means_something_else_is_named(clip, tmp_path, column, cell, cause):
    (tmp_path / "b.csv").write_text(f"id,x,y,w,h,{column}\ncar,46,55,49,50,{cell}")
    with pytest.raises(LockonError, match=cause):
        lockon("track", clip, "--boxes", tmp_path / "b.csv", "-o", tmp_path / "t.csv")
