"""One of each tool for the open picture, and what each does with its click or its shape."""

from collections.abc import Callable
from pathlib import Path

import numpy as np
from PySide6.QtCore import QObject, QTimer, Signal

from inpaint_gui.bits import TILE, Bits
from inpaint_gui.box import Box
from inpaint_gui.document import shapes
from inpaint_gui.document.command_queue import Command, CommandQueue
from inpaint_gui.document.commands import paint
from inpaint_gui.document.document import Document
from inpaint_gui.document.errands import PaintJob
from inpaint_gui.document.planes import FORBIDDEN, PREFERRED
from inpaint_gui.document.selector import Selector
from inpaint_gui.document.strokes import Point
from inpaint_gui.document.worker import JobKind, Worker
from inpaint_gui.engine.requests import Progress
from inpaint_gui.ui.actions import Act
from inpaint_gui.ui.canvas import Canvas
from inpaint_gui.ui.toolbar import Toolbar
from inpaint_gui.ui.tools import Tool
from inpaint_gui.ui.tools.brush import Brush, Clone
from inpaint_gui.ui.tools.curve import Curve
from inpaint_gui.ui.tools.queued import QueuedTool
from inpaint_gui.ui.tools.shapes import Frame, Lasso
lazy from inpaint_gui.document.dust import find_dust  # with SciPy, which would hold up the window

SETTLE_MILLISECONDS = 400  # after the view stops moving, before it is encoded


class Toolbox(QObject):
    changed = Signal()  # a curve was begun or ended
    said = Signal(str)
    needs_weights = Signal()  # of the selection model

    def __init__(
        self,
        document: Document,
        canvas: Canvas,
        toolbar: Toolbar,
        worker: Worker,
        commands: CommandQueue,
        get_device: Callable[[], str],
    ) -> None:
        super().__init__(canvas)
        self._document, self._canvas, self._toolbar, self._worker = document, canvas, toolbar, worker
        self._selector = Selector(document, worker, get_device)
        self._commands = commands
        self._queued_tool = QueuedTool(commands, canvas.viewport)
        self._weights: Path | None = None
        diameter, viewport, planes = toolbar.diameter, canvas.viewport, document.planes
        self._tools: dict[Act, Tool] = {
            Act.BRUSH: Brush(document, diameter, document.mask),
            Act.ERASER: Brush(document, diameter, document.mask, adds=False),
            Act.CURVE: Curve(document, diameter, viewport, self.changed.emit),
            Act.LASSO: Lasso(self._mask_outline),
            Act.RECTANGLE: Frame(viewport, self._mask_box),
            Act.OBJECT: Frame(viewport, self._mask_object),
            Act.COLOUR: Frame(viewport, self._mask_colour),
            Act.SPECKS: Frame(viewport, self._mask_dust),
            Act.PREFERRED: Brush(document, diameter, planes[PREFERRED]),
            Act.FORBIDDEN: Brush(document, diameter, planes[FORBIDDEN]),
            Act.CLONE: Clone(document, diameter, self.said.emit),
            Act.HAND: canvas.hand,
        }
        self._settling = QTimer(self, interval=SETTLE_MILLISECONDS, singleShot=True)
        self._settling.timeout.connect(self._look)
        viewport.changed.connect(self._settling.start)
        canvas.step_back_requested.connect(self._request_step_back)

    def pick(self, act: Act, weights: Path | None = None) -> None:
        """`weights` are the selection model's, for its tool."""
        self._queued_tool.finish()
        self._queued_tool.active_tool = self._tools[act]
        self._canvas.set_tool(self._queued_tool)
        self._weights = weights
        self._settling.start()

    def put_away(self) -> None:
        """The tools call back here, and that cycle would keep a closed picture in memory until the next collection."""
        self._canvas.set_tool(self._canvas.hand)
        self._tools.clear()
        self._queued_tool.close()
        self._selector.forget()

    def _request_step_back(self) -> None:
        self._commands.submit(Command(title="Backspace", run=self._queued_tool.step_back, waits_for=JobKind.FOREGROUND))

    def _look(self) -> None:
        if self._weights and self._canvas.in_view:
            self._selector.look_at(self._weights, self._canvas.in_view)

    def _mask_outline(self, points: list[Point], adds: bool) -> None:
        paint("Lasso", self._document, shapes.polygon(points, self._document.box), adds, is_from_tool=True)

    def _mask_box(self, box: Box, view: Box, adds: bool) -> None:
        if box.shape != (1, 1):
            parts = ((tile, np.ones(tile.shape, bool)) for tile in box.tiles(TILE, TILE))
            paint("Rectangle", self._document, parts, adds, is_from_tool=True)

    def _mask_object(self, prompt: Box, view: Box, adds: bool) -> None:
        if self._weights:
            self._selector.select(self._weights, view | prompt, prompt, adds)
        else:
            self.needs_weights.emit()

    def _mask_colour(self, box: Box, view: Box, adds: bool) -> None:
        pixels, colours = self._document.pixels, self._document.picture.colours
        tolerance, contiguous = self._toolbar.tolerance, self._toolbar.contiguous

        def work(mask: Bits, progress: Progress) -> Bits:
            if box.shape == (1, 1):
                return shapes.like_colour(pixels, colours, box, view | box, tolerance, contiguous)
            return shapes.unlike_ground(pixels, colours, box, tolerance)

        self._worker.submit(PaintJob("Select by Colour", self._document, work, adds, is_from_tool=True))

    def _mask_dust(self, box: Box, view: Box, adds: bool) -> None:
        pixels, colours = self._document.pixels, self._document.picture.colours
        box = view if box.shape == (1, 1) else box

        def work(mask: Bits, progress: Progress) -> Bits:
            found = find_dust(pixels, colours, box, progress)
            self.said.emit("Check the mask, then press Enter." if found else "No dust stands out there.")
            return found

        self._worker.submit(PaintJob("Select Dust", self._document, work, adds, is_from_tool=True))
