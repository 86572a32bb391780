import numpy as np
import pytest
from footage import lockon, walk

from lockon import Box, LockonError, Row, Track, convert, write_track
from lockon.exports.framing import window_path, window_sides
from lockon.media.opening import open_recording

PICTURE, SIDES = (1920, 1080), np.array([608.0, 1080.0])


def track_of(places, lost=(), reason="hidden"):
    return Track.of(
        Row(n, n / 25, "a", None, 0, "lost", reason=reason)
        if n in lost
        else Row(n, n / 25, "a", Box(x, 400, 200, 300), 1, "tracked")
        for n, x in enumerate(places)
    )


def test_the_window_rests_while_the_target_fidgets_and_eases_into_a_pan():
    frames = np.arange(300)
    places = np.interp(frames, [100, 175], [400, 1300]) + 25 * np.sin(frames / 3)
    path = window_path(track_of(places), SIDES, PICTURE, 25)[:, 0]
    assert np.ptp(path[:70]) < 0.1 and np.ptp(path[210:]) < 0.1
    assert np.abs(np.diff(path, 2)).max() < 1
    assert np.abs(path + 304 - (places + 100)).max() < 100


def test_a_darting_target_stays_in_the_window_and_the_window_in_the_picture():
    places = np.interp(np.arange(100), [20, 26, 40, 44], [0, 1720, 1720, 600])
    path = window_path(track_of(places), SIDES, PICTURE, 25)[:, 0]
    assert (path <= places).all() and (places + 200 <= path + 608 + 1e-9).all()
    assert path.min() >= 0 and path.max() <= 1920 - 608


def test_the_window_jumps_with_a_cut_and_glides_across_a_loss():
    places, gap = [400] * 50 + [1300] * 50, range(50, 80)
    cut, hidden = (
        np.diff(window_path(track_of(places, gap, reason), SIDES, PICTURE, 25)[:, 0])
        for reason in ("cut", "hidden")
    )
    assert np.flatnonzero(abs(cut) > 0.01).tolist() == [49]
    assert hidden.max() < 35


@pytest.mark.parametrize(
    ("aspect", "size", "window", "video"),
    [
        (None, None, (400, 600), (400, 600)),
        (9 / 16, None, (608, 1080), (608, 1080)),
        (9 / 16, (360, 640), (607.5, 1080), (360, 640)),
        (None, (800, 800), (800, 800), (800, 800)),
        (None, (224, 224), (600, 600), (224, 224)),
        (None, (1080, 1920), (607.5, 1080), (1080, 1920)),
    ],
)
def test_the_window_suits_the_aspect_and_the_size(aspect, size, window, video):
    sides, written = window_sides(track_of([400]), PICTURE, aspect, size)
    assert (sides.tolist(), written) == (pytest.approx(window), video)


def test_the_command_makes_an_upright_video(clip, tmp_path):
    rows = (Row(n, n / 25, "a", box, 1, "tracked") for n, box in enumerate(walk()[1]))
    write_track(Track.of(rows), tmp_path / "t.csv")
    options = "--aspect", "9:16", "--size", "90x160", "-o", tmp_path / "out.mp4"
    lockon("convert", tmp_path / "t.csv", "--to", "crop", "--video", clip, *options)
    pixels = open_recording(tmp_path / "out.mp4").frame(8).rgb().astype(int)
    assert pixels.shape == (160, 90, 3)
    assert np.nonzero(pixels[..., 0] - pixels[..., 1] > 50)[1].mean() == pytest.approx(45, abs=12)


@pytest.mark.parametrize(
    ("format", "options", "cause"),
    [
        ("crop", {"aspect": "9:0"}, "such as 9:16"),
        ("crop", {"size": "1080"}, "such as 1080x1920"),
        ("crop", {"size": (91, 160)}, "even"),
        ("crop", {"aspect": "9:16", "size": "160x90"}, "not of the aspect"),
        ("blur", {"aspect": 1}, "is for crop"),
        ("blur", {"style": "swirl"}, "one of blur"),
    ],
)
def test_an_option_acts_or_is_refused(tmp_path, format, options, cause):
    with pytest.raises(LockonError, match=cause):
        convert(track_of([400]), format, tmp_path / "out.mp4", **options)
