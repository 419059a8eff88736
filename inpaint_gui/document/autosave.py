"""Writes the open document's edits to the store every few seconds, and when the user leaves it."""

from concurrent.futures import Future, ThreadPoolExecutor

from PySide6.QtCore import QObject, QTimer, Signal

from inpaint_gui.document.document import Document
from inpaint_gui.document.edit_store import EditStore, StoreEntry
from inpaint_gui.errors import InpaintError
from inpaint_gui.files.projects import Project

INTERVAL_MS = 3000


class AutosaveManager(QObject):
    """It has a thread of its own, so that a long fill does not delay a write."""

    failed = Signal(str)

    def __init__(self, store: EditStore, parent: QObject) -> None:
        super().__init__(parent)
        self.store = store
        self.entry: StoreEntry | None = None  # of the open document
        self._document: Document | None = None
        self._thread = ThreadPoolExecutor(1, "autosave")
        self._last_write: Future[None] | None = None
        self._written_state: object = None
        self._error = ""  # of the last write
        self._timer = QTimer(self, interval=INTERVAL_MS)
        self._timer.timeout.connect(self.write_changes)

    def watch_document(self, document: Document | None, entry: StoreEntry | None, *, should_discard: bool) -> None:
        """Close the previous document's entry, or discard it. `entry` is where the edits of `document` came from."""
        if self.entry and self.entry is not entry:
            self._thread.submit(self.entry.discard if should_discard else self.entry.close)
        self._document = document
        self.entry = entry or self.store.create_entry()
        self._written_state = None
        self._timer.start()

    def write_changes(self) -> None:
        """Start a write if the document has changed, unless one is in progress."""
        if not self._last_write or self._last_write.done():
            self._submit_write()

    def flush(self) -> Future[str]:
        """Write the current state, and enforce the limit. The result says why the edits cannot stay, or is empty."""
        self._submit_write()
        return self._thread.submit(self._find_problem)

    def close(self, *, should_discard: bool) -> None:
        self.watch_document(None, None, should_discard=should_discard)
        self._timer.stop()
        self._thread.shutdown()

    def _submit_write(self) -> None:
        document = self._document
        if not (document and self.entry):
            return
        is_exported = document.history.isClean() and not document.stroke_in_hand
        state = document.revision, is_exported, document.version, document.is_source_replaced
        if state != self._written_state or self._error:
            self._written_state = state
            project = document.project() if _has_edits_to_store(document) else None
            self._last_write = self._thread.submit(self._write_entry, self.entry, project, is_exported)

    def _write_entry(self, entry: StoreEntry, project: Project | None, is_exported: bool) -> None:
        try:
            if project:
                entry.write_project(project, is_exported=is_exported)
            else:
                entry.discard()
        except Exception as error:  # Whatever the cause, the user must not rely on the store.
            cause = error.__cause__ if isinstance(error, InpaintError) and error.__cause__ else error
            reason = cause.strerror if isinstance(cause, OSError) else str(cause) or type(cause).__name__
            message = f"Cannot store the edits in {self.store.directory} ({reason})."
            if not (self._error or is_exported):
                self.failed.emit(f"{message} A crash would lose them: save a project, or export.")
            self._error = message
        else:
            self._error = ""

    def _find_problem(self) -> str:
        if self._error:
            return self._error
        if self.store.enforce_limit():
            return ""
        return f"The stored edits exceed their limit of {self.store.limit_megabytes} MB."


def _has_edits_to_store(document: Document) -> bool:
    """Return false if opening the document's file again would give the same state."""
    is_clean = document.history.isClean() and not document.stroke_in_hand
    has_image_file = document.picture.version is not None and not document.is_source_replaced
    if is_clean and not has_image_file and (document.path or document.is_source_replaced):
        return False
    return document.has_edits
