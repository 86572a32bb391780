"""The README's and the guide's commands, as they are printed, on the files of `lockon demo`."""

import json
import re
from pathlib import Path

import numpy as np
import pytest
from footage import lockon
from guide import GUIDE, ROOT, run_page
from PIL import Image

from lockon import Box, read_track
from lockon.media.opening import open_recording

LAST_BOX = Box(192, 129, 311, 222)
"""Of the real clip; model-labelled."""


@pytest.fixture(scope="module")
def demo(tmp_path_factory):
    folder = tmp_path_factory.mktemp("guide") / "lockon-demo"
    return folder, lockon("demo", "-o", folder).stdout


@pytest.fixture
def run(demo, monkeypatch):
    monkeypatch.chdir(demo[0])
    return lambda name: run_page(GUIDE / f"{name}.md")


def pixels(video, frame):
    return open_recording(video).frame(frame).rgb().astype(int)


def test_the_demo_follows_the_real_target_and_the_drawn_one(demo):
    folder, printed = demo
    assert float(printed.splitlines()[0].split()[-1]) > 0.65
    real = read_track(folder / "box.csv")
    assert real.found.all() and real[149].box.iou(LAST_BOX) > 0.7


def test_readme(demo, monkeypatch):
    monkeypatch.chdir(demo[0].parent)
    assert run_page(ROOT / "README.md")["result"].box.iou(LAST_BOX) > 0.7


def test_follow(run):
    pytest.importorskip("huggingface_hub")
    run("follow")
    assert read_track("mine.csv")[149].box.iou(LAST_BOX) > 0.7
    mask = np.asarray(Image.open("masks/00003.png"))
    assert mask[150, 350] == 1 and mask[270, 200] == 0


def test_many(run):
    run("many")
    track = read_track("swarm.csv")
    assert len({row.id for row in track}) == 12 and track.found.mean() > 0.95
    last = pixels("swarm.mp4", 44)
    for row in track.at(44):
        x, y = np.round(row.box.centre).astype(int)
        assert last[y - 5 : y + 5, x - 5 : x + 5, 1].mean() < 110  # the ground is lighter
    found = read_track("beetles.csv")
    assert len(found.targets) == 12
    assert all(max(row.box.iou(each.box) for each in found.at(44)) > 0.3 for row in track.at(44))
    assert len(Path("swarm.txt").read_text().splitlines()) == track.found.sum()


def test_hide(run):
    run("hide")
    thumb, table = np.s_[100:130, 260:300], np.s_[300:, :150]
    change = np.abs(pixels("private.mp4", 149) - pixels("box.mp4", 149))
    assert change[thumb].mean() > 15 and change[table].mean() < 3


def test_pin(run):
    run("pin")
    corners = np.reshape(read_track("lid.csv")[60].corners, (4, 2))
    x, y = (0.85 * corners[3] + 0.15 * corners[1]).astype(int)
    assert pixels("titled.mp4", 60)[y, x] == pytest.approx((0x14, 0x30, 0x4F), abs=15)
    assert open_recording("upright.mp4").size == pytest.approx((202, 360), abs=2)


def test_measure(run):
    g = run("measure")["g"]
    assert g.value == pytest.approx(9.81, abs=0.03) and g.ci95 < 0.05


def test_control(run):
    aims = np.array(run("control")["aims"])
    assert aims[-1] == pytest.approx((570, 180 + 85 * np.sin(7)), abs=12)


def test_train(run):
    pytest.importorskip("torch")
    run("train")
    trackers = json.loads(Path("results/report/scores.json").read_text())["trackers"]
    success = {name: scores["overall"]["success"] for name, scores in trackers.items()}
    assert len(success) == 3 and success["my-model"] > 0.85 and min(success.values()) > 0.2


def test_every_link_in_the_manual_leads_somewhere():
    for page in [ROOT / "README.md", *(ROOT / "docs").rglob("*.md")]:
        for name, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
            target = page.parent / name if name else page
            assert target.is_file(), (page.name, name)
            if anchor:
                titles = re.findall(r"^#+ (.+)", target.read_text("utf-8"), re.M)
                slugs = [
                    re.sub(r"[^\w -]", "", title).lower().replace(" ", "-") for title in titles
                ]
                assert anchor in slugs, (page.name, name, anchor)
