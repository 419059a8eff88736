"""From the finest level's matches to a fill in the image's native channels. Arrays cover the region's box."""

import numpy as np

from inpaint_gui.colours import to_unit
from inpaint_gui.engine.refinement.config import PatchConfig
from inpaint_gui.engine.refinement.finish import restore_grain
from inpaint_gui.engine.refinement.search import Matches, compute_similarity
from inpaint_gui.engine.refinement.votes import final_vote
from inpaint_gui.engine.regions import Region
from inpaint_gui.engine.seams import close_seam


def render_matches(region: Region, matches: Matches, config: PatchConfig) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the voted float32 values in [0, 1], each pixel's best offset, and the mask of pixels with a vote."""
    has_alpha = region.colours.alpha(region.pixels) is not None
    weights = np.sqrt(compute_similarity(matches))
    values, offsets, voted = final_vote(region.pixels, has_alpha, region.box, matches, weights)
    if config.use_grain:
        values = restore_grain(region, values, offsets, voted)
    return values, offsets, voted


def blend_boundary(region: Region, values: np.ndarray, voted: np.ndarray) -> np.ndarray:
    """Return `values` with their error at the known pixels beside the hole spread smoothly over the hole."""
    box = region.box.slices
    reference = to_unit(region.pixels[box])
    if region.colours.alpha(reference) is not None:  # an error that cannot be seen needs no correction
        reference[..., :-1] += (values - reference)[..., :-1] * (1 - reference[..., -1:])
    return close_seam(values, reference, voted & ~region.unknown[box], region.hole[box])
