"""Makes each drag a command, so that it takes effect in order with the keys."""

from dataclasses import dataclass
from functools import partial

from PySide6.QtCore import QPointF, Qt
from PySide6.QtGui import QPainterPath, QPolygonF

from inpaint_gui.document.command_queue import Command, CommandQueue
from inpaint_gui.document.worker import JobKind
from inpaint_gui.errors import InpaintError
from inpaint_gui.ui.tools import DRAG_PIXELS, Pointer, Tool
from inpaint_gui.ui.viewport import Viewport


@dataclass(eq=False)
class Gesture:
    """The events from a press to its release. They are recorded until the gesture's command starts."""

    pointers: list[Pointer]
    tool: Tool | None = None  # once it has started
    is_released: bool = False


class QueuedTool(Tool):
    """Forwards events to `active_tool`: at once if no command precedes them, and otherwise in their turn."""

    def __init__(self, commands: CommandQueue, viewport: Viewport) -> None:
        self.active_tool: Tool | None = None  # None once the image is closed
        self._commands = commands
        self._viewport = viewport
        self._gesture = Gesture([])
        self._recorded: dict[Command, Gesture] = {}

    @property
    def cursor(self) -> Qt.CursorShape:  # type: ignore[override]
        return (self.active_tool or Tool).cursor

    @property
    def is_unfinished(self) -> bool:  # type: ignore[override]
        return (self.active_tool or Tool).is_unfinished

    def press(self, pointer: Pointer) -> None:
        self._gesture = Gesture([pointer])
        command = Command(title="Stroke", run=partial(self._start_gesture, self._gesture), waits_for=JobKind.FOREGROUND)
        self._recorded = {one: gesture for one, gesture in self._recorded.items() if one in self._commands.waiting}
        self._recorded[command] = self._gesture
        self._commands.submit(command)

    def move(self, pointer: Pointer) -> None:
        if self._gesture.tool:
            self._gesture.tool.move(pointer)
        else:
            self._gesture.pointers.append(pointer)

    def release(self) -> None:
        self._gesture.is_released = True
        if self._gesture.tool:
            self._gesture.tool.release()

    def guides(self, point: QPointF | None) -> QPainterPath:
        """Include the track of each gesture that is waiting."""
        path = self.active_tool.guides(point) if self.active_tool else QPainterPath()
        radius = DRAG_PIXELS / 2 / self._viewport.zoom
        for command in self._commands.waiting:
            if gesture := self._recorded.get(command):
                path.addEllipse(gesture.pointers[0].point, radius, radius)
                path.addPolygon(QPolygonF([pointer.point for pointer in gesture.pointers]))
        return path

    def finish(self) -> bool:
        return bool(self.active_tool and self.active_tool.finish())

    def step_back(self) -> None:
        if self.active_tool:
            self.active_tool.step_back()

    def close(self) -> None:
        """Break the reference cycles that would keep the closed image in memory."""
        self.active_tool = None
        self._gesture = Gesture([])
        self._recorded.clear()

    def _start_gesture(self, gesture: Gesture) -> None:
        tool = self.active_tool
        if tool is None:
            raise InpaintError("A stroke was drawn while the previous image was still shown, so it was not applied.")
        if self._commands.has_jobs(tool.waits_for):
            command = Command(title="Stroke", run=partial(self._start_gesture, gesture), waits_for=tool.waits_for)
            self._recorded[command] = gesture
            self._commands.submit_first(command)
            return
        gesture.tool = tool
        tool.press(gesture.pointers[0])
        for pointer in gesture.pointers[1:]:
            tool.move(pointer)
        if gesture.is_released:
            tool.release()
