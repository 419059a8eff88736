"""Dividing a mask into holes that can be filled one after the other, so that cost follows them and not the photo."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from inpaint_gui.box import Box
from inpaint_gui.engine.depths import depth_map

CELL = 8  # holes in cells that touch are filled together, since one patch can cover both
PIECE_DEPTHS = 20  # a hole longer than this many depths is walked in pieces
LEAST_PIECE = 384


@dataclass(frozen=True, eq=False)
class Hole:
    box: Box
    mask: np.ndarray  # over the box


def find_holes(mask: np.ndarray) -> list[Hole]:
    """Groups of nearby masked pixels, each pixel in exactly one."""
    painted = Box.around(mask)
    if not painted:
        return []
    cells = painted.reduced(CELL)
    labels, _ = ndimage.label(_any_in_cell(cells.enlarged(CELL).cut(mask)), np.ones((3, 3)))
    holes: list[Hole] = []
    for number, (rows, columns) in enumerate(ndimage.find_objects(labels), start=1):
        group = Box(rows.start, columns.start, rows.stop, columns.stop).moved(cells.top, cells.left)
        holes += _pieces(mask, group, labels[rows, columns] == number)
    return holes


def _pieces(mask: np.ndarray, group: Box, own_cells: np.ndarray) -> Iterator[Hole]:
    depth = float(depth_map(np.pad(own_cells, 1)).max())
    longest = max(LEAST_PIECE // CELL, PIECE_DEPTHS * depth)
    height, width = (int(np.ceil(length / np.ceil(length / longest))) for length in group.shape)
    for tile in group.tiles(height, width):
        cells = own_cells[tile.within(group).slices]
        if cells.any():
            box = tile.enlarged(CELL)
            piece = box.cut(mask) & cells.repeat(CELL, 0).repeat(CELL, 1)
            tight = Box.around(piece)
            yield Hole(tight.moved(box.top, box.left), tight.cut(piece))


def _any_in_cell(mask: np.ndarray) -> np.ndarray:
    """Eight booleans side by side are one 64-bit word."""
    words = np.ascontiguousarray(mask).view(np.uint64)
    return np.bitwise_or.reduce(words.reshape(-1, CELL, words.shape[1]), 1) != 0
