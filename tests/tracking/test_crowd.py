"""Targets that are found by detections, frame by frame."""

from types import SimpleNamespace

import numpy as np
import pytest
from footage import scene, walk

from lockon import Box, LockonError, MultiTracker
from lockon.core.geometry import overlaps
from lockon.tracking import crowd
from lockon.tracking.association import touching
from lockon.tracking.kinds import LINKED

BLANK = np.zeros((1000, 1000), np.uint8)


def test_an_object_becomes_a_target_and_a_stray_detection_does_not(model):
    tracker, seen = MultiTracker(model), []
    for number, (frame, box) in enumerate(zip(*walk(), strict=True)):
        stray = [(220, 150, 50, 40, 0.99)] if number == 3 else []
        seen.append(tracker.update(frame, detections=[(*box, 0.9), *stray]))
    assert not seen[0] and all(list(results) == [1] for results in seen[2:])
    assert seen[-1][1].box.iou(box) > 0.8 and tracker.ids == [1]


def test_the_picture_is_followed_round_a_corner_between_detections(model):
    tracker = MultiTracker(model)
    path = [(60 + 5 * n, 60) for n in range(6)] + [(85, 60 + 5 * n) for n in range(1, 14)]
    for number, centre in enumerate(path):
        frame, boxes = scene(centre)
        results = tracker.update(frame, detections=boxes if number < 5 else None)
    assert results[1].found and results[1].box.iou(boxes[0]) > 0.6


def test_twins_keep_their_ids_through_a_crossing_that_the_detector_misses(model):
    tracker = MultiTracker(model)
    for number in range(34):
        frame, boxes = scene((60 + 6 * number, 110), (260 - 6 * number, 125))
        results = tracker.update(frame, detections=[] if 13 < number < 20 else boxes)
    assert list(results) == [1, 2]
    assert all(results[id].box.iou(box) > 0.6 for id, box in enumerate(boxes, 1))


def test_a_given_target_keeps_its_detection_and_its_number(model):
    tracker, (frame, boxes) = MultiTracker(model), scene((70, 70), (220, 160))
    tracker.add(7, frame, boxes[0])
    corners = SimpleNamespace(xyxy=np.array([Box(*box).corners for box in boxes]), confidence=None)
    for _ in range(4):
        results = tracker.update(frame, detections=corners)
    assert list(results) == [7, 8] and results[8].box.iou(boxes[1]) > 0.8
    assert tracker.correct(8, frame, (100, 100, 40, 40)) == tracker.result(8).box
    tracker.drop(8)
    assert tracker.ids == [7]


def test_a_target_that_the_detector_stops_seeing_ends(model):
    tracker, (frame, boxes) = MultiTracker(model), scene((70, 70))
    counts = [len(tracker.update(frame, detections=boxes if n < 3 else [])) for n in range(25)]
    assert counts[6] == 1 and counts[-1] == 0


@pytest.mark.parametrize(
    ("detections", "cause"),
    [
        ([(0.1, 0.2, 0.3, 0.3)], "fractions"),
        ([(250, 180, 300, 230)], "x1,y1,x2,y2"),
        ([(900, 500, 40, 40)], "another size"),
        ([(10, 10, 40, 40, 87)], "score"),
        ([(10, 10, 0, 40)], "empty"),
        ([(10, np.nan, 40, 40)], "not finite"),
        ([(10, 10, 40)], "rows of"),
        ("person", "rows of"),
        (3, "rows of"),
    ],
)
def test_bad_detections_are_refused_and_change_nothing(model, detections, cause):
    tracker, (frame, boxes) = MultiTracker(model), scene((70, 70))
    for _ in range(2):
        tracker.update(frame, detections=boxes)
    with pytest.raises(LockonError, match=cause):
        tracker.update(frame, detections=detections)
    assert list(tracker.update(frame, detections=boxes)) == [1]


def grid(count):
    return np.array([(5 + 20 * (n % 49), 5 + 20 * (n // 49), 8, 8, 1) for n in range(count)])


def test_the_most_targets_at_once_are_followed_and_one_more_is_refused(model):
    tracker = MultiTracker(model)
    tracker.crowd = crowd.Crowd(LINKED)
    for _ in range(3):
        results = tracker.update(BLANK, detections=grid(2000))
    assert len(results) == 2000
    with pytest.raises(LockonError, match="2000 targets at once"):
        tracker.update(BLANK, detections=grid(2001))


def test_targets_that_ended_are_forgotten_but_count_towards_the_limit(model, monkeypatch):
    monkeypatch.setattr(crowd, "MAX_IN_ALL", 5)
    tracker = MultiTracker(model)
    tracker.crowd = crowd.Crowd(LINKED)
    for number in range(40):
        tracker.update(BLANK, detections=grid(3 if number < 3 else 0))
    assert not tracker.crowd.members
    with pytest.raises(LockonError, match="5 targets in one run"):
        for _ in range(3):
            tracker.update(BLANK, detections=grid(3))


def test_touching_gives_exactly_the_pairs_that_overlap():
    first, second = np.random.default_rng(0).uniform(1, [200, 200, 40, 40], (2, 80, 4))
    expected = np.argwhere(overlaps(first[:, None], second) > 0).tolist()
    assert sorted(np.transpose(touching(first, second)).tolist()) == expected
