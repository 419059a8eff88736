"""Flat art is redrawn, since patches cannot make a corner or an arc that the picture does not already show.

The outlines that run into the hole cut it into cells. A cell has the colour that it has outside the hole, and the
network decides for those that lie wholly inside.
"""

import numpy as np
from scipy import ndimage

from inpaint_gui.box import Box
from inpaint_gui.colours import to_unit
from inpaint_gui.engine.refinement.outlines import MIXED, UNKNOWN, Outline, find_outlines
from inpaint_gui.engine.regions import Region

LEAST_FLAT_SHARE = 0.5  # of the pixels near the hole, that equal their neighbours
MOST_COLOURS = 8
REACH = 1.5  # in hole depths: how far outside the hole an outline is followed
RING = 6
BLEND = 3.5  # pixels each side of an outline that resampling may have touched
MOST_STRAYS = 2  # pixels of the ring that the drawing may get wrong; a hairline that it missed has more
OUTLINE_COST = 0.05  # for each pixel of outline and of hole depth, against one pixel that the guess has otherwise
SAMPLES = (np.indices((4, 4)).reshape(2, -1) + 0.5) / 4 - 0.5  # within a pixel, to anti-alias


def is_flat_art(region: Region) -> bool:
    """Return whether most known pixels of the region's box equal their neighbors exactly."""
    step = 1 + max(region.box.shape) // 64
    pixels = region.pixels[region.box.slices][::step]
    sources = region.sources[region.box.slices][::step]
    return bool(sources.any() and _is_flat(pixels, sources, axes=[1]).sum() >= LEAST_FLAT_SHARE * sources.sum())


def redraw(region: Region, guess: np.ndarray) -> np.ndarray | None:
    """The region's box in its own channels, or None unless a few lines and arcs explain all that borders the hole."""
    window = region.box.grown(round(REACH * region.depth)) & Box.of(region.hole)
    pixels, known, hole = (window.cut(planes) for planes in (region.pixels, ~region.unknown, region.hole))
    ring = ndimage.maximum_filter(hole, 2 * RING + 1) & known
    labels, places = _labelled(pixels, known, _is_flat(pixels, region.sources[window.slices], axes=[0, 1]))
    if not (ring.any() and places) or (outlines := find_outlines(labels, pixels, ring)) is None:
        return None

    palette, seen = (
        np.array([to_unit(planes[window.slices][at]) for at in places]) for planes in (region.pixels, region.view)
    )
    inner = region.box.within(window)
    labels, ring, hole = (planes[inner.slices] for planes in (labels, ring, hole))
    y, x = np.ogrid[inner.slices]
    codes, nearest = _cells(outlines, y.astype(np.float32), x.astype(np.float32))
    present = np.flatnonzero(np.bincount(codes[hole | ring]))
    cells, colours = np.zeros(2 ** len(outlines), np.int32), np.full(2 ** len(outlines), MIXED)
    cells[present] = np.arange(len(present))
    colours[present] = _colours_of_cells(cells[codes], np.where(ring, labels, MIXED), hole, guess, seen, region.depth)
    drawn, clear = colours[codes], ring & (nearest > np.where(labels == MIXED, BLEND, 1))
    if np.count_nonzero(drawn[clear] != labels[clear]) > MOST_STRAYS or not clear.any():
        return None

    values = np.where(hole[..., None], palette[drawn], to_unit(pixels[inner.slices]))
    rows, columns = np.nonzero((nearest <= BLEND) & (hole | ring))
    if (labels[ring] == MIXED).any():
        values[rows, columns] = _blended(
            outlines, colours, palette, y[rows, 0], x[0, columns], values[rows, columns], hole[rows, columns]
        )
    return np.asarray(values)


def _blended(
    outlines: list[Outline],
    colours: np.ndarray,
    palette: np.ndarray,
    y: np.ndarray,
    x: np.ndarray,
    values: np.ndarray,
    in_hole: np.ndarray,
) -> np.ndarray:
    """Pixels near outlines. Each blends as its outline does outside the hole, and a corner is anti-aliased."""
    codes = _cells(outlines, y, x)[0]
    own, samples = colours[codes], colours[_cells(outlines, y[:, None] + SAMPLES[0], x[:, None] + SAMPLES[1])[0]]
    blended = palette[np.where(samples == MIXED, own[:, None], samples)].mean(1)
    distances = np.array([outline.distance(y, x) for outline in outlines])
    beyond = colours[codes ^ 2 ** np.arange(len(outlines))[::-1, None]]
    shows = (np.abs(distances) <= BLEND) & (beyond != own) & (beyond != MIXED)
    for distance, other, alone in zip(distances, beyond, shows & (shows.sum(0) == 1), strict=True):
        sides = np.where(distance > 0, MOST_COLOURS * own + other, MOST_COLOURS * other + own)
        for pair in np.unique(sides[alone & in_hole]):
            along = alone & (sides == pair)
            known = np.flatnonzero(along & ~in_hole)
            if len(known) and np.ptp(distance[known]) > BLEND:
                known = known[distance[known].argsort()]
                blended[along] = np.transpose(
                    [np.interp(distance[along], distance[known], one) for one in values[known].T]
                )
    return np.asarray(blended)


def _is_flat(pixels: np.ndarray, sources: np.ndarray, axes: list[int]) -> np.ndarray:
    """Where a pixel equals its neighbours. Those along one axis alone are equal on a blended outline too."""
    flat = sources.copy()
    for axis in axes:
        same = _equal(pixels, np.roll(pixels, 1, axis)) | ~np.roll(sources, 1, axis)
        flat &= same & np.roll(same, -1, axis)
    return flat


def _equal(pixels: np.ndarray, others: np.ndarray) -> np.ndarray:
    return np.asarray(
        np.logical_and.reduce([pixels[..., channel] == others[..., channel] for channel in range(pixels.shape[2])])
    )


def _labelled(pixels: np.ndarray, known: np.ndarray, flat: np.ndarray) -> tuple[np.ndarray, list[tuple[int, int]]]:
    """Each pixel's flat colour, and a place that has each. There are none if there would be too many."""
    labels, places = np.where(known, np.int16(MIXED), np.int16(UNKNOWN)), list[tuple[int, int]]()
    while flat.any():
        if len(places) == MOST_COLOURS:
            return labels, []
        same = _equal(pixels, pixels[place := divmod(int(flat.argmax()), flat.shape[1])]) & known
        labels[same], flat = len(places), flat & ~same
        places.append(place)
    return labels, places


def _cells(outlines: list[Outline], y: np.ndarray, x: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each place's side of every outline, as bits; and its distance from the nearest."""
    shape = np.broadcast_shapes(y.shape, x.shape)
    codes, nearest = np.zeros(shape, np.int32), np.full(shape, np.inf, np.float32)
    for outline in outlines:
        distance = outline.distance(y, x)
        codes, nearest = 2 * codes + (distance > 0), np.minimum(nearest, np.abs(distance))
    return codes, nearest


def _colours_of_cells(
    cells: np.ndarray, labels: np.ndarray, hole: np.ndarray, guess: np.ndarray, seen: np.ndarray, depth: float
) -> np.ndarray:
    """`labels` are the ring's, and `seen` the flat colours as the guess would show them."""
    count = int(cells.max()) + 1
    support = np.zeros((count, len(seen)))
    np.add.at(support, (cells[labels >= 0], labels[labels >= 0]), depth**2)
    step = 1 + int(depth) // 32
    inside = hole[::step, ::step]
    nearest = np.square(guess[::step, ::step][inside][:, None] - seen).sum(2).argmin(1)
    np.add.at(support, (cells[::step, ::step][inside], nearest), step**2)
    borders = np.zeros((count, count))
    for one, other in ((np.s_[1:], np.s_[:-1]), (np.s_[:, 1:], np.s_[:, :-1])):
        meeting = (cells[one] != cells[other]) & hole[one] & hole[other]
        np.add.at(borders, (cells[one][meeting], cells[other][meeting]), OUTLINE_COST * depth)
    borders, choice = borders + borders.T, support.argmax(1)
    for cell in np.tile(np.arange(count), 3):
        choice[cell] = (support[cell] + np.bincount(choice, borders[cell], len(seen))).argmax()
    return np.asarray(choice)
