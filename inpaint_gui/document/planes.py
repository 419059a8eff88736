"""What the user paints: the mask, and the places that a fill may or may not copy from."""

import numpy as np
from PySide6.QtCore import QObject, Signal

from inpaint_gui.bits import Bits, tiles_under
from inpaint_gui.box import Box

MASK, PREFERRED, FORBIDDEN = "mask", "preferred", "forbidden"


class Plane(QObject):
    changed = Signal(object)  # the Box

    def __init__(self, box: Box, parent: QObject) -> None:
        super().__init__(parent)
        self.box = box
        self.values = np.zeros(box.shape, bool)  # its untouched pages cost nothing
        self.count = 0
        self._touched: set[Box] = set()

    def set(self, box: Box, where: np.ndarray, value: bool) -> np.ndarray:
        """Returns which pixels of the box changed."""
        changed: np.ndarray = where & (self.values[box.slices] != value)
        if changed.any():
            self.flip(box, changed)
        return changed

    def flip(self, box: Box, where: np.ndarray) -> None:
        values = self.values[box.slices]
        self.count -= int(np.count_nonzero(values))
        values ^= where
        self.count += int(np.count_nonzero(values))
        self._touched.update(tiles_under(box, self.box))
        self.changed.emit(box)

    def may_touch(self, box: Box) -> bool:
        return bool(self.count) and not self._touched.isdisjoint(tiles_under(box, self.box))

    def snapshot(self) -> Bits:
        bits = Bits.of((tile, self.values[tile.slices]) for tile in sorted(self._touched))
        self._touched = {tile for tile, _ in bits.packed}
        return bits
