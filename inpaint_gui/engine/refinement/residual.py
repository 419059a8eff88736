"""Residual transfer (after Yi et al. 2020): keep a sharp prediction, and add the finer band from matched patches."""

import math
from typing import NamedTuple

import numpy as np
from scipy import ndimage

from inpaint_gui.box import Box
from inpaint_gui.colours import from_unit, to_unit
from inpaint_gui.engine.predictions import RegionPrediction
from inpaint_gui.engine.refinement.base import Refined, Task, own_change, seen
from inpaint_gui.engine.refinement.config import PatchConfig
from inpaint_gui.engine.refinement.pyramid import Level, build_pyramid
from inpaint_gui.engine.refinement.rendering import blend_boundary, render_matches
from inpaint_gui.engine.refinement.repeats import Repeats
from inpaint_gui.engine.refinement.search import ANYWHERE, Matches, compute_similarity, inherit, lay_grid, mend, search
from inpaint_gui.engine.refinement.votes import vote
from inpaint_gui.engine.regions import Region
from inpaint_gui.engine.requests import Progress, part_of
from inpaint_gui.engine.scaling import downsample_area, upsample_bicubic
from inpaint_gui.engine.seams import close_seam, membrane


class LevelConfig(NamedTuple):
    stride: int  # between patches
    iteration_count: int  # of voting and searching
    search_radius: int


# By the largest area of the level's box, in pixels. A wide search lets a level leave a match that was only the best
# for a larger patch. The levels of a large hole mostly inherit, since each one takes four times as long as the last.
LEVEL_CONFIGS = frozendict(
    {
        300**2: LevelConfig(stride=3, iteration_count=4, search_radius=ANYWHERE),
        600**2: LevelConfig(stride=3, iteration_count=2, search_radius=32),
        math.inf: LevelConfig(stride=4, iteration_count=1, search_radius=2),
    }
)
INITIAL_SEARCH_COUNT = 4  # against the prediction itself
MIN_VALID_PATCHES_PER_PIXEL = 0.25  # of the hole, below which a level offers too little choice
FULL_DETAIL_CONTRAST_RATIO = 0.8  # of the prediction's contrast over the patches', from which all their detail is kept
MAX_ATTENUATION = 0.7
CONTRAST_FLOOR = 0.003  # about one 8-bit level: grain in a smooth area is never attenuated


def transfer_residual(
    region: Region, prediction: RegionPrediction, repeats: Repeats, task: Task, config: PatchConfig
) -> Refined | None:
    """Return `patches + upsample(prediction - downsample(patches))`, or None if no whole patch can be copied.

    The search starts at the prediction's resolution. Each finer level matches against that sum, so edges sharpen.
    Where `repeats` is certain, the image's own pattern replaces the prediction.
    """
    prediction = _mix_repeats(region, prediction, repeats)
    max_radius = 2 * region.depth / prediction.grid.scale * (1 - 1e-6)  # no level is coarser than a cell
    levels = build_pyramid(region, prediction.pixels, max_radius, MIN_VALID_PATCHES_PER_PIXEL)
    if not levels:
        return None
    rng = np.random.default_rng(task.seed)
    matches = None
    for index, level in enumerate(reversed(levels)):
        progress = part_of(task.progress, index / len(levels), (index + 1) / len(levels))
        matches = _match_level(level, matches, prediction, repeats.steps_at(level.factor), rng, progress)
    assert matches
    values, offsets, voted = render_matches(region, matches, config)
    values = blend_boundary(region, values, voted)
    correction = _compute_correction(region, prediction, values)
    correction *= 1 - repeats.certainty[..., None]
    values += correction
    return Refined(values, offsets)


def _mix_repeats(region: Region, prediction: RegionPrediction, repeats: Repeats) -> RegionPrediction:
    change = repeats.guess - prediction.pixels
    change *= repeats.certainty[..., None]
    grid = prediction.grid.convert_to_local_coordinates(region.box)
    cell_change, _ = downsample_area(change, np.zeros(region.box.shape, bool), grid)
    return prediction._replace(pixels=prediction.pixels + change, cells=prediction.cells + cell_change)


def _match_level(
    level: Level,
    coarse_matches: Matches | None,
    prediction: RegionPrediction,
    steps: np.ndarray,
    rng: np.random.Generator,
    progress: Progress,
) -> Matches:
    config = next(config for max_area, config in LEVEL_CONFIGS.items() if level.box.area <= max_area)
    if coarse_matches is None:
        config = LevelConfig(stride=config.stride - 1, iteration_count=1, search_radius=ANYWHERE)
    level.pixels[..., 3] = 0  # the texture channel would hold on to the grain of a wrong match
    matches = lay_grid(level, config.stride)
    if coarse_matches is not None:
        inherit(matches, coarse_matches)
    mend(level, matches)
    iterations = range(-INITIAL_SEARCH_COUNT if coarse_matches is None else 0, config.iteration_count)
    for index, iteration in enumerate(iterations):
        progress(index / len(iterations))
        if iteration >= 0:
            _update_hole(level, matches, prediction)
        offered_steps = steps if index == 0 else steps[:0]
        search(level, matches, offered_steps, config.search_radius, 0j, int(rng.integers(2**62)), iteration % 2 == 1)
    return matches


def _update_hole(level: Level, matches: Matches, prediction: RegionPrediction) -> None:
    """Rewrite the level's hole as the vote of `matches`, with the prediction as its low band."""
    no_prior = np.zeros(level.box.shape, np.float32)
    vote(level, matches, compute_similarity(matches), level.box.cut(level.pixels), no_prior)
    colors = level.pixels[level.box.slices][..., :3]
    values = to_unit(colors)
    grid = prediction.grid.convert_to_local_coordinates(level.box, level.factor)
    means, coverage = downsample_area(values, np.zeros(level.box.shape, bool), grid)
    difference = (prediction.cells - means) * (prediction.predicted_mask & (coverage > 0))[..., None]
    values += upsample_bicubic(difference, grid, Box.of(values))
    np.copyto(colors, from_unit(values, np.uint8), where=level.coverage[level.box.slices][..., None] > 0)


def _compute_correction(region: Region, prediction: RegionPrediction, values: np.ndarray) -> np.ndarray:
    """Return what gives `values`, the native channels over the region's box, the prediction's low band.

    It also attenuates their detail where the patches have far more contrast than the prediction, and so are foreign.
    As a difference it keeps what 8-bit sRGB lacks: the low bits, a wide gamut, alpha and black ink.
    """
    hole = region.hole[region.box.slices]
    composite = np.where(hole[..., None], values, to_unit(region.pixels[region.box.slices]))
    grid = prediction.grid.convert_to_local_coordinates(region.box)
    means, coverage = downsample_area(composite, region.unknown[region.box.slices] & ~hole, grid)
    membrane(means, coverage > 0, coverage == 0)
    patch_cells = seen(region.colours, means)
    difference = prediction.cells - patch_cells
    is_predicted = prediction.predicted_mask & (coverage > 0)
    if region.view is not region.pixels:  # in known cells, the difference is the error of the 8-bit view
        is_known = ~prediction.predicted_mask & (coverage > 0.999)
        difference = close_seam(difference, np.zeros_like(difference), is_known, is_predicted)
    difference *= is_predicted[..., None]
    box = Box.of(values)
    correction = upsample_bicubic(own_change(region.colours, means, difference), grid, box)
    contrast_ratio = _measure_contrast(prediction.cells) / _measure_contrast(patch_cells)
    attenuation = (1 - contrast_ratio / FULL_DETAIL_CONTRAST_RATIO).clip(0, MAX_ATTENUATION) * is_predicted
    detail = values - upsample_bicubic(means, grid, box)
    detail *= upsample_bicubic(attenuation[..., None], grid, box)
    correction -= detail
    return correction


def _measure_contrast(cells: np.ndarray) -> np.ndarray:
    """Return the local root mean square of the finest octave of the h×w×3 `cells`."""
    gray = cells.mean(2)
    octave = gray - ndimage.gaussian_filter(gray, 1)
    return np.sqrt(ndimage.gaussian_filter(np.square(octave), 1.5) + CONTRAST_FLOOR**2)
