"""Planes in frames whose corners are known."""

import pickle

import numpy as np
import pytest
from PIL import Image, ImageDraw, ImageFilter
from signs import SIZE, corners_at, poster, shot

import lockon
from lockon.planning.fusing import fuse

GREEN = Image.new("RGB", (8, 8), (40, 190, 70))
AWAY = corners_at(0) + np.array([400, 0])


def started(model, face=None, **options):
    tracker = lockon.Tracker(model, **options)
    first = tracker.init(shot(corners_at(0), face), corners=corners_at(0))
    assert first.corners == tuple(corners_at(0).ravel())
    return tracker


def error(result, corners):
    assert result.found
    assert result.box == lockon.Box.from_polygon(result.corners)
    return np.linalg.norm(np.reshape(result.corners, (4, 2)) - corners, axis=1).max()


def blurred(image):
    return image.filter(ImageFilter.BoxBlur((3, 0)))


def shaded(image):
    return Image.fromarray((image * np.linspace(0.4, 1, SIZE[0])[:, None]).astype(np.uint8))


def barred(image, box=(150, 0, 185, 240)):
    ImageDraw.Draw(image).rectangle(box, "#703050")
    return image


@pytest.mark.parametrize("spoil", [blurred, shaded, barred])
@pytest.mark.parametrize("face", [None, GREEN], ids=["poster", "green"])
def test_corners_are_followed_to_a_fraction_of_a_pixel(model, face, spoil):
    tracker = started(model, face)
    for moment in 1, 2, 3, 2, 1, 0:
        result = tracker.update(spoil(shot(corners_at(moment), face)))
        assert error(result, corners_at(moment)) < 0.4


@pytest.mark.parametrize(("face", "turns"), [(None, 1), (GREEN, 0)], ids=["poster", "green"])
def test_a_plane_that_has_left_is_lost_and_then_found_elsewhere(model, face, turns):
    tracker = started(model, face)
    for _ in range(3):
        result = tracker.update(shot(AWAY, face))
        assert not result.found
        assert result.corners is None
    back = np.roll(corners_at(4), turns, 0) * 0.8 + (-40, 40)
    tracker = pickle.loads(pickle.dumps(tracker))
    assert error([tracker.update(shot(back, face)) for _ in range(2)][-1], back) < 0.5


def test_another_picture_in_the_planes_place_is_not_the_plane(model):
    other = poster().transpose(Image.Transpose.FLIP_LEFT_RIGHT)
    assert not started(model).update(shot(corners_at(0), other)).found


def test_the_edge_of_something_in_front_is_not_taken_for_a_side(model):
    covered = barred(shot(corners_at(0), GREEN), (210, 0, 320, 240))
    assert not started(model, GREEN).update(covered).found


def test_a_copy_that_was_in_view_is_not_taken_for_the_plane(model):
    left, right = corners_at(0) * 0.7 + (-50, 30), corners_at(0) * 0.7 + (130, 30)
    tracker = lockon.Tracker(model)
    tracker.init(shot(left, ground=shot(right)), corners=left)
    assert not any(tracker.update(shot(right)).found for _ in range(2))


def test_a_box_tells_a_lost_plane_where_to_look(model):
    tracker, there = started(model, redetect=False), corners_at(0) * 0.7 + (-50, 70)
    tracker.update(shot(AWAY))
    tracker.correct(shot(there), lockon.Box.from_polygon(there).moved(4, -3))
    assert error(tracker.update(shot(there)), there) < 0.4


def test_corners_on_nothing_are_refused(model):
    with pytest.raises(lockon.LockonError, match="nothing to be held by"):
        lockon.Tracker(model).init(Image.new("RGB", SIZE, "grey"), corners=corners_at(0))


def test_corners_go_evenly_from_one_mark_to_the_next():
    def result(corners):
        return lockon.Result(lockon.Box.from_polygon(corners), 1, True, corners=tuple(corners.flat))

    fused = fuse(result(corners_at(0)), result(corners_at(0) + 4), 0.25, True)
    assert error(fused, corners_at(0) + 1) < 1e-9


def test_a_plane_at_rest_is_held_still_and_a_creep_is_followed(model):
    tracker, random = started(model), np.random.default_rng(0)

    def noisy(corners):
        pixels = shot(corners) + random.normal(0, 8, (*SIZE[::-1], 1))
        return tracker.update(pixels.clip(0, 255).astype(np.uint8))

    assert np.ptp([noisy(corners_at(0)).corners for _ in range(6)], axis=0).max() < 0.02
    assert max(error(noisy(corners_at(n / 60)), corners_at(n / 60)) for n in range(12)) < 0.25


def test_a_pattern_is_not_held_one_period_out(model):
    face = poster().copy()
    for left in range(60, 240, 30):
        face.paste(face.crop((30, 0, 60, 110)), (left, 0))
    tracker, moved = lockon.Tracker(model), corners_at(0) + np.array([17.5, -0.8])
    tracker.init(shot(corners_at(0), face), corners=corners_at(0))
    assert error(tracker.update(shot(moved, face)), moved) < 0.5


def test_a_plain_surface_is_found_again_though_a_post_cuts_it_in_two(model):
    tracker, back = started(model, GREEN), corners_at(0) + np.array([-75, 50])
    for _ in range(4):
        tracker.update(shot(AWAY, GREEN))
    assert error(tracker.update(barred(shot(back, GREEN), (75, 0, 100, 240))), back) < 0.5
