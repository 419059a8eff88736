"""Every way that a picture comes into the window. Files are read in a worker of their own, so no fill holds them up."""

from collections.abc import Awaitable, Callable, Sequence
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
from PySide6.QtCore import QBuffer, QMimeData, QObject, Signal
from PySide6.QtGui import QImage
from PySide6.QtWidgets import QWidget

from inpaint_gui.document.autosave import AutosaveManager
from inpaint_gui.document.command_queue import CommandQueue
from inpaint_gui.document.document import Document
from inpaint_gui.document.edit_store import StoreEntry
from inpaint_gui.document.restore import LoadedProject, list_candidates, load_entry, load_with_edits
from inpaint_gui.document.worker import Worker
from inpaint_gui.errors import InpaintError
from inpaint_gui.files.export_plan import describe_source
from inpaint_gui.files.pictures import decode_picture, natural_order, pictures_in
from inpaint_gui.files.projects import Project
from inpaint_gui.removals import pasted, shown_pieces
from inpaint_gui.ui import dialogs
from inpaint_gui.ui.actions import Act
from inpaint_gui.ui.layers import picture_layer
from inpaint_gui.ui.leaving import Disposition, LeaveController
from inpaint_gui.ui.tiles import Tiles
from inpaint_gui.ui.widgets import ask, require_answer

STEP_OFFSETS: dict[object, int] = {Act.NEXT: 1, Act.PREVIOUS: -1}


class Opened(NamedTuple):
    """All that is slow to make of a picture."""

    loaded: LoadedProject
    pixels: np.ndarray
    tiles: Tiles
    notes: list[str]  # what the user should know about the file before editing it


class Opening(QObject):
    """Its coroutines run as commands. `show_image` replaces the document that `get_document` returns."""

    said = Signal(str)

    def __init__(
        self,
        window: QWidget,
        commands: CommandQueue,
        worker: Worker,
        autosave: AutosaveManager,
        leaving: LeaveController,
        get_document: Callable[[], Document | None],
        show_image: Callable[[Opened, Disposition], None],
    ) -> None:
        super().__init__(window)
        self._window = window
        self._commands = commands
        self._worker = worker
        self._autosave = autosave
        self._leaving = leaving
        self._get_document = get_document
        self._show_image = show_image
        self._given: list[Path] = []  # several pictures that came together stand in for their folder
        self._open_path: Path | None = None
        self.place: Path | None = None  # from which Page Up and Page Down count, even if it could not be opened

    async def open(self, *paths: Path) -> None:
        self._given = [path.absolute() for path in paths]
        await self._open_file(self._given[0])

    async def step(self, offset: int) -> None:
        """Open the neighboring image. Steps that are waiting directly behind are merged, so that one file is read."""
        if not self.place:
            self.said.emit("This picture has no folder to go through.")
            return
        together = len(self._given) > 1 and self.place in self._given
        paths = self._given if together else sorted({*pictures_in(self.place.parent), self.place}, key=natural_order)
        offsets = [offset]
        waiting = self._commands.waiting
        while waiting and waiting[0].action_id in STEP_OFFSETS:
            offsets.append(STEP_OFFSETS[waiting.popleft().action_id])
        start_index = index = paths.index(self.place)
        has_moved = False
        for offset in offsets:
            index = min(max(index + offset, 0), len(paths) - 1)
            has_moved |= index != start_index
        if has_moved:
            await self._open_file(paths[index])
        else:
            self.said.emit(f"That was the {'last' if offset > 0 else 'first'} picture.")

    def read_mime_data(self, data: QMimeData) -> Callable[[], Awaitable[None]]:
        """Copy what the clipboard or a drop holds, and return the command that opens it."""
        if paths := local_paths(data):
            return partial(self.open, *paths)
        if not data.hasImage():
            raise InpaintError("The clipboard holds no picture: copy one first.")
        source = bytes(data.data("image/png").data())
        image = None if source else QImage(data.imageData())
        return partial(self._replace_document, "the pasted picture", lambda _: _load_pasted_image(source, image))

    async def open_stored_edits(self) -> None:
        if entry := await self._leaving.select_stored_entry():
            await self._open_entry(entry)

    async def discard_edits(self) -> None:
        """Return to the image or the project as it is on disk, and delete its stored edits."""
        document = self._get_document()
        assert document
        detail = "It opens again without them, and this cannot be undone. No export or project is changed."
        require_answer(self._window, f"Discard the edits of {document.name}?", detail, ["Discard"], is_destructive=True)
        path = self._open_path
        if path and path.is_file():
            load = partial(load_with_edits, path, [])
        else:
            load = partial(LoadedProject, project=Project(document.picture), path=path)
        await self._load_and_show(document.name, load, Disposition.DISCARD)

    async def recover_after_crash(self) -> bool:
        """Offer the unexported edits of each window that crashed, and return whether one has been opened."""
        store = self._autosave.store
        store.remove_incomplete_entries()
        for entry in store.list_entries():
            if entry.metadata.is_exported or not (entry.metadata.is_open and entry.acquire_lock()):
                continue
            question = f"Recover your work on {entry.metadata.name}?"
            detail = "inpaint-gui stopped while it was open. If you cancel, it stays in File ▸ Stored Edits."
            answer = ask(self._window, question, detail, ["Recover", "Discard"])
            if answer == "Discard":
                entry.discard()
                continue
            entry.close()
            if answer == "Recover":
                await self._open_entry(entry)
                return True
        return False

    async def _open_entry(self, entry: StoreEntry) -> None:
        await self._replace_document(entry.metadata.name, lambda _: load_entry(entry))

    async def _open_file(self, path: Path) -> None:
        def load(disposition: Disposition) -> LoadedProject:
            entries = list_candidates(self._autosave.store, open_entry)
            if disposition is Disposition.DISCARD:
                entries = [entry for entry in entries if entry is not open_entry]
            try:
                return load_with_edits(path, entries)
            except InpaintError:
                self.place = path  # so that the next step skips it
                raise

        open_entry = self._autosave.entry
        await self._replace_document(path.name, load)

    async def _replace_document(self, name: str, load: Callable[[Disposition], LoadedProject]) -> None:
        disposition = await self._leaving.store_edits(self._get_document())
        await self._load_and_show(name, partial(load, disposition), disposition)

    async def _load_and_show(self, name: str, load: Callable[[], LoadedProject], disposition: Disposition) -> None:
        def work(progress: object) -> Opened:
            loaded = load()
            picture = loaded.project.picture
            picture.pixels.flags.writeable = False
            pixels = pasted(shown_pieces(loaded.project.removals), picture.pixels)
            tiles = picture_layer(pixels, picture.colours)
            tiles.prime()
            return Opened(loaded, pixels, tiles, describe_source(picture))

        opened = await self._commands.run_job(self._worker, f"Opening {name}", work, is_cancellable=True)
        self._open_path = self.place = opened.loaded.path
        self._show_image(opened, disposition)


def local_paths(data: QMimeData) -> Sequence[Path]:
    return [Path(url.toLocalFile()) for url in data.urls() if url.isLocalFile()]


def _load_pasted_image(source: bytes, image: QImage | None) -> LoadedProject:
    if image is not None:
        image.save(buffer := QBuffer(), "PNG", 90)  # type: ignore[call-overload]
        source = bytes(buffer.data().data())
    return LoadedProject(project=Project(decode_picture(source, dialogs.pictures_folder() / "Pasted picture.png")))
