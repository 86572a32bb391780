import csv
import json
import resource
from contextlib import contextmanager
from xml.etree import ElementTree

import numpy as np
import pytest
import yaml
from footage import lockon, walk
from pycocotools.coco import COCO

from lockon import LockonError, Row
from lockon.datasets import open_dataset
from lockon.exports import Material, export
from lockon.media.opening import open_recording
from lockon.tracks.file import track_text, write_track
from lockon.tracks.track import Track

FRAMES, BOXES = walk()
NAME = '<a href="x">&: \'b'
STATUS = ["given", *["tracked"] * 5, "lost", "tracked", *["absent"] * 3]
ROWS = [Row(n, n / 25, NAME, BOXES[n], 0.9, status) for n, status in enumerate(STATUS)]
MEASURED = {row.frame: pytest.approx(row.box, abs=0.01) for row in ROWS if row.found}


@pytest.fixture
def convert(clip):
    track = clip.with_name("track.csv")
    write_track(Track.of(ROWS), track)

    def convert(format, name):
        lockon("convert", track, "--to", format, "--video", clip, "-o", clip.with_name(name))
        return clip.with_name(name)

    return convert


def test_coco_loads_in_pycocotools(convert):
    folder = convert("coco", "out")
    coco = COCO(folder / "annotations.json")
    files = {coco.imgs[ann["image_id"]]["file_name"]: ann["bbox"] for ann in coco.anns.values()}
    assert {int(name[6:12]): box for name, box in files.items()} == MEASURED
    assert sorted(path.name for path in (folder / "images").iterdir()) == list(files)
    assert {(ann["track_id"], ann["attributes"]["track_id"]) for ann in coco.anns.values()} == {
        (1, 1)
    }
    assert COCO(folder / "annotations" / "instances_default.json").dataset == coco.dataset


@pytest.mark.parametrize("format", ["coco", "yolo"])
def test_no_picture_shows_a_target_without_its_label(clip, tmp_path, format):
    other = [Row(n, n / 25, "b", BOXES[0], 1.0, "given") for n in range(1, 11)]
    exported = export(
        Material(Track.of(ROWS + other), open_recording(clip)), format, tmp_path / "o"
    )
    kept = sorted(int(path.stem[6:]) for path in (tmp_path / "o" / "images").iterdir())
    assert kept == [1, 2, 3, 4, 5, 7, 8, 9, 10]
    assert "2 frames (0, 6)" in exported.notes[0]


def test_yolo_validates_on_the_last_frames(convert):
    folder = convert("yolo", "out")
    lists = yaml.safe_load((folder / "data.yaml").read_text())
    train, val = ((folder / lists[part]).read_text().split() for part in ("train", "val"))
    assert [folder / name for name in train + val] == sorted((folder / "images").iterdir())
    assert len(val) == 2


def test_a_mot_folder_has_classes_and_their_names(convert):
    folder = convert("mot", "out") / "gt"
    assert (folder / "labels.txt").read_text().splitlines() == [NAME]
    assert np.loadtxt(folder / "gt.txt", delimiter=",")[:, 6:].tolist() == [[1, 1, 1]] * 7


def test_cvat_ends_each_stretch_and_keeps_names_as_text(convert):
    track = ElementTree.parse(convert("cvat", "out.xml")).find("track")
    assert track.get("label") == NAME
    corners = {
        int(box.get("frame")): [float(box.get(side)) for side in ("xtl", "ytl", "xbr", "ybr")]
        for box in track
        if box.get("outside") == "0"
    }
    assert {
        n: (x, y, right - x, bottom - y) for n, (x, y, right, bottom) in corners.items()
    } == MEASURED
    assert [box.get("frame") for box in track if box.get("outside") == "1"] == ["6", "8"]


def test_mot_counts_from_one(convert):
    table = np.loadtxt(convert("mot", "out.txt"), delimiter=",")
    assert {int(row[0]) - 1: (row[2] - 1, row[3] - 1, row[4], row[5]) for row in table} == MEASURED


def test_yolo_holds_centres_as_shares(convert):
    folder = convert("yolo", "out")
    assert yaml.safe_load((folder / "data.yaml").read_text())["names"] == [NAME]
    labels = {
        int(path.stem[6:]): np.loadtxt(path)[1:] * (320, 240, 320, 240)
        for path in (folder / "labels").iterdir()
    }
    assert {n: (x - w / 2, y - h / 2, w, h) for n, (x, y, w, h) in labels.items()} == MEASURED


def test_a_plain_folder_reads_back_and_is_never_written_over(convert):
    (sequence,) = open_dataset(convert("plain", "out")).sequences
    assert len(sequence.open()) == 8
    assert {int(n): sequence.box(n) for n in np.flatnonzero(sequence.visible)} == MEASURED
    with pytest.raises(LockonError, match="exists"):
        convert("plain", "out")


def test_json_has_no_box_where_lost(convert):
    assert [row["x"] for row in json.loads(convert("json", "out.json").read_text())][5:7] == [
        BOXES[5].x,
        None,
    ]


def test_the_crop_keeps_the_target_in_the_middle(convert):
    pixels = open_recording(convert("crop", "out.mp4")).frame(4).rgb().astype(int)
    rows, columns = np.nonzero(pixels[..., 0] - pixels[..., 1] > 50)
    assert (columns.mean(), rows.mean()) == pytest.approx(
        (pixels.shape[1] / 2, pixels.shape[0] / 2), abs=9
    )


def test_the_blur_hides_whole_frames_unless_it_knows_where_the_target_is(convert):
    def detail(pixels):
        return np.abs(np.diff(pixels.astype(int), axis=1)).mean()

    frames = [frame.rgb() for frame in open_recording(convert("blur", "out.mp4")).frames()]
    assert [n for n, frame in enumerate(frames) if detail(frame[170:, 200:]) < 1] == [6, 11]
    left, top, right, bottom = map(int, BOXES[3].grown(1.3).corners)
    assert detail(frames[3][top:bottom, left:right]) < detail(FRAMES[3][top:bottom, left:right]) / 4


def test_the_blur_says_which_frames_it_hid_whole(clip, tmp_path):
    exported = export(Material(Track.of(ROWS), open_recording(clip)), "blur", tmp_path / "a.mp4")
    assert exported.hidden_whole == [(6, 6), (11, 11)]
    write_track(Track.of(ROWS), tmp_path / "t.csv")
    arguments = "--to", "blur", "--video", clip, "-o", tmp_path / "b.mp4"
    assert "2 of 12 frames (6, 11)" in lockon("convert", tmp_path / "t.csv", *arguments).stderr


def test_lost_frames_are_unlabelled_and_absent_ones_are_not(clip, tmp_path):
    rows = [*ROWS, Row(11, 0.44, NAME, BOXES[11], 0.9, "given")]
    export(Material(Track.of(rows), open_recording(clip)), "plain", tmp_path / "out")
    (sequence,) = open_dataset(tmp_path / "out").sequences
    assert np.flatnonzero(sequence.unlabelled).tolist() == [6]
    assert np.flatnonzero(~sequence.visible).tolist() == [6, 8, 9, 10]


def test_further_columns_follow_the_nine(tmp_path):
    extras = {"x_m": [-0.5, None]}
    export(Material(Track.of(ROWS[:2]), extras=extras), "csv", tmp_path / "out.csv")
    rows = csv.reader((tmp_path / "out.csv").read_text().splitlines())
    assert [row[9] for row in rows] == ["x_m", "-0.5", ""]


@pytest.mark.parametrize(
    ("format", "name"),
    [("csv", "a.json"), ("json", "a.csv"), ("mot", "a.mp4"), ("yolo", "a.zip"), ("blur", "a.gif")],
)
def test_a_suffix_that_promises_another_format_is_refused(convert, tmp_path, format, name):
    with pytest.raises(LockonError, match=name):
        convert(format, name)
    assert not (tmp_path / name).exists()


def test_a_dash_is_standard_output(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_track(Track.of(ROWS), "t.json")
    assert lockon("convert", "t.json", "--to", "csv", "-o", "-").stdout == track_text(
        Track.of(ROWS)
    )
    with pytest.raises(LockonError, match="cannot go to standard output"):
        lockon("convert", "t.json", "--to", "yolo", "-o", "-")
    assert [path.name for path in tmp_path.iterdir()] == ["t.json"]


@pytest.mark.parametrize("format", ["yolo", "plain"])
def test_a_full_disk_leaves_no_half_of_a_folder(convert, tmp_path, format):
    before = set(tmp_path.iterdir())
    with disk_full_at(10_240), pytest.raises(LockonError, match=r"cannot write .*out: File too"):
        convert(format, "out")
    assert set(tmp_path.iterdir()) == before


@contextmanager
def disk_full_at(size):
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, limits[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
