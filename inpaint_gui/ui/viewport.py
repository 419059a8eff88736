"""Which part of the picture is in view. Panes that share one are linked."""

from PySide6.QtCore import QObject, QPointF, QSizeF, Signal
from PySide6.QtGui import QTransform

from inpaint_gui.box import Box

MOST_ZOOM = 32.0
LEAST_SIDE = 64  # screen pixels, so that the picture cannot be zoomed out of sight
FIT_MARGIN = 0.96


class Viewport(QObject):
    changed = Signal()

    def __init__(self, picture: Box) -> None:
        super().__init__()
        self.picture = picture
        self.zoom = 1.0  # logical screen pixels for one of the picture's
        self.centre = QPointF(picture.width / 2, picture.height / 2)
        self.framed: Box | None = picture  # kept in frame as the pane resizes, until the user moves the view

    def transform(self, pane: QSizeF) -> QTransform:
        """From the picture to a pane of that size."""
        corner = QPointF(pane.width(), pane.height()) / 2 - self.centre * self.zoom
        return QTransform(self.zoom, 0, 0, self.zoom, round(corner.x()), round(corner.y()))

    def frame(self, box: Box, pane: QSizeF) -> None:
        zoom = FIT_MARGIN * min(pane.width() / box.width, pane.height() / box.height)
        self._move(QPointF(box.left + box.right, box.top + box.bottom) / 2, zoom, box)

    def zoom_to(self, zoom: float, anchor: QPointF) -> None:
        """The point at `anchor`, counted from the pane's middle, stays where it is."""
        zoom = self._allowed(zoom)
        self._move(self.centre + anchor / self.zoom - anchor / zoom, zoom)

    def pan(self, distance: QPointF) -> None:
        self._move(self.centre - distance / self.zoom, self.zoom)

    def _allowed(self, zoom: float) -> float:
        return min(max(zoom, min(1, LEAST_SIDE / max(self.picture.shape))), MOST_ZOOM)

    def _move(self, centre: QPointF, zoom: float, framed: Box | None = None) -> None:
        self.centre = QPointF(min(max(centre.x(), 0), self.picture.width), min(max(centre.y(), 0), self.picture.height))
        self.zoom, self.framed = self._allowed(zoom), framed
        self.changed.emit()
