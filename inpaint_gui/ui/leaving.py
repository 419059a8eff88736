"""Makes sure that the open image's edits are stored before another image replaces it, or the window closes."""

from enum import Enum, auto

from PySide6.QtCore import QObject, Signal
from PySide6.QtWidgets import QWidget

from inpaint_gui.document.autosave import AutosaveManager
from inpaint_gui.document.command_queue import CommandQueue
from inpaint_gui.document.document import Document
from inpaint_gui.document.edit_store import StoreEntry
from inpaint_gui.document.preferences import Preferences
from inpaint_gui.document.worker import Worker
from inpaint_gui.ui.saving import Saving
from inpaint_gui.ui.stored_edits import StoredEditsDialog
from inpaint_gui.ui.widgets import require_answer

LIMIT_KEY = "store/limit_megabytes"


class Disposition(Enum):
    """What happens to the stored edits of the image that is being closed."""

    KEEP = auto()
    DISCARD = auto()


class LeaveController(QObject):
    stored_edits_closed = Signal()

    def __init__(
        self,
        window: QWidget,
        commands: CommandQueue,
        worker: Worker,
        autosave: AutosaveManager,
        saving: Saving,
        preferences: Preferences,
    ) -> None:
        super().__init__(window)
        self._window = window
        self._commands = commands
        self._worker = worker
        self._autosave = autosave
        self._saving = saving
        self._preferences = preferences
        autosave.store.limit_megabytes = preferences.get(LIMIT_KEY, autosave.store.limit_megabytes)

    async def store_edits(self, document: Document | None, *, should_block: bool = False) -> Disposition:
        """Write the edits to the store. If it cannot keep unexported ones, ask what to do until they are safe.

        With `should_block` the write does not suspend the command, so that a close event can be accepted at once.
        """
        while document:
            problem = await self._flush_autosave(should_block=should_block)
            if not problem:
                break
            if document.history.isClean() or not document.has_edits:
                return Disposition.DISCARD  # Nothing is unexported, and an earlier state must not be restored.
            answers = ["Save Project", "Export…", "Stored Edits…", "Discard"]
            if document.path or not document.removals:
                answers.remove("Export…")
            answer = require_answer(self._window, f"Where should the edits of {document.name} go?", problem, answers)
            if answer == "Save Project":
                await self._saving.save(document)
            elif answer == "Export…":
                await self._saving.export(document)
            elif answer == "Stored Edits…":
                self.show_stored_edits(can_open=False)
            else:
                return Disposition.DISCARD
        return Disposition.KEEP

    async def select_stored_entry(self) -> StoreEntry | None:
        """Show the stored edits, with the open document's up to date, and return the entry that the user opens."""
        await self._flush_autosave(should_block=False)
        return self.show_stored_edits(can_open=True)

    def show_stored_edits(self, *, can_open: bool) -> StoreEntry | None:
        store = self._autosave.store
        dialog = StoredEditsDialog(self._window, store, self._autosave.entry, can_open=can_open)
        entry = dialog.get_selected_entries()[0] if dialog.exec() else None
        store.limit_megabytes = dialog.limit.value()
        self._preferences.set(LIMIT_KEY, store.limit_megabytes)
        dialog.deleteLater()
        self.stored_edits_closed.emit()
        return entry

    async def _flush_autosave(self, *, should_block: bool) -> str:
        write = self._autosave.flush()
        if should_block:
            return write.result()
        return await self._commands.run_job(
            self._worker, "Storing the edits", lambda _: write.result(), is_cancellable=True
        )
