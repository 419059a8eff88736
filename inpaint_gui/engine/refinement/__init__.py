"""The refinements, in one table."""

from inpaint_gui.engine.refinement.base import Refinement, keep_guess
from inpaint_gui.engine.refinement.neural import refine_with_features
from inpaint_gui.engine.refinement.patch import refine_with_patches

REFINEMENTS: dict[str, Refinement] = {"patch": refine_with_patches, "neural": refine_with_features, "none": keep_guess}
