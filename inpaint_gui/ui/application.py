"""Starting the application."""

import os
import signal
import sys
from collections.abc import Callable, Sequence
from pathlib import Path

from PySide6.QtCore import QEvent, QObject, QSettings, QStandardPaths, Qt, QTimer
from PySide6.QtGui import QFileOpenEvent
from PySide6.QtWidgets import QApplication

from inpaint_gui.document.preferences import Preferences
from inpaint_gui.errors import InpaintError
from inpaint_gui.ui.window import Window

NAME = "inpaint-gui"
FIRST_FRAME_MILLISECONDS = 100  # importing torch holds the interpreter at times, so the window is drawn first
SWITCH_SECONDS = 0.0002  # a frame takes the interpreter back from a worker many times, and waits this long for each


class FileOpenFilter(QObject):
    """Opens the files that macOS passes for Open With or a drop on the Dock. Those that arrive together are one set."""

    def __init__(self, parent: QObject, open_paths: Callable[..., object]) -> None:
        super().__init__(parent)
        self._open_paths = open_paths
        self._paths: list[Path] = []

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        if not (isinstance(event, QFileOpenEvent) and event.file()):
            return False
        if not self._paths:
            QTimer.singleShot(0, self, self._open_collected_paths)
        self._paths.append(Path(event.file()))
        return True

    def _open_collected_paths(self) -> None:
        paths = self._paths
        self._paths = []
        self._open_paths(*paths)


def run_application(images: Sequence[Path]) -> int:
    application = make_application()
    window = Window(Preferences(QSettings(NAME, NAME)), data_folder() / "recovery")
    window.show()
    if sys.platform == "darwin":  # Only macOS sends the event, and the filter sees every event of the application.
        application.installEventFilter(FileOpenFilter(window, window.open))
    QTimer.singleShot(0, window, lambda: window.start(images))
    QTimer.singleShot(FIRST_FRAME_MILLISECONDS, window, window.warm_up)
    return application.exec()


def data_folder() -> Path:
    return Path(QStandardPaths.writableLocation(QStandardPaths.StandardLocation.AppLocalDataLocation))


def make_application() -> QApplication:
    if sys.platform == "linux" and not any(map(os.environ.get, ("DISPLAY", "WAYLAND_DISPLAY", "QT_QPA_PLATFORM"))):
        raise InpaintError("There is no screen to show the window on: use inpaint-gui fill, or set DISPLAY.")
    application = QApplication(sys.argv[:1])
    application.setApplicationName(NAME)
    application.setDesktopFileName(NAME)
    application.setAttribute(Qt.ApplicationAttribute.AA_CompressHighFrequencyEvents, False)  # it cuts strokes short
    signal.signal(signal.SIGINT, signal.SIG_DFL)  # Python's own handler would never run inside Qt's loop
    sys.setswitchinterval(SWITCH_SECONDS)
    return application
