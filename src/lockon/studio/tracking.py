"""Tracking a document's pending frames in the background, while it is being edited."""

import time
from collections import deque
from collections.abc import Callable
from dataclasses import replace

from lockon.media.source import Frame, Recording
from lockon.studio import edits
from lockon.studio.document import Document
from lockon.studio.job import Job
from lockon.studio.runs import Run, next_spans
from lockon.tracking.tracker import MultiTracker
from lockon.tracks.table import Row

_DELIVERY_SECONDS = 0.05
_GLIMPSES_KEPT = 30


class Tracking:
    """A run goes on through edits that leave its marks alone, and starts over after the others.

    A run that was stopped is kept with its tracker's state, so that it can go on where it was.
    """

    def __init__(
        self,
        document: Document,
        recording: Recording,
        tracker: MultiTracker,
        offer: Callable[[Frame], None],
    ) -> None:
        """``offer`` is given each frame that is reported as the one being tracked."""
        self._offer = offer
        self._document, self._recording, self._tracker = document, recording, tracker
        self.job: Job | None = None
        self.active = False
        """Whether a job will yet look for pending frames. It changes under the document's lock."""
        self._run: Run | None = None
        self._start_over = False
        self._glimpses: deque[tuple[int, list[Row]]] = deque(maxlen=_GLIMPSES_KEPT)

    def start(self) -> None:
        with self._document.lock:
            if not self.active and next_spans(self._document.project):
                self._document.project = replace(self._document.project, stopped=False)
                self.active = True
                self._glimpses.clear()
                self.job = Job("tracking", self._work)

    def end_if_idle(self) -> None:
        """Let a paused job end if an edit has left it nothing to do."""
        if self.job and self.active and not next_spans(self._document.project):
            self.job.pause(False)

    def provisional(self, frame: int) -> list[Row]:
        """Give the rows of a frame that was reported while the look-ahead still held them back."""
        return dict(self._glimpses.copy()).get(frame, []) if self.active else []

    def start_over(self) -> None:
        """Drop the current run, as rows that it has delivered may have been taken back."""
        self._start_over = True

    def pause(self, paused: bool) -> None:
        if self.job and self.active:
            self.job.pause(paused)
            self._document.save()

    def stop(self) -> None:
        """Do as the user's Cancel does. Call it without the document's lock."""
        if self.job and self.active:
            self.job.cancel()
            with self._document.lock:
                project = self._document.project
                stopped = map(edits.stopped, project.targets.values())
                self._document.project = replace(project.with_targets(*stopped), stopped=True)
                self._document.save()

    def close(self) -> None:
        """End the job, and leave all that is pending in the file for the next start."""
        if self.job:
            self.job.cancel()
        self._drop_run()

    def _work(self, job: Job) -> None:
        try:
            while run := self._choose_run():
                self._report(run, job)
                self._follow(run, job)
        except BaseException:
            with self._document.lock:
                self.active = False
                self._document.save()
            raise

    def _choose_run(self) -> Run | None:
        with self._document.lock:
            project = self._document.project
            spans = next_spans(project)
            if not spans:
                self._document.save()
                self.active = False
                return None
            run = self._run
            if not (run and self._holds(run) and run.is_wanted(project) and run.spans == spans):
                self._drop_run()
                self._start_over = False
                self._run = Run(project, spans, self._recording, self._tracker)
            return self._run

    def _follow(self, run: Run, job: Job) -> None:
        """Track until the run has done what was asked of it, or an edit has overtaken it."""
        due = 0.0
        while True:
            try:
                run.step()
            except BaseException:
                self._deliver(run)
                self._drop_run()
                raise
            if run.exhausted or job.interrupted or time.monotonic() >= due:
                if not self._deliver(run):
                    job.frame = self._shown(run)
                    return
                due = time.monotonic() + _DELIVERY_SECONDS
                self._report(run, job)

    def _report(self, run: Run, job: Job) -> None:
        job.report(run.share, self._shown(run))

    def _shown(self, run: Run) -> int | None:
        """Make the run's newest frame ready for the page, and give its number."""
        if run.newest is None:
            return None
        frame, rows = run.newest
        self._offer(frame)
        self._glimpses.append((frame.index, rows))
        return frame.index

    def _deliver(self, run: Run) -> bool:
        """Hand over the run's new rows, and say whether it should go on."""
        document = self._document
        with document.lock:
            if not self._holds(run):
                return False
            document.project, changes = run.deliver(document.project)
            document.news += changes
            document.save_if_due()
            return run.is_wanted(document.project)

    def _holds(self, run: Run) -> bool:
        return not self._start_over and run.fits(self._document.project)

    def _drop_run(self) -> None:
        if self._run:
            self._run.close()
        self._run = None
