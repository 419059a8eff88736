"""The hand."""

from PySide6.QtCore import Qt

from inpaint_gui.ui.tools import Pointer, Tool
from inpaint_gui.ui.viewport import Viewport


class Pan(Tool):
    """Keeps the grabbed point of the picture under the pointer."""

    cursor = Qt.CursorShape.OpenHandCursor

    def __init__(self, viewport: Viewport) -> None:
        self._viewport = viewport

    def press(self, pointer: Pointer) -> None:
        self._grabbed = pointer.point

    def move(self, pointer: Pointer) -> None:
        self._viewport.pan((pointer.point - self._grabbed) * self._viewport.zoom)
