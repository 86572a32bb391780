"""What releases stored still opens. The first wrote released/, and 0.3.0 its own folder there."""

import csv
import shutil
from pathlib import Path

import pytest
from footage import lockon, walk, write

from lockon.jobs.matching import fitted
from lockon.media.opening import open_recording
from lockon.projects.file import open_project
from lockon.tracks.file import read_track


@pytest.fixture(autouse=True)
def released(tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(Path(__file__).with_name("released"), tmp_path / "released"))


def table(text):
    return list(csv.DictReader(text.splitlines()))


def assert_same_rows(new, old):
    assert len(new) == len(old)
    for now, then in zip(new, old, strict=True):
        assert float(now["time"]) == pytest.approx(float(then["time"]), abs=5e-4)
        for column in ("frame", "id", "x", "y", "w", "h", "score", "status"):
            assert now[column] == then[column]
        for column in {"footage", "candidates", "outline"} & set(then):
            assert now[column] == then[column]


@pytest.mark.parametrize(
    ("stored", "rows"),
    [
        ("batch/clip.csv", "batch/clip.csv"),
        ("track.jsonl", "batch/clip.csv"),
        ("project.csv", "project.csv"),
        ("project.json", "project.csv"),
        ("clip.mp4.lockon.json", "project.csv"),
        ("0.3.0/outlined.csv", "0.3.0/outlined.csv"),
        ("0.3.0/project.csv", "0.3.0/project.csv"),
        ("0.3.0/project.json", "0.3.0/project.csv"),
        ("0.3.0/project.lockon.json", "0.3.0/project.csv"),
    ],
)
def test_tracks_and_projects_open_whole_and_stay_unchanged(stored, rows):
    before = Path(stored).read_bytes()
    text = lockon("convert", stored, "--to", "csv", "--video", "clip.mp4", "-o", "-").stdout
    assert_same_rows(table(text), table(Path(rows).read_text(encoding="utf-8")))
    assert Path(stored).read_bytes() == before


def test_a_project_keeps_its_scale():
    new = table(lockon("convert", "clip.mp4.lockon.json", "--to", "csv", "-o", "-").stdout)
    old = table(Path("project.csv").read_text(encoding="utf-8"))
    for column in ("x_m", "y_m"):
        assert float(new[1][column]) == pytest.approx(float(old[1][column]), abs=0.04)


def test_a_project_keeps_its_marks_model_and_calibration():
    project, _ = open_project(Path("0.3.0/project.lockon.json"))
    (target,), calibration = project.targets.values(), project.calibration
    assert (target.name, target.colour, target.model) == ("Käfer", "#ff9f1c", "steady")
    assert target.marks[0].mask and target.marks[0].clicks and target.marks[6] is None
    assert (calibration.line.metres, calibration.zones[0].name) == (0.5, "nest")
    assert calibration.origin and calibration.fixed_camera


def test_a_track_of_images_is_known_to_have_a_guessed_rate():
    track = fitted(read_track("0.3.0/images.csv"), open_recording("0.3.0/images"))
    assert len(track) == 3 and track.footage.rate_guessed


@pytest.mark.parametrize("home", [Path(), Path("0.3.0")])
def test_batch_renews_its_own_track(home):
    assert lockon("batch", home / "clips.csv", "-o", home / "batch", "--workers", 1).exit_code == 0
    assert read_track(home / "batch/clip.csv").footage.glimpses


def test_batch_spares_a_track_that_may_be_of_another_clip():
    before = Path("batch/clip.csv").read_bytes()
    write(Path("clip.mp4"), walk(3)[0])
    assert "--overwrite" in lockon("batch", "clips.csv", "-o", "batch", "--workers", 1).stderr
    assert Path("batch/clip.csv").read_bytes() == before
