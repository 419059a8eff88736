"""What the pointer does on a canvas."""

from typing import NamedTuple

from PySide6.QtCore import QPointF, Qt
from PySide6.QtGui import QPainterPath

from inpaint_gui.box import EMPTY, Box
from inpaint_gui.document.worker import JobKind

DRAG_PIXELS = 6  # on the screen; a shorter drag is a click


class Pointer(NamedTuple):
    point: QPointF  # in the picture's pixels
    pressure: float = 1.0
    alt: bool = False
    shift: bool = False
    eraser: bool = False  # the pen's other end
    control: bool = False
    is_double_click: bool = False
    view: Box = EMPTY  # the part of the image that was visible

    @property
    def xy(self) -> tuple[float, float]:
        return self.point.x(), self.point.y()

    @property
    def subtracts(self) -> bool:
        return self.alt or self.eraser


class Tool:
    cursor = Qt.CursorShape.CrossCursor
    is_unfinished = False  # it holds work from earlier clicks
    waits_for = JobKind.FOREGROUND  # the jobs that must end before it is used

    def press(self, pointer: Pointer) -> None:
        raise NotImplementedError

    def move(self, pointer: Pointer) -> None:
        raise NotImplementedError

    def release(self) -> None:
        """The drag is over."""

    def guides(self, point: QPointF | None) -> QPainterPath:
        """The lines to draw over the picture, in its pixels, with the pointer at `point`."""
        return QPainterPath()

    def finish(self) -> bool:
        """Make what is unfinished count. Returns whether there was any."""
        return False

    def step_back(self) -> None:
        """Take back the last part of what is unfinished."""
