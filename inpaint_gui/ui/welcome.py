"""What the window shows with no picture."""

from importlib import resources
from pathlib import Path

from PySide6.QtCore import QSize, Qt, Signal
from PySide6.QtGui import QAction, QFont, QIcon
from PySide6.QtWidgets import QHBoxLayout, QPushButton, QToolButton, QVBoxLayout, QWidget

from inpaint_gui.ui.widgets import ACCENT_STYLE, described, plain_label

SAMPLE_FOLDER = Path(str(resources.files("inpaint_gui.resources") / "samples"))
SAMPLES = {"rocket.jpg": "Rocket · SpaceX, public domain", "coffee.png": "Coffee · Rachel Michetti, CC0"}


class Welcome(QWidget):
    chosen = Signal(Path)

    def __init__(self, open_action: QAction, stored_edits_action: QAction) -> None:
        super().__init__()
        heading = plain_label("Brush over it, and it’s gone")
        heading.setFont(QFont(heading.font().family(), 20, QFont.Weight.DemiBold))
        opener = described(QPushButton("Open a picture…"), "Open", open_action.toolTip())
        opener.setStyleSheet(ACCENT_STYLE)
        opener.clicked.connect(open_action.trigger)
        samples = QHBoxLayout()
        samples.addStretch()
        for name, credit in SAMPLES.items():
            button = described(QToolButton(), name, "Open this sample")
            button.setText(credit)
            button.setIcon(QIcon(str(SAMPLE_FOLDER / name)))
            button.setIconSize(QSize(255, 170))
            button.setAutoRaise(True)
            button.setToolButtonStyle(Qt.ToolButtonStyle.ToolButtonTextUnderIcon)
            button.clicked.connect(lambda _=False, name=name: self.chosen.emit(SAMPLE_FOLDER / name))
            samples.addWidget(button)
        samples.addStretch()

        self.stored_edits_button = described(QPushButton(), "Stored Edits", stored_edits_action.toolTip())
        self.stored_edits_button.clicked.connect(stored_edits_action.trigger)
        self.stored_edits_button.hide()

        column = QVBoxLayout(self)
        column.setSpacing(18)
        column.addStretch()
        for widget in (heading, opener, plain_label("or drop one here, or try a sample")):
            column.addWidget(widget, alignment=Qt.AlignmentFlag.AlignHCenter)
        column.addLayout(samples)
        column.addWidget(self.stored_edits_button, alignment=Qt.AlignmentFlag.AlignHCenter)
        column.addStretch()

    def show_unexported_count(self, image_count: int) -> None:
        subject = "1 image has" if image_count == 1 else f"{image_count} images have"
        self.stored_edits_button.setText(f"{subject} edits that are not exported…")
        self.stored_edits_button.setVisible(image_count > 0)
