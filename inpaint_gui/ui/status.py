"""What the window says: the status bar, and a banner for what must not be missed."""

from collections.abc import Callable, Sequence

from PySide6.QtCore import Qt, QTimer
from PySide6.QtGui import QAction
from PySide6.QtWidgets import QFrame, QHBoxLayout, QProgressBar, QSizePolicy, QStatusBar, QToolButton

from inpaint_gui.document.command_queue import CommandQueue
from inpaint_gui.document.worker import Job, Worker
from inpaint_gui.ui.widgets import described, plain_label

BAR_STEPS = 1000
MAX_LISTED_COMMANDS = 3
BANNER_RETRY_MS = 100


class StatusBar(QStatusBar):
    def __init__(self, workers: Sequence[Worker], commands: CommandQueue, cancel: QAction) -> None:
        super().__init__()
        self._workers = workers
        self._commands = commands
        self._running_job: Job | None = None
        self.message, self.activity, self.picture, self.device = (plain_label() for _ in range(4))
        self.message.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Preferred)
        self.progress = described(QProgressBar(), "Progress", "How far the work has come")
        self.progress.setFixedSize(160, 12)
        self.progress.setTextVisible(False)
        self.cancel = described(QToolButton(), "Cancel", "")
        self.cancel.setDefaultAction(cancel)
        self.setSizeGripEnabled(False)
        for label in (self.message, self.activity, self.picture, self.device):
            label.setContentsMargins(6, 0, 6, 0)  # a style sheet would not follow a change of theme
        self.setFixedHeight(self.cancel.sizeHint().height() + 6)  # the canvas must not move when Cancel appears
        self.addWidget(self.message, 1)
        for widget in (self.activity, self.progress, self.cancel, self.picture, self.device):
            self.addPermanentWidget(widget)
        for worker in workers:
            worker.progressed.connect(self._show_progress)
        commands.changed.connect(self._show_job)
        self._show_job()

    def say(self, sentence: str) -> None:
        self.message.setText(sentence)

    def _show_job(self) -> None:
        wanted = (job for worker in self._workers for job in worker.wanted())
        jobs = sorted(wanted, key=lambda job: (not job.kind, not job.cancellable))  # first what commands wait for
        running_job = jobs[0] if jobs else None
        titles = [job.title for job in jobs[1:] if job.kind]
        titles += [command.title for command in self._commands.waiting if not command.is_setting]
        text = f"{running_job.title}…" if running_job else ""
        if running_job and len(titles) > MAX_LISTED_COMMANDS:
            text += f" then {len(titles)} more commands"
        elif running_job and titles:
            text += f" then {', '.join(titles)}"
        self.activity.setText(text)
        if running_job is not self._running_job:
            self._running_job = running_job
            self.progress.setRange(0, 0)
        self.progress.setVisible(bool(jobs))
        self.cancel.setVisible(bool(jobs and titles) or any(job.cancellable for job in jobs))

    def _show_progress(self, share: float) -> None:
        self.progress.setRange(0, BAR_STEPS)
        self.progress.setValue(round(share * BAR_STEPS))


class Banner(QFrame):
    """A row below the image, with the messages since it was last cleared. It never blocks the work.

    Its height moves the image, so it does not change while `is_dragging` returns true.
    """

    def __init__(self, is_dragging: Callable[[], bool]) -> None:
        super().__init__()
        self._is_dragging = is_dragging
        self._messages: dict[str, bool] = {}  # whether each is a warning
        self._retry_timer = QTimer(self, interval=BANNER_RETRY_MS, singleShot=True)
        self._retry_timer.timeout.connect(self._update_label)
        self.label = plain_label()
        self.label.setWordWrap(True)
        self.label.setTextInteractionFlags(Qt.TextInteractionFlag.TextSelectableByMouse)
        dismiss = described(QToolButton(), "Dismiss", "Hide this message (Esc)")
        dismiss.setText("Dismiss")
        dismiss.setAutoRaise(True)
        dismiss.clicked.connect(self.clear_messages)
        row = QHBoxLayout(self)
        row.setContentsMargins(9, 3, 9, 3)
        row.addWidget(self.label, 1)
        row.addWidget(dismiss)
        self.hide()

    def warn(self, sentence: str) -> None:
        self._messages[sentence] = True
        self._update_label()

    def inform(self, sentence: str) -> None:
        self._messages[sentence] = False
        self._update_label()

    def clear_messages(self) -> None:
        self._messages.clear()
        self._update_label()

    def clear_warnings(self) -> None:
        self._messages = {message: False for message, is_warning in self._messages.items() if not is_warning}
        self._update_label()

    def _update_label(self) -> None:
        if self._is_dragging():
            self._retry_timer.start()
            return
        if self._messages:
            paper, ink = ("#fde8c8", "#4a2c00") if any(self._messages.values()) else ("#dce9fd", "#0d2a57")
            self.setStyleSheet(
                f"Banner {{ background: {paper} }} QLabel, QToolButton {{ color: {ink}; background: {paper} }}"
            )
        self.label.setText("\n".join(self._messages))
        self.setVisible(bool(self._messages))
