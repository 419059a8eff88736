"""What each action does to the window, and when it can."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from PySide6.QtCore import QMimeData
from PySide6.QtWidgets import QApplication

from inpaint_gui.document import commands
from inpaint_gui.document.document import Document
from inpaint_gui.document.errands import grow_job, read_mask
from inpaint_gui.document.jobs import check_model
from inpaint_gui.document.preferences import BUNDLED_MODELS
from inpaint_gui.errors import Cancelled, MaskPolarityError
from inpaint_gui.removals import Removal
from inpaint_gui.ui import dialogs
from inpaint_gui.ui.actions import KEEPS, TOOLS, Act, When
from inpaint_gui.ui.compare import Compare
from inpaint_gui.ui.compare.candidate import Candidate
from inpaint_gui.ui.compare.sheet import sheet_of
from inpaint_gui.ui.editor import Editor
from inpaint_gui.ui.saving import folder_of
from inpaint_gui.ui.widgets import require_answer

if TYPE_CHECKING:
    from inpaint_gui.ui.window import Window

KEY_ZOOM = 2**0.5
GROWTH_STEPS = 1000  # across the picture, so that one press shows on any


def states_of(window: Window) -> dict[When, object]:
    editor = window.editor
    editing = editor if editor and not editor.compare else None
    masked, unfinished = editor and editor.document.mask.count, editor and editor.canvas.tool.is_unfinished
    return {
        When.ALWAYS: True,
        When.OPEN: editor,
        When.EDITING: editing,
        When.MASKED: editing and masked,
        When.REMOVABLE: editing and (masked or unfinished),
        When.TRIABLE: editor and (masked or editor.repeatable),
        When.CHOSEN: editing and editing.chosen,
        When.COMPARING: editor and editor.compare,
        When.UNDOABLE: editing and (unfinished or editing.document.history.canUndo()),
        When.REDOABLE: editing and editing.document.history.canRedo(),
        When.OWN_MODEL: window.preferences.settings.model not in BUNDLED_MODELS,
    }


def handlers_of(window: Window) -> dict[Act, Callable[[], object]]:
    """Each runs as a command, in its turn, and only if its action's condition holds then."""
    saving, opening, queue = window.saving, window.opening, window.commands

    def editor() -> Editor:
        assert window.editor, "its actions are disabled until a picture is open"
        return window.editor

    def document() -> Document:
        return editor().document

    def compare() -> Compare:
        shown = editor().compare
        assert shown
        return shown

    def chosen() -> Removal:
        removal = editor().chosen
        assert removal
        return removal

    def grow(sign: int) -> None:
        window.worker.submit(grow_job(document(), sign * max(1, round(max(document().box.shape) / GROWTH_STEPS))))

    def require_file(title: str, kinds: str = dialogs.PICTURES) -> Path:
        path = dialogs.ask_to_open(window, title, folder_of(window.get_document()), kinds)
        if not path:
            raise Cancelled
        return path

    async def import_mask() -> None:
        read = partial(read_mask, require_file("Import Mask"), document().box)
        try:
            mask = await queue.run_job(window.selecting, "Importing", partial(read, "auto"), is_cancellable=True)
        except MaskPolarityError:
            answers = ["The Black Area", "The White Area"]
            detail = "It looks like black painted on white, but a mask is usually white where it applies."
            answer = require_answer(window, "Which area of this mask should be removed?", detail, answers)
            work = partial(read, "black") if answer == answers[0] else partial(read, "white")
            mask = await queue.run_job(window.selecting, "Importing", work, is_cancellable=True)
        commands.paint("Import Mask", document(), mask, True)

    async def add_model() -> None:
        path = require_file("Add Model", "Checkpoints (*.safetensors)")
        work = partial(check_model, path, window.preferences.get_device())
        await queue.run_job(window.worker, "Checking", work, is_cancellable=True)
        window.preferences.add_model(path)

    async def export_and_step() -> None:
        await saving.export_beside(document())
        await opening.step(1)

    async def wait_for_fills(candidates: list[Candidate]) -> bool:
        """Return whether the comparison is still shown once the fills of `candidates` have arrived or failed."""
        shown = compare()
        for candidate in candidates:
            candidate.make_blocking()
        await queue.wait_for_jobs()
        return editor().compare is shown

    async def keep_fill(index: int) -> None:
        candidates = compare().candidates[index : index + 1]
        if candidates and await wait_for_fills(candidates) and candidates[0] in compare().candidates:
            compare().keep(compare().candidates.index(candidates[0]))

    async def export_panes() -> None:
        if await wait_for_fills(compare().candidates) and any(candidate.trial for candidate in compare().candidates):
            await saving.export_sheet(document(), sheet_of(compare()))

    def set_wipe() -> None:
        if window.editor and window.editor.compare:
            window.editor.compare.set_wipe(window.acts[Act.WIPE].isChecked())

    return {
        Act.OPEN: lambda: opening.open(require_file("Open")),
        Act.NEXT: partial(opening.step, 1),
        Act.PREVIOUS: partial(opening.step, -1),
        Act.SAVE: lambda: saving.save(document()),
        Act.SAVE_AS: lambda: saving.save(document(), ask_name=True),
        Act.EXPORT: lambda: saving.export(document()),
        Act.EXPORT_AS: lambda: saving.export(document(), with_options=True),
        Act.EXPORT_NEXT: export_and_step,
        Act.DISCARD_EDITS: opening.discard_edits,
        Act.STORED_EDITS: opening.open_stored_edits,
        Act.QUIT: window.close,
        Act.UNDO: lambda: editor().undo(),
        Act.REDO: lambda: editor().redo(),
        Act.COPY: lambda: saving.copy(document()),
        Act.PASTE: lambda: opening.read_mime_data(QApplication.clipboard().mimeData() or QMimeData())(),
        Act.HIDE: lambda: commands.hide_removal(document(), chosen(), not chosen().hidden),
        Act.REDO_FILL: lambda: editor().redo_fill(),
        Act.DELETE: lambda: commands.delete_removal(document(), chosen()),
        Act.GROW: partial(grow, 1),
        Act.SHRINK: partial(grow, -1),
        Act.INVERT: lambda: commands.invert_mask(document()),
        Act.CLEAR: lambda: commands.clear_mask(document()),
        Act.CLEAR_SOURCES: lambda: commands.clear_sources(document()),
        Act.IMPORT_MASK: import_mask,
        Act.EXPORT_MASK: lambda: saving.export_mask(document()),
        **{act: partial(window.pick_tool, act) for act in TOOLS},
        Act.SMALLER: window.toolbar.shrink_brush,
        Act.LARGER: window.toolbar.grow_brush,
        Act.REMOVE: lambda: editor().remove(),
        Act.TRY_AGAIN: lambda: editor().try_again(),
        Act.CANCEL: partial(_cancel, window),
        Act.ADD_MODEL: add_model,
        Act.FORGET_MODEL: lambda: window.preferences.forget_model(window.preferences.settings.model),
        Act.COMPARE: lambda: editor().toggle_compare(variants=False),
        Act.VARIANTS: lambda: editor().toggle_compare(variants=True),
        Act.WIPE: set_wipe,
        Act.ADD_PANE: lambda: compare().add_another(),
        Act.EXPORT_PANES: export_panes,
        **{act: partial(keep_fill, index) for index, act in enumerate(KEEPS)},
        Act.ZOOM_IN: lambda: editor().shown_canvas.zoom_by(KEY_ZOOM),
        Act.ZOOM_OUT: lambda: editor().shown_canvas.zoom_by(1 / KEY_ZOOM),
        Act.FIT: lambda: editor().shown_canvas.fit(),
        Act.ACTUAL: lambda: editor().shown_canvas.show_actual_pixels(),
        **dict.fromkeys((Act.ORIGINAL, Act.DUST), lambda: editor().show_view() if window.editor else None),
        Act.PANEL: window.refresh,
        Act.HELP: partial(dialogs.show_shortcuts, window),
    }


def _cancel(window: Window) -> None:
    """Esc ends whatever is under way, drops what waits behind it, and lets go of whatever is held."""
    if window.commands.waiting or any(job.cancellable for worker in window.workers for job in worker.wanted()):
        window.status.say("Canceled. The mask is as it was.")
    window.commands.cancel()
    window.banner.clear_messages()
    window.panel.select_removal(None)
    if editor := window.editor:
        editor.leave_compare()
        while editor.canvas.tool.is_unfinished:
            editor.undo()
