"""Cutting videos into clips, and keeping the clips' labels in a folder as they are made."""

import json
from collections.abc import Generator, Iterator
from contextlib import closing
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from lockon.core.errors import LockonError
from lockon.core.files import claim, write_text
from lockon.data.clips import LEAST_VIEWS, Clip, Labelled, Sampling, label_clip
from lockon.data.photos import ANNOTATIONS, IMAGES, Photo, coco_text
from lockon.datasets.splits import reserved_for_testing
from lockon.jobs import fingerprints
from lockon.jobs.matching import fitted
from lockon.jobs.receipts import Receipt
from lockon.jobs.workers import Failure, run_jobs
from lockon.media.folder import list_images
from lockon.media.opening import Moment, frame_number, open_recording, source_files
from lockon.media.video import VIDEO_SUFFIXES
from lockon.tracking.tracker import OUTLINER
from lockon.tracks.file import read_track

_RECORDS = ".labelled"
DESCRIPTION = "Model-labelled by lockon's steady, which is SAM 2.1"


def find_videos(paths: list[Path]) -> list[Path]:
    """List the videos in and below folders. A folder that holds images and no video is one."""
    found = []
    for path in paths:
        if not path.exists():
            raise LockonError(f"{path} does not exist")
        videos = [
            entry
            for entry in sorted(path.rglob("[!.]*"))
            if entry.suffix.lower() in VIDEO_SUFFIXES and entry.is_file()
        ]
        if path.is_dir() and not videos and not list_images(path):
            raise LockonError(f"{path} holds no videos or images")
        found += videos or [path]
    return list(dict.fromkeys(found))


def cut_clips(
    path: Path,
    sampling: Sampling,
    start: Moment = 0,
    end: Moment | None = None,
    track: Path | None = None,
    copy: bool = False,
) -> list[Clip]:
    """Spread clips over a video without overlap. With a ``track`` file, its targets are followed,
    and the clips lie where it has found them. ``copy`` is as in ``fitted``."""
    with open_recording(path) as recording:
        files = source_files(recording)
        if reason := reserved_for_testing(files[0].resolve().parent):
            raise LockonError(f"it must not be trained on: {reason}")
        first, last = frame_number(start, recording), len(recording) - 1
        if end is not None:
            last = min(last, frame_number(end, recording, last=True))
        rows = list(fitted(read_track(track), recording, copy)) if track else []
    asked = range(first, last + 1)
    rows = [row for row in rows if row.found and first <= row.frame <= last]
    if rows:
        first, last = rows[0].frame, rows[-1].frame
    elif track:
        raise LockonError(f"{track} has no box from frame {first} to {last}")
    views = min(sampling.views, (last - first) // sampling.step + 1)
    if views < LEAST_VIEWS:
        raise LockonError(
            f"frames {first} to {last} are too few for {LEAST_VIEWS} views, {sampling.step} apart"
        )
    length = (views - 1) * sampling.step + 1
    starts = np.arange(first, last - length + 2, length)
    if track:
        starts = np.intersect1d(starts, [row.frame for row in rows])
    count = min(sampling.clips, len(starts))
    footage, clips = fingerprints.of_footage(files)[:16], []
    for frame in starts[(2 * np.arange(count) + 1) * len(starts) // (2 * count)].tolist():
        boxes = tuple(row.box for row in rows if row.frame == frame and row.box)
        frames = range(frame, frame + length, sampling.step)
        clips.append(
            Clip(
                path.resolve(), str(path), footage, frames, sampling.objects, boxes, replaces=asked
            )
        )
    return clips


class LabelFolder:
    """Each clip's pictures and record are saved when it is done, and ``annotations.json`` is made
    from all the records. So a run can be resumed, and a later one adds to the folder."""

    def __init__(self, path: Path) -> None:
        self.path, self._records = path, path / _RECORDS
        self._annotations, self._receipt = path / ANNOTATIONS, self._records / "annotations"

    def label(
        self, clips: list[Clip], workers: int | None = None, scheduler: str | None = None
    ) -> Generator[tuple[Clip, Failure | None], None, None]:
        """Give each clip when it is done, with the reason if it failed."""
        # Copies of one video have the same record, and are labelled once.
        waiting = {self._record(clip): clip for clip in clips if not self._has(clip)}
        outcomes = run_jobs(label_clip, list(waiting.values()), workers, scheduler)
        self._check()
        self._records.mkdir(parents=True, exist_ok=True)
        with claim(self._annotations), closing(outcomes):
            try:
                self._drop_outdated(clips)
                yield from ((c, None) for c in clips if waiting.get(self._record(c)) is not c)
                for clip, outcome in outcomes:
                    if isinstance(outcome, Failure):
                        yield clip, outcome
                    else:
                        self._save(clip, outcome)
                        yield clip, None
            finally:
                self._write_annotations()

    def photos(self, clip: Clip) -> Iterator[Photo]:
        for record in self._read(self._record(clip))["photos"]:
            image = record["image"]
            jpeg = (self.path / IMAGES / image["file_name"]).read_bytes()
            size = image["width"], image["height"]
            yield Photo(image["origin"], jpeg, size, record["annotations"])

    def counts(self) -> tuple[int, int]:
        """Count the objects that were followed, and the tracks that were kept."""
        records = self._all()
        kept = sum(len(r["photos"][0]["annotations"]) for r in records if r["photos"])
        return sum(record["tried"] for record in records), kept

    @cached_property
    def _labeller(self) -> str:
        return fingerprints.of_tracker(OUTLINER)

    def _key(self, clip: Clip) -> str:
        return fingerprints.digest(replace(clip, path=Path(), name=""), self._labeller)

    def _record(self, clip: Clip) -> Path:
        return self._records / f"{clip.footage}-{clip.frames.start:07d}.json"

    def _has(self, clip: Clip) -> bool:
        record = self._read(self._record(clip))
        return record.get("key") == self._key(clip) and all(
            (self.path / IMAGES / photo["image"]["file_name"]).is_file()
            for photo in record["photos"]
        )

    def _check(self) -> None:
        """Refuse a folder in which somebody's own files or edits could be written over."""
        if self.path.exists() and not self._records.is_dir():
            if not self.path.is_dir() or any(self.path.iterdir()):
                raise LockonError(f"{self.path} must be new, empty, or made by `lockon label`")
        elif self._annotations.exists():
            receipt = Receipt.read(self._receipt)
            now = fingerprints.digest(self._annotations.read_bytes())
            if not receipt or now not in (receipt.key, receipt.content):
                raise LockonError(
                    f"{self._annotations} has been edited: delete it, or choose another folder"
                )

    def _drop_outdated(self, clips: list[Clip]) -> None:
        """Remove the labels that an earlier run made of the same frames, in another way."""
        current = {self._record(clip) for clip in clips if self._has(clip)}
        for footage, frames in {(clip.footage, clip.replaces) for clip in clips}:
            for path in set(self._records.glob(f"{footage}-*.json")) - current:
                if int(path.stem.rpartition("-")[2]) in frames:
                    photos = self._read(path).get("photos", ())
                    path.unlink()
                    for photo in photos:
                        (self.path / IMAGES / photo["image"]["file_name"]).unlink(missing_ok=True)

    def _save(self, clip: Clip, labelled: Labelled) -> None:
        folder = f"{clip.footage}-{clip.frames.start}"
        photos = [
            photo.save(self.path / IMAGES, f"{folder}/{self._key(clip)[:6]}-{frame}.jpg")
            for frame, photo in zip(clip.frames, labelled.photos, strict=False)
        ]
        record = {"key": self._key(clip), "tried": labelled.tried, "photos": photos}
        write_text(self._record(clip), json.dumps(record))

    def _write_annotations(self) -> None:
        text = coco_text((photo for r in self._all() for photo in r["photos"]), DESCRIPTION)
        before = self._annotations.read_bytes() if self._annotations.exists() else b""
        # The receipt knows both texts, so that a run killed between the two writes can resume.
        digests = fingerprints.digest(text.encode()), fingerprints.digest(before)
        Receipt(digests[0], content=digests[1]).write(self._receipt)
        write_text(self._annotations, text)

    def _all(self) -> list[dict[str, Any]]:
        return list(filter(None, map(self._read, sorted(self._records.glob("[!.]*.json")))))

    @staticmethod
    def _read(path: Path) -> dict[str, Any]:
        """Give nothing for a record that is missing or damaged, whose clip is then done again."""
        try:
            return dict(json.loads(path.read_bytes()))
        except (FileNotFoundError, TypeError, ValueError):
            return {}
