"""Rectangles of pixels."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np


class Box(NamedTuple):
    """Rows `top` to `bottom` and columns `left` to `right`, ends excluded. It may reach outside the picture."""

    top: int
    left: int
    bottom: int
    right: int

    @classmethod
    def of(cls, pixels: np.ndarray) -> Box:
        return cls(0, 0, pixels.shape[0], pixels.shape[1])

    @classmethod
    def around(cls, mask: np.ndarray) -> Box:
        """The smallest box that holds every true pixel. It is empty if there is none."""
        rows = np.flatnonzero(mask.any(1))
        if not len(rows):
            return EMPTY
        columns = np.flatnonzero(mask[rows[0] : rows[-1] + 1].any(0))
        return cls(int(rows[0]), int(columns[0]), int(rows[-1]) + 1, int(columns[-1]) + 1)

    @property
    def height(self) -> int:
        return max(0, self.bottom - self.top)

    @property
    def width(self) -> int:
        return max(0, self.right - self.left)

    @property
    def area(self) -> int:
        return self.height * self.width

    @property
    def shape(self) -> tuple[int, int]:
        return self.height, self.width

    @property
    def slices(self) -> tuple[slice, slice]:
        """For a box that lies inside the array."""
        return slice(self.top, self.top + self.height), slice(self.left, self.left + self.width)

    def __bool__(self) -> bool:
        return self.bottom > self.top and self.right > self.left

    def __and__(self, other: Box) -> Box:
        shared = Box(*map(max, self[:2], other[:2], strict=False), *map(min, self[2:], other[2:], strict=False))
        return shared or EMPTY

    def __or__(self, other: Box) -> Box:
        if not (self and other):
            return self or other
        return Box(*map(min, self[:2], other[:2], strict=False), *map(max, self[2:], other[2:], strict=False))

    def touches(self, other: Box) -> bool:
        """For boxes that are not empty. Much quicker than `&`."""
        return (
            self.top < other.bottom and other.top < self.bottom and self.left < other.right and other.left < self.right
        )

    def grown(self, margin: int) -> Box:
        return Box(self.top - margin, self.left - margin, self.bottom + margin, self.right + margin)

    def moved(self, down: int, right: int) -> Box:
        return Box(self.top + down, self.left + right, self.bottom + down, self.right + right)

    def within(self, outer: Box) -> Box:
        """The same pixels, counted from `outer`'s corner."""
        return self.moved(-outer.top, -outer.left)

    def enlarged(self, factor: int) -> Box:
        return Box(*(edge * factor for edge in self))

    def reduced(self, factor: int) -> Box:
        """The cells of factor×factor pixels that it touches."""
        return Box(self.top // factor, self.left // factor, -(-self.bottom // factor), -(-self.right // factor))

    def tiles(self, height: int, width: int) -> Iterator[Box]:
        for top in range(self.top, self.bottom, height):
            for left in range(self.left, self.right, width):
                yield Box(top, left, top + height, left + width) & self

    def cut(self, pixels: np.ndarray, outside: float = 0) -> np.ndarray:
        """A copy of this box of the array, with `outside` wherever it reaches past the array."""
        inside = self & Box.of(pixels)
        if inside == self:
            return pixels[self.slices].copy()
        padded = np.full(self.shape + pixels.shape[2:], outside, pixels.dtype)
        if inside:
            padded[inside.within(self).slices] = pixels[inside.slices]
        return padded


EMPTY = Box(0, 0, 0, 0)
