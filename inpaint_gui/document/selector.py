"""Click to select. The part in view is encoded in the background, so that a click only has to be decoded."""

import gc
import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path

from PySide6.QtCore import QObject

from inpaint_gui.bits import Bits
from inpaint_gui.box import Box
from inpaint_gui.document.document import Document
from inpaint_gui.document.errands import Errand, PaintJob
from inpaint_gui.document.worker import JobKind, Worker
from inpaint_gui.engine.requests import Progress
lazy from inpaint_gui.engine.selection import Encoding, encode, select

READ_SIDE = 2048  # twice what the model reads, so that reducing to it does not alias
MOST_SLACK = 2.0  # an encoding serves a view that it holds, if it is at most this many times its area


class Selector(QObject):
    """It has a worker of its own, so that no fill waits for an encoding."""

    def __init__(self, document: Document, worker: Worker, get_device: Callable[[], str]) -> None:
        super().__init__(document)
        self._document, self._worker = document, worker
        self._get_device = get_device
        self._encoding: Encoding | None = None  # only the worker's thread touches this
        self._view: Box | None = None  # of the last encoding that was asked for
        self._changed: list[Box] = []  # since then
        self._looking: Errand | None = None
        document.pixels_changed.connect(self._note_change)

    def look_at(self, weights: Path, view: Box) -> Box:
        """Start to encode the view, unless the last encoding serves. Returns the box that is encoded."""
        last = self._view
        if last and view & last == view and last.height * last.width <= MOST_SLACK * view.height * view.width:
            return last
        self._worker.cancel(lambda job: job is self._looking)
        self._view, self._changed = view, []
        work = partial(self._encoded, weights, view, self._get_device(), anew=True)
        self._looking = Errand("Looking", work, lambda _: None, kind=JobKind.BACKGROUND)
        self._worker.submit(self._looking)
        return view

    def select(self, weights: Path, view: Box, prompt: Box, adds: bool) -> None:
        if any(box & prompt for box in self._changed):  # it would see an object that is gone
            self._view = None
        view = self.look_at(weights, view)
        device = self._get_device()

        def work(mask: Bits, progress: Progress) -> Bits:
            box, found = select(self._encoded(weights, view, device, progress), prompt, whole=adds)
            return Bits.of_mask(found, box) if box else Bits()

        self._worker.submit(PaintJob("Select Object", self._document, work, adds, is_from_tool=True))

    def forget(self) -> None:
        self._worker.cancel(lambda job: job is self._looking)
        self._view = self._looking = None

    def _encoded(self, weights: Path, view: Box, device: str, progress: Progress, anew: bool = False) -> Encoding:
        if anew or not self._encoding or self._encoding.box != view:
            self._encoding, step = None, max(1, max(view.shape) // READ_SIDE)
            seen = self._document.picture.colours.view(self._document.pixels[view.slices][::step, ::step])
            is_first = "transformers" not in sys.modules
            self._encoding = encode(weights, seen, view, device, progress)
            if is_first:
                gc.freeze()  # the library's many objects would make each later collection a stall
        return self._encoding

    def _note_change(self, box: Box) -> None:
        self._changed.append(box)
