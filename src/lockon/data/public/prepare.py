"""Preparing the manifest's sources, each into a folder that `lockon train` reads."""

import hashlib
import shutil
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

from lockon.core.errors import LockonError
from lockon.core.files import claim
from lockon.data.labelling import LabelFolder
from lockon.data.photos import ANNOTATIONS, IMAGES, Photo, coco_text
from lockon.data.public import videos
from lockon.data.public.copies import Files, open_files
from lockon.data.public.manifest import Preparation, Source
from lockon.data.public.stills import StillReader
from lockon.datasets import coco
from lockon.jobs.fingerprints import digest
from lockon.jobs.receipts import Receipt

_RECEIPT = ".receipt"
_VERSION = 1
"""Raise it when the readers come to give something else, so that folders are prepared again."""


@dataclass(frozen=True)
class Job:
    source: Source
    commits: dict[str, str]
    output: Path
    copies: Path

    @property
    def folder(self) -> Path:
        return self.output / self.source.group / self.source.name

    @property
    def pinned(self) -> dict[str, str]:
        return {repository: self.commits[repository] for repository in self.source.repositories}

    @property
    def key(self) -> str:
        steps = replace(self.source.preparation, sha256="")
        return digest(_VERSION, steps, list(self.pinned.values()))


def verify(job: Job) -> str:
    """Say what a source's folder holds, or raise why it is not what the manifest describes."""
    receipt = _unchanged(job.folder)
    if receipt is None:
        raise LockonError("it has not been prepared")
    if not _describes(receipt, job):
        raise LockonError("it was prepared from another manifest")
    return _summary(job, receipt)


def prepare(job: Job) -> str:
    """Make a source's folder, unless it is there already, and say what it holds."""
    receipt = _unchanged(job.folder)
    if receipt and _describes(receipt, job):
        return _summary(job, receipt)
    with open_files(job.copies, job.pinned) as files:
        job.folder.parent.mkdir(parents=True, exist_ok=True)
        with claim(job.folder):
            # The work is hidden from `lockon train`, and an earlier folder stays until it is done.
            work = job.folder.with_name(f".{job.source.name}.unfinished")
            fresh = work / "prepared"
            shutil.rmtree(fresh, ignore_errors=True)
            receipt = _write(job, files, fresh, LabelFolder(work / "labels"))
            if job.folder.exists():
                shutil.rmtree(job.folder)
            fresh.rename(job.folder)
            shutil.rmtree(work)
    return _summary(job, receipt)


def _write(job: Job, files: Files, folder: Path, labels: LabelFolder) -> Receipt:
    preparation = job.source.preparation
    records = [
        photo.save(folder / IMAGES, f"{number:06d}.jpg")
        for number, photo in enumerate(_photos(files, preparation, labels))
    ]
    if preparation.sha256 not in ("", files.sha256()):
        raise LockonError(
            f"the files read have the sha256 {files.sha256()}, and the manifest gives "
            f"{preparation.sha256}. The copy may lack some of them"
        )
    if not records:
        raise LockonError("none of its files has a label that can be used")
    if any(record["annotations"] for record in records):
        (folder / ANNOTATIONS).write_text(coco_text(records, job.source.title))
    receipt = Receipt(job.key, footage=files.sha256(), content=_content(folder))
    receipt.write(folder / _RECEIPT)
    return receipt


def _unchanged(folder: Path) -> Receipt | None:
    """Give a folder's receipt, or None if nothing is there. Any other folder is not lockon's to
    replace."""
    if not folder.exists() or not any(folder.iterdir()):
        return None
    receipt = Receipt.read(folder / _RECEIPT)
    if receipt is None or receipt.content != _content(folder):
        raise LockonError(f"{folder} is not as `lockon data` made it: move it or delete it")
    return receipt


def _describes(receipt: Receipt, job: Job) -> bool:
    return receipt.holds(job.key) and job.source.preparation.sha256 in ("", receipt.footage)


def _summary(job: Job, receipt: Receipt) -> str:
    counts = {"pictures": len(list((job.folder / IMAGES).glob("*.jpg")))}
    if (job.folder / ANNOTATIONS).exists():
        stills = coco.read(job.folder / ANNOTATIONS, job.folder / IMAGES)
        counts["objects"] = len(stills)
        counts["outlined"] = sum(bool(still.outline) for still in stills)
        counts["tracks"] = len({still.track for still in stills if still.track})
    text = ", ".join(f"{name} {count:,}" for name, count in counts.items() if count)
    return text if job.source.preparation.sha256 else f'{text}; sha256 = "{receipt.footage}"'


def _photos(files: Files, preparation: Preparation, labels: LabelFolder) -> Iterator[Photo]:
    stills = StillReader(files, preparation)
    for part in preparation.parts:
        if part.layout == "footage":
            yield from videos.model_labelled(files, part, preparation, labels)
        elif part.layout in ("matlab", "tubes"):
            yield from videos.photos(files, part, preparation)
        else:
            yield from stills.photos(part)


def _content(folder: Path) -> str:
    total = hashlib.sha256()
    for path in sorted(folder.rglob("[!.]*")):
        if path.is_file():
            total.update(path.relative_to(folder).as_posix().encode())
            total.update(path.read_bytes())
    return total.hexdigest()
