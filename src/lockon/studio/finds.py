"""Finding targets in the studio, and the pictures by which to sort them out."""

from contextlib import closing
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
from PIL import Image

from lockon.core.errors import LockonError
from lockon.core.geometry import Box, Crop
from lockon.planning.detectors import Detector, Finding, Search, like_detector
from lockon.planning.schedule import Schedule
from lockon.studio.editor import Editor
from lockon.studio.job import Job
from lockon.tracks.track import Track

_THUMBNAIL, _THUMBNAILS = 64, 4
_MOST_LENIENT = -2.0
"""The lowest strictness that the page's slider has."""


class Finds:
    """One search at a time runs through the whole video. Its targets are added as one edit."""

    def __init__(self, editor: Editor) -> None:
        self._editor = editor
        self._job: Job | None = None

    def state(self) -> dict[str, Any] | None:
        return self._job.state() if self._job else None

    def close(self) -> None:
        if self._job:
            self._job.cancel()

    def preview(self, key: int, index: int) -> list[dict[str, Any]]:
        """Give what is like a target on a frame, each with the strictness that it withstands."""
        detector = self._like(key, index, _MOST_LENIENT)
        seen = detector.detect(self._editor.frames.frame(index))
        assert seen is not None
        margins = np.log(seen.scores / (1 - seen.scores)) + _MOST_LENIENT
        pairs = zip(seen.boxes.tolist(), margins.tolist(), strict=True)
        return [{"box": box, "margin": margin} for box, margin in pairs]

    def by_example(self, key: int, index: int, strictness: float) -> None:
        self._start(self._like(key, index, strictness))

    def by_table(self, name: str, content: bytes) -> None:
        with TemporaryDirectory() as folder:
            path = Path(folder, "detections")
            path.write_bytes(content)
            try:
                detector = Finding(table=path).opened(self._editor.recording)
            except LockonError as error:
                raise LockonError(str(error).replace(str(path), name)) from None
        self._start(detector)

    def thumbnails(self, key: int) -> Image.Image:
        """Give a strip of a target's pictures, from its first box to its last."""
        target = self._editor.target(key)
        rows = target.track.take(target.track.found & ~target.absent[target.track.frames])
        strip = Image.new("RGB", (_THUMBNAILS * _THUMBNAIL, _THUMBNAIL))
        for place, number in enumerate(np.linspace(0, len(rows) - 1, _THUMBNAILS).round()):
            box, index = Box(*rows.boxes[int(number)]), int(rows.frames[int(number)])
            crop = Crop(*box.centre, 1.2 * max(box.w, box.h), _THUMBNAIL)
            patch = self._editor.frames.frame(index).picture.patch(crop)
            strip.paste(Image.fromarray(patch), (place * _THUMBNAIL, 0))
        return strip

    def _like(self, key: int, index: int, strictness: float) -> Detector:
        editor = self._editor
        target = editor.target(key)
        boxes = [row.measured for row in target.track.at(editor.checked(index))]
        if not (boxes and boxes[0]) or target.absent[index]:
            raise LockonError(f"{target.name} has no box on this frame to serve as the example")
        box = boxes[0].given_in(editor.recording.size)
        return like_detector([box], editor.frames.frame(index).picture, strictness)

    def _start(self, detector: Detector) -> None:
        if self._job and self._job.running:
            raise LockonError("wait for the search to end, or cancel it")
        self._job = Job("finding", partial(self._work, detector))

    def _work(self, detector: Detector, job: Job) -> None:
        recording = self._editor.recording
        search = Search(detector, 1, 0, len(recording) - 1, 1)
        schedule = Schedule(recording, [], in_order=True, search=search)
        schedule.watch = lambda frame, _: job.report(frame.index / len(recording))
        with closing(schedule.run(self._editor.spare_tracker())) as frames:
            parts = [Track.of(rows) for _, rows in frames]
        job.report(1.0)
        self._editor.add_found(Track.joined(parts))
