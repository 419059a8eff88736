"""A network's prediction for one region, at its own resolution and at the image's."""

from typing import NamedTuple, Self

import numpy as np

from inpaint_gui.box import Box
from inpaint_gui.colours import to_unit
from inpaint_gui.engine.regions import Region
from inpaint_gui.engine.scaling import PixelGrid, downsample_area, upsample_bicubic
from inpaint_gui.engine.seams import close_seam

BICUBIC_RADIUS_CELLS = 2
MIN_KNOWN_COVERAGE = 0.5  # of a cell, below which the network predicts it


class RegionPrediction(NamedTuple):
    """Colors are float32 sRGB in [0, 1]. `grid` is in the coordinates of the region's context, and covers its box."""

    pixels: np.ndarray  # h×w×3 over the region's box, at full size, with no seam at the boundary
    grid: PixelGrid
    cells: np.ndarray  # one color for each cell of `grid`
    predicted_mask: np.ndarray  # true for the cells that the network predicted; the others are means of known pixels

    @classmethod
    def from_cells(cls, region: Region, grid: PixelGrid, cells: np.ndarray, predicted_mask: np.ndarray) -> Self:
        needed = find_needed_cells(region, grid)
        grid = grid.crop_cells(needed)
        cells = needed.cut(cells)
        unknown = region.unknown[region.box.slices]
        pixels = upsample_bicubic(cells, grid, region.box)
        pixels = close_seam(pixels, to_unit(region.view[region.box.slices]), ~unknown, unknown)
        return cls(pixels, grid, cells, needed.cut(predicted_mask))

    @classmethod
    def from_image(cls, region: Region, image: np.ndarray, scale: int) -> Self:
        """Return a finished H×W×3 uint8 `image` of the context, reduced `scale` times, as a stand-in for a network."""
        grid = PixelGrid.from_cells(Box.of(image).reduced(scale), scale)
        colors, _ = downsample_area(image, np.zeros(image.shape[:2], bool), grid)
        known_colors, _ = downsample_area(region.view, region.unknown, grid)
        predicted_mask = downsample_area(region.view, ~region.unknown, grid)[1] > 0
        cells = np.where(predicted_mask[..., None], colors, known_colors) / np.float32(255)
        return cls.from_cells(region, grid, cells, predicted_mask)


def find_unknown_cells(known_coverage: np.ndarray) -> np.ndarray:
    """Return the mask of the cells to predict. If none reaches `MIN_KNOWN_COVERAGE`, the best ones count as known."""
    return (known_coverage < min(MIN_KNOWN_COVERAGE, known_coverage.max())) | (known_coverage == 0)


def find_needed_cells(region: Region, grid: PixelGrid) -> Box:
    """Return the cells that upsampling reads for the region's box."""
    return grid.find_cells(region.box).grown(BICUBIC_RADIUS_CELLS) & Box(0, 0, grid.height, grid.width)
