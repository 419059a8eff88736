"""A region at several scales, laid out for patch matching."""

from typing import NamedTuple

import numpy as np

from inpaint_gui.box import Box
from inpaint_gui.colours import from_unit
from inpaint_gui.engine.kernels import kernel, over_strips
from inpaint_gui.engine.regions import Region
from inpaint_gui.engine.seams import membrane

PATCH = 8  # with four bytes a pixel, a patch's row is one 32-byte vector
SPREAD_DEPTH = 70.0  # a deeper level gets its texture from the one above
FULL = 255

# By summed gradient. The root keeps one strong edge from outweighing a patch full of grain, and the gain trades
# colour against texture in matching. A coarse level adds its own gradients to most of the finer levels' texture.
TEXTURE = np.rint(12 * np.sqrt(np.arange(6 * 255 + 1) / 3)).clip(0, 255).astype(np.uint8)
COARSE_TEXTURE = np.rint(0.4 * TEXTURE).astype(np.uint8)
FINER_TEXTURE = 0.8


class Level(NamedTuple):
    pixels: np.ndarray  # H×W×4 uint8: sRGB and texture. In the hole, the fill so far
    coverage: np.ndarray  # H×W uint8: how much of each pixel is hole, up to FULL
    usable: np.ndarray  # H×W: true at the top left of each patch that lies wholly on sources
    box: Box  # around the hole and its rim
    factor: int  # by which it is reduced
    depth: float


def build_pyramid(
    region: Region, guess: np.ndarray, coarsest_depth: float, min_patches_per_pixel: float
) -> list[Level]:
    """Finest first, with the guess in the hole. It is empty where no whole patch can be copied.

    It ends at the first level where the hole is no deeper than `coarsest_depth`, or before one whose usable patches
    number less than `min_patches_per_pixel` for each pixel of the hole.
    """
    height, width = region.hole.shape
    pixels = np.empty((height, width, 4), np.uint8)
    over_strips(_add_texture, height, 4 * width, region.view, region.unknown, TEXTURE, 0.0, pixels)
    box = region.box.slices
    np.copyto(pixels[box][..., :3], from_unit(guess, np.uint8), where=region.unknown[box][..., None])
    coverage, unknown, sources = region.hole.view(np.uint8) * np.uint8(FULL), region.unknown, region.sources
    levels: list[Level] = []
    while True:
        factor, usable = 2 ** len(levels), _usable(sources)
        if np.count_nonzero(usable) <= (min_patches_per_pixel * np.count_nonzero(coverage) if levels else 0):
            return levels
        reach = Box.around(coverage).grown(PATCH) & Box.of(coverage) if levels else region.box
        levels.append(Level(pixels, coverage, usable, reach, factor, region.depth / factor))
        if levels[-1].depth < SPREAD_DEPTH:
            _spread_texture(levels[-1], unknown)
        if levels[-1].depth <= coarsest_depth:
            return levels
        pixels, coverage, unknown, sources = _halved(pixels, coverage, unknown, sources)
        over_strips(
            _add_texture, len(pixels), 4 * pixels.shape[1], pixels, unknown, COARSE_TEXTURE, FINER_TEXTURE, pixels
        )


def _spread_texture(level: Level, unknown: np.ndarray) -> None:
    """The guess is smooth, so the texture that the hole should have is read off its rim."""
    texture, free = level.pixels[level.box.slices][..., 3:], unknown[level.box.slices]
    texture[:] = membrane(texture.astype(np.float32), ~free, free)


@kernel
def _add_texture(
    first: int, end: int, view: np.ndarray, unknown: np.ndarray, table: np.ndarray, kept: float, pixels: np.ndarray
) -> None:
    """Texture is the size of the gradient between known pixels, plus the `kept` share of what was there."""
    height, width, channels = view.shape
    gradients = np.zeros(width * channels, np.uint16)
    for y in range(first, end):
        above, below = max(y - 1, 0), min(y + 1, height - 1)
        here, beneath, hidden, hidden_beneath = view[y].reshape(-1), view[below].reshape(-1), unknown[y], unknown[below]
        beside, out = here[channels:], pixels[y].reshape(-1)
        for byte in range(len(beside)):  # so that it is vectorised
            gradients[byte] = _gap(here[byte], beneath[byte]) + _gap(here[byte], beside[byte])
        for column in range(width):
            x, at, to = np.uint64(column), np.uint64(column * channels), np.uint64(4 * column)
            gradient = gradients[at] + gradients[at + np.uint64(1)] + gradients[at + np.uint64(2)]
            if hidden[x]:
                gradient = 0
            elif column + 1 == width or hidden[x + np.uint64(1)] or hidden_beneath[x]:
                row = below if not hidden_beneath[x] else above if not unknown[above, x] else y
                other = column - 1 if column and not hidden[column - 1] else column
                other = column + 1 if column + 1 < width and not hidden[column + 1] else other
                gradient = 0
                for channel in range(3):
                    value = view[y, column, channel]
                    gradient += _gap(value, view[row, column, channel]) + _gap(value, view[y, other, channel])
            if kept:
                out[to + np.uint64(3)] = min(table[np.uint64(gradient)] + int(kept * out[to + np.uint64(3)]), 255)
            else:
                for channel in range(3):
                    out[to + np.uint64(channel)] = here[at + np.uint64(channel)]
                out[to + np.uint64(3)] = table[np.uint64(gradient)]


@kernel
def _gap(one: np.uint8, other: np.uint8) -> np.uint16:
    return np.uint16(max(one, other) - min(one, other))


def _halved(*planes: np.ndarray) -> tuple[np.ndarray, ...]:
    height, width = ((length + 1) // 2 for length in planes[0].shape[:2])
    halves = tuple(np.empty((height, width, *plane.shape[2:]), plane.dtype) for plane in planes)
    over_strips(_halve, height, 12 * width, *planes, *halves)
    return halves


@kernel
def _halve(
    first: int,
    end: int,
    pixels: np.ndarray,
    coverage: np.ndarray,
    unknown: np.ndarray,
    sources: np.ndarray,
    half_pixels: np.ndarray,
    half_coverage: np.ndarray,
    half_unknown: np.ndarray,
    half_sources: np.ndarray,
) -> None:
    height, width = coverage.shape
    for row in range(first, end):
        y, below = 2 * row, min(2 * row + 1, height - 1)
        for column in range(half_coverage.shape[1]):
            x, right = 2 * column, min(2 * column + 1, width - 1)
            for channel in range(4):
                upper = np.int64(pixels[y, x, channel]) + pixels[y, right, channel]
                half_pixels[row, column, channel] = (
                    upper + pixels[below, x, channel] + pixels[below, right, channel] + 2
                ) // 4
            covered = np.int64(coverage[y, x]) + coverage[y, right] + coverage[below, x] + coverage[below, right]
            half_coverage[row, column] = (covered + 3) // 4
            half_unknown[row, column] = unknown[y, x] | unknown[y, right] | unknown[below, x] | unknown[below, right]
            half_sources[row, column] = sources[y, x] & sources[y, right] & sources[below, x] & sources[below, right]


def _usable(sources: np.ndarray) -> np.ndarray:
    usable = np.zeros(sources.shape, bool)
    over_strips(_mark_usable, len(sources) - PATCH + 1, sources.shape[1], sources, usable)
    return usable


@kernel
def _mark_usable(first: int, end: int, sources: np.ndarray, usable: np.ndarray) -> None:
    columns = np.empty(sources.shape[1], np.bool_)
    for y in range(first, end):
        columns[:] = True
        for row in sources[y : y + PATCH]:
            for x in range(len(row)):
                columns[x] &= row[x]
        out = usable[y]
        for x in range(len(columns) - PATCH + 1):
            whole = True
            for step in range(PATCH):
                whole &= columns[np.uint64(x + step)]
            out[x] = whole
