"""One thread and one queue, for everything that would stall the window."""

import logging
import threading
from collections import deque
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from enum import Flag, auto
from typing import Any

from PySide6.QtCore import QObject, Qt, Signal

from inpaint_gui.document.document import Document
from inpaint_gui.engine.requests import Progress
from inpaint_gui.errors import Cancelled, InpaintError

Work = Callable[[Progress], Any]


class JobKind(Flag):
    """Determines which of the user's later commands wait for a job."""

    BACKGROUND = 0  # None of them: a download, the warm-up or a fill in a comparison.
    FILL = auto()  # All but painting and further fills.
    FOREGROUND = auto()  # All that read or change the document.


class Job:
    """`prepare` and `land` run in the window's thread. Only the work between them runs in the worker."""

    title = ""  # shown while it runs
    document: Document | None = None
    cancellable = True
    kind = JobKind.FOREGROUND

    def prepare(self) -> Work | None:
        """The work, with its inputs fixed; or None if nothing is left to do."""
        raise NotImplementedError

    def is_stale(self, result: Any) -> bool:
        """Whether what it read has changed, so that it must run again."""
        return False

    def land(self, result: Any) -> None:
        raise NotImplementedError


class Worker(QObject):
    changed = Signal()  # a job began or ended
    progressed = Signal(float)
    failed = Signal(str)
    job_failed = Signal(object)  # the Job, emitted after `failed`
    _finished = Signal()

    def __init__(self, parent: QObject | None = None) -> None:
        super().__init__(parent)
        self.jobs: deque[Job] = deque()  # the first is the one that runs
        self._thread = ThreadPoolExecutor(1, "worker")
        self._future: Future[Any] | None = None
        self._stop = threading.Event()
        self._finished.connect(self._land, Qt.ConnectionType.QueuedConnection)

    def submit(self, job: Job) -> None:
        self.jobs.append(job)
        self._start()

    def cancel(self, which: Callable[[Job], bool] = lambda job: job.cancellable) -> None:
        """A cancelled job never lands, even if its work had finished."""
        running = self.jobs[0] if self._future else None
        if running and which(running):
            self._stop.set()
        self.jobs = deque(job for job in self.jobs if job is running or not which(job))
        self.changed.emit()

    def wanted(self) -> list[Job]:
        """The jobs that will land."""
        return list(self.jobs)[bool(self._future and self._stop.is_set()) :]

    def close(self) -> None:
        """Work that cannot be cancelled, such as a write, runs to its end."""
        self.cancel(lambda job: True)
        self._thread.shutdown()

    def _start(self) -> None:
        while self.jobs and not self._future:
            try:
                work = self.jobs[0].prepare()
            except Exception as error:
                self._report_failure(self.jobs.popleft(), error)
                continue
            if work:
                self._stop.clear()
                self._future = self._thread.submit(work, self._report)
                self._future.add_done_callback(lambda _: self._finished.emit())
            else:
                self.jobs.popleft()
        self.changed.emit()

    def _report(self, share: float) -> None:
        if self._stop.is_set():
            raise Cancelled
        self.progressed.emit(share)

    def _land(self) -> None:
        job, future = self.jobs[0], self._future
        assert future
        if job.document and job.document.stroke_in_hand and not self._stop.is_set():
            # A command must not enter the history in the middle of another.
            job.document.stroke_ended.connect(self._finished, Qt.ConnectionType.SingleShotConnection)
            return
        self._future = None
        self.jobs.popleft()
        if not self._stop.is_set():
            try:
                result = future.result()
                if job.is_stale(result):
                    self.jobs.appendleft(job)
                else:
                    job.land(result)
            except Exception as error:
                self._report_failure(job, error)
        self._start()

    def _report_failure(self, job: Job, error: Exception) -> None:
        self.failed.emit(describe_error(error))
        self.job_failed.emit(job)


def describe_error(error: Exception) -> str:
    """Return a message for the user. An error that the user cannot have caused is also logged."""
    if isinstance(error, InpaintError):
        return str(error)
    if isinstance(error, MemoryError):
        return "There is not enough memory for that: close other programs, or remove a smaller part at a time."
    logging.getLogger(__name__).error("A job failed", exc_info=error)
    return f"An unexpected error stopped the command ({type(error).__name__}: {error})."
