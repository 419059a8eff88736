"""The list of removals."""

from PySide6.QtCore import QSignalBlocker, Qt, Signal
from PySide6.QtWidgets import (
    QDockWidget,
    QHBoxLayout,
    QListWidget,
    QListWidgetItem,
    QStyle,
    QToolButton,
    QVBoxLayout,
    QWidget,
)

from inpaint_gui.document.document import Document
from inpaint_gui.document.preferences import Preferences, describe
from inpaint_gui.removals import Removal
from inpaint_gui.ui.actions import Act, Actions
from inpaint_gui.ui.widgets import described

WIDTH = 230
OUTDATED = "It overlaps or copied from a removal that has since changed. Look at it, and do it again if need be."


class Panel(QDockWidget):
    """A click only requests a change, which becomes a command. `select_removal` and the document make it."""

    chosen = Signal(object)  # the Removal, or None
    selection_requested = Signal(object)  # a removal's ID, or None
    visibility_requested = Signal(str, bool)  # a removal's ID, and whether it should be hidden

    def __init__(self, actions: Actions, preferences: Preferences) -> None:
        super().__init__("Removals")
        self._preferences = preferences
        self._document: Document | None = None
        self._shown: tuple[Removal, ...] = ()
        self._selected_id: str | None = None
        self.list = described(QListWidget(), "Removals", "Untick a removal to hide it; choose one to do it again")
        self.list.setUniformItemSizes(True)
        self.list.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.list.itemSelectionChanged.connect(self._request_selection)
        self.list.itemChanged.connect(self._tick)
        self._warning = self.style().standardIcon(QStyle.StandardPixmap.SP_MessageBoxWarning)
        self.setFeatures(QDockWidget.DockWidgetFeature.NoDockWidgetFeatures)
        self.toggleViewAction().setVisible(False)
        self.setWidget(body := QWidget())
        body.setFixedWidth(WIDTH)
        column, row = QVBoxLayout(body), QHBoxLayout()
        column.setContentsMargins(4, 0, 4, 4)
        column.addWidget(self.list)
        column.addLayout(row)
        for act, text in ((Act.REDO_FILL, "Again"), (Act.VARIANTS, "Variants"), (Act.DELETE, "Delete")):
            actions[act].setIconText(text)
            row.addWidget(button := described(QToolButton(), act.label, act.tip))
            button.setDefaultAction(actions[act])
        row.addStretch()

    def follow(self, document: Document) -> None:
        self._document, self._shown = document, ()
        self._selected_id = None
        with QSignalBlocker(self.list):
            self.list.clear()
        document.removals_changed.connect(self._show)
        self._show()

    def select_removal(self, removal_id: str | None) -> None:
        """Select nothing if no removal has `removal_id`."""
        row = self._find_row(self._shown, removal_id)
        self._selected_id = None if row is None else removal_id
        with QSignalBlocker(self.list):
            if row is None:
                self.list.clearSelection()
            else:
                self.list.setCurrentRow(row)
        self.chosen.emit(None if row is None else self._shown[row])

    def _show(self) -> None:
        assert self._document
        before, self._shown = self._shown, self._document.removals
        with QSignalBlocker(self.list):
            while self.list.count() > len(self._shown):
                self.list.takeItem(self.list.count() - 1)
            while self.list.count() < len(self._shown):
                self.list.addItem("")
            models = self._preferences.models
            for row in range(len(before) if self._shown[:-1] == before else 0, len(self._shown)):
                removal, item = self._shown[row], self.list.item(row)
                outdated = self._document.is_outdated(removal)
                item.setText(f"{row + 1}  {describe(removal.settings, models)}")
                item.setCheckState(Qt.CheckState.Unchecked if removal.hidden else Qt.CheckState.Checked)
                item.setData(Qt.ItemDataRole.DecorationRole, self._warning if outdated else None)
                item.setData(Qt.ItemDataRole.AccessibleDescriptionRole, OUTDATED * outdated)
                item.setToolTip(OUTDATED * outdated)
        if len(self._shown) > len(before):
            self.list.scrollToBottom()
        selected_row = self._find_row(before, self._selected_id)
        if selected_row is not None and len(before) == len(self._shown):  # A removal that is done again has a new ID.
            self._selected_id = self._shown[selected_row].id
        self.select_removal(self._selected_id)

    @staticmethod
    def _find_row(removals: tuple[Removal, ...], removal_id: str | None) -> int | None:
        return next((row for row, removal in enumerate(removals) if removal.id == removal_id), None)

    def _request_selection(self) -> None:
        rows = [self.list.row(item) for item in self.list.selectedItems()]
        self.selection_requested.emit(self._shown[rows[0]].id if rows else None)

    def _tick(self, item: QListWidgetItem) -> None:
        """The box shows the document's state again, so that it is right even if the command is dropped."""
        removal = self._shown[self.list.row(item)]
        should_hide = item.checkState() == Qt.CheckState.Unchecked
        with QSignalBlocker(self.list):
            item.setCheckState(Qt.CheckState.Unchecked if removal.hidden else Qt.CheckState.Checked)
        self.visibility_requested.emit(removal.id, should_hide)
