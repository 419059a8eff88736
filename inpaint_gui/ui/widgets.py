"""Small parts that several panels use."""

from collections.abc import Mapping
from importlib import resources

from PySide6.QtCore import QSignalBlocker, Qt
from PySide6.QtGui import QIcon, QPalette, QPixmap
from PySide6.QtWidgets import QApplication, QComboBox, QLabel, QMessageBox, QWidget

from inpaint_gui.errors import Cancelled

ACCENT_STYLE = """
QAbstractButton { background: #2f6fed; color: white; border: none; border-radius: 5px; padding: 6px 16px }
QAbstractButton:hover, QAbstractButton:focus { background: #1f57c8 }
QAbstractButton:disabled { background: rgba(128, 128, 128, 50); color: gray }
"""


def icon(name: str) -> QIcon:
    """A bundled icon, in the theme's text colour."""
    drawing = (resources.files("inpaint_gui.resources") / "icons" / f"{name}.svg").read_text("utf-8")
    made, groups = QIcon(), QPalette.ColorGroup
    for mode, group in ((QIcon.Mode.Normal, groups.Active), (QIcon.Mode.Disabled, groups.Disabled)):
        colour, pixmap = QApplication.palette().color(group, QPalette.ColorRole.WindowText).name(), QPixmap()
        pixmap.loadFromData(drawing.replace("currentColor", colour).encode())
        made.addPixmap(pixmap, mode)
    return made


def plain_label(text: str = "") -> QLabel:
    """A file's name must never be read as markup."""
    label = QLabel(text)
    label.setTextFormat(Qt.TextFormat.PlainText)
    return label


def described[Widget: QWidget](widget: Widget, name: str, tip: str) -> Widget:
    widget.setAccessibleName(name)
    widget.setToolTip(tip)
    return widget


def ask(parent: QWidget, question: str, detail: str, answers: list[str], *, is_destructive: bool = False) -> str | None:
    """The answer that was clicked, or None for Cancel. The default is the first, or Cancel if `is_destructive`."""
    box = QMessageBox(QMessageBox.Icon.Question, "inpaint-gui", f"{question}\n\n{detail}", parent=parent)
    box.setTextFormat(Qt.TextFormat.PlainText)
    buttons = [box.addButton(answer, QMessageBox.ButtonRole.AcceptRole) for answer in answers]
    cancel_button = box.addButton(QMessageBox.StandardButton.Cancel)
    box.setDefaultButton(cancel_button if is_destructive else buttons[0])
    box.exec()
    box.deleteLater()
    return next(
        (answer for answer, button in zip(answers, buttons, strict=True) if button is box.clickedButton()), None
    )


def require_answer(
    parent: QWidget, question: str, detail: str, answers: list[str], *, is_destructive: bool = False
) -> str:
    """Ask as `ask` does, within a command, which Cancel ends by raising `Cancelled`."""
    answer = ask(parent, question, detail, answers, is_destructive=is_destructive)
    if answer is None:
        raise Cancelled
    return answer


class Choice(QComboBox):
    """One of several named things. A click on it leaves the keyboard with the canvas."""

    def __init__(self, name: str, tip: str) -> None:
        super().__init__()
        described(self, name, tip)
        self.setFocusPolicy(Qt.FocusPolicy.TabFocus)
        self.setSizeAdjustPolicy(QComboBox.SizeAdjustPolicy.AdjustToContents)
        self.setMaximumWidth(160)

    def offer(self, labels: Mapping[str, str], chosen: str) -> None:
        with QSignalBlocker(self):
            self.clear()
            for value, label in labels.items():
                self.addItem(label, value)
            self.setCurrentIndex(max(0, self.findData(chosen)))
