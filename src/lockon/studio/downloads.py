"""Making exports for the page to download."""

import shutil
import zipfile
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any, Literal

from lockon import exports
from lockon.core.errors import LockonError
from lockon.core.files import write_text
from lockon.exports.look import Look
from lockon.exports.measured import shows_motion, with_motion
from lockon.projects.project import Project
from lockon.studio.editor import Editor
from lockon.studio.job import Job
from lockon.studio.measurements import Measurements

Format = exports.Format | Literal["motion", "report"]
_SUFFIXES: dict[Format, str] = {**exports.SUFFIXES, "motion": ".csv", "report": ".html"}  # type: ignore[dict-item]


@dataclass(frozen=True)
class _Request:
    format: Format
    key: int | None
    look: Look
    version: tuple[str, int]
    """The document's version that is exported."""
    spared: str | None
    """The name of the target that a blur leaves in view."""


@dataclass(frozen=True)
class Download:
    path: Path
    request: _Request
    out_of_date: int
    """How many of its rows were out of date."""
    exported: exports.Exported


class Downloads:
    """An export is made from the project as it was when it was asked for, whatever is edited
    meanwhile. The latest finished one is kept until another is finished."""

    def __init__(self, editor: Editor, measurements: Measurements) -> None:
        self._editor, self._measurements, project = editor, measurements, editor.document.path
        # The project's lock covers this folder, so whatever it holds was left by a kill.
        self._scratch = project.with_name(f".{project.name}.exports")
        shutil.rmtree(self._scratch, ignore_errors=True)
        self.latest: Download | None = None
        self._job: Job | None = None
        self._request: _Request | None = None
        self._count = 0

    def start(self, format: Format, key: int | None, look: Look, spare: int = 0) -> None:
        """Export one target, or all. A blur leaves out the one whose key is ``spare``."""
        editor = self._editor
        with editor.document.lock:
            if editor.tracking.active:
                raise LockonError("wait for the tracking to end, or cancel it")
            project = editor.project
            if key is not None and format == "insert":  # the others may pass in front
                look = replace(look, pinned=(editor.target(key).name,))
            elif key is not None:
                project = Project({key: editor.target(key)}, project.calibration)
            spared = editor.target(spare).name if spare and format == "blur" else None
            request = _Request(format, key, look, editor.document.version, spared)
        if format == "insert" and look.image is None:
            raise LockonError("choose the picture or video to put in, under Export")
        if self._job and self._job.running:
            if request == self._request:
                return
            raise LockonError("wait for the export to end, or cancel it")
        if format == "blur" and project.out_of_date:
            raise LockonError(
                "some boxes are out of date, so the blur could miss its target: press Update first"
            )
        self._request, self._count = request, self._count + 1
        folder = self._scratch / str(self._count)
        self._job = Job("export", partial(self._work, request, project, folder))

    def cancel(self) -> None:
        if self._job and self._job.running:
            self._job.cancel()

    def close(self) -> None:
        self.cancel()
        shutil.rmtree(self._scratch, ignore_errors=True)

    def state(self) -> dict[str, Any]:
        # The job is read first: a page that is told it has ended must be told of its file.
        job, latest = self._job and self._job.state(), self.latest
        return {
            "number": self._count,
            "job": job,
            "file": latest
            and {
                "name": latest.path.name,
                "number": int(latest.path.parent.name),
                "current": latest.request.version == self._editor.document.version,
                "out_of_date": latest.out_of_date,
                "hidden_whole": latest.exported.hidden_whole,
                # The page lists a blur's stretches itself, with a way to each.
                "notes": [] if latest.request.format == "blur" else latest.exported.notes,
            },
        }

    def _work(self, request: _Request, project: Project, folder: Path, job: Job) -> None:
        name = Path(self._editor.document.video.path).stem
        path = folder / f"{name}-{request.format}{_SUFFIXES[request.format]}"
        folder.mkdir(parents=True)
        try:
            exported = self._write(request, project, path, job)
            if path.is_dir():
                unpacked, path = path, _zipped(path)
                shutil.rmtree(unpacked)
            job.report(1.0)
        except BaseException:
            shutil.rmtree(folder, ignore_errors=True)
            raise
        earlier = self.latest
        self.latest = Download(path, request, project.out_of_date, exported)
        if earlier:
            shutil.rmtree(earlier.path.parent, ignore_errors=True)

    def _write(self, request: _Request, project: Project, path: Path, job: Job) -> exports.Exported:
        format, recording = request.format, self._editor.recording
        track = project.track(recording)
        track = track.with_absent(request.spared) if request.spared else track
        if not len(track):
            raise LockonError("there is nothing to export yet: draw a box and track it")
        measured = partial(self._measurements.measure, project, job.report)
        if format == "motion":
            write_text(path, measured().csv_text())
        elif format == "report":
            from lockon.measuring.showing.report import report_html

            write_text(path, report_html(measured(), recording))
        else:
            material = exports.Material(
                track,
                recording,
                colours=project.colours,
                progress=job.report,
                look=request.look,
            )
            if shows_motion(format, project.calibration):
                material = with_motion(material, measured(), format)
            return exports.export(material, format, path)
        return exports.Exported()


def _zipped(folder: Path) -> Path:
    """Pack a folder beside itself. Deflating a JPEG is slower than making it, for no gain."""
    path = folder.with_name(f"{folder.name}.zip")
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        for member in sorted(folder.rglob("*")):
            method = zipfile.ZIP_STORED if member.suffix == ".jpg" else None
            archive.write(member, member.relative_to(folder), method)
    return path
