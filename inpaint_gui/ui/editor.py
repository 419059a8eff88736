"""One open picture: the canvas, or the comparison in its place."""

from dataclasses import replace
from functools import partial

from PySide6.QtCore import Signal
from PySide6.QtWidgets import QStackedWidget

from inpaint_gui.box import EMPTY
from inpaint_gui.document.command_queue import NO_JOBS, Command, CommandQueue
from inpaint_gui.document.commands import get_edit, keep_removal
from inpaint_gui.document.document import Document
from inpaint_gui.document.jobs import FillJob, Trial
from inpaint_gui.document.preferences import Preferences
from inpaint_gui.document.worker import Worker
from inpaint_gui.errors import Cancelled
from inpaint_gui.removals import Removal, Settings
from inpaint_gui.ui.actions import KEEPS, Act, Actions
from inpaint_gui.ui.canvas import Canvas
from inpaint_gui.ui.compare import Compare
from inpaint_gui.ui.fetching import Fetching
from inpaint_gui.ui.layers import dust_layer, original_layer, plane_layers
from inpaint_gui.ui.tiles import Tiles
from inpaint_gui.ui.viewport import Viewport


class Editor(QStackedWidget):
    """`picture` shows the document's pixels.

    The methods that edit the document run as commands.
    """

    changed = Signal()  # what can be done, or the zoom
    removed = Signal(object)  # the Trial
    fill_requested = Signal()
    mask_fill_started = Signal()

    def __init__(
        self,
        document: Document,
        picture: Tiles,
        worker: Worker,
        commands: CommandQueue,
        actions: Actions,
        preferences: Preferences,
        fetching: Fetching,
    ) -> None:
        super().__init__()
        self.document, self._worker, self._actions = document, worker, actions
        self._preferences, self._fetching = preferences, fetching
        self._commands = commands
        document.setParent(self)  # so that its connections, which hold its pixels, end with the editor
        document.pixels_changed.connect(picture.forget)
        self._picture, self._planes, self._dust = picture, plane_layers(document), dust_layer(document, picture)
        self.canvas = Canvas(Viewport(document.box), [])
        self.compare: Compare | None = None
        self.chosen: Removal | None = None  # in the panel
        self._last_seed = max((removal.settings.seed for removal in document.removals if removal.settings), default=0)
        self.addWidget(self.canvas)
        for signal in (document.pixels_changed, *(plane.changed for plane in document.planes.values())):
            signal.connect(self._repaint)
        for signal in (document.history.indexChanged, document.history.cleanChanged, self.canvas.viewport.changed):
            signal.connect(self.changed)
        document.mask_added.connect(self._remove_on_release)
        document.removals_changed.connect(self.show_view)
        self.show_view()

    @property
    def shown_canvas(self) -> Canvas:
        return self.compare.canvas if self.compare else self.canvas

    @property
    def repeatable(self) -> Removal | None:
        """The removal that would be done again: the chosen one, or else the last fill."""
        removals = [self.chosen] if self.chosen else reversed(self.document.removals)
        return next((removal for removal in removals if removal.settings and (self.chosen or not removal.hidden)), None)

    def choose(self, removal: Removal | None) -> None:
        self.chosen, self.canvas.outlined = removal, removal.box.grown(2) if removal else EMPTY
        self.canvas.update()
        self.changed.emit()

    def show_view(self) -> None:
        if self._actions[Act.ORIGINAL].isChecked():
            self.canvas.show_layers([original_layer(self.document, self._picture)])
        else:
            self.canvas.show_layers(
                [self._dust if self._actions[Act.DUST].isChecked() else self._picture, *self._planes]
            )

    def undo(self) -> None:
        """Where each stroke is removed as it ends, the two are one step."""
        history = self.document.history
        if self.canvas.tool.is_unfinished:
            self.canvas.tool.step_back()
            self.canvas.update()
        else:
            history.setIndex(history.index() - 1 - self._is_pair(history.index() - 1))

    def redo(self) -> None:
        history = self.document.history
        history.setIndex(history.index() + 1 + self._is_pair(history.index() + 1))

    def remove(self) -> None:
        """Enter first finishes a curve, so that several wires can be marked before any is removed."""
        if not self.canvas.tool.finish():
            self.fill_mask()

    def fill_mask(self, *, is_automatic: bool = False) -> None:
        self._fill(self._preferences.settings, None, is_automatic=is_automatic)

    def try_again(self) -> None:
        again = self._subject()
        self._fill(self._new_seeds(again, 1)[0], again)

    def redo_fill(self) -> None:
        if (again := self.repeatable) and again.settings:
            settings = replace(self._preferences.settings, seed=again.settings.seed)
            self._fill(self._new_seeds(again, 1)[0] if settings == again.settings else settings, again)

    def toggle_compare(self, variants: bool) -> None:
        earlier = self.compare
        self.leave_compare()
        again, chosen = self._subject(), self._preferences.settings
        if (earlier and earlier.variants == variants) or not (again or self.document.mask.count):
            return
        if variants:
            first = again.settings if again and again.settings else chosen
            settings = [first, *self._new_seeds(again, len(KEEPS) - 1)]
        else:  # the top row already shows what `none` would
            models = ["ce", "shiftnet"] if chosen.model in ("ce", "shiftnet") else ["shiftnet", chosen.model]
            if "lama" not in models and self._fetching.has_weights(Settings("lama")):
                models.append("lama")
            settings = [Settings(model, "patch" if chosen.refine == "none" else chosen.refine) for model in models]
        if not all(map(self._fetching.request_weights, settings)):
            raise Cancelled
        labels = self._preferences.models
        compare = Compare(
            self.document,
            self._worker,
            self._picture,
            self._actions,
            labels,
            again,
            variants,
            self._fetching,
            self._preferences.get_device(),
        )
        if not again:
            self.mask_fill_started.emit()
        compare.kept.connect(self._keep)
        compare.viewport.changed.connect(self.changed)
        compare.add(*settings)
        self.compare = compare
        self.setCurrentIndex(self.addWidget(self.compare))
        self.compare.set_wipe(self._actions[Act.WIPE].isChecked())
        self.changed.emit()

    def leave_compare(self) -> None:
        if self.compare:
            compare, self.compare = self.compare, None
            compare.stop()
            self.removeWidget(compare)
            compare.deleteLater()
            self.canvas.setFocus()
            self.changed.emit()

    def _subject(self) -> Removal | None:
        """None stands for the mask."""
        return None if self.document.mask.count else self.repeatable

    def _new_seeds(self, again: Removal | None, count: int) -> list[Settings]:
        """Never one that has been seen on this picture."""
        settings = again.settings if again and again.settings else self._preferences.settings
        self._last_seed += count
        return [replace(settings, seed=self._last_seed - count + number) for number in range(1, count + 1)]

    def _is_pair(self, index: int) -> bool:
        edit = get_edit(self.document, index)
        return bool(edit and edit.change.is_automatic) and self._preferences.get("on_release", False)

    def _fill(self, settings: Settings, again: Removal | None, *, is_automatic: bool = False) -> None:
        self.fill_requested.emit()
        if not self._fetching.request_weights(settings):
            raise Cancelled
        if not again:
            self.mask_fill_started.emit()
        keep = partial(self._keep, sequence_number=self.document.allocate_sequence_number(), is_automatic=is_automatic)
        device = self._preferences.get_device()
        self._worker.submit(FillJob("Removing", self.document, settings, keep, again, device=device))

    def _remove_on_release(self) -> None:
        if self._preferences.get("on_release", False):
            run = partial(self.fill_mask, is_automatic=True)
            self._commands.submit_first(Command(title=Act.REMOVE.label, run=run, waits_for=NO_JOBS))

    def _keep(self, trial: Trial, *, sequence_number: int | None = None, is_automatic: bool = False) -> None:
        self.leave_compare()
        keep_removal(
            self.document, trial.removal, trial.replaced, sequence_number=sequence_number, is_automatic=is_automatic
        )
        self.removed.emit(trial)

    def _repaint(self) -> None:
        self.canvas.update()
