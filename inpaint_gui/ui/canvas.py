"""A view of the picture that can be zoomed, panned and painted on."""

from functools import cache

from PySide6.QtCore import QEvent, QPointF, QRectF, QSizeF, Qt, Signal
from PySide6.QtGui import (
    QColor,
    QFocusEvent,
    QImage,
    QInputDevice,
    QKeyEvent,
    QMouseEvent,
    QNativeGestureEvent,
    QPainter,
    QPainterPath,
    QPaintEvent,
    QPen,
    QPointingDevice,
    QResizeEvent,
    QSinglePointEvent,
    QTabletEvent,
    QTransform,
    QWheelEvent,
)
from PySide6.QtWidgets import QApplication, QWidget

from inpaint_gui.box import EMPTY, Box
from inpaint_gui.ui.tiles import Tiles, box_of, rectangle
from inpaint_gui.ui.tools import Pointer, Tool
from inpaint_gui.ui.tools.pan import Pan
from inpaint_gui.ui.viewport import Viewport

BACKDROP = QColor(38, 38, 41)  # neutral in either theme, so that it does not tint the picture
WHEEL_ZOOM = 1.25  # for one notch
KEY_PAN = 80  # screen pixels
ARROWS = {Qt.Key.Key_Left: (1, 0), Qt.Key.Key_Right: (-1, 0), Qt.Key.Key_Up: (0, 1), Qt.Key.Key_Down: (0, -1)}
LEFT, MIDDLE = Qt.MouseButton.LeftButton, Qt.MouseButton.MiddleButton


class Canvas(QWidget):
    step_back_requested = Signal()

    def __init__(self, viewport: Viewport, layers: list[Tiles], name: str = "Picture") -> None:
        super().__init__()
        self.viewport, self.layers = viewport, layers
        self.hand = Pan(viewport)
        self.tool: Tool = self.hand
        self.outlined = EMPTY  # the chosen removal
        self.is_settled = False  # whether the last frame showed every tile fresh
        self._dragging: tuple[Tool, Qt.MouseButton] | None = None
        self.placeholder = ""  # shown instead of the layers
        self._space_held = False
        self._is_hand_selected = False
        self._last_tap: tuple[int, QPointF] | None = None  # the pen's, as a timestamp in ms and a position
        self._pointer: QPointF | None = None  # on the screen, so that it stays put as the view moves
        self.setMouseTracking(True)
        self.setTabletTracking(True)
        self.setFocusPolicy(Qt.FocusPolicy.StrongFocus)
        self.setAttribute(Qt.WidgetAttribute.WA_OpaquePaintEvent)
        self.setAccessibleName(name)
        viewport.changed.connect(self.update)
        self._show_tool()

    @property
    def transform(self) -> QTransform:
        return self.viewport.transform(QSizeF(self.size()))

    @property
    def in_view(self) -> Box:
        return box_of(self.transform.inverted()[0].mapRect(QRectF(self.rect()))) & self.viewport.picture

    @property
    def is_dragging(self) -> bool:
        return self._dragging is not None

    def select_hand(self, is_selected: bool) -> None:
        """Pan instead of using `tool`. Panning changes only the view, so it never waits for a command."""
        if is_selected != self._is_hand_selected:
            self._is_hand_selected = is_selected
            self._show_tool()

    def set_tool(self, tool: Tool) -> None:
        self.tool = tool
        self._show_tool()

    def show_layers(self, layers: list[Tiles]) -> None:
        self.layers = layers
        self.update()

    def hold_space(self, held: bool) -> None:
        self._space_held = held
        self._show_tool()

    def fit(self) -> None:
        self.viewport.frame(self.viewport.picture, QSizeF(self.size()))

    def zoom_by(self, factor: float, at: QPointF | None = None) -> None:
        anchor = QPointF() if at is None else at - QRectF(self.rect()).center()
        self.viewport.zoom_to(self.viewport.zoom * factor, anchor)

    def show_actual_pixels(self) -> None:
        self.zoom_by(1 / (self.viewport.zoom * self.devicePixelRatioF()))

    def to_picture(self, point: QPointF) -> QPointF:
        return self.transform.inverted()[0].map(point)

    def end_drag(self) -> None:
        if self._dragging:
            (tool, _), self._dragging = self._dragging, None
            tool.release()
            self._show_tool()

    def paintEvent(self, event: QPaintEvent) -> None:
        transform = self.transform
        with QPainter(self) as painter:
            painter.fillRect(event.rect(), BACKDROP)
            if self.placeholder:
                self._draw_placeholder(painter, QRectF(self.rect()), self.placeholder)
                self.is_settled = True
                return
            painter.fillRect(transform.mapRect(rectangle(self.viewport.picture)).adjusted(1, 1, -1, -1), _checks())
            self.is_settled = self._draw_picture(painter)
            guides = self._tool_in_hand().guides(None if self._pointer is None else self.to_picture(self._pointer))
            if self.outlined:
                guides.addRect(rectangle(self.outlined))
            self._draw_lines(painter, transform.map(guides))
        if not self.is_settled:
            self.update()

    def _draw_placeholder(self, painter: QPainter, area: QRectF, text: str) -> None:
        painter.fillRect(area, BACKDROP)
        painter.setPen(QColor("lightgray"))
        painter.drawText(area, Qt.AlignmentFlag.AlignCenter, text)

    def _draw_picture(self, painter: QPainter) -> bool:
        return self._draw_layers(painter, self.layers, QRectF(self.rect()))

    def _draw_layers(self, painter: QPainter, layers: list[Tiles], area: QRectF) -> bool:
        painter.save()
        painter.setClipRect(area)
        painter.setTransform(transform := self.transform)
        fresh = [layer.draw(painter, transform.inverted()[0].mapRect(area)) for layer in layers]
        painter.restore()
        return all(fresh)

    def _draw_lines(self, painter: QPainter, lines: QPainterPath) -> None:
        """Light on dark, to be seen on any picture."""
        painter.setRenderHint(QPainter.RenderHint.Antialiasing)
        for colour, width in ((QColor(0, 0, 0, 160), 3), (QColor("white"), 1.2)):
            painter.strokePath(lines, QPen(colour, width))

    def _tool_in_hand(self) -> Tool:
        if self._dragging:
            return self._dragging[0]
        return self.hand if self._space_held or self._is_hand_selected else self.tool

    def _tool_for_press(self, at: QPointF) -> Tool:
        return self._tool_in_hand()

    def _show_tool(self) -> None:
        self.setCursor(self._tool_in_hand().cursor)
        self.update()

    def _pointer_of(self, event: QSinglePointEvent) -> Pointer:
        self._pointer, keys = event.position(), event.modifiers()
        return Pointer(
            self.to_picture(event.position()),
            event.pressure() if isinstance(event, QTabletEvent) else 1.0,
            alt=bool(keys & Qt.KeyboardModifier.AltModifier),
            shift=bool(keys & Qt.KeyboardModifier.ShiftModifier),
            eraser=event.pointerType() == QPointingDevice.PointerType.Eraser,
            control=bool(keys & Qt.KeyboardModifier.ControlModifier),
            is_double_click=event.type() == QEvent.Type.MouseButtonDblClick or self._detect_double_tap(event),
            view=self.in_view,
        )

    def _detect_double_tap(self, event: QSinglePointEvent) -> bool:
        """Qt reports no double click for a pen whose events are accepted."""
        if event.type() != QEvent.Type.TabletPress:
            return False
        hints = QApplication.styleHints()
        previous_tap = self._last_tap
        self._last_tap = event.timestamp(), event.position()
        if previous_tap is None:
            return False
        timestamp, position = previous_tap
        is_quick = event.timestamp() - timestamp < hints.mouseDoubleClickInterval()
        is_near = (event.position() - position).manhattanLength() <= hints.touchDoubleTapDistance()
        if is_quick and is_near:
            self._last_tap = None
        return is_quick and is_near

    def resizeEvent(self, event: QResizeEvent) -> None:
        if self.viewport.framed:
            self.viewport.frame(self.viewport.framed, QSizeF(self.size()))

    def mousePressEvent(self, event: QSinglePointEvent) -> None:
        if not self._dragging and event.button() in (LEFT, MIDDLE):
            self.setFocus()
            tool = self.hand if event.button() == MIDDLE else self._tool_for_press(event.position())
            self._dragging = tool, event.button()
            tool.press(self._pointer_of(event))
            self._show_tool()

    def mouseDoubleClickEvent(self, event: QMouseEvent) -> None:
        self.mousePressEvent(event)

    def mouseMoveEvent(self, event: QSinglePointEvent) -> None:
        pointer = self._pointer_of(event)
        if self._dragging:
            self._dragging[0].move(pointer)
        self.update()

    def mouseReleaseEvent(self, event: QSinglePointEvent) -> None:
        if self._dragging and event.button() == self._dragging[1]:
            if event.position() != self._pointer:
                self.mouseMoveEvent(event)
            self.end_drag()

    def tabletEvent(self, event: QTabletEvent) -> None:
        event.accept()  # or Qt would send it again as the mouse's, with no pressure
        handlers = {QEvent.Type.TabletPress: self.mousePressEvent, QEvent.Type.TabletRelease: self.mouseReleaseEvent}
        handlers.get(event.type(), self.mouseMoveEvent)(event)

    def wheelEvent(self, event: QWheelEvent) -> None:
        scrolls = event.deviceType() == QInputDevice.DeviceType.TouchPad and not event.pixelDelta().isNull()
        if scrolls and not event.modifiers():  # two fingers pan, and a pinch zooms
            self.viewport.pan(QPointF(event.pixelDelta()))
        else:  # Alt turns the wheel sideways
            self.zoom_by(WHEEL_ZOOM ** ((event.angleDelta().y() or event.angleDelta().x()) / 120), event.position())

    def event(self, event: QEvent) -> bool:
        if isinstance(event, QNativeGestureEvent) and event.gestureType() == Qt.NativeGestureType.ZoomNativeGesture:
            self.zoom_by(1 + event.value(), event.position())
            return True
        return super().event(event)

    def leaveEvent(self, event: QEvent) -> None:
        self._pointer = None
        self.update()

    def keyPressEvent(self, event: QKeyEvent) -> None:
        key = Qt.Key(event.key())
        if key in ARROWS:
            self.viewport.pan(QPointF(*ARROWS[key]) * KEY_PAN)
        elif key == Qt.Key.Key_Backspace:
            self.step_back_requested.emit()
        else:
            event.ignore()

    def focusOutEvent(self, event: QFocusEvent) -> None:
        """The release will go to another window."""
        self.end_drag()


@cache
def _checks() -> QImage:
    """What shows through transparent pixels."""
    return (
        QImage(bytes([150, 110, 110, 150]), 2, 2, 2, QImage.Format.Format_Grayscale8)
        .scaled(16, 16)
        .convertToFormat(QImage.Format.Format_RGB32)
    )
