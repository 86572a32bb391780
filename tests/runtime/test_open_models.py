"""Whoever asks for an open model must never be served by weights that are for research only."""

import pytest
from footage import lockon, walk, write

from lockon import MultiTracker, Tracker
from lockon.runtime.model import Model


@pytest.fixture
def loaded(monkeypatch):
    names, load = set(), Model.__init__

    def noting(self, model, *arguments, **options):
        names.add(model)
        load(self, model, *arguments, **options)

    monkeypatch.setattr(Model, "__init__", noting)
    return names


@pytest.mark.parametrize("name", ["swift-open", "steady-open"])
def test_a_click_is_followed_by_open_models_alone(name, loaded):
    frames, boxes = walk()
    tracker = Tracker(name, threads=1)
    tracker.init(frames[0], point=boxes[0].centre)
    assert tracker.update(frames[1]).box.iou(boxes[1]) > 0.5
    assert loaded == {"swift-open", "steady-open"}


def test_a_click_on_an_open_target_in_another_tracker_is_answered_by_open_models(loaded):
    (frame, *_), (box, *_) = walk()
    tracker = MultiTracker("siamfc", threads=1)
    tracker.add(1, frame, point=box.centre, model="swift-open")
    assert loaded == {"siamfc", "swift-open", "steady-open"}


def test_footage_can_be_labelled_by_open_models_alone(loaded, tmp_path):
    video = write(tmp_path / "walk.mp4", walk()[0])
    quick = "--views", 3, "--clips", 1, "--objects", 1, "--workers", 1
    result = lockon("label", video, *quick, "--model", "steady-open", "-o", tmp_path / "labels")
    assert result.exit_code == 0
    assert loaded == {"swift-open", "steady-open"}
