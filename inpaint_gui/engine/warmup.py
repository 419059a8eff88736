"""Loading the default network and compiling the kernels before the first fill needs them."""

from collections.abc import Sequence

import numpy as np

from inpaint_gui.engine.fill import fill
from inpaint_gui.engine.predictions import RegionPrediction
from inpaint_gui.engine.regions import Region
from inpaint_gui.engine.requests import Progress, Request, part_of


def warm_up_engine(device: str, progress: Progress) -> None:
    """Fill noise twice: from the network's prediction, and from a sharp one, which takes residual transfer."""
    pixels = np.random.default_rng(0).integers(0, 256, (160, 160, 3), np.uint8)
    request = Request(pixels, np.pad(np.ones((48, 48), bool), 56), device=device)

    def predict_from_pixels(_: object, regions: Sequence[Region], *__: object) -> list[RegionPrediction]:
        return [RegionPrediction.from_image(region, region.context.cut(pixels), 2) for region in regions]

    fill(request, part_of(progress, 0, 0.9))
    fill(request, part_of(progress, 0.9, 1), predict=predict_from_pixels)
