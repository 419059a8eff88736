"""Runs the user's commands in the order given, each after the jobs that the earlier ones started."""

import types
from collections import deque
from collections.abc import Callable, Coroutine, Generator, Sequence
from dataclasses import dataclass
from typing import Any

from PySide6.QtCore import QObject, Qt, QTimer, Signal

from inpaint_gui.document.errands import Errand
from inpaint_gui.document.worker import Job, JobKind, Worker, describe_error
from inpaint_gui.engine.requests import Progress
from inpaint_gui.errors import Cancelled

ALL_JOBS = JobKind.FILL | JobKind.FOREGROUND
NO_JOBS = JobKind(0)


@dataclass(frozen=True, kw_only=True, eq=False)
class Command:
    """`run` is a function, or a coroutine function that awaits only the queue's `run_job` and `wait_for_jobs`.

    It may open dialogs. It raises `Cancelled` if the user cancels one, and `InpaintError` for bad input.
    """

    title: str
    run: Callable[[], object]
    waits_for: JobKind = ALL_JOBS
    is_setting: bool = False  # Its control already shows the new value, so it is never dropped.
    action_id: object = None  # of the menu action that it came from


class CommandQueue(QObject):
    """A cancellation or a failure drops the waiting commands, since they were given for a state that never came."""

    changed = Signal()
    failed = Signal(str)

    def __init__(self, workers: Sequence[Worker], parent: QObject | None = None) -> None:
        super().__init__(parent)
        self.waiting: deque[Command] = deque()
        self._workers = workers
        self._suspended: Coroutine[None, None, object] | None = None
        self._is_running = False  # A dialog's event loop can call back into the queue.
        self._is_closed = False
        for worker in workers:
            # The connection is queued so that no dialog opens while a worker applies a result.
            worker.changed.connect(self._advance, Qt.ConnectionType.QueuedConnection)
            worker.changed.connect(self.changed)
            worker.job_failed.connect(self._handle_job_failure)

    @property
    def has_commands(self) -> bool:
        """Whether a command is waiting, or is suspended until its job ends."""
        return bool(self.waiting or self._suspended)

    @property
    def is_idle(self) -> bool:
        """Whether any command that is submitted now would start at once."""
        return not (self._is_running or self.has_commands or self.has_jobs(ALL_JOBS))

    def submit(self, command: Command) -> None:
        """Run `command` before returning if nothing precedes it, and otherwise in its turn."""
        self.waiting.append(command)
        self._advance()

    def submit_first(self, command: Command) -> None:
        """Run `command`, a consequence of the latest command or job, ahead of those that are waiting."""
        self.waiting.appendleft(command)
        QTimer.singleShot(0, self, self._advance)
        self.changed.emit()

    def cancel(self) -> None:
        """Drop the waiting commands, and cancel every job that allows it."""
        self._drop_waiting()
        for worker in self._workers:
            worker.cancel()

    def close(self) -> None:
        self._is_closed = True
        self.waiting.clear()

    @types.coroutine
    def wait_for_jobs(self) -> Generator[None]:
        """Suspend the running command until every fill and foreground job has ended."""
        if self.has_jobs(ALL_JOBS):
            yield

    async def run_job[Result](
        self, worker: Worker, title: str, work: Callable[[Progress], Result], *, is_cancellable: bool = False
    ) -> Result:
        """Return the result of `work` from the worker's thread, or raise its exception in the running command."""
        results: list[Any] = []

        def capture_error(progress: Progress) -> object:
            try:
                return work(progress)
            except Exception as error:
                return error

        worker.submit(Errand(title, capture_error, results.append, is_cancellable))
        await self.wait_for_jobs()
        if not results:
            raise _JobCancelled
        if isinstance(results[0], Exception):
            raise results.pop()
        return results.pop()

    def has_jobs(self, kinds: JobKind) -> bool:
        return any(job.kind & kinds for worker in self._workers for job in worker.wanted())

    def _can_advance(self) -> bool:
        if self._suspended:
            return not self.has_jobs(ALL_JOBS)
        return bool(self.waiting) and not self.has_jobs(self.waiting[0].waits_for)

    def _advance(self) -> None:
        if self._is_running or self._is_closed:
            return
        self._is_running = True
        try:
            while self._can_advance():
                self._run_next()
        finally:
            self._is_running = False
        self.changed.emit()

    def _run_next(self) -> None:
        coroutine = self._suspended
        self._suspended = None
        command = None if coroutine else self.waiting.popleft()
        self.changed.emit()  # before any dialog opens
        try:
            result = command.run() if command else coroutine
            if isinstance(result, Coroutine):
                result.send(None)
                self._suspended = result
        except StopIteration, _JobCancelled:
            return
        except Cancelled:
            self._drop_waiting()
        except Exception as error:
            self.failed.emit(describe_error(error))
            self._report_dropped()

    def _handle_job_failure(self, job: Job) -> None:
        if job.kind:
            self._report_dropped()

    def _report_dropped(self) -> None:
        if titles := self._drop_waiting():
            self.failed.emit(f"These later commands were not run: {', '.join(titles)}.")

    def _drop_waiting(self) -> list[str]:
        titles = [command.title for command in self.waiting if not command.is_setting]
        self.waiting = deque(command for command in self.waiting if command.is_setting)
        return titles


class _JobCancelled(Exception):
    """Ends a command whose job was canceled. The commands that are waiting now were given after the cancellation."""
