"""`patch`: the image's own pixels supply what the prediction lacks. Measurements of the region choose how."""

import numpy as np
from scipy import ndimage

from inpaint_gui.engine.predictions import RegionPrediction
from inpaint_gui.engine.refinement.base import Refined, Task, keep_guess
from inpaint_gui.engine.refinement.config import DEFAULT_PATCH_CONFIG, PatchConfig
from inpaint_gui.engine.refinement.flat import is_flat_art, redraw
from inpaint_gui.engine.refinement.repeats import Repeats, find_repeats
from inpaint_gui.engine.refinement.residual import transfer_residual
from inpaint_gui.engine.refinement.whole_patches import synthesize_whole_patches
from inpaint_gui.engine.regions import Region

# On the tuning photos, a reduced ground truth has a median sharpness near 1, and the 64 px networks one near 0.05.
MIN_SHARPNESS = 0.4
FINE_DETAIL_FLOOR = 0.002  # of a Laplacian of values in [0, 1]: rounding noise counts as no detail
COARSE_DETAIL_FLOOR = 0.0005


def refine_with_patches(
    region: Region, prediction: RegionPrediction, task: Task, config: PatchConfig = DEFAULT_PATCH_CONFIG
) -> Refined:
    pixels = prediction.pixels
    repeats = find_repeats(region, pixels) if config.use_repeats else Repeats.from_prediction(pixels)
    is_flat = is_flat_art(region)
    # A nonzero seed is requested because the first fill was wrong, and this stage would draw the same one again.
    may_redraw = config.use_flat_color and is_flat and not task.seed and not repeats.are_exact
    if may_redraw and (drawn := redraw(region, pixels)) is not None:
        return Refined(drawn)
    # Residual transfer takes only fine detail from the sources, and adds colors that flat art or a palette lacks.
    needs_whole_patches = is_flat or repeats.are_exact or region.has_preferred_sources or bool(region.colours.palette)
    if config.use_residual_transfer and not needs_whole_patches and measure_sharpness(prediction) >= MIN_SHARPNESS:
        refined = transfer_residual(region, prediction, repeats, task, config)
    else:
        refined = synthesize_whole_patches(region, repeats, task, config)
    return refined or keep_guess(region, prediction, task)


def measure_sharpness(prediction: RegionPrediction) -> float:
    """Return 1 if the predicted cells are as sharp as the known cells around them, and near 0 for a blur.

    It combines two ratios between them: of the finest detail, and of the finest detail over the next octave. The
    first alone would take a blurred edge in flat art for sharp. It is 0 if either set of cells has no interior.
    """
    is_predicted = ndimage.binary_erosion(prediction.predicted_mask, border_value=1)
    is_known = ndimage.binary_erosion(~prediction.predicted_mask, border_value=1)
    if not is_predicted.any() or not is_known.any():
        return 0.0
    laplacian = ndimage.laplace(prediction.cells.mean(2))
    fine = np.abs(laplacian) + FINE_DETAIL_FLOOR
    coarse = np.abs(ndimage.gaussian_filter(laplacian, 1)) + COARSE_DETAIL_FLOOR
    fine_ratio = fine[is_predicted].mean() / fine[is_known].mean()
    coarse_ratio = coarse[is_predicted].mean() / coarse[is_known].mean()
    return float(min(fine_ratio, 1) * min(fine_ratio / coarse_ratio, 1) ** 2)
