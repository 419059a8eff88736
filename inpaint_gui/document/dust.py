"""Finding dust and hairs: small marks, lighter or darker than their ground, that stand alone on it."""

import numpy as np
from PIL import Image
from scipy import ndimage

from inpaint_gui.bits import Bits
from inpaint_gui.box import Box
from inpaint_gui.colours import Colours
from inpaint_gui.engine.requests import Progress

WIDTHS_ACROSS, LEAST_WIDTH = 140, 7  # how many of the widest specks span the picture, and a floor in pixels
WORKING_WIDTH = 20  # a picture whose specks are several times as wide is reduced first
REACH = 6  # in those widths: the longest hair, and how far a speck's neighbours count
LEAST_CONTRAST = 35  # in 8-bit levels
ABOVE_MEAN = 5  # a quick first test of a peak, against its surroundings
STANDS_OUT = 2.5  # times their brightest parts: lower finds more in foliage, and takes more highlights
ISLAND = 0.7  # of a mark's height, by which all of its rim must lie below it
MOST_NEIGHBOURS = 2  # more such marks nearby are windows, flowers or stars
FRINGE = 3  # pixels of a speck's soft edge
TILE_WIDTHS = 70


def find_dust(pixels: np.ndarray, colours: Colours, box: Box, progress: Progress) -> Bits:
    picture, width = Box.of(pixels), max(LEAST_WIDTH, max(pixels.shape[:2]) // WIDTHS_ACROSS) | 1
    factor, found = max(1, width // WORKING_WIDTH), np.zeros(box.shape, bool)
    tiles = list(box.tiles(TILE_WIDTHS * width, TILE_WIDTHS * width))
    for number, tile in enumerate(tiles):
        progress(number / len(tiles))
        around = tile.grown(REACH * width) & picture
        grey = _without_grain(colours.view(pixels[around.slices])[..., 1], factor)
        marks = _light_marks(grey, width // factor | 1) | _light_marks(~grey, width // factor | 1)
        found[tile.within(box).slices] = marks.repeat(factor, 0).repeat(factor, 1)[tile.within(around).slices]
    return Bits.of_mask(found, box)


def _without_grain(grey: np.ndarray, factor: int) -> np.ndarray:
    """Reduced `factor` times, or else blurred."""
    return np.asarray(Image.fromarray(grey).reduce(factor) if factor > 1 else ndimage.uniform_filter(grey, 3))


def _light_marks(tones: np.ndarray, width: int) -> np.ndarray:
    height = tones - ndimage.grey_opening(tones, width)  # of what is narrower than `width`, over its ground
    peaks = (height == ndimage.maximum_filter(height, width)) & (height > LEAST_CONTRAST)
    peaks &= height / ABOVE_MEAN > ndimage.uniform_filter(height, 4 * width, np.float32)
    seen, found = np.zeros((2, *tones.shape), bool)
    marks: list[tuple[Box, np.ndarray]] = []
    places: list[complex] = []
    for y, x in np.argwhere(peaks).tolist():
        if not seen[y, x]:
            box, mark, is_alone = _mark_at(tones, height, y, x, width)
            seen[box.slices] |= mark
            if is_alone:
                marks.append((box, mark))
                places.append(complex(x, y))
    for (box, mark), place in zip(marks, places, strict=True):
        if np.count_nonzero(np.abs(np.subtract(places, place)) < REACH * width) <= 1 + MOST_NEIGHBOURS:
            found[box.slices] |= mark
    return found


def _mark_at(tones: np.ndarray, height: np.ndarray, y: int, x: int, width: int) -> tuple[Box, np.ndarray, bool]:
    """The mark with its peak there, over a box; and whether it ends sharply, with nothing like it beside it."""
    peak, reach = int(height[y, x]), Box(y, x, y + 1, x + 1).grown(REACH * width) & Box.of(height)
    labels, _ = ndimage.label(height[reach.slices] > peak / 2, np.ones((3, 3)))
    core = labels == labels[y - reach.top, x - reach.left]
    tight = Box.around(core).moved(reach.top, reach.left)
    box = tight.grown(2 * width) & Box.of(height)
    distances = ndimage.distance_transform_edt(~box.within(reach).cut(core))
    rim = (distances > FRINGE - 1) & (distances <= 2 * FRINGE)
    if max(tight.shape) > REACH * width or not (distances > FRINGE).any():
        return box, distances <= FRINGE, False
    is_island = tones[y, x] - np.percentile(tones[box.slices][rim], 98) > ISLAND * peak  # and not the tip of something
    stands_out = peak > STANDS_OUT * np.percentile(height[box.slices][distances > FRINGE], 97)
    return box, distances <= FRINGE, bool(is_island and stands_out)
