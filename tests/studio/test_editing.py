import random
from contextlib import ExitStack, closing, suppress

import numpy as np
import pytest
from footage import follows, scene, walk, write

from lockon import Given, LockonError, MultiTracker
from lockon import track as command_rows
from lockon.core.prompt import Prompt
from lockon.studio.editor import editing
from lockon.studio.runs import Run
from lockon.tracks.file import track_text
from lockon.tracks.track import Track, stretches

LENGTH = 24
BOXES = walk(LENGTH)[1]
SCENERY = Prompt.of((240, 170, 40, 40))


@pytest.fixture(scope="module")
def video(tmp_path_factory):
    return write(tmp_path_factory.mktemp("clip") / "walk.mp4", walk(LENGTH)[0])


class Session:
    """An editor that can be killed: what it has not saved by then is gone."""

    def __init__(self, video, path, model):
        self._arguments, self._stack = (video, path, MultiTracker(model)), ExitStack()
        self.editor = self._stack.enter_context(editing(*self._arguments))

    def kill_and_reopen(self):
        path = self.editor.document.path
        saved = path.read_bytes()
        self.close()
        path.write_bytes(saved)
        self.editor = self._stack.enter_context(editing(*self._arguments))

    def close(self):
        self._stack.close()


@pytest.fixture
def session(video, tmp_path, model, throttle):
    with closing(Session(video, tmp_path / "project.json", model)) as session:
        yield session


@pytest.fixture
def editor(session):
    return session.editor


def box(frame, shift=0.0):
    return Prompt(BOXES[frame].moved(shift, 0))


def rows(editor):
    return editor.project.track(editor.recording)


def boxed(editor):
    track = rows(editor)
    return set(track.frames[track.found].tolist())


def is_the_commands(editor, given, model):
    track = rows(editor)
    expected = Track.of(
        command_rows(editor.recording.path, boxes=given, model=model), track.footage
    )
    return track_text(track, "csv") == track_text(expected, "csv")


def stale(editor, key=1):
    return stretches(editor.target(key).out_of_date)


def tracked_both_ways(editor, throttle, frame):
    editor.add(frame, box(frame))
    editor.track(0, 1)
    editor.track(frame, -1)
    throttle.advance(editor)
    assert boxed(editor) == set(range(LENGTH))
    return rows(editor)


def test_a_box_after_an_absence_keeps_the_rest_of_the_track(editor, throttle):
    before = tracked_both_ways(editor, throttle, 8)
    editor.mark(1, 12, None)
    editor.mark(1, 16, box(16))
    assert boxed(editor) == {*range(12), *range(16, LENGTH)}
    assert stale(editor) == [(17, LENGTH - 1)]
    throttle.advance(editor)
    assert rows(editor).span(0, 11) == before.span(0, 11)
    assert rows(editor).span(12, 15).statuses.tolist() == ["absent"] * 4
    assert boxed(editor) == {*range(12), *range(16, LENGTH)} and not stale(editor)


@pytest.mark.parametrize("then", ["edit", "cancel", "kill"])
def test_old_boxes_stay_marked_until_they_are_replaced(session, throttle, then):
    tracked_both_ways(session.editor, throttle, 0)
    session.editor.mark(1, 10, Prompt(BOXES[10].grown(1.5)))
    throttle.advance(session.editor, 4)
    if then == "edit":
        session.editor.mark(1, 10, Prompt(BOXES[10].grown(1.6)))
    elif then == "cancel":
        session.editor.tracking.stop()
    session.kill_and_reopen()
    editor = session.editor
    assert boxed(editor) == set(range(LENGTH))
    assert stale(editor)[-1] == (11, LENGTH - 1)
    assert editor.tracking.active == (then != "cancel")
    editor.tracking.start()
    throttle.advance(editor)
    assert not editor.project.out_of_date


def test_removing_an_absence_gives_the_track_back(editor, throttle):
    before = tracked_both_ways(editor, throttle, 16)
    editor.mark(1, 8, None)
    assert boxed(editor) == {*range(8), *range(16, LENGTH)}
    editor.unmark(1, 8)
    assert rows(editor) == before
    throttle.advance(editor)
    assert rows(editor) == before


def test_the_only_box_of_a_target_cannot_be_removed(editor, throttle):
    before = tracked_both_ways(editor, throttle, 3)
    for removal in lambda: editor.unmark(1, 3), lambda: editor.mark(1, 3, None):
        with pytest.raises(LockonError, match="delete the target"):
            removal()
    assert rows(editor) == before


@pytest.fixture
def runs_made(monkeypatch):
    made, make = [], Run.__init__
    monkeypatch.setattr(Run, "__init__", lambda run, *given: made.append(make(run, *given)))
    return made


def test_tracking_goes_on_through_a_rename_a_new_target_and_their_undo(editor, throttle, runs_made):
    editor.add(0, box(0))
    editor.track(0, 1)
    throttle.advance(editor, 8)
    editor.describe(1, "beetle")
    editor.add(3, SCENERY)
    throttle.advance(editor)
    editor.undo()
    editor.undo()
    assert rows(editor).targets == ["target 1"]
    assert boxed(editor) == set(range(LENGTH)) and len(runs_made) == 1


def test_a_cancelled_run_goes_on_from_its_trackers_state(editor, throttle, runs_made, model):
    editor.add(0, box(0))
    editor.track(0, 1)
    throttle.advance(editor, 8)
    editor.tracking.stop()
    assert not editor.target(1).pending.any() and len(boxed(editor)) < LENGTH
    editor.track(0, 1)
    throttle.advance(editor)
    assert is_the_commands(editor, [Given(BOXES[0], 0, "target 1")], model)
    assert len(runs_made) == 1


@pytest.mark.parametrize("earlier_box", [False, True])
def test_track_back_goes_past_an_absence(editor, throttle, earlier_box):
    editor.add(16, box(16))
    editor.mark(1, 10, None)
    if earlier_box:
        editor.mark(1, 0, box(0))
    editor.track(16, -1)
    throttle.advance(editor)
    assert boxed(editor) == {*range(10), 16}
    with pytest.raises(LockonError, match="tracked already"):
        editor.track(16, -1)


@pytest.fixture
def twins(tmp_path):
    """Two look-alikes that touch, of which the left vanishes. Alone, its box would move over."""
    left, right = scene((140, 120), (175, 120))[1]
    frames = [scene((140, 120), (175, 120))[0]] * 12 + [scene((175, 120))[0]] * 12
    return write(tmp_path / "twins.mp4", frames), left, right


def test_a_corrected_target_minds_its_neighbour_and_leaves_its_rows_alone(twins, model, throttle):
    video, left, right = twins
    with editing(video, None, MultiTracker(model)) as editor:
        editor.add(0, Prompt(left))
        editor.add(0, Prompt(right))
        editor.track(0, 1)
        throttle.advance(editor)
        neighbour = rows(editor).target("target 2")
        editor.mark(1, 8, Prompt(left.grown(1.2)))
        throttle.advance(editor)
        assert rows(editor).target("target 2") == neighbour
        assert not any(
            row.found and row.box.iou(right) > 0.5 for row in rows(editor).target("target 1")
        )


def act(editor, chance, key=1):
    """Do one random thing that a user can, and give the frame whose box it asked to remove."""
    frame, marks = chance.randrange(LENGTH), editor.target(key).marks
    match chance.choice(["box", "box", "absent", "unmark", "track", "track", "rename"]):
        case "box":
            editor.mark(key, frame, box(frame, chance.uniform(-2, 2)) if key == 1 else SCENERY)
        case "absent":
            editor.mark(key, frame, None)
        case "unmark":
            frame = chance.choice(sorted(marks))
            editor.unmark(key, frame)
        case "track":
            editor.track(frame, chance.choice([-1, 1]))
        case "rename":
            editor.describe(key, f"name {key} {frame}")
    return frame if marks.get(frame) and not editor.target(key).marks.get(frame) else None


def kept_boxes(editor):
    """The frames that have a box, or that would have one but for being marked absent."""
    track = editor.target(1).track
    return set(track.frames[track.found].tolist())


@pytest.mark.parametrize("seed", range(6))
def test_no_edit_undo_cancel_or_kill_loses_a_box_and_the_end_is_a_whole_track(
    session, throttle, seed
):
    chance = random.Random(seed)
    session.editor.add(first := chance.randrange(LENGTH), box(first))
    if seed % 2:
        session.editor.track(0, 1)
        throttle.advance(session.editor)
        session.kill_and_reopen()
    saved, undone, redone = kept_boxes(session.editor), [], []
    for _ in range(16):
        editor = session.editor
        owed, revision = kept_boxes(editor), editor.document.revision
        step = chance.choice(["edit"] * 5 + ["undo", "undo", "redo", "cancel", "kill", "kill"])
        if step == "edit":
            with suppress(LockonError):
                unmarked = act(editor, chance)
                undone.append(owed)
                redone.clear()
                owed = owed - {unmarked}
        elif step == "undo" and undone:
            editor.undo()
            redone.append(owed)
            owed = undone.pop()
        elif step == "redo" and redone:
            editor.redo()
            undone.append(owed)
            owed = redone.pop()
        elif step == "cancel":
            outdated = stale(editor)
            editor.tracking.stop()
            assert stale(editor) == outdated
        elif step == "kill":
            outdated = editor.target(1).out_of_date
            session.kill_and_reopen()
            editor, owed, undone, redone = session.editor, saved, [], []
            assert editor.target(1).pending[outdated].all()
        assert owed <= kept_boxes(editor)
        assert kept_boxes(editor) - set(np.flatnonzero(editor.target(1).absent)) == boxed(editor)
        if editor.document.revision != revision:
            saved = kept_boxes(editor)
        throttle.advance(editor, chance.choice([0, 0, 10, 25, 100]))
        assert owed <= kept_boxes(editor)

    editor = session.editor
    for frame in [frame for frame, mark in editor.target(1).marks.items() if mark is None]:
        editor.unmark(1, frame)
    for frame, direction in (0, 1), (LENGTH - 1, -1):
        with suppress(LockonError):
            editor.track(frame, direction)
    throttle.advance(editor)
    assert follows(rows(editor), BOXES, 0.5)
    assert not editor.target(1).pending.any() and not editor.target(1).corrections


def test_marks_that_are_made_before_tracking_give_the_commands_rows(editor, throttle, model):
    editor.add(0, box(0))
    editor.mark(1, 14, box(14, 2))
    editor.add(0, SCENERY)
    editor.track(0, 1)
    throttle.advance(editor)
    given = [
        Given(mark.box, frame, target.name)
        for target in editor.project.targets.values()
        for frame, mark in target.marks.items()
    ]
    assert is_the_commands(editor, given, model)


@pytest.mark.parametrize("seed", range(2))
def test_edits_of_one_target_take_no_row_from_another(editor, throttle, seed):
    chance = random.Random(seed)
    editor.add(first := chance.randrange(LENGTH), box(first))
    editor.add(chance.randrange(LENGTH), SCENERY)
    for _ in range(20):
        key, other = chance.sample([1, 2], 2)
        had = editor.target(other).has_row
        with suppress(LockonError):
            act(editor, chance, key)
        throttle.advance(editor, chance.choice([0, 8, 200]))
        assert editor.target(other).has_row[had].all()
    editor.tracking.start()
    throttle.advance(editor)
    assert not any(target.pending.any() for target in editor.project.targets.values())
