"""The last touches to a voted fill: its grain, and its broad tones. Arrays cover the region's box."""

import numpy as np
from scipy import fft, ndimage

from inpaint_gui.box import Box
from inpaint_gui.colours import to_unit
from inpaint_gui.engine.kernels import kernel, over_strips
from inpaint_gui.engine.refinement.base import own_change, seen
from inpaint_gui.engine.refinement.config import PatchConfig
from inpaint_gui.engine.refinement.pyramid import Level
from inpaint_gui.engine.regions import Region
from inpaint_gui.engine.scaling import enlarged

CELL = 8  # grain is measured in squares of this side
MOST_GAIN = 1.8  # more would ring around edges
MOST_RIM_GAIN = 1.25
SHARPENING = 0.22  # of the Laplacian, which about doubles the grain of a photo

STEP_GAP, STEP_DOUBT = 0.3, 30.0  # as below
STEP_REACH = 0.4  # in hole depths: how far a step is spread

TONE_PULL = 0.6  # toward the guess: more is truer on average, and hazier
TONE_BLUR = 0.05  # in hole depths
TONE_GAP = 0.15  # of the full range: about the most that is closed
TONE_DOUBT = 5000.0  # the rim error at which half the pull applies; exact matches, as in flat art, get none


def restore_grain(region: Region, values: np.ndarray, offsets: np.ndarray, voted: np.ndarray) -> np.ndarray:
    """Averaging votes loses grain, and matching favours smooth patches. Sharpen by as much as was lost."""
    sums = np.zeros((*Box.of(values).reduced(CELL).shape, 4), np.float32)
    arguments = (region.pixels, region.sources, *region.box[:2], values, offsets, voted, sums)
    over_strips(_measure_grain, len(sums), 20 * CELL * values.shape[1], *arguments)
    sums[..., 1] *= np.iinfo(region.pixels.dtype).max
    rim, rim_sources = sums[..., 2:].sum((0, 1)) + 1
    wanted, present = np.moveaxis(ndimage.gaussian_filter(sums[..., :2], (0.6, 0.6, 0)) + 1, 2, 0)
    gain = (wanted / present * np.clip(rim / rim_sources, 1, MOST_RIM_GAIN)).clip(1, MOST_GAIN)
    sharpened = values.copy()
    over_strips(_sharpen, len(values), 8 * values.shape[1], values, voted, SHARPENING * (gain - 1), sharpened)
    return sharpened


def tone_change(
    region: Region,
    level: Level,
    values: np.ndarray,
    offsets: np.ndarray,
    guess: np.ndarray,
    rim_error: float,
    config: PatchConfig,
) -> np.ndarray:
    """What to add to mend the broad tones. It is worked out on a reduced `level`."""
    factor, box = level.factor, region.box.reduced(level.factor)
    grid, hole = np.indices(box.shape) + np.reshape(box[:2], (2, 1, 1)), level.coverage[box.slices] > 0
    middles = grid * factor + factor // 2 - np.reshape(region.box[:2], (2, 1, 1))
    moves = np.rint(np.moveaxis(_at(offsets, middles), 2, 0) / factor).astype(int) * hole
    few = _at(values, middles)
    change = np.zeros((*box.shape, 3), np.float32)
    if config.use_tone_steps:
        change += _without_steps(level, grid, moves) * (rim_error / (rim_error + STEP_DOUBT))

    # The guess judges light and shade better than patches do.
    gap = (_at(guess, middles) - seen(region.colours, few) - change) * _at(region.hole[region.box.slices], middles)[
        ..., None
    ]
    blur = max(TONE_BLUR * level.depth, 2 / factor)
    gap = _up_to(ndimage.gaussian_filter(gap, (blur, blur, 0), truncate=2.5), TONE_GAP)
    if config.use_tone_prior:
        change += gap * (TONE_PULL * rim_error / (rim_error + TONE_DOUBT))
    return enlarged(own_change(region.colours, few, change), factor, region.box.within(box.enlarged(factor)))


def _without_steps(level: Level, grid: np.ndarray, moves: np.ndarray) -> np.ndarray:
    """What spreads out the steps of tone where pieces from different places meet.

    A screened Poisson equation asks for the slopes that the sources have (Pérez et al. 2003).
    """
    tones = ndimage.uniform_filter(to_unit(level.pixels[..., :3]), (3, 3, 1))
    own = _at(tones, grid + moves)
    divergence = np.zeros_like(own)
    for one, other in ((np.s_[:-1, :], np.s_[1:, :]), (np.s_[:, :-1], np.s_[:, 1:])):
        ahead, behind = _at(tones, grid[:, *other] + moves[:, *one]), _at(tones, grid[:, *one] + moves[:, *other])
        step = _up_to((own[other] - ahead + behind - own[one]) / 2, STEP_GAP)
        divergence[one] += step
        divergence[other] -= step
    down, across = (2 - 2 * np.cos(np.pi * np.arange(length) / length, dtype=np.float32) for length in own.shape[:2])
    stiffness = down[:, None, None] + across[:, None] + np.float32(STEP_REACH * level.depth) ** -2
    return np.asarray(fft.idctn(fft.dctn(divergence, axes=(0, 1)) / stiffness, axes=(0, 1)))


def _up_to(gaps: np.ndarray, most: float) -> np.ndarray:
    """A larger gap is a difference of structure, and closing it would leave a smudge."""
    return np.asarray(gaps / (1 + np.einsum("yxc,yxc->yx", gaps, gaps)[..., None] / (3 * most**2)))


def _at(planes: np.ndarray, places: np.ndarray) -> np.ndarray:
    return np.asarray(planes[places[0].clip(0, len(planes) - 1), places[1].clip(0, planes.shape[1] - 1)])


@kernel
def _laplacian(planes: np.ndarray, y: int, x: int, channel: int) -> np.float32:
    upright = np.float32(planes[y - 1, x, channel]) + np.float32(planes[y + 1, x, channel])
    level = np.float32(planes[y, x - 1, channel]) + np.float32(planes[y, x + 1, channel])
    return np.float32(4) * np.float32(planes[y, x, channel]) - upright - level


@kernel
def _surrounded(mask: np.ndarray, y: int, x: int) -> bool:
    inside = 0 < y < mask.shape[0] - 1 and 0 < x < mask.shape[1] - 1
    return bool(inside and mask[y, x] & mask[y - 1, x] & mask[y + 1, x] & mask[y, x - 1] & mask[y, x + 1])


@kernel
def _measure_grain(
    first: int,
    end: int,
    pixels: np.ndarray,
    sources: np.ndarray,
    top: int,
    left: int,
    values: np.ndarray,
    offsets: np.ndarray,
    voted: np.ndarray,
    sums: np.ndarray,
) -> None:
    """For each cell: the grain of the sources and of the votes; then, on known pixels, their own and their sources'."""
    height, width, channels = values.shape
    for y in range(first * CELL, min(end * CELL, height)):
        for x in range(y % 2, width, 2):
            source_y, source_x = top + y + offsets[y, x, 0], left + x + offsets[y, x, 1]
            if _surrounded(voted, y, x) and _surrounded(sources, source_y, source_x):
                known = _surrounded(sources, top + y, left + x)
                for channel in range(channels):
                    source_grain = abs(_laplacian(pixels, source_y, source_x, channel))
                    sums[y // CELL, x // CELL, 0] += source_grain
                    sums[y // CELL, x // CELL, 1] += abs(_laplacian(values, y, x, channel))
                    if known:
                        sums[y // CELL, x // CELL, 2] += abs(_laplacian(pixels, top + y, left + x, channel))
                        sums[y // CELL, x // CELL, 3] += source_grain


@kernel
def _sharpen(first: int, end: int, values: np.ndarray, voted: np.ndarray, amounts: np.ndarray, out: np.ndarray) -> None:
    for y in range(first, end):
        for x in range(values.shape[1]):
            if _surrounded(voted, y, x):
                for channel in range(values.shape[2]):
                    out[y, x, channel] += amounts[y // CELL, x // CELL] * _laplacian(values, y, x, channel)
