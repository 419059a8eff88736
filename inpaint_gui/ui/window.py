"""The main window, which wires the parts together."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path

from PySide6.QtCore import QByteArray, QEvent, QSize, Qt
from PySide6.QtGui import QCloseEvent, QDragEnterEvent, QDropEvent
from PySide6.QtWidgets import QMainWindow, QMenu, QStackedWidget, QVBoxLayout, QWidget

from inpaint_gui.document.autosave import AutosaveManager
from inpaint_gui.document.command_queue import NO_JOBS, CommandQueue
from inpaint_gui.document.commands import hide_removal
from inpaint_gui.document.document import Document
from inpaint_gui.document.edit_store import EditStore
from inpaint_gui.document.jobs import Trial
from inpaint_gui.document.preferences import Preferences, describe
from inpaint_gui.document.restore import LoadedProject
from inpaint_gui.document.worker import JobKind, Worker
from inpaint_gui.engine.downloads import SAM
from inpaint_gui.ui.actions import Act, build_actions, tint_icons
from inpaint_gui.ui.devices import DeviceController
from inpaint_gui.ui.dispatcher import Dispatcher
from inpaint_gui.ui.editor import Editor
from inpaint_gui.ui.fetching import Fetching
from inpaint_gui.ui.handlers import handlers_of, states_of
from inpaint_gui.ui.keys import HeldKeys
from inpaint_gui.ui.leaving import Disposition, LeaveController
from inpaint_gui.ui.opening import Opened, Opening, local_paths
from inpaint_gui.ui.panel import Panel
from inpaint_gui.ui.saving import Saving
from inpaint_gui.ui.status import Banner, StatusBar
from inpaint_gui.ui.toolbar import Palette, Toolbar
from inpaint_gui.ui.toolbox import Toolbox
from inpaint_gui.ui.welcome import SAMPLE_FOLDER, Welcome
from inpaint_gui.ui.widgets import icon

FIRST_SIZES = {"brush": 40_000, "curve": 6_000}  # in millionths of the picture's long side; a wire needs its own
# The key in the settings, and the default.
REMEMBERED = {
    Act.ON_RELEASE: ("on_release", False),
    Act.CONTIGUOUS: ("contiguous", False),
    Act.WIPE: ("wipe", False),
    Act.PANEL: ("panel", True),
}


class Window(QMainWindow):
    """`store_directory` is where each image's edits are kept."""

    def __init__(self, preferences: Preferences, store_directory: Path) -> None:
        super().__init__()
        self.editor: Editor | None = None
        self._toolbox: Toolbox | None = None
        self._active_tool = Act.BRUSH  # The checked action is ahead of it while the choice waits in the queue.
        self._shutting = False
        self.preferences, self.acts = preferences, build_actions(self)
        self.worker = Worker(self)
        self.selecting = Worker(self)
        loading_worker = Worker(self)
        download_worker = Worker(self)
        self.workers = loading_worker, self.worker, self.selecting, download_worker
        self.commands = commands = CommandQueue(self.workers, self)
        self._dispatcher = Dispatcher(
            commands, self.acts, partial(states_of, self), lambda: self.editor.canvas if self.editor else None
        )
        self.autosave = AutosaveManager(EditStore(store_directory), self)
        self.saving = Saving(self, commands, self.worker, preferences, self._fill_mask)
        self._leaving = LeaveController(self, commands, loading_worker, self.autosave, self.saving, preferences)
        self.opening = Opening(
            self, commands, loading_worker, self.autosave, self._leaving, self.get_document, self._show
        )
        self._fetching, self._keys = Fetching(self, download_worker, preferences), HeldKeys(self)
        self.toolbar = Toolbar(self.acts, preferences, self._dispatcher.submit_setting)
        self.panel = Panel(self.acts, preferences)
        self.status = StatusBar(self.workers, commands, self.acts[Act.CANCEL])
        self.banner = Banner(lambda: bool(self.editor and self.editor.canvas.is_dragging))
        self.devices = DeviceController(self, self.worker, preferences, self.status.device)
        self.welcome, self._pages = Welcome(self.acts[Act.OPEN], self.acts[Act.STORED_EDITS]), QStackedWidget()
        self._lay_out()
        self._connect()
        self.refresh()

    def start(self, paths: Sequence[Path] = ()) -> None:
        """Offer what a crash left. Unless that is recovered, open `paths`."""

        async def run() -> None:
            if not await self.opening.recover_after_crash() and paths:
                await self.opening.open(*paths)
            self._count_unexported_edits()

        self._dispatcher.submit_command(Act.OPEN.label, run)

    def warm_up(self) -> None:
        self.devices.start_engine()

    def open(self, *paths: Path) -> None:
        self._dispatcher.submit_command(Act.OPEN.label, partial(self.opening.open, *paths))

    def get_document(self) -> Document | None:
        return self.editor.document if self.editor else None

    def refresh(self) -> None:
        editor = self.editor
        self._dispatcher.update_actions()
        if not self.commands.has_commands:
            self.acts[self._active_tool].setChecked(True)
        for widget in (self.toolbar.model, self.toolbar.refine):
            widget.setEnabled(not (editor and editor.compare))
        self.panel.setVisible(bool(editor and not editor.compare) and self.acts[Act.PANEL].isChecked())
        if editor:
            document, zoom = editor.document, editor.shown_canvas.viewport.zoom * self.devicePixelRatioF()
            self.status.picture.setText(f"{document.box.width} × {document.box.height} · {zoom:.0%}")
            self.setWindowTitle(f"{document.name.replace('[*]', '[*][*]')}[*] — inpaint-gui")
            self.setWindowModified(not document.history.isClean())
            editor.canvas.select_hand(self.acts[Act.HAND].isChecked())
            editor.canvas.update()  # It draws the strokes that are waiting.

    def pick_tool(self, act: Act | None = None) -> None:
        """With no `act`, set up the active tool again."""
        if act:
            self.status.say(f"{act.tip}.")
        self._active_tool = act = act or self._active_tool
        weights = self._fetching.at_hand(SAM) if act is Act.OBJECT else None
        self.toolbar.show_options(act)
        if self._toolbox:
            self._toolbox.pick(act, weights)
        if self.editor:
            share = self.preferences.get(self._sized, FIRST_SIZES[self._sized]) / 10**6
            self.toolbar.set_diameter(max(self.editor.document.box.shape) * share)
        if act is Act.OBJECT and not weights:
            self._offer_selection()

    def _lay_out(self) -> None:
        self._pages.addWidget(self.welcome)
        self.setCentralWidget(central := QWidget())
        column = QVBoxLayout(central)
        column.setContentsMargins(0, 0, 0, 0)
        column.setSpacing(0)
        column.addWidget(self._pages, 1)
        column.addWidget(self.banner)
        self.addToolBar(self.toolbar)
        self.addToolBar(Qt.ToolBarArea.LeftToolBarArea, Palette(self.acts))
        self.addDockWidget(Qt.DockWidgetArea.RightDockWidgetArea, self.panel)
        self.setStatusBar(self.status)
        self.setContextMenuPolicy(Qt.ContextMenuPolicy.NoContextMenu)
        self.setWindowTitle("inpaint-gui")
        self.setWindowIcon(icon("application"))
        self.setAcceptDrops(True)
        self.resize(self.screen().availableSize().boundedTo(QSize(1400, 900)) * 0.94)
        self.restoreGeometry(self.preferences.get("geometry", QByteArray()))

    def _connect(self) -> None:
        dispatcher = self._dispatcher
        for act, (key, default) in REMEMBERED.items():
            self.acts[act].setChecked(self.preferences.get(key, default))
            self.acts[act].toggled.connect(partial(self._request_switch, act, key))
        dispatcher.connect_actions(handlers_of(self))
        dispatcher.exclusive_command_started.connect(self.banner.clear_messages)
        dispatcher.exclusive_command_started.connect(self.status.message.clear)
        self.acts[Act.RECENT].setMenu(recent := QMenu(self))
        recent.aboutToShow.connect(partial(self._list_recent, recent))
        self.acts[Act.DEVICE].setMenu(self.devices.menu)
        self.devices.device_requested.connect(
            lambda device: dispatcher.submit_setting(Act.DEVICE.label, partial(self.devices.select_device, device))
        )
        self.welcome.chosen.connect(self.open)
        self._leaving.stored_edits_closed.connect(self._count_unexported_edits)
        for informed in (self.saving.informed, self._fetching.informed, self.devices.informed):
            informed.connect(self.banner.inform)
        self.panel.chosen.connect(lambda removal: self.editor.choose(removal) if self.editor else None)
        self.panel.selection_requested.connect(
            lambda removal_id: dispatcher.submit_setting("Select", partial(self.panel.select_removal, removal_id))
        )
        self.panel.visibility_requested.connect(
            lambda *arguments: dispatcher.submit_command(Act.HIDE.label, partial(self._set_hidden, *arguments))
        )
        self.toolbar.diameter_changed.connect(self._note_diameter)
        self._keys.changed.connect(self._hold)
        for said in (self.saving.said, self.opening.said):
            said.connect(self.status.say)
        for part in (*self.workers, self.commands, self.autosave, self._fetching):
            part.failed.connect(self.banner.warn)
        for changed in (self.preferences.settings_changed, self.commands.changed):
            changed.connect(self.refresh)

    def _request_switch(self, act: Act, key: str, is_checked: bool) -> None:
        # Remove on Release is read when a selection arrives, so it must not change while one is computed.
        waits_for = JobKind.FOREGROUND if act is Act.ON_RELEASE else NO_JOBS
        run = partial(self.preferences.set, key, is_checked)
        self._dispatcher.submit_setting(act.label, run, waits_for)

    def _set_hidden(self, removal_id: str, should_hide: bool) -> None:
        if document := self.get_document():
            for removal in document.removals:
                if removal.id == removal_id and removal.hidden != should_hide:
                    hide_removal(document, removal, should_hide)

    def _count_unexported_edits(self) -> None:
        if not self.editor:
            entries = self.autosave.store.list_entries()
            self.welcome.show_unexported_count(sum(not entry.metadata.is_exported for entry in entries))

    def _list_recent(self, menu: QMenu) -> None:
        menu.clear()
        for path in self.preferences.recent:
            menu.addAction(
                f"{path.name}  ({path.parent})".replace("&", "&&").replace("\t", " "), partial(self.open, path)
            )

    def _show(self, opened: Opened, disposition: Disposition) -> None:
        """`disposition` applies to the stored edits of the document that is replaced."""
        self._report_leaving(disposition)
        self._close_editor()
        loaded = opened.loaded
        document, settings = Document(loaded.project, opened.pixels), loaded.project.settings
        if loaded.entry and not loaded.entry.metadata.is_exported:
            document.history.resetClean()
        self.editor = Editor(
            document, opened.tiles, self.worker, self.commands, self.acts, self.preferences, self._fetching
        )
        self.editor.changed.connect(self.refresh)
        self.editor.fill_requested.connect(self.banner.clear_warnings)
        self.editor.removed.connect(self._report_removal)
        self.editor.mask_fill_started.connect(partial(self.panel.select_removal, None))
        self._toolbox = Toolbox(
            document, self.editor.canvas, self.toolbar, self.selecting, self.commands, self.preferences.get_device
        )
        self._toolbox.changed.connect(self.refresh)
        self._toolbox.said.connect(self.status.say)
        self._toolbox.needs_weights.connect(self._offer_selection)
        self.refresh()
        self._pages.setCurrentIndex(self._pages.addWidget(self.editor))
        self.panel.follow(document)
        self.autosave.watch_document(document, loaded.entry, should_discard=disposition is Disposition.DISCARD)
        self._keys.enabled = True
        if loaded.path and loaded.path.parent != SAMPLE_FOLDER:
            self.preferences.add_recent(loaded.path)
        if settings and settings.model in self.preferences.models:
            self.preferences.choose(settings)
        self.editor.canvas.setFocus()
        self.pick_tool()
        self._report_opening(loaded, opened.notes)

    def _close_editor(self) -> None:
        if earlier := self.editor:
            earlier.canvas.end_drag()
            for worker in self.workers:
                worker.cancel(lambda job: job.document is earlier.document)
            earlier.blockSignals(True)
            self._pages.removeWidget(earlier)
            earlier.deleteLater()
        if self._toolbox:
            self._toolbox.put_away()

    def _report_leaving(self, disposition: Disposition) -> None:
        document = self.get_document()
        if document and document.has_edits and disposition is Disposition.KEEP and not document.history.isClean():
            state = "saved" if document.path else "exported"
            self.status.say(f"The edits of {document.name} are stored, but not {state}.")
        elif not self.status.message.text():
            self.status.say(f"{self._active_tool.tip}.")

    def _report_opening(self, loaded: LoadedProject, notes: list[str]) -> None:
        if loaded.entry:
            self.status.say("Your edits are restored. File ▸ Discard Edits goes back to the file as it is on disk.")
        if loaded.warning:
            self.banner.warn(loaded.warning)
        if notes:
            self.banner.inform(f"{loaded.project.picture.path.name}: {' '.join(notes)}")

    @property
    def _sized(self) -> str:
        """Whose size the toolbar shows."""
        return "curve" if self._active_tool is Act.CURVE else "brush"

    def _note_diameter(self) -> None:
        """As a share of the picture, so that it looks the same on the next one."""
        if self.editor:
            share = self.toolbar.diameter() / max(self.editor.document.box.shape)
            self.preferences.set(self._sized, round(10**6 * share))
            self.editor.canvas.update()

    def _hold(self, key: Qt.Key, held: bool) -> None:
        if key == Qt.Key.Key_O:
            self.acts[Act.ORIGINAL].setChecked(held)
        elif key == Qt.Key.Key_Space and self.editor:
            self.editor.canvas.hold_space(held)

    def _fill_mask(self) -> None:
        if self.editor:
            self.editor.fill_mask()

    def _offer_selection(self) -> None:
        self._fetching.offer(SAM, "Select Object", self.pick_tool)

    def _report_removal(self, trial: Trial) -> None:
        self.status.say(
            f"Removed in {trial.seconds:.2f} s: {describe(trial.removal.settings, self.preferences.models)}."
        )
        if notice := trial.fills[-1].notice:
            self.banner.warn(notice)

    async def _quit(self) -> None:
        disposition = await self._leaving.store_edits(self.get_document(), should_block=True)
        self._shutting = True
        self.preferences.set("geometry", self.saveGeometry())
        self.commands.close()
        self.close()
        self.hide()
        self.autosave.close(should_discard=disposition is Disposition.DISCARD)
        for worker in self.workers:
            worker.close()

    def closeEvent(self, event: QCloseEvent) -> None:
        if not self._shutting:  # Qt ignores a close from within a close, so this event decides
            self._dispatcher.submit_command(Act.QUIT.label, self._quit)
        event.setAccepted(self._shutting)

    def changeEvent(self, event: QEvent) -> None:
        if event.type() == QEvent.Type.PaletteChange and hasattr(self, "acts"):
            tint_icons(self.acts)
        super().changeEvent(event)

    def dragEnterEvent(self, event: QDragEnterEvent) -> None:
        if local_paths(event.mimeData()) or event.mimeData().hasImage():
            event.setDropAction(Qt.DropAction.CopyAction)  # a move would let the file manager delete the original
            event.accept()

    def dropEvent(self, event: QDropEvent) -> None:
        event.setDropAction(Qt.DropAction.CopyAction)
        event.accept()
        self._dispatcher.submit_command(Act.OPEN.label, self.opening.read_mime_data(event.mimeData()))
