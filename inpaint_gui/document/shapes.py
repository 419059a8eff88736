"""The masks that the tools other than brushes make. Points are x and y in the picture's pixels."""

import math
from collections.abc import Sequence

import numpy as np
from PIL import Image, ImageDraw
lazy from scipy import ndimage

from inpaint_gui.bits import Bits
from inpaint_gui.box import Box
from inpaint_gui.colours import Colours
from inpaint_gui.document.strokes import Point
from inpaint_gui.files.masks import grown
from inpaint_gui.files.rasters import as_seen, in_strips

CURVE_STEPS = 24  # between two clicked points
COLOUR_FRINGE = 2  # pixels of a letter's soft edge, which is of neither colour
LEAST_CROSSINGS, COARSEST_SCREEN = 24, 30  # between ink and paper around a box, and the most pixels between two
SCREEN_RIM = 12  # pixels along the box's edge, in which the screen is measured


def box_around(points: Sequence[Point]) -> Box:
    """The pixels that the points fall in, and all between."""
    xs, ys = zip(*points, strict=True)
    return Box(math.floor(min(ys)), math.floor(min(xs)), math.floor(max(ys)) + 1, math.floor(max(xs)) + 1)


def polygon(points: Sequence[Point], picture: Box) -> Bits:
    box = box_around(points) & picture
    if len(points) < 3 or not box:
        return Bits()
    canvas = Image.new("L", box.shape[::-1])
    ImageDraw.Draw(canvas).polygon([(math.floor(x) - box.left, math.floor(y) - box.top) for x, y in points], 1)
    return Bits.of_mask(np.asarray(canvas).view(bool), box)


def curve_through(points: Sequence[Point]) -> list[Point]:
    """A cubic spline whose ends keep their bend, so that three points on a hanging wire follow all of it."""
    knots = np.array([point for point, before in zip(points, [None, *points], strict=False) if point != before])
    if len(knots) < 3:
        return list(points)
    gaps = np.hypot(*np.diff(knots, axis=0).T)
    system, slopes = np.zeros((len(knots), len(knots))), np.diff(knots, axis=0) / gaps[:, None]
    system[0, :2] = system[-1, -2:] = 1, -1
    for row in range(1, len(gaps)):
        system[row, row - 1 : row + 2] = gaps[row - 1], 2 * (gaps[row - 1] + gaps[row]), gaps[row]
    bends = np.linalg.solve(system, np.pad(6 * np.diff(slopes, axis=0), ((1, 1), (0, 0))))
    ahead = np.linspace(0, 1, CURVE_STEPS + 1)[:, None, None]
    behind = 1 - ahead
    sag = ((behind**3 - behind) * bends[:-1] + (ahead**3 - ahead) * bends[1:]) * gaps[:, None] ** 2 / 6
    return [(x, y) for x, y in (behind * knots[:-1] + ahead * knots[1:] + sag).swapaxes(0, 1).reshape(-1, 2).tolist()]


def like_colour(pixels: np.ndarray, colours: Colours, at: Box, view: Box, tolerance: int, touching: bool) -> Bits:
    """What in `view` has the colour of the pixel `at`; or only the patch of it that holds that pixel."""
    near = _distance(pixels[view.slices], colours, as_seen(pixels[at.slices], colours)[0, 0]) <= tolerance
    if touching:
        labels, _ = ndimage.label(near, np.ones((3, 3)))
        near = labels == labels[at.within(view)[:2]]
    return Bits.of_mask(grown(near, COLOUR_FRINGE), view)


def unlike_ground(pixels: np.ndarray, colours: Colours, box: Box, tolerance: int) -> Bits:
    """What in the box stands out from its commonest colour, as lettering does; on halftone, what is bolder."""
    step = 1 + max(box.shape) // 256
    ground = np.median(as_seen(pixels[box.slices][::step, ::step], colours), (0, 1))
    far = _distance(pixels[box.slices], colours, ground) > tolerance
    if _is_screened(far):
        far = _bolder_than_rim(far) | _bolder_than_rim(~far)  # the letters, and their outline
    around = box.grown(COLOUR_FRINGE) & Box.of(pixels)
    return Bits.of_mask(grown(around.within(box).cut(far), COLOUR_FRINGE), around)


def _is_screened(ink: np.ndarray) -> bool:
    """Whether halftone or hatching runs along the box's rim."""
    rim = np.concatenate([ink[0], ink[:, -1], ink[-1, ::-1], ink[::-1, 0]])
    return bool(np.count_nonzero(np.diff(rim)) > max(LEAST_CROSSINGS, len(rim) / COARSEST_SCREEN))


def _bolder_than_rim(ink: np.ndarray) -> np.ndarray:
    depths = ndimage.distance_transform_edt(np.pad(ink, 1))[1:-1, 1:-1]
    rim = np.ones(ink.shape, bool)
    rim[SCREEN_RIM:-SCREEN_RIM, SCREEN_RIM:-SCREEN_RIM] = False
    deepest = np.percentile(depths[rim], 98)
    return grown(depths > 1.2 * deepest + 1, math.ceil(1.5 * deepest) + 2)


def _distance(pixels: np.ndarray, colours: Colours, colour: np.ndarray) -> np.ndarray:
    """In the channel that differs most, from 0 to 255."""

    def measure(strip: np.ndarray) -> np.ndarray:
        gaps = np.abs(as_seen(strip, colours).astype(np.int16) - colour.astype(np.int16))
        return np.asarray(np.maximum.reduce([gaps[..., channel] for channel in range(len(colour))]), np.uint8)

    return in_strips(measure, pixels)
