"""Every way that work leaves the window. Each asks for consent before it writes anything."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from PySide6.QtCore import QBuffer, QObject, Signal
from PySide6.QtGui import QImage
from PySide6.QtWidgets import QApplication, QWidget

from inpaint_gui.document import errands
from inpaint_gui.document.command_queue import CommandQueue
from inpaint_gui.document.document import Document
from inpaint_gui.document.preferences import Preferences
from inpaint_gui.document.worker import Worker
from inpaint_gui.errors import Cancelled, InpaintError, WriteConflictError
from inpaint_gui.files.atomic import FileVersion, get_file_version, write_file
from inpaint_gui.files.export_plan import ExportOptions, ExportPlan, best_format, plan_export
from inpaint_gui.files.exports import format_for, is_same_file, suffix_for
from inpaint_gui.files.formats import OPENRASTER
from inpaint_gui.files.formats.base import Format
from inpaint_gui.files.projects import save_project
from inpaint_gui.removals import holes_of, shown_pieces
from inpaint_gui.ui import dialogs
from inpaint_gui.ui.export_options import KINDS, ExportDialog
from inpaint_gui.ui.layers import image_of
from inpaint_gui.ui.welcome import SAMPLE_FOLDER
from inpaint_gui.ui.widgets import require_answer

BATCH_FOLDER = "clean"
STILL_THERE = "A project, unlike an export, still holds the removed objects."


class Saving(QObject):
    """Its coroutines run as commands, so no edit happens during one. `remove_masked` starts a fill of the mask."""

    said = Signal(str)
    informed = Signal(str)  # what must not be missed

    def __init__(
        self,
        window: QWidget,
        commands: CommandQueue,
        worker: Worker,
        preferences: Preferences,
        remove_masked: Callable[[], object],
    ) -> None:
        super().__init__(window)
        self._window = window
        self._commands = commands
        self._worker = worker
        self._preferences = preferences
        self._remove_masked = remove_masked
        self._accepted_losses: dict[Path, set[str]] = {}  # by directory, for Export and Go On

    async def save(self, document: Document, ask_name: bool = False) -> None:
        path = document.path
        overwrite = document.version
        if path and not ask_name and (version := get_file_version(path)) not in (None, overwrite):
            question = f"{path.name} has changed on disk since it was opened or saved here."
            detail = "Replacing it loses the changes of the other window or program."
            ask_name = require_answer(self._window, question, detail, ["Save As…", "Replace"]) == "Save As…"
            overwrite = version
        if ask_name or not path:
            source = document.picture.path
            name = source.stem + "-work" * (source.suffix.lower() in OPENRASTER.suffixes) + OPENRASTER.suffixes[0]
            title, kinds = "Save Project (it still holds the removed objects)", {"OpenRaster": OPENRASTER.suffixes}
            path, overwrite = self._ask_path(document, title, path or folder_of(document) / name, kinds)
        project = document.project(self._preferences.settings)
        document.version = await self._run_job("Saving", lambda: save_project(project, path, overwrite))
        (self.said if document.path else self.informed).emit(f"Saved {path.name}. {STILL_THERE}")
        document.path = path
        self._preferences.add_recent(path)
        document.history.setClean()

    async def export(self, document: Document, with_options: bool = False) -> None:
        await self._confirm_mask(document, "Export Anyway")
        options = self._usual_options()
        accepted_losses: Collection[str] = ()
        if with_options:
            dialog = ExportDialog(self._window, document, self._preferences)
            is_accepted = dialog.exec()
            dialog.deleteLater()
            if not is_accepted:
                raise Cancelled
            image_format = dialog.kind
            options = dialog.options
            accepted_losses = dialog.plan.losses
        else:
            image_format = await self._find_best_format(document, options)
        ending = ("-fills" if options.layer else "-clean") + suffix_for(document.picture, image_format)
        path = folder_of(document) / (document.picture.path.stem + ending)
        suffixes = {name: kind.suffixes for name, kind in KINDS.items()}
        while True:
            path, overwrite = self._require_path("Export", path, suffixes)
            plan = await self._plan_export(document, format_for(path), options)
            if set(plan.losses) <= set(accepted_losses) or not (alternative := self._confirm_losses(plan)):
                break
            path = path.with_suffix(alternative.suffixes[0])
        await self._write_export(document, path, plan, replace(options, overwrite=overwrite))

    async def export_beside(self, document: Document) -> None:
        """Into a folder of its own, so that going through the pictures does not come upon their exports."""
        picture, options = document.picture, self._usual_options()
        if folder_of(document) != picture.path.parent or not picture.path.is_file():
            await self.export(document)
            return
        await self._confirm_mask(document, "Export Anyway")
        plan = await self._plan_export(document, await self._find_best_format(document, options), options)
        path = picture.path.parent / BATCH_FOLDER / (picture.path.stem + suffix_for(picture, plan.image_format))
        if overwrite := get_file_version(path):
            answers = ["Replace", "Keep It and Go On"]
            answer = require_answer(
                self._window, f"Replace {path}?", "It exists already.", answers, is_destructive=True
            )
            if answer != "Replace":
                return
        self._confirm_directory_losses(plan, picture.path.parent)
        try:
            path.parent.mkdir(exist_ok=True)
        except OSError as error:
            raise InpaintError(f"Cannot create {path.parent} ({error.strerror}): use Export instead.") from error
        await self._write_export(document, path, plan, replace(options, overwrite=overwrite))

    async def export_mask(self, document: Document) -> None:
        suggested = folder_of(document) / f"{document.picture.path.stem}.mask.png"
        path, overwrite = self._ask_path(document, "Export Mask", suggested, {"PNG": [".png"]})
        project = document.project()
        await self._run_job("Exporting", lambda: errands.export_mask(project, path, overwrite))
        self.said.emit(f"Exported {path.name}.")

    async def export_sheet(self, document: Document, sheet: QImage) -> None:
        def write_sheet() -> None:
            sheet.save(buffer := QBuffer(), "PNG")  # type: ignore[call-overload]
            write_file(path, buffer.data().data(), overwrite=overwrite, permissions=document.picture.permissions)

        suggested = folder_of(document) / f"{document.picture.path.stem}-comparison.png"
        path, overwrite = self._ask_path(document, "Export Comparison", suggested, {"PNG": [".png"]})
        await self._run_job("Exporting", write_sheet)
        self.said.emit(f"Exported {path.name}.")

    async def copy(self, document: Document) -> None:
        await self._confirm_mask(document, "Copy Anyway")
        project = document.project()
        image = await self._run_job("Copying", lambda: image_of(errands.result_as_seen(project)))
        QApplication.clipboard().setImage(image)
        self.said.emit("Copied the picture, as 8-bit sRGB.")

    def _usual_options(self) -> ExportOptions:
        """Someone who once took the location out would not want it back unasked."""
        return ExportOptions(remove_location=self._preferences.get("export/remove_location", False))

    async def _confirm_mask(self, document: Document, override_answer: str) -> None:
        """Return once nothing is masked, or the user has chosen `override_answer`."""
        if not document.mask.count:
            return
        question = f"Part of {document.name} is masked, but has not been removed."
        detail = "Unless it is removed first, it stays in the result."
        if require_answer(self._window, question, detail, ["Remove First", override_answer]) == override_answer:
            return
        self._remove_masked()
        await self._commands.wait_for_jobs()
        if document.mask.count:  # The fill failed, or was canceled.
            raise Cancelled

    def _confirm_losses(self, plan: ExportPlan) -> Format | None:
        """Return None if the user accepts the losses, or else the format that the user prefers."""
        accept_answer = f"Export as {plan.image_format.name} Anyway"
        alternative = plan.alternative_format
        answers = [f"Export as {alternative.name}…", accept_answer] if alternative else [accept_answer]
        detail = f"{alternative.name} keeps more." if alternative else "No other format keeps more."
        answer = require_answer(self._window, plan.describe_losses(), detail, answers, is_destructive=not alternative)
        return None if answer == accept_answer else alternative

    def _confirm_directory_losses(self, plan: ExportPlan, directory: Path) -> None:
        """Ask about the losses of the best format, unless the user has accepted them for all of `directory`."""
        accepted_losses = self._accepted_losses.setdefault(directory, set())
        if accepted_losses.issuperset(plan.losses):
            return
        answers = [f"Export as {plan.image_format.name} Anyway", "Accept for This Folder"]
        detail = "No other format keeps more."
        if require_answer(self._window, plan.describe_losses(), detail, answers, is_destructive=True) == answers[1]:
            accepted_losses.update(plan.losses)

    async def _find_best_format(self, document: Document, options: ExportOptions) -> Format:
        holes = holes_of(shown_pieces(document.removals))
        return await self._run_check(lambda: best_format(document.get_filled_image(), options, holes))

    async def _plan_export(self, document: Document, image_format: Format, options: ExportOptions) -> ExportPlan:
        picture = document.get_filled_image()
        holes = holes_of(shown_pieces(document.removals))
        return await self._run_check(lambda: plan_export(picture, image_format, options, holes))

    async def _write_export(self, document: Document, path: Path, plan: ExportPlan, options: ExportOptions) -> None:
        """The caller has obtained consent to the losses of `plan`, and to `options.overwrite`."""
        picture = document.picture
        replaces_source = is_same_file(path, picture.path)
        if replaces_source:
            detail = "The file as it is now will be lost."
            if picture.version and not document.is_source_replaced and picture.version != options.overwrite:
                detail = "It has changed on disk since it was opened, and those changes will be lost."
            question = f"Replace the original, {path.name}?"
            require_answer(self._window, question, detail, ["Replace"], is_destructive=True)
        options = replace(options, allow_loss=bool(plan.losses), replace_source=replaces_source)
        project = document.project()
        notes = await self._run_job("Exporting", lambda: errands.export(project, path, options))
        document.is_source_replaced |= replaces_source
        is_complete = not (options.layer or options.long_edge or plan.alternative_format or document.mask.count)
        if is_complete and not document.path:
            document.history.setClean()
        (self.informed if notes else self.said).emit(" ".join([f"Exported {path.parent.name}/{path.name}.", *notes]))

    async def _run_check[Result](self, work: Callable[[], Result]) -> Result:
        """Run `work`, which writes nothing and so can be canceled."""
        return await self._commands.run_job(self._worker, "Checking the export", lambda _: work(), is_cancellable=True)

    async def _run_job[Result](self, title: str, work: Callable[[], Result]) -> Result:
        try:
            return await self._commands.run_job(self._worker, title, lambda progress: work())
        except WriteConflictError as error:
            message = f"Another program has just written {error.path}, so it was not replaced: try again."
            raise InpaintError(message) from error

    def _require_path(
        self, title: str, suggested: Path, kinds: Mapping[str, Sequence[str]]
    ) -> tuple[Path, FileVersion | None]:
        """Return the chosen path, and the version of the file there that the user has agreed to replace."""
        path = dialogs.ask_to_save(self._window, title, suggested, kinds)
        if not path:
            raise Cancelled
        return path, get_file_version(path)

    def _ask_path(
        self, document: Document, title: str, suggested: Path, kinds: Mapping[str, Sequence[str]]
    ) -> tuple[Path, FileVersion | None]:
        """For what is not the picture, and so must never take the picture's place."""
        path, overwrite = self._require_path(title, suggested, kinds)
        if is_same_file(path, document.picture.path):
            raise InpaintError(f"{path} is the original: choose another name.")
        if path.suffix.lower() != suggested.suffix.lower():
            raise InpaintError(f"{path} must end in {suggested.suffix}: choose another name.")
        return path, overwrite


def folder_of(document: Document | None) -> Path:
    folder = document and (document.path or document.picture.path).parent
    return folder if folder and folder != SAMPLE_FOLDER else dialogs.pictures_folder()
