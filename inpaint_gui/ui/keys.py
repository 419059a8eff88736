"""The keys that are held, which reach the canvas whatever has the focus."""

from PySide6.QtCore import QEvent, QObject, Qt, Signal
from PySide6.QtGui import QKeyEvent
from PySide6.QtWidgets import QApplication, QMenu, QMenuBar, QWidget

HELD = (Qt.Key.Key_Space, Qt.Key.Key_Alt, Qt.Key.Key_O)


class HeldKeys(QObject):
    """It listens on whichever of the window's widgets has the focus, and on nothing else."""

    changed = Signal(object, bool)  # the key, and whether it is down

    def __init__(self, window: QWidget) -> None:
        super().__init__(window)
        self.enabled, self._window = False, window
        application = QApplication.instance()
        assert isinstance(application, QApplication)
        application.focusChanged.connect(self._follow)
        window.installEventFilter(self)

    def _follow(self, old: QWidget | None, new: QWidget | None) -> None:
        if new and new.window() is self._window and not isinstance(new, QMenu | QMenuBar):
            new.installEventFilter(self)

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        if event.type() == QEvent.Type.WindowDeactivate:  # the releases will go to another window
            for key in HELD:
                self.changed.emit(key, False)
        if not (self.enabled and isinstance(event, QKeyEvent) and event.key() in HELD):
            return False
        if event.key() == Qt.Key.Key_O and event.modifiers() and event.type() != QEvent.Type.KeyRelease:
            return False
        if event.type() != QEvent.Type.ShortcutOverride and not event.isAutoRepeat():
            self.changed.emit(Qt.Key(event.key()), event.type() == QEvent.Type.KeyPress)
        event.accept()  # so Alt alone does not move the focus to the menus, and Space presses no button
        return True
