"""A curved stroke through clicked points, for wires."""

import math
from collections.abc import Callable

from PySide6.QtCore import QPointF, Qt
from PySide6.QtGui import QPainterPath, QPainterPathStroker, QPen, QPolygonF

from inpaint_gui.document.document import Document
from inpaint_gui.document.shapes import curve_through
from inpaint_gui.document.strokes import Point, Stroke
from inpaint_gui.ui.tools import DRAG_PIXELS, Pointer, Tool
from inpaint_gui.ui.viewport import Viewport


class Curve(Tool):
    """A point can be dragged until the curve is finished."""

    def __init__(
        self, document: Document, diameter: Callable[[], float], viewport: Viewport, changed: Callable[[], object]
    ) -> None:
        self._document, self._diameter, self._viewport, self._changed = document, diameter, viewport, changed
        self._points: list[Point] = []
        self._held, self._adds = 0, True

    def press(self, pointer: Pointer) -> None:
        if pointer.is_double_click and self.finish():
            return
        if not self._points:
            self._adds = not pointer.subtracts
        reach = DRAG_PIXELS / self._viewport.zoom
        near = [index for index, point in enumerate(self._points) if math.dist(point, pointer.xy) <= reach]
        self._held = near[0] if near else len(self._points)
        self._set(self._points if near else [*self._points, pointer.xy])

    def move(self, pointer: Pointer) -> None:
        if self._held < len(self._points):
            self._points[self._held] = pointer.xy

    def guides(self, point: QPointF | None) -> QPainterPath:
        middle, radius = QPainterPath(), self._diameter() / 2
        middle.addPolygon(QPolygonF([QPointF(*xy) for xy in curve_through(self._points)]))
        pen = QPen(Qt.GlobalColor.black, 2 * radius, c=Qt.PenCapStyle.RoundCap, j=Qt.PenJoinStyle.RoundJoin)
        lines = QPainterPathStroker(pen).createStroke(middle).simplified()
        for xy in self._points:
            lines.addEllipse(QPointF(*xy), *[DRAG_PIXELS / 2 / self._viewport.zoom] * 2)
        if point is not None:
            lines.addEllipse(point, radius, radius)
        return lines

    def finish(self) -> bool:
        if not (path := curve_through(self._points)):
            return False
        self._set([])
        stroke = Stroke(self._document, self._document.mask, path[0], self._diameter(), self._adds)
        for point in path[1:]:
            stroke.extend(point)
        stroke.finish()
        return True

    def step_back(self) -> None:
        self._set(self._points[:-1])

    def _set(self, points: list[Point]) -> None:
        self._points, self.is_unfinished = points, bool(points)
        self._changed()
