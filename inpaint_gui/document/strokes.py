"""One sweep of a round brush: over a plane, or as the clone brush."""

import math
from collections.abc import Iterator

import numpy as np

from inpaint_gui.bits import Bits, tiles_under
from inpaint_gui.box import Box
from inpaint_gui.colours import from_unit, to_unit
from inpaint_gui.document.commands import keep_removal, record
from inpaint_gui.document.document import Document
from inpaint_gui.document.planes import Plane
from inpaint_gui.removals import Piece, Removal, leaned_on

Point = tuple[float, float]  # x and y, in the picture's pixels
LONGEST_SEGMENT = 64  # a quick diagonal sweep is cut up, since a segment costs its whole box
SOFT_RIM = 0.4  # of the clone brush's radius


class Sweep:
    """Shows as it is painted, and becomes one command when it ends."""

    def __init__(self, document: Document, start: Point, diameter: float) -> None:
        self._document, self._last, self._diameter = document, start, diameter
        document.stroke_in_hand = True
        self.extend(start)

    def extend(self, end: Point, diameter: float | None = None) -> None:
        """The width changes evenly along the way, as a pen's does."""
        count = 1 + int(math.dist(self._last, end) / max(LONGEST_SEGMENT, self._diameter))
        stops = np.linspace((*self._last, self._diameter), (*end, diameter or self._diameter), count + 1)
        for *point, width in stops[1:].tolist():
            box, reach = _capsule(self._last, point, self._diameter, width, self._document.box)
            if box:
                self._dab(box, reach)
            self._last, self._diameter = (point[0], point[1]), width

    def finish(self) -> None:
        self._record()
        self._document.stroke_in_hand = False
        self._document.stroke_ended.emit()

    def _dab(self, box: Box, reach: np.ndarray) -> None:
        raise NotImplementedError

    def _record(self) -> None:
        raise NotImplementedError

    def _by_tile(self, box: Box) -> Iterator[tuple[Box, Box]]:
        return ((tile, tile & box) for tile in tiles_under(box, self._document.box))


class Stroke(Sweep):
    def __init__(self, document: Document, plane: Plane, start: Point, diameter: float, adds: bool) -> None:
        self._plane, self._adds = plane, adds
        self._changed: dict[Box, np.ndarray] = {}
        super().__init__(document, start, diameter)

    def _dab(self, box: Box, reach: np.ndarray) -> None:
        changed = self._plane.set(box, reach <= 1, self._adds)
        for tile, part in self._by_tile(box):
            if tile not in self._changed:
                self._changed[tile] = np.zeros(tile.shape, bool)
            self._changed[tile][part.within(tile).slices] |= changed[part.within(box).slices]

    def _record(self) -> None:
        flips = {self._plane: Bits.of(self._changed.items())}
        has_changed = record("Brush" if self._adds else "Erase", self._document, flips)
        if has_changed and self._adds and self._plane is self._document.mask:
            self._document.mask_added.emit()


class CloneStroke(Sweep):
    """Copies the picture as it was when the stroke began, from `offset` (down, right) away, with a soft rim."""

    def __init__(self, document: Document, start: Point, diameter: float, offset: tuple[int, int]) -> None:
        self._offset = offset
        self._before: dict[Box, np.ndarray] = {}
        self._opacity: dict[Box, np.ndarray] = {}
        super().__init__(document, start, diameter)

    def _dab(self, box: Box, reach: np.ndarray) -> None:
        document, (down, right) = self._document, self._offset
        for tile, part in self._by_tile(box & document.box.moved(-down, -right)):
            if tile not in self._before:
                self._before[tile], self._opacity[tile] = tile.cut(document.pixels), np.zeros(tile.shape, np.float32)
            opacity = self._opacity[tile][part.within(tile).slices]
            np.maximum(opacity, ((1 - np.sqrt(reach[part.within(box).slices])) / SOFT_RIM).clip(0, 1), out=opacity)
            below, above = (to_unit(self._earlier(place)) for place in (part, part.moved(down, right)))
            share = opacity.round() if document.picture.colours.palette else opacity  # a blend has no entry
            pixels = from_unit(below + (above - below) * share[..., None], document.pixels.dtype)
            document.show_pieces([Piece(part, opacity > 0, pixels)])

    def _earlier(self, box: Box) -> np.ndarray:
        pixels = box.cut(self._document.pixels)
        for tile, part in self._by_tile(box):
            if tile in self._before:
                pixels[part.within(box).slices] = self._before[tile][part.within(tile).slices]
        return pixels

    def _record(self) -> None:
        document, pieces, leans_on = self._document, [], set[str]()
        for tile, opacity in self._opacity.items():
            if tight := Box.around(opacity > 0):
                box, hole = tight.moved(tile.top, tile.left), opacity[tight.slices] > 0
                pieces.append(Piece(box, hole, box.cut(document.pixels) * hole[..., None]))
                leans_on |= leaned_on(document.removals, box, hole)
                leans_on |= leaned_on(document.removals, box.moved(*self._offset), hole)
        if pieces:
            keep_removal(document, Removal(tuple(pieces), None, frozenset(leans_on)))


def _capsule(start: Point, end: list[float], first: float, last: float, picture: Box) -> tuple[Box, np.ndarray]:
    """Around a segment whose diameter goes from `first` to `last`: each pixel's squared distance, in radii."""
    first, last = (max(diameter / 2, 0.7072) for diameter in (first, last))  # a click always covers a pixel
    (left, right), (top, bottom) = (sorted(map(math.floor, pair)) for pair in zip(start, end, strict=True))
    box = Box(top, left, bottom + 1, right + 1).grown(math.ceil(max(first, last))) & picture
    x = np.arange(box.left, box.right, dtype=np.float32) + (0.5 - start[0])
    y = np.arange(box.top, box.bottom, dtype=np.float32)[:, None] + (0.5 - start[1])
    across, down = end[0] - start[0], end[1] - start[1]
    length = max(across**2 + down**2, 1e-9)
    along = (
        (x * (across / length) + y * (down / length)).clip(0, 1)
        if length > (last - first) ** 2
        else float(last > first)
    )
    radius = first if first == last else first + along * (last - first)
    return box, ((x - along * across) ** 2 + (y - along * down) ** 2) / (radius**2 + 1e-4)
