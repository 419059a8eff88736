"""The round tools: the brushes for each plane, the eraser, and the clone brush."""

from collections.abc import Callable

from PySide6.QtCore import QPointF
from PySide6.QtGui import QPainterPath

from inpaint_gui.document.document import Document
from inpaint_gui.document.planes import Plane
from inpaint_gui.document.strokes import CloneStroke, Point, Stroke, Sweep
from inpaint_gui.document.worker import JobKind
from inpaint_gui.ui.tools import Pointer, Tool

LIGHTEST = 0.15  # of the diameter, at the lightest touch of a pen


class Round(Tool):
    """Shift-click goes on from where the last stroke ended."""

    def __init__(self, document: Document, diameter: Callable[[], float]) -> None:
        self._document, self._diameter = document, diameter
        self._sweep: Sweep | None = None
        self._last: Point | None = None

    def press(self, pointer: Pointer) -> None:
        if pointer.shift and self._last:  # a tap of the pen is light, and the line should not be
            self._sweep = self._begin(pointer, self._last, self._diameter())
            self.move(pointer._replace(pressure=1))
        else:
            self._sweep, self._last = self._begin(pointer, pointer.xy, self._width(pointer)), pointer.xy

    def move(self, pointer: Pointer) -> None:
        if self._sweep:
            self._sweep.extend(pointer.xy, self._width(pointer))
            self._last = pointer.xy

    def release(self) -> None:
        if sweep := self._sweep:
            self._sweep = None
            sweep.finish()

    def guides(self, point: QPointF | None) -> QPainterPath:
        lines = QPainterPath()
        if point is not None:
            lines.addEllipse(point, self._diameter() / 2, self._diameter() / 2)
        return lines

    def _width(self, pointer: Pointer) -> float:
        return self._diameter() * (LIGHTEST + (1 - LIGHTEST) * pointer.pressure)

    def _begin(self, pointer: Pointer, start: Point, width: float) -> Sweep | None:
        raise NotImplementedError


class Brush(Round):
    def __init__(self, document: Document, diameter: Callable[[], float], plane: Plane, adds: bool = True) -> None:
        super().__init__(document, diameter)
        self._plane, self._adds = plane, adds

    def _begin(self, pointer: Pointer, start: Point, width: float) -> Sweep:
        return Stroke(self._document, self._plane, start, width, self._adds and not pointer.subtracts)


class Clone(Round):
    """The first stroke after an Alt- or Ctrl-click fixes the offset, and later ones keep it."""

    waits_for = JobKind.FOREGROUND | JobKind.FILL  # It copies pixels, which a fill may be about to change.

    def __init__(self, document: Document, diameter: Callable[[], float], say: Callable[[str], object]) -> None:
        super().__init__(document, diameter)
        self._say = say
        self._source: QPointF | None = None
        self._offset: QPointF | None = None

    def guides(self, point: QPointF | None) -> QPainterPath:
        lines = super().guides(point)
        source = self._source if self._offset is None or point is None else point + self._offset
        if source is not None:
            for arm in (QPointF(self._diameter() / 4, 0), QPointF(0, self._diameter() / 4)):
                lines.moveTo(source - arm)
                lines.lineTo(source + arm)
        return lines

    def _begin(self, pointer: Pointer, start: Point, width: float) -> Sweep | None:
        if pointer.alt or pointer.control:  # Many window managers take Alt-click for themselves.
            self._source, self._offset = pointer.point, None
            return None
        if self._source is None:
            self._say("First hold Alt or Ctrl, and click what the clone brush should copy.")
            return None
        if self._offset is None:
            self._offset = self._source - pointer.point
        return CloneStroke(self._document, start, width, (round(self._offset.y()), round(self._offset.x())))
