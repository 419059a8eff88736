"""Several fills in one picture, in upright slices between dividers that can be dragged."""

from itertools import pairwise

from PySide6.QtCore import QPointF, QRectF, Qt
from PySide6.QtGui import QColor, QPainter, QPainterPath, QSinglePointEvent

from inpaint_gui.ui.canvas import Canvas
from inpaint_gui.ui.tiles import Tiles
from inpaint_gui.ui.tools import Pointer, Tool
from inpaint_gui.ui.viewport import Viewport

GRIP_PIXELS = 12
BADGE = 22


class Wipe(Canvas):
    def __init__(self, viewport: Viewport, name: str) -> None:
        super().__init__(viewport, [], name)
        self._slices: list[list[Tiles]] = []
        self.dividers: list[float] = []  # as shares of the width

    def show_slices(self, slices: list[list[Tiles]]) -> None:
        if len(slices) != len(self._slices):  # near the middle, where the hole is
            self.dividers = [0.5 + 0.08 * (number - len(slices) / 2) for number in range(1, len(slices))]
        self._slices = slices
        self.update()

    def _draw_picture(self, painter: QPainter) -> bool:
        edges, lines, fresh = [round(share * self.width()) for share in (0, *self.dividers, 1)], QPainterPath(), True
        for number, (layers, (left, right)) in enumerate(zip(self._slices, pairwise(edges), strict=False), 1):
            area = QRectF(left, 0, right - left, self.height())
            if layers:
                fresh &= self._draw_layers(painter, layers, area)
            else:
                self._draw_placeholder(painter, area, "No fill yet")
            badge = QRectF(right - BADGE - 4 if number == 1 else left + 4, 4, BADGE, BADGE)
            painter.fillRect(badge, QColor(0, 0, 0, 170))
            painter.setPen(QColor("white"))
            painter.drawText(badge, Qt.AlignmentFlag.AlignCenter, str(number))
        for x in edges[1:-1]:
            lines.moveTo(x, 0)
            lines.lineTo(x, self.height())
            lines.addEllipse(QPointF(x, self.height() - 2 * GRIP_PIXELS), GRIP_PIXELS / 2, GRIP_PIXELS / 2)
        self._draw_lines(painter, lines)
        return fresh

    def _tool_for_press(self, at: QPointF) -> Tool:
        gaps = [abs(share * self.width() - at.x()) for share in self.dividers]
        return Divider(self, gaps.index(min(gaps))) if min(gaps) <= GRIP_PIXELS else self.hand

    def mouseMoveEvent(self, event: QSinglePointEvent) -> None:
        if not event.buttons():
            self.setCursor(self._tool_for_press(event.position()).cursor)
        super().mouseMoveEvent(event)


class Divider(Tool):
    """Pushes the others ahead of it."""

    cursor = Qt.CursorShape.SplitHCursor

    def __init__(self, wipe: Wipe, index: int) -> None:
        self._wipe, self._index = wipe, index

    def press(self, pointer: Pointer) -> None:
        self.move(pointer)

    def move(self, pointer: Pointer) -> None:
        wipe = self._wipe
        share = min(max(wipe.transform.map(pointer.point).x() / wipe.width(), 0.01), 0.99)
        before, after = wipe.dividers[: self._index], wipe.dividers[self._index + 1 :]
        wipe.dividers = [*(min(other, share) for other in before), share, *(max(other, share) for other in after)]
