"""Asking the user for files."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from PySide6.QtCore import QStandardPaths
from PySide6.QtWidgets import QDialog, QDialogButtonBox, QFileDialog, QTextBrowser, QVBoxLayout, QWidget

from inpaint_gui.files.formats import SUFFIXES
from inpaint_gui.ui.actions import shortcut_table
from inpaint_gui.ui.widgets import described

PICTURES = "Pictures ({});;All files (*)".format(" ".join(f"*{suffix} *{suffix.upper()}" for suffix in SUFFIXES))


def pictures_folder() -> Path:
    folder = Path(QStandardPaths.writableLocation(QStandardPaths.StandardLocation.PicturesLocation))
    return folder if folder.is_dir() else Path.home()


def ask_to_open(parent: QWidget, title: str, folder: Path, kinds: str = PICTURES) -> Path | None:
    dialog = QFileDialog(parent, title, str(folder), kinds)
    dialog.setOption(QFileDialog.Option.HideNameFilterDetails)
    dialog.setFileMode(QFileDialog.FileMode.ExistingFile)
    return _answer(dialog)


def ask_folder(parent: QWidget, title: str) -> Path | None:
    dialog = QFileDialog(parent, title)
    dialog.setFileMode(QFileDialog.FileMode.Directory)
    return _answer(dialog)


def ask_to_save(parent: QWidget, title: str, suggested: Path, kinds: Mapping[str, Sequence[str]]) -> Path | None:
    """`kinds` are suffixes by name. The dialog adds a missing one, so it asks before the real name is replaced."""
    filters = {
        f"{name} ({' '.join('*' + suffix for suffix in suffixes)})": suffixes for name, suffixes in kinds.items()
    }
    dialog = QFileDialog(parent, title, str(suggested.parent), ";;".join(filters))
    dialog.setAcceptMode(QFileDialog.AcceptMode.AcceptSave)
    dialog.selectNameFilter(next(text for text, suffixes in filters.items() if suggested.suffix.lower() in suffixes))
    dialog.setDefaultSuffix(suggested.suffix)
    dialog.filterSelected.connect(lambda chosen: dialog.setDefaultSuffix(filters.get(chosen, [suggested.suffix])[0]))
    dialog.selectFile(suggested.name)
    return _answer(dialog)


def show_shortcuts(parent: QWidget) -> None:
    dialog, page = QDialog(parent), described(QTextBrowser(), "Shortcuts", "Every key")
    dialog.setWindowTitle("Shortcuts")
    dialog.resize(640, 600)
    page.setHtml(shortcut_table())
    buttons = QDialogButtonBox(QDialogButtonBox.StandardButton.Close)
    buttons.rejected.connect(dialog.reject)
    column = QVBoxLayout(dialog)
    column.addWidget(page)
    column.addWidget(buttons)
    dialog.exec()
    dialog.deleteLater()


def _answer(dialog: QFileDialog) -> Path | None:
    path = Path(dialog.selectedFiles()[0]) if dialog.exec() else None
    dialog.deleteLater()
    return path
