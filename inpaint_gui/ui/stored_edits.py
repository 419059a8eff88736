"""The dialog that lists the stored edits, and opens or discards them."""

from PySide6.QtCore import QDateTime, QLocale, Qt
from PySide6.QtWidgets import (
    QDialog,
    QDialogButtonBox,
    QHBoxLayout,
    QHeaderView,
    QSpinBox,
    QTreeWidget,
    QTreeWidgetItem,
    QVBoxLayout,
    QWidget,
)

from inpaint_gui.document.edit_store import EditStore, StoreEntry
from inpaint_gui.document.restore import list_candidates
from inpaint_gui.ui.widgets import ask, described, plain_label

COLUMNS = ("Image", "Directory", "Removals", "State", "Last opened", "Size")
DIRECTORY_COLUMN = COLUMNS.index("Directory")
MIN_LIMIT_MEGABYTES = 100
MAX_LIMIT_MEGABYTES = 1_000_000


class StoredEditsDialog(QDialog):
    """It is accepted when the user opens `get_selected_entries()[0]`, which `can_open` allows.

    `open_entry` belongs to the window's own document, so it can be neither opened nor discarded here.
    """

    def __init__(self, parent: QWidget, store: EditStore, open_entry: StoreEntry | None, *, can_open: bool) -> None:
        super().__init__(parent)
        self._store = store
        self._open_entry = open_entry
        self._can_open = can_open
        self._entries: list[StoreEntry] = []
        self.setWindowTitle("Stored Edits")
        self.resize(860, 440)

        self.table = described(QTreeWidget(), "Stored edits", "Each image whose edits are kept")
        self.table.setHeaderLabels(COLUMNS)
        self.table.setRootIsDecorated(False)
        self.table.setTextElideMode(Qt.TextElideMode.ElideMiddle)
        self.table.setSelectionMode(QTreeWidget.SelectionMode.ExtendedSelection)
        self.table.header().setStretchLastSection(False)
        self.table.header().setSectionResizeMode(QHeaderView.ResizeMode.ResizeToContents)
        self.table.header().setSectionResizeMode(DIRECTORY_COLUMN, QHeaderView.ResizeMode.Stretch)
        self.table.itemSelectionChanged.connect(self._update_buttons)

        self.usage = plain_label()
        self.limit = described(QSpinBox(), "Size limit", "Above it, the oldest exported edits are discarded")
        self.limit.setRange(min(MIN_LIMIT_MEGABYTES, store.limit_megabytes), MAX_LIMIT_MEGABYTES)
        self.limit.setSingleStep(500)
        self.limit.setSuffix(" MB")
        self.limit.setValue(store.limit_megabytes)

        buttons = QDialogButtonBox(QDialogButtonBox.StandardButton.Close)
        roles = QDialogButtonBox.ButtonRole
        self.open_button = described(buttons.addButton("&Open", roles.AcceptRole), "Open", "Continue these edits")
        self.discard_button = described(
            buttons.addButton("&Discard…", roles.ActionRole), "Discard", "Delete the selected edits"
        )
        self.discard_button.clicked.connect(self._discard_selected)
        self.table.itemDoubleClicked.connect(self.open_button.click)
        buttons.accepted.connect(self.accept)
        buttons.rejected.connect(self.reject)

        explanation = plain_label(
            f"Edits are kept in {store.directory}, which only you can read. Those that are not exported include a "
            "copy of the image, with the removed objects, and stay until you discard them."
        )
        explanation.setWordWrap(True)
        footer = QHBoxLayout()
        footer.addWidget(self.usage)
        footer.addWidget(self.limit)
        footer.addWidget(buttons, 1)
        column = QVBoxLayout(self)
        column.addWidget(explanation)
        column.addWidget(self.table)
        column.addLayout(footer)
        self._list_entries()

    def get_selected_entries(self) -> list[StoreEntry]:
        entries = [self._entries[self.table.indexOfTopLevelItem(item)] for item in self.table.selectedItems()]
        return [entry for entry in entries if entry is not self._open_entry]

    def _list_entries(self) -> None:
        self.table.clear()
        self._entries = list_candidates(self._store, self._open_entry)
        sizes = [entry.measure_size() for entry in self._entries]
        for entry, size in zip(self._entries, sizes, strict=True):
            metadata = entry.metadata
            path = metadata.project_path or metadata.image_path
            state = "Exported" if metadata.is_exported else "Not exported"
            if metadata.project_path:
                state = "Saved" if metadata.is_exported else "Not saved"
            modified = QDateTime.fromMSecsSinceEpoch(entry.get_modified_ns() // 10**6)
            texts = [
                metadata.name,
                str(path.parent) if path else "",
                str(metadata.removal_count),
                f"{state}, open now" if entry is self._open_entry else state,
                QLocale().toString(modified, QLocale.FormatType.ShortFormat),
                _format_size(size),
            ]
            self.table.addTopLevelItem(QTreeWidgetItem(texts))
        self.usage.setText(f"{_format_size(sum(sizes))} used, of")
        self._update_buttons()

    def _update_buttons(self) -> None:
        selected_count = len(self.get_selected_entries())
        self.open_button.setEnabled(self._can_open and selected_count == 1)
        self.discard_button.setEnabled(selected_count > 0)

    def _discard_selected(self) -> None:
        entries = self.get_selected_entries()
        subject = entries[0].metadata.name if len(entries) == 1 else f"{len(entries)} images"
        detail = "This cannot be undone. No image, export or project is changed."
        if not ask(self, f"Discard the stored edits of {subject}?", detail, ["Discard"], is_destructive=True):
            return
        kept_names = [entry.metadata.name for entry in entries if not entry.discard()]
        self._list_entries()
        if kept_names:
            ask(self, f"Cannot discard {', '.join(kept_names)}.", "Close any other window that has it open.", ["OK"])


def _format_size(byte_count: int) -> str:
    return QLocale().formattedDataSize(byte_count, 1, QLocale.DataSizeFormat.DataSizeSIFormat)
