"""Masks kept in tiles, so that their cost follows what is painted and not the photo."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np

from inpaint_gui.box import EMPTY, Box

TILE = 512


@dataclass(frozen=True, eq=False)
class Bits:
    """An unchanging set of pixels: boxes, each with its rows packed eight to a byte."""

    packed: tuple[tuple[Box, np.ndarray], ...] = ()

    @classmethod
    def of(cls, parts: Iterable[tuple[Box, np.ndarray]]) -> Bits:
        return cls(tuple((box, np.packbits(mask, axis=1)) for box, mask in parts if mask.any()))

    @classmethod
    def of_mask(cls, mask: np.ndarray, box: Box | None = None) -> Bits:
        """`mask` covers `box`, or the whole picture."""
        box = box or Box.of(mask)
        return cls.of((tile, mask[tile.within(box).slices]) for tile in box.tiles(TILE, TILE))

    def __iter__(self) -> Iterator[tuple[Box, np.ndarray]]:
        return ((box, np.unpackbits(rows, axis=1, count=box.width).view(bool)) for box, rows in self.packed)

    def __bool__(self) -> bool:
        return bool(self.packed)

    @property
    def box(self) -> Box:
        around = EMPTY
        for box, mask in self:
            around |= Box.around(mask).moved(box.top, box.left)
        return around


def mask_of(parts: Iterable[tuple[Box, np.ndarray]], shape: tuple[int, ...]) -> np.ndarray:
    """The parts as one mask over the whole picture."""
    mask = np.zeros(shape[:2], bool)
    for box, part in parts:
        mask[box.slices] |= part
    return mask


def tiles_under(box: Box, picture: Box) -> list[Box]:
    """The tiles of the picture's fixed grid that the box touches."""
    return list((box.reduced(TILE).enlarged(TILE) & picture).tiles(TILE, TILE))
