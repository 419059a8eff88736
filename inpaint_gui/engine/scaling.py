"""Resampling between an image and a coarser grid, on every core."""

import math
from typing import NamedTuple, Self

import numpy as np

from inpaint_gui.box import Box
from inpaint_gui.engine.kernels import kernel, over_strips


class PixelGrid(NamedTuple):
    """`height`×`width` square cells of `scale` pixels, whose corner is at (`top`, `left`) in an array."""

    top: float
    left: float
    height: int
    width: int
    scale: float

    @classmethod
    def from_cells(cls, cells: Box, scale: float) -> Self:
        """Return the box `cells` of the grid that starts at the array's corner."""
        return cls(cells.top * scale, cells.left * scale, cells.height, cells.width, scale)

    def convert_to_local_coordinates(self, box: Box, factor: int = 1) -> Self:
        """Return the same cells for an array that is reduced `factor` times and then cropped to `box`."""
        top = self.top / factor - box.top
        left = self.left / factor - box.left
        return self._replace(top=top, left=left, scale=self.scale / factor)

    def find_cells(self, box: Box) -> Box:
        """Return the cells that `box` touches."""
        top = math.floor((box.top - self.top) / self.scale)
        left = math.floor((box.left - self.left) / self.scale)
        bottom = math.ceil((box.bottom - self.top) / self.scale)
        right = math.ceil((box.right - self.left) / self.scale)
        return Box(top, left, bottom, right) & Box(0, 0, self.height, self.width)

    def crop_cells(self, cells: Box) -> Self:
        top = self.top + cells.top * self.scale
        left = self.left + cells.left * self.scale
        return self._replace(top=top, left=left, height=cells.height, width=cells.width)


def downsample_area(values: np.ndarray, excluded: np.ndarray, grid: PixelGrid) -> tuple[np.ndarray, np.ndarray]:
    """Return the mean of the H×W×C `values` in each cell, and the fraction of the cell that they cover, as float32.

    Pixels in the H×W bool `excluded`, and those outside the array, do not count. A cell without others has a mean of 0.
    """
    sums = np.zeros((grid.height, grid.width, values.shape[2] + 1), np.float32)
    row_nanoseconds = 3 * grid.width * grid.scale * (grid.scale + 2)
    arguments = (float(grid.top), float(grid.left), float(grid.scale), sums)
    inputs = (np.ascontiguousarray(values), np.ascontiguousarray(excluded))  # each layout would be compiled anew
    over_strips(_sum_cells, grid.height, row_nanoseconds, *inputs, *arguments)
    areas = sums[..., -1]
    return sums[..., :-1] / np.maximum(areas, np.float32(1e-6))[..., None], areas / np.float32(grid.scale**2)


def upsample_bicubic(cells: np.ndarray, grid: PixelGrid, box: Box) -> np.ndarray:
    """Return the h×w×C floats `cells` of `grid`, interpolated at each pixel of `box`, as float32."""
    cells = np.ascontiguousarray(cells, np.float32)
    height, width, channel_count = cells.shape
    scale = float(grid.scale)
    columns = np.ascontiguousarray(cells.transpose(1, 0, 2)).reshape(width, -1)
    wide = np.empty((box.width, height * channel_count), np.float32)
    _interpolate_rows(0, box.width, columns, scale, float(box.left - grid.left), wide)
    rows = np.ascontiguousarray(wide.reshape(box.width, height, -1).transpose(1, 0, 2)).reshape(height, -1)
    result = np.empty((box.height, rows.shape[1]), np.float32)
    over_strips(_interpolate_rows, box.height, rows.shape[1], rows, scale, float(box.top - grid.top), result)
    return result.reshape(*box.shape, -1)


def enlarged(planes: np.ndarray, factor: int, part: Box) -> np.ndarray:
    """That part of h×w×C floats, once they are `factor` times as large. Bicubic."""
    if factor == 1:
        return part.cut(planes)
    return upsample_bicubic(planes, PixelGrid.from_cells(Box.of(planes), factor), part)


@kernel
def _sum_cells(
    start_row: int,
    end_row: int,
    values: np.ndarray,
    excluded: np.ndarray,
    top: float,
    left: float,
    scale: float,
    sums: np.ndarray,
) -> None:
    """Add to `sums` each channel, and 1 in the last channel, weighted by the area that a pixel shares with a cell."""
    height, width, channel_count = values.shape
    start_x = min(max(math.floor(left), 0), width)
    end_x = min(max(math.ceil(left + sums.shape[1] * scale), start_x), width)
    column_sums = np.empty((width, channel_count + 1), np.float32)
    for row in range(start_row, end_row):
        column_sums[start_x:end_x] = 0
        cell_top = top + row * scale
        for y in range(max(math.floor(cell_top), 0), min(math.ceil(cell_top + scale), height)):
            weight = np.float32(min(y + 1, cell_top + scale) - max(y, cell_top))
            for x in range(np.uint64(start_x), np.uint64(end_x)):
                if not excluded[y, x]:
                    for channel in range(channel_count):
                        column_sums[x, channel] += weight * np.float32(values[y, x, channel])
                    column_sums[x, channel_count] += weight
        for column in range(sums.shape[1]):
            cell_left = left + column * scale
            for source_x in range(max(math.floor(cell_left), start_x), min(math.ceil(cell_left + scale), end_x)):
                weight = np.float32(min(source_x + 1, cell_left + scale) - max(source_x, cell_left))
                for channel in range(channel_count + 1):
                    sums[row, column, channel] += weight * column_sums[source_x, channel]


@kernel
def _interpolate_rows(
    start_row: int, end_row: int, rows: np.ndarray, scale: float, offset: float, output: np.ndarray
) -> None:
    """Apply the Catmull-Rom spline to differences, so that a constant input stays exactly constant."""
    last_index = len(rows) - 1
    for output_index in range(start_row, end_row):
        position = (offset + output_index + 0.5) / scale - 0.5
        index = math.floor(position)
        fraction = np.float32(position - index)
        previous = rows[min(max(index - 1, 0), last_index)]
        current = rows[min(max(index, 0), last_index)]
        following = rows[min(max(index + 1, 0), last_index)]
        final = rows[min(max(index + 2, 0), last_index)]
        previous_weight = np.float32(-0.5 * fraction * (1 - fraction) ** 2)
        following_weight = np.float32(fraction * (0.5 + fraction * (2 - 1.5 * fraction)))
        final_weight = np.float32(-0.5 * fraction**2 * (1 - fraction))
        for x in range(len(current)):
            curvature = previous_weight * (previous[x] - current[x]) + final_weight * (final[x] - current[x])
            output[output_index, x] = current[x] + following_weight * (following[x] - current[x]) + curvature
