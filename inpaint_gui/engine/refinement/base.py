"""What every refinement is given and gives back, and the way from sRGB to a picture's own channels."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import torch

from inpaint_gui.colours import Colours, to_unit
from inpaint_gui.engine.predictions import RegionPrediction
from inpaint_gui.engine.regions import BACKDROP, Region
from inpaint_gui.engine.requests import Progress
from inpaint_gui.engine.seams import close_seam, membrane


class Task(NamedTuple):
    seed: int
    device: torch.device
    progress: Progress


class Refined(NamedTuple):
    """Both cover the region's box."""

    values: np.ndarray  # the picture's own channels, as floats from 0 to 1
    correspondences: np.ndarray | None = None


Refinement = Callable[[Region, RegionPrediction, Task], Refined]


def keep_guess(region: Region, prediction: RegionPrediction, task: Task) -> Refined:
    """`none`."""
    return Refined(in_own_channels(region, prediction.pixels))


def in_own_channels(region: Region, rgb: np.ndarray) -> np.ndarray:
    """An sRGB fill of the region's box. What sRGB cannot say (alpha, black ink, wide colours) is filled smoothly."""
    if region.view is region.pixels:
        return rgb
    truth, unknown = to_unit(region.pixels[region.box.slices]), region.unknown[region.box.slices]
    smooth = membrane(truth.copy(), ~unknown, unknown)
    change = own_change(region.colours, smooth, rgb - seen(region.colours, smooth))
    values = close_seam(smooth + change, truth, ~unknown, unknown)
    return values


def seen(colours: Colours, values: np.ndarray) -> np.ndarray:
    """Own channels from 0 to 1, as a region's view shows them."""
    rgb, alpha = colours.to_srgb(values[..., : colours.channels]), colours.alpha(values)
    return rgb if alpha is None else rgb * alpha + BACKDROP / 255 * (1 - alpha)


def own_change(colours: Colours, values: np.ndarray, rgb_change: np.ndarray) -> np.ndarray:
    """What to add to `values` to change their look by `rgb_change`. As a difference, it loses nothing to sRGB."""
    rgb = colours.to_srgb(values[..., : colours.channels])
    change = np.zeros_like(values)
    change[..., : colours.channels] = colours.from_srgb(rgb + rgb_change) - colours.from_srgb(rgb)
    return change
