"""A picture as a pyramid of cached tiles, so that a frame costs the same on any photo."""

import math
import time
from collections.abc import Callable, Sequence
from itertools import product

from PySide6.QtCore import QPoint, QRect, QRectF, Qt
from PySide6.QtGui import QImage, QPainter

from inpaint_gui.box import Box

SIDE = 256
MOST_FULL_SIZE_TILES = 512  # 128 MB; these are quick to make again, and the reduced ones are not
CRISP_ZOOM = 3  # from here on, pixels show as squares
FRAME_SECONDS = 0.004  # that a layer spends on new tiles in one frame; the rest show stale or coarse until the next

Place = tuple[int, int]


class Tiles:
    """`read(box, level)` gives a box of the picture halved `level` times, or None where it is wholly transparent.

    Unless the tiles are `direct`, it is only asked for full size. A variant of `base` shares its tiles, except for
    those that touch a box in `differs`.
    """

    def __init__(
        self,
        box: Box,
        read: Callable[[Box, int], QImage | None],
        direct: bool = False,
        base: Tiles | None = None,
        differs: Sequence[Box] = (),
    ) -> None:
        self._box, self._read, self._direct, self._base = box, read, direct, base
        levels = range(1 + max(0, math.ceil(math.log2(max(box.shape) / SIDE))))
        self._levels: list[dict[Place, QImage | None]] = [{} for _ in levels]
        self._fresh: list[set[Place]] = [set() for _ in levels]
        finest = {place for changed in differs for place in _places(changed, 0)}
        self._own = [{(row >> level, column >> level) for row, column in finest} for level in levels]

    def prime(self) -> None:
        """Make the whole pyramid. Any thread may, before the tiles are first drawn."""
        self._refresh(len(self._levels) - 1, (0, 0), math.inf)

    def forget(self, changed: Box) -> None:
        for level, fresh in enumerate(self._fresh):
            fresh.difference_update(_places(changed, level))

    def draw(self, painter: QPainter, exposed: QRectF) -> bool:
        """The painter leads from the picture, where `exposed` is, to the screen. Returns whether all was fresh."""
        to_device, ratio = painter.deviceTransform(), painter.device().devicePixelRatioF()
        origin = to_device.map(QPoint(0, 0)) - painter.transform().map(QPoint(0, 0)) * ratio
        zoom = to_device.m11()
        level = min(max(0, math.floor(-math.log2(zoom))), len(self._levels) - 1)
        places = _places(box_of(exposed) & self._box, level)
        deadline = time.perf_counter() + FRAME_SECONDS
        complete = [self._refresh(level, place, deadline) for place in places]
        painter.save()
        painter.resetTransform()
        painter.scale(1 / ratio, 1 / ratio)
        painter.setRenderHint(QPainter.RenderHint.SmoothPixmapTransform, zoom < CRISP_ZOOM)
        for place in places:
            box = self._box_of(level, place)
            if tile := self._best(level, place):
                # Corners are rounded to the device's pixels, so that neighbours meet with no gap.
                start, end = (to_device.map(QPoint(x, y)) - origin for y, x in (box[:2], box[2:]))
                painter.drawImage(QRect(start, end - QPoint(1, 1)), tile)
        painter.restore()
        return all(complete)

    def image(self, box: Box, level: int) -> QImage:
        """The box, halved `level` times, whatever that takes."""
        reduced = box.reduced(1 << level)
        joined = QImage(reduced.width, reduced.height, QImage.Format.Format_ARGB32_Premultiplied)
        joined.fill(0)
        with QPainter(joined) as painter:
            for row, column in _places(box, level):
                self._refresh(level, (row, column), math.inf)
                if tile := self._best(level, (row, column)):
                    painter.drawImage(column * SIDE - reduced.left, row * SIDE - reduced.top, tile)
        return joined

    def _box_of(self, level: int, place: Place) -> Box:
        return Box(*place, place[0] + 1, place[1] + 1).enlarged(SIDE << level) & self._box

    def _refresh(self, level: int, place: Place, deadline: float) -> bool:
        if place in self._fresh[level]:
            return True
        if self._base and place not in self._own[level]:
            return self._base._refresh(level, place, deadline)
        if time.perf_counter() > deadline:
            return False
        tiles, box = self._levels[level], self._box_of(level, place)
        if self._direct or not level:
            tile = self._read(box, level)
        elif all(self._refresh(level - 1, finer, deadline) for finer in _places(box, level - 1)):
            height, width = box.reduced(1 << level).shape
            tile = self.image(box, level - 1).scaled(width, height, mode=Qt.TransformationMode.SmoothTransformation)
        else:
            return False
        tiles.pop(place, None)
        if not level and len(tiles) >= MOST_FULL_SIZE_TILES:
            self._fresh[0].discard(oldest := next(iter(tiles)))
            del tiles[oldest]
        tiles[place] = tile
        self._fresh[level].add(place)
        return True

    def _best(self, level: int, place: Place) -> QImage | None:
        """The tile, however stale; or else the base's; or else its part of a coarser one."""
        if place in self._levels[level]:
            return self._levels[level][place]
        if self._base:
            return self._base._best(level, place)
        for coarser in range(level + 1, len(self._levels)):
            above = place[0] >> coarser - level, place[1] >> coarser - level
            if coarse := self._levels[coarser].get(above):
                part = self._box_of(level, place).within(self._box_of(coarser, above)).reduced(1 << coarser)
                return coarse.copy(rectangle(part).toRect())
        return None


def rectangle(box: Box) -> QRectF:
    return QRectF(box.left, box.top, box.width, box.height)


def box_of(area: QRectF) -> Box:
    """The pixels that it touches."""
    whole = area.toAlignedRect()
    return Box(whole.top(), whole.left(), whole.bottom() + 1, whole.right() + 1)


def _places(box: Box, level: int) -> list[Place]:
    grid = box.reduced(SIDE << level)
    return list(product(range(grid.top, grid.bottom), range(grid.left, grid.right)))
