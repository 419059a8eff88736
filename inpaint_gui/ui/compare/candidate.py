"""One fill in a comparison: its controls, and its two panes, which the comparison places."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from pathlib import Path

from PySide6.QtCore import Signal
from PySide6.QtWidgets import QGridLayout, QPushButton, QSizePolicy, QToolButton, QWidget

from inpaint_gui.document.document import Document
from inpaint_gui.document.jobs import FillJob, Trial
from inpaint_gui.document.preferences import REFINEMENTS, describe
from inpaint_gui.document.worker import Job, JobKind, Worker
from inpaint_gui.engine.downloads import LAMA
from inpaint_gui.removals import Removal, Settings
from inpaint_gui.ui.canvas import Canvas
from inpaint_gui.ui.layers import preview_layer
from inpaint_gui.ui.tiles import Tiles
from inpaint_gui.ui.toolbar import model_choice, refinement_choice
from inpaint_gui.ui.viewport import Viewport
from inpaint_gui.ui.widgets import ACCENT_STYLE, described, plain_label


class Candidate(QWidget):
    kept = Signal(object)  # the Trial
    changed = Signal()
    closed = Signal()

    def __init__(
        self,
        document: Document,
        worker: Worker,
        viewport: Viewport,
        picture: Tiles,
        models: Mapping[str, str],
        again: Removal | None,
        is_variant: bool,
        can_fill: Callable[[Settings], bool],
        device: str,
        settings: Settings,
    ) -> None:
        super().__init__()
        self._document, self._worker, self._picture, self._models = document, worker, picture, models
        self._device = device
        self._again, self._is_variant, self._can_fill, self.settings = again, is_variant, can_fill, settings
        self._job: FillJob | None = None
        self.trial: Trial | None = None
        self.guess, self.fill = Canvas(viewport, [], "Raw guess"), Canvas(viewport, [], "Fill")
        self.model, self.refine, self.caption = model_choice(), refinement_choice(), plain_label()
        self.caption.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Preferred)
        self.keep = described(QPushButton(), "Keep", "Make this fill the removal")
        self.keep.setStyleSheet(ACCENT_STYLE)
        self.keep.clicked.connect(lambda: self.kept.emit(self.trial))
        self._close = described(QToolButton(), "Close", "Take this fill out of the comparison")
        self._close.setText("×")
        self._close.clicked.connect(self.closed)
        grid = QGridLayout(self)
        grid.setContentsMargins(0, 0, 0, 0)
        grid.setColumnStretch(2, 1)
        if not is_variant:
            for column, choice in enumerate((self.model, self.refine)):
                grid.addWidget(choice, 0, column)
                choice.currentIndexChanged.connect(self._choose)
        grid.addWidget(self.caption, *((0, 0, 1, 3) if is_variant else (1, 0, 1, 5)))
        grid.addWidget(self.keep, 0, 3)
        grid.addWidget(self._close, 0, 4)
        worker.job_failed.connect(self._show_failure)
        self._start()

    @property
    def title(self) -> str:
        return describe(self.settings, self._models)

    @property
    def checkpoint(self) -> str:
        if self.settings.model == "lama":
            return LAMA.file_name
        return Path(self.settings.model).stem + ".safetensors"

    def set_place(self, number: int, closable: bool) -> None:
        self.keep.setText(f"Keep {number}")
        self._close.setVisible(closable)

    def make_blocking(self) -> None:
        """Make later commands wait for this fill."""
        if self._job:
            self._job.kind = JobKind.FOREGROUND

    def stop(self) -> None:
        self._worker.cancel(lambda job: job is self._job)

    def _choose(self) -> None:
        settings = replace(self.settings, model=self.model.currentData(), refine=self.refine.currentData())
        if self._can_fill(settings):
            self.settings = settings
        self._start()

    def _start(self) -> None:
        self.stop()
        self.model.offer(self._models, self.settings.model)
        self.refine.offer(REFINEMENTS, self.settings.refine)
        self._show(None)
        self._job = FillJob(
            f"Filling with {self.title}",
            self._document,
            self.settings,
            self._show,
            self._again,
            device=self._device,
            kind=JobKind.BACKGROUND,
        )
        self._worker.submit(self._job)

    def _show_failure(self, job: Job) -> None:
        if job is self._job:
            self._show(None, "failed")

    def _show(self, trial: Trial | None, state: str = "waiting") -> None:
        self.trial = trial
        self.keep.setEnabled(trial is not None)
        name = self.title if self._is_variant else self.checkpoint
        self.caption.setText(
            f"{name} · " + (f"guess {trial.guess_seconds:.2f} s, all {trial.seconds:.2f} s" if trial else state)
        )
        for pane in (self.guess, self.fill):
            preview = trial and preview_layer(self._document, self._picture, trial.fills, pane is self.guess)
            pane.placeholder = "" if preview else f"{self.title}: {state}"
            pane.show_layers([preview] if preview else [])
        self.changed.emit()
