"""Several fills of one hole, side by side or under a wipe, with linked zoom and pan."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial

from PySide6.QtCore import Signal
from PySide6.QtWidgets import QGridLayout, QHBoxLayout, QToolButton, QVBoxLayout, QWidget

from inpaint_gui.document.document import Document
from inpaint_gui.document.preferences import REFINEMENTS
from inpaint_gui.document.worker import Worker
from inpaint_gui.removals import Removal, Settings
from inpaint_gui.ui.actions import KEEPS, Act, Actions
from inpaint_gui.ui.canvas import Canvas
from inpaint_gui.ui.compare.candidate import Candidate
from inpaint_gui.ui.compare.wipe import Wipe
from inpaint_gui.ui.fetching import Fetching
from inpaint_gui.ui.tiles import Tiles
from inpaint_gui.ui.viewport import Viewport
from inpaint_gui.ui.widgets import described, plain_label

LEAST_SURROUNDINGS = 40  # pixels shown around the mask
LEAST_CANDIDATES = 2


class Compare(QWidget):
    """`picture` shows the document's pixels. A pane is empty until its fill arrives.

    Variants differ only in their seeds, so they show no guesses. `again` is the removal whose hole is filled, if it
    is not the mask's.
    """

    kept = Signal(object)  # the Trial

    def __init__(
        self,
        document: Document,
        worker: Worker,
        picture: Tiles,
        actions: Actions,
        models: Mapping[str, str],
        again: Removal | None,
        variants: bool,
        fetching: Fetching,
        device: str,
    ) -> None:
        super().__init__()
        hole, self.viewport = again.box if again else document.mask.snapshot().box, Viewport(document.box)
        self.framed = self.viewport.framed = hole.grown(max(LEAST_SURROUNDINGS, min(hole.shape) // 4)) & document.box
        self.candidates: list[Candidate] = []
        self.variants, self._models, self._wiping = variants, models, False
        self._candidate = partial(
            Candidate,
            document,
            worker,
            self.viewport,
            picture,
            models,
            again,
            variants,
            fetching.request_weights,
            device,
        )
        self._fetching = fetching
        self.wipes = [Wipe(self.viewport, name) for name in ("Raw guesses", "Fills")]
        self._grid, footer, column = QGridLayout(), QHBoxLayout(), QVBoxLayout(self)
        self.setMinimumWidth(1)  # its columns must not push the window off the screen
        self._grid.setHorizontalSpacing(12)
        footer.addWidget(
            plain_label("Raw guesses above, refined fills below. " * (not variants) + "A number key keeps one."), 1
        )
        for act in (Act.WIPE, Act.ADD_PANE, Act.EXPORT_PANES, Act.CANCEL):
            footer.addWidget(button := described(QToolButton(), act.label, act.tip))
            button.setDefaultAction(actions[act])
        column.addLayout(self._grid, 1)
        column.addLayout(footer)

    @property
    def canvas(self) -> Canvas:
        """One of those in sight."""
        return self.wipes[1] if self._wiping else self.candidates[0].fill

    def add(self, *settings: Settings) -> None:
        for one in settings[: len(KEEPS) - len(self.candidates)]:
            self.candidates.append(candidate := self._candidate(one))
            candidate.kept.connect(self.kept)
            candidate.changed.connect(self._show_wipes)
            candidate.closed.connect(partial(self._close, candidate))
        self._arrange()

    def add_another(self) -> None:
        """The next seed, or the first model that is not shown, or else the quickest other refinement."""
        shown = [candidate.settings for candidate in self.candidates]
        refinements = sorted(REFINEMENTS, key=lambda name: (name != shown[0].refine, name == "neural"))
        others = [Settings(model, refine) for refine in refinements for model in self._models]
        others = [one for one in others if self._fetching.has_weights(one)]  # Nothing is downloaded without asking.
        next_seed = replace(shown[0], seed=max(one.seed for one in shown) + 1)
        self.add(*([next_seed] if self.variants else [one for one in others if one not in shown][:1]))

    def keep(self, index: int) -> None:
        if index < len(self.candidates) and (trial := self.candidates[index].trial):
            self.kept.emit(trial)

    def set_wipe(self, wiping: bool) -> None:
        self._wiping = wiping
        self._arrange()

    def stop(self) -> None:
        for candidate in self.candidates:
            candidate.stop()

    def _close(self, candidate: Candidate) -> None:
        candidate.stop()
        self.candidates.remove(candidate)
        self._arrange()
        for widget in (candidate, candidate.guess, candidate.fill):
            widget.deleteLater()

    def _arrange(self) -> None:
        count = len(self.candidates)
        rows: list[Sequence[QWidget]] = [self.candidates]
        if self._wiping:
            rows += [[wipe] for wipe in self.wipes[self.variants :]]
        elif self.variants:
            pairs = [self.candidates[first : first + 2] for first in range(0, count, 2)]
            rows = [row for pair in pairs for row in (pair, [candidate.fill for candidate in pair])]
        else:
            rows += [
                [candidate.guess for candidate in self.candidates],
                [candidate.fill for candidate in self.candidates],
            ]
        while item := self._grid.takeAt(0):
            if widget := item.widget():
                widget.hide()
        for index in range(len(KEEPS)):
            self._grid.setColumnStretch(index, int(index < len(rows[0])))
            self._grid.setRowStretch(index, int(index < len(rows) and isinstance(rows[index][0], Canvas)))
        for row, widgets in enumerate(rows):
            for column, widget in enumerate(widgets):
                self._grid.addWidget(widget, row, column, 1, count if isinstance(widget, Wipe) else 1)
                widget.show()
        for number, candidate in enumerate(self.candidates, 1):
            candidate.set_place(number, closable=count > LEAST_CANDIDATES)
        self._show_wipes()
        self.canvas.setFocus()

    def _show_wipes(self) -> None:
        self.wipes[0].show_slices([candidate.guess.layers for candidate in self.candidates])
        self.wipes[1].show_slices([candidate.fill.layers for candidate in self.candidates])
