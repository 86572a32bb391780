from itertools import pairwise

import numpy as np
import pytest
from footage import real_clip

from lockon.core.picture import Picture
from lockon.media.opening import open_recording
from lockon.motion import camera
from lockon.motion.camera import Shots, Thumbnail
from lockon.tools.demo import texture

STREET = open_recording(real_clip("bikes.mp4")).frame(40).rgb()


def view(x, y=0):
    return STREET[y : y + 200, x : x + 400]


def jolt(frames, last_gap=1):
    return camera.jolt(*map(Thumbnail.of, map(Picture.of, frames), (0, 1, 1 + last_gap)))


@pytest.mark.parametrize("convert", [lambda x: x, lambda x: x[..., 0].astype(np.uint16) * 9])
def test_a_jolt_is_measured_on_top_of_a_pan(convert):
    frames = map(convert, [view(0, 30), view(20, 30), view(90, 5)])
    assert jolt(frames) == pytest.approx(-50 + 25j, abs=2)


def test_a_steady_pan_is_no_jolt_even_across_dropped_frames():
    assert jolt([view(0), view(25), view(100)], last_gap=3) == pytest.approx(0, abs=7)


def test_a_cut_or_a_blank_frame_is_no_jolt():
    face = open_recording(real_clip("carphone_pristine.mp4")).frame(0).rgb()
    for last in (face, np.zeros((1, 1), np.uint8)):
        assert not jolt([view(0), view(20), last])


def test_a_thing_that_moves_over_plain_ground_is_not_the_camera():
    frames = np.zeros((3, 200, 400), np.uint8)
    for frame, x in zip(frames, (50, 60, 150), strict=True):
        frame[90:110, x : x + 20] = 255
    assert not jolt(frames)


def shot(seed, left=0):
    scene = texture((640, 240), seed, "#101010", "#e0e0e0")
    return Picture.of(np.asarray(scene)[:, left : left + 320])


def cuts(pictures):
    shots, thumbnails = Shots(), [Thumbnail.of(each, n) for n, each in enumerate(pictures)]
    return [later.number for earlier, later in pairwise(thumbnails) if shots.is_cut(earlier, later)]


def test_each_of_two_close_cuts_is_found_and_a_sudden_pan_is_none():
    assert cuts([shot(1)] * 8 + [shot(2)] * 3 + [shot(1)] * 3) == [8, 11]
    assert cuts([shot(1)] * 8 + [shot(1, 40)] * 3) == []
