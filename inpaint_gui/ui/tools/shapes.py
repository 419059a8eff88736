"""The tools that mask a whole area at once."""

import math
from collections.abc import Callable

from PySide6.QtCore import QPointF
from PySide6.QtGui import QPainterPath, QPolygonF

from inpaint_gui.box import Box
from inpaint_gui.document.shapes import box_around
from inpaint_gui.document.strokes import Point
from inpaint_gui.ui.tiles import rectangle
from inpaint_gui.ui.tools import DRAG_PIXELS, Pointer, Tool
from inpaint_gui.ui.viewport import Viewport


class Lasso(Tool):
    """`done` hears the outline, and whether it adds."""

    def __init__(self, done: Callable[[list[Point], bool], object]) -> None:
        self._done, self._adds = done, True
        self._points: list[Point] = []

    def press(self, pointer: Pointer) -> None:
        self._points, self._adds = [pointer.xy], not pointer.subtracts

    def move(self, pointer: Pointer) -> None:
        self._points.append(pointer.xy)

    def release(self) -> None:
        points, self._points = self._points, []
        self._done(points, self._adds)

    def guides(self, point: QPointF | None) -> QPainterPath:
        lines = QPainterPath()
        lines.addPolygon(QPolygonF([QPointF(*xy) for xy in self._points]))
        return lines


class Frame(Tool):
    """`done` hears the dragged box, which for a click is one pixel, the visible box, and whether it adds."""

    def __init__(self, viewport: Viewport, done: Callable[[Box, Box, bool], object]) -> None:
        self._viewport, self._done, self._adds = viewport, done, True
        self._corners: list[Point] = []
        self._view = viewport.picture

    def press(self, pointer: Pointer) -> None:
        self._corners, self._adds = [pointer.xy], not pointer.subtracts
        self._view = pointer.view

    def move(self, pointer: Pointer) -> None:
        is_drag = math.dist(self._corners[0], pointer.xy) * self._viewport.zoom > DRAG_PIXELS
        self._corners[1:] = [pointer.xy] * is_drag

    def release(self) -> None:
        box, self._corners = box_around(self._corners) & self._viewport.picture, []
        if box:
            self._done(box, self._view, self._adds)

    def guides(self, point: QPointF | None) -> QPainterPath:
        lines = QPainterPath()
        if self._corners[1:]:
            lines.addRect(rectangle(box_around(self._corners)))
        return lines
