"""What a run leaves behind when it is cut short."""

from types import SimpleNamespace

import numpy as np
import pytest
from PIL import Image

from lockon import Box, DamagedVideoError, Row
from lockon.core.mask import Mask
from lockon.jobs import outputs
from lockon.jobs.outputs import record
from lockon.media.opening import open_recording
from lockon.tracks.file import read_track

OUTLINE = Mask.of(np.tri(20, dtype=bool), (30, 40), (320, 240))


@pytest.fixture
def script(clip, monkeypatch):
    """Make a plan that gives some frames and then raises."""

    def script(frames, stop=None, live=False):
        source = open_recording(clip)
        if live:
            monkeypatch.setattr(outputs, "Recording", type(None))

        def run(*arguments, **options):
            for frame in map(source.frame, range(frames)):
                yield (
                    frame,
                    [Row(frame.index, frame.time, "7", Box(30, 40, 20, 20), 1, "tracked", OUTLINE)],
                )
            if stop:
                raise stop

        return SimpleNamespace(source=source, run=run, targets={"7": {}}, evidence=[])

    return script


@pytest.fixture
def out(tmp_path):
    folder = tmp_path / "out"
    (folder / "masks").mkdir(parents=True)
    for name in ("t.csv", "r.mp4", "masks/00099.png"):
        (folder / name).write_text("whole")
    return folder


def names(folder):
    return sorted(path.name for path in folder.iterdir())


@pytest.mark.parametrize("live", [False, True])
@pytest.mark.parametrize("stop", [KeyboardInterrupt(), DamagedVideoError("damaged")])
def test_a_part_goes_beside_what_is_whole(script, out, stop, live):
    summary = record(
        script(3, stop, live),
        None,
        out / "t.csv",
        out / "r.mp4",
        masks=out / "masks",
        overwrite_masks=True,
    )
    for name in ("t.csv", "r.mp4", "masks/00099.png"):
        assert (out / name).read_text() == "whole"
    parts = [out / name for name in ("t.partial.csv", "masks.partial", "r.partial.mp4")]
    assert summary.written == list(map(str, parts)) and len(names(out)) == 6
    assert len(read_track(parts[0])) == len(names(parts[1])) == len(open_recording(parts[2])) == 3


def test_a_live_run_without_a_row_changes_nothing(script, out):
    summary = record(
        script(0, DamagedVideoError("silent"), live=True), None, out / "t.csv", out / "r.mp4"
    )
    assert (out / "t.csv").read_text() == "whole" and not summary.written
    assert names(out) == ["masks", "r.mp4", "t.csv"]


def test_a_camera_is_read_as_it_grows_and_is_whole_after_ctrl_c(script, out):
    seen, plan = [], script(2, KeyboardInterrupt(), live=True)
    run = plan.run

    def watched(*given, **options):
        for step in run(*given, **options):
            yield step
            seen.append(len(read_track(out / "t.csv")))

    plan.run = watched
    record(plan, None, out / "t.csv", endless=True)
    assert seen == [1, 2] and len(read_track(out / "t.csv")) == 2
    assert names(out) == ["masks", "r.mp4", "t.csv"]


def test_a_render_that_fails_early_does_not_stop_the_track(script, out, monkeypatch):
    monkeypatch.setattr(outputs.Overlay, "draw", lambda *arguments: 1 / 0)
    summary = record(script(12), None, out / "t.csv", out / "r.mp4")
    assert len(read_track(out / "t.csv")) == 12 and (out / "r.mp4").read_text() == "whole"
    assert ["r.mp4" in str(failure) for failure in summary.failures] == [True]


def test_masks_are_indexed_pictures_as_in_davis(script, out):
    record(script(2), None, out / "t.csv", masks=out / "masks", overwrite_masks=True)
    assert names(out / "masks") == ["00000.png", "00001.png"]
    image = Image.open(out / "masks/00001.png")
    assert image.mode == "P" and np.array_equal(image, OUTLINE.array() * 7)
    assert image.getpalette()[:12] == [0, 0, 0, 128, 0, 0, 0, 128, 0, 128, 128, 0]
    assert read_track(out / "t.csv")[1].outline == OUTLINE
