"""Everything that a user can do to an open project."""

import copy
import heapq
import re
from collections import Counter, deque
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import replace
from functools import partial
from itertools import count
from pathlib import Path
from typing import NamedTuple

import numpy as np
from filelock import FileLock, Timeout

from lockon.core.errors import LockonError
from lockon.core.prompt import Click, Prompt
from lockon.media.drawing import COLOURS
from lockon.media.opening import open_recording
from lockon.media.source import Recording
from lockon.planning.schedule import row_of
from lockon.projects.file import COLOUR, VideoReference, open_project
from lockon.projects.project import Project, Target
from lockon.studio import edits, splicing
from lockon.studio.corrections import in_plain_view, is_sure
from lockon.studio.document import Document
from lockon.studio.frames import FrameStore
from lockon.studio.tracking import Tracking
from lockon.tracking.crowd import MAX_TARGETS
from lockon.tracking.tracker import OUTLINER, MultiTracker
from lockon.tracks.calibration import Calibration
from lockon.tracks.table import Row
from lockon.tracks.track import Track

_UNDO_STEPS, _LONGEST_NAME = 100, 80
_SAME_OBJECT = 0.3
_THINNEST = 2
"""In pixels. A thinner box is a slip of the hand."""


class _Step(NamedTuple):
    """The project as it was before something that can be undone, or after something undone."""

    project: Project
    tracking: bool
    """Whether that something was a press of Track, whose rows undo and redo take and give back."""


@contextmanager
def editing(
    video: Path, path: Path | None, tracker: MultiTracker, fps: float | None = None
) -> Iterator["Editor"]:
    """Open a video with its project, which is at ``path`` or beside it, and may be new."""
    project, recording = Project(), open_recording(video, fps)
    path = path or video.resolve().with_name(f"{video.resolve().name}.lockon.json")
    if not path.parent.is_dir():
        raise LockonError(f"cannot write {path}: its folder does not exist")
    with ExitStack() as stack:
        try:
            stack.enter_context(FileLock(path.with_name(f".{path.name}.lock"), timeout=0))
        except Timeout:
            raise LockonError(f"{path} is open in another studio") from None
        except OSError as error:
            raise LockonError(
                f"cannot write {path}: {error.strerror}; choose a place with --project"
            ) from None
        if path.exists():
            project, recording = open_project(path, video, fps)
        document = Document(project, VideoReference.of(video, recording, path), path)
        yield stack.enter_context(closing(Editor(document, recording, tracker)))


class Editor:
    """One thread at a time may call its methods. Tracking goes on beside them, in another."""

    def __init__(self, document: Document, recording: Recording, tracker: MultiTracker) -> None:
        self.document, self.recording = document, recording
        self.frames = FrameStore(recording)
        self.default_model = str(tracker.model.name)
        # Copies share the loaded models. One answers clicks while the other is tracking.
        self._selector, follower = copy.copy(tracker), copy.copy(tracker)
        follower.clear()
        self.tracking = Tracking(document, recording, follower, self.frames.offer)
        self.undo_steps: deque[_Step] = deque(maxlen=_UNDO_STEPS)
        self.redo_steps: deque[_Step] = deque()
        if not document.project.stopped:
            self.tracking.start()

    @property
    def project(self) -> Project:
        return self.document.project

    def close(self) -> None:
        self.tracking.close()
        self.frames.close()

    def target(self, key: int) -> Target:
        if key not in self.project.targets:
            raise LockonError("that target is gone")
        return self.project.targets[key]

    def add(self, frame: int, prompt: Prompt) -> None:
        """Make a new target. One that is selected by a click gets a model that outlines."""
        model = self._outlining(self.default_model) if prompt.clicks else self.default_model
        self._mark(replace(next(self._new_targets()), model=model), frame, prompt)

    def add_found(self, found: Track) -> None:
        """Make targets of found tracks. One that is on an existing target's object goes to that
        target if it has only been drawn, and is left out otherwise."""
        with self.document.lock:
            tracks, made = found.by_target(), []
            for target in self.project.targets.values():
                rows = tracks.pop(_same_object(target, found), None)
                if rows and not target.was_tracked and len(target.marks) == 1:
                    made.append(splicing.with_found_rows(target, rows))
            pairs = zip(tracks.values(), self._new_targets(), strict=False)
            made += [splicing.with_found_rows(new, rows) for rows, new in pairs]
            if not made:
                raise LockonError("no further target was found")
            self._commit(self.project.with_targets(*made))

    def join(self, key: int, other: int) -> None:
        with self._splicing():
            whole = splicing.joined(self.target(key), self.target(other))
            kept = {
                n: each
                for n, each in self.project.targets.items()
                if n not in {key, other} - {whole.key}
            }
            self._commit(replace(self.project, targets=kept).with_targets(whole))

    def split(self, key: int, frame: int) -> None:
        with self._splicing():
            new = next(self._new_targets())
            parts = splicing.split(self.target(key), new, self.checked(frame))
            self._commit(self.project.with_targets(*parts))

    def swap(self, key: int, other: int, frame: int) -> None:
        with self._splicing():
            parts = splicing.swapped(self.target(key), self.target(other), self.checked(frame))
            self._commit(self.project.with_targets(*parts))

    def spare_tracker(self) -> MultiTracker:
        """An empty tracker that shares the loaded models."""
        return self._selector.spare(None)

    def mark(self, key: int, frame: int, prompt: Prompt | None) -> None:
        """Say where a target is on a frame or, with None, that it is absent from there on."""
        target = self.target(key)
        if prompt:
            self._mark(target, frame, prompt)
            return
        self._keep_a_prompt(target, self.checked(frame))
        with self.document.lock:
            self._commit(self.project.with_targets(edits.with_absence(self.target(key), frame)))

    def agree_exits(self) -> None:
        """Agree that every target which seems to have left the picture is gone."""
        with self.document.lock:
            left = [target for target in self.project.targets.values() if target.left.any()]
            if not left:
                raise LockonError("no target has left the picture")
            self._commit(self.project.with_targets(*map(edits.with_exits_agreed, left)))

    def mend(self, key: int, frame: int, click: Click) -> None:
        """Add a click to what selects a target on a frame: its mark there, or its tracked shape."""
        target = self.target(key)
        rows = [row for row in target.track.at(self.checked(frame)) if row.found]
        if (mark := target.marks.get(frame)) and not mark.corners:
            prompt = replace(mark, clicks=(*mark.clicks, click))
        elif rows and not target.absent[frame]:
            prompt = Prompt(None if rows[0].outline else rows[0].box, (click,), rows[0].outline)
        elif click.on_target:
            prompt = Prompt(clicks=(click,))
        else:
            raise LockonError(f"{target.name} has no outline here to take from: click on it first")
        self._mark(target, frame, prompt)

    def unmark(self, key: int, frame: int) -> None:
        if frame not in self.target(key).marks:
            raise LockonError("this frame has no mark to remove")
        self._keep_a_prompt(self.target(key), frame)
        with self.document.lock:
            self._commit(self.project.with_targets(edits.without_mark(self.target(key), frame)))
        self.tracking.start()

    def describe(self, key: int, name: str | None = None, colour: str | None = None) -> None:
        with self.document.lock:
            target = self.target(key)
            name = target.name if name is None else name.strip()
            if not 0 < len(name) <= _LONGEST_NAME:
                raise LockonError(f"a target needs a name, of up to {_LONGEST_NAME} characters")
            if name != target.name and name in self.project.colours:
                raise LockonError(f"another target is already called {name}")
            if colour is not None and not re.fullmatch(COLOUR, colour):
                raise LockonError("a colour is written like #2ee86b")
            described = replace(target, name=name, colour=colour or target.colour)
            calibration = self.project.calibration.renamed(target.name, name)
            self._commit(replace(self.project.with_targets(described), calibration=calibration))

    def set_model(self, key: int, model: str) -> None:
        """Choose a target's model. Unless it is now tracked again, its marks are selected anew."""
        if model == (self.target(key).model or self.default_model):
            return
        self._selector.family(model)  # fails here, if the model cannot be loaded
        target = replace(self.target(key), model=model)
        marks = {} if target.was_tracked else target.marks
        given = [self._select(target, frame, prompt) for frame, prompt in marks.items() if prompt]
        with self.document.lock:
            changed = edits.with_model(self.target(key), model, given)
            self._commit(self.project.with_targets(changed))
        self.tracking.start()

    def delete(self, *keys: int) -> None:
        with self.document.lock:
            gone, project = set(map(self.target, keys)), self.project
            others = {key: target for key, target in project.targets.items() if target not in gone}
            self._commit(replace(project, targets=others))

    def track(self, frame: int, direction: int) -> None:
        """Track what is untracked from ``frame`` in a direction, and all that is out of date."""
        with self.document.lock:
            targets = self.project.targets.values()
            if not targets:
                raise LockonError("draw a box round something first")
            extended = [
                edits.extended(target, self.checked(frame), direction) for target in targets
            ]
            if not any(target.pending.any() for target in extended):
                raise LockonError("everything that way is tracked already")
            self._commit(self.project.with_targets(*extended), tracking=True)
        self.tracking.start()

    def calibrate(self, calibration: Calibration) -> None:
        for frame in calibration.frames:
            self.checked(frame)
        with self.document.lock:
            self._commit(replace(self.project, calibration=calibration))

    def undo(self) -> None:
        self._restore(self.undo_steps, self.redo_steps)

    def redo(self) -> None:
        self._restore(self.redo_steps, self.undo_steps)

    def checked(self, frame: int) -> int:
        if not 0 <= frame < len(self.recording):
            raise LockonError(f"there is no frame {frame}")
        return frame

    def _new_targets(self) -> Iterator[Target]:
        """Give targets without marks or rows, whose keys and names are free."""
        targets = self.project.targets
        first, taken = max(targets, default=0) + 1, {target.name for target in targets.values()}
        names = (name for number in count(first) if (name := f"target {number}") not in taken)
        for key, name in zip(range(first, first + MAX_TARGETS - len(targets)), names, strict=False):
            colour, nothing = COLOURS[(key - 1) % len(COLOURS)], np.zeros(len(self.recording), bool)
            yield Target(key, name, colour, self.default_model, {}, Track.of(), nothing)
        raise LockonError(f"the limit is {MAX_TARGETS} targets in a project")

    @contextmanager
    def _splicing(self) -> Iterator[None]:
        with self.document.lock:
            if self.tracking.active:
                raise LockonError("wait for the tracking to end, or cancel it")
            yield

    def _outlining(self, model: str) -> str:
        return model if self._selector.family(model).outlines else OUTLINER

    def _keep_a_prompt(self, target: Target, frame: int) -> None:
        if not any(mark for other, mark in target.marks.items() if other != frame):
            raise LockonError(
                f"{target.name} is tracked from this mark alone: mark it on another frame first, "
                "or delete the target"
            )

    def _select(self, target: Target, index: int, prompt: Prompt) -> Row:
        frame = self.frames.frame(index)
        self._selector.clear()
        self._selector.add(0, frame.picture, prompt, model=target.model)
        return row_of(frame, target.id, self._selector.result(0), given=True)

    def _is_plain(self, target: Target, given: Row) -> bool:
        """Tell whether a mark is good to follow. It is, wherever the tracker was sure."""
        others = [frame for frame, mark in target.marks.items() if mark and frame != given.frame]
        old = target.track.at(given.frame)
        if not (others and old) or is_sure(old[0]):
            return True
        picture = self.frames.frame(given.frame).picture
        (row,) = target.track.at(min(others, key=lambda frame: abs(frame - given.frame)))
        assert row.box
        return in_plain_view(
            target, given, picture, (self.frames.frame(row.frame).picture, row.box)
        )

    def _mark(self, target: Target, index: int, prompt: Prompt) -> None:
        self.checked(index)
        prompt = prompt.inside(self.recording.size)
        if prompt.box and min(prompt.box[2:]) < _THINNEST:
            raise LockonError(f"a box must be at least {_THINNEST} pixels wide and high")
        given = self._select(target, index, prompt)
        plain = self._is_plain(target, given)
        with self.document.lock:
            # Selecting takes time, in which more of the target may have been tracked.
            target = self.project.targets.get(target.key, target)
            marked = edits.with_prompt(target, prompt, given, plain)
            self._commit(self.project.with_targets(marked))
        if marked.pending.any():
            self.tracking.start()

    def _commit(self, project: Project, tracking: bool = False) -> None:
        before = self.project
        self.document.edit(project)
        self.undo_steps.append(_Step(before, tracking))
        self.redo_steps.clear()
        self.tracking.end_if_idle()

    def _restore(self, source: deque[_Step], other: deque[_Step]) -> None:
        if not source:
            return
        with self.document.lock:
            step, current = source[-1], self.project
            if step.tracking or edits.marks_differ(step.project, current):
                self.document.edit(edits.restored(step.project, current))
                self.tracking.start_over()
                self.tracking.start()
            else:
                self.document.edit(edits.with_rows_of(step.project, current))
                if step.project.targets.keys() != current.targets.keys():
                    self.tracking.start()
            source.pop()
            other.append(_Step(current, step.tracking))
            self.tracking.end_if_idle()


def _same_object(target: Target, found: Track) -> str:
    """Give the id of the found track that is on a target in most of its marks, or ""."""
    votes = Counter(
        row.id
        for given in target.track.take(target.track.given)
        for row in heapq.nlargest(1, found.at(given.frame), key=partial(_overlap, given))
        if _overlap(given, row) > _SAME_OBJECT
    )
    return max(votes, key=votes.__getitem__, default="")


def _overlap(one: Row, other: Row) -> float:
    return one.box.iou(other.box) if one.box and other.box and other.found else 0.0
