"""Pictures of what a Shift-Net's features hold, as in the paper's Fig. 3."""

import torch
from torch import Tensor

from inpaint_gui.engine.networks.base import Network
from inpaint_gui.engine.networks.smooth import blur_inward
from inpaint_gui.engine.refinement.energy import total_variation

SMOOTHNESS = 30.0  # without it, the pixels that the encoder cannot tell apart are noise


def inversion_loss(features: Tensor, wanted: Tensor, cells: Tensor) -> Tensor:
    """Shift-Net Eqs. 2 and 3, where `wanted` is the intact picture's encoder features, or the decoder's."""
    return ((features - wanted).square() * cells).sum()


@torch.enable_grad()
def picture_of_features(network: Network, crop: Tensor, hole: Tensor, wanted: Tensor, steps: int = 200) -> Tensor:
    """The crop, with its hole painted so that the encoder sees `wanted` there."""
    with torch.no_grad():
        cells = network(crop, hole).hole_cells
    assert cells is not None, "only a Shift-Net has these features"
    paint = blur_inward(crop, hole).requires_grad_()
    size = inversion_loss(torch.zeros_like(wanted), wanted.detach(), cells)
    optimiser = torch.optim.Adam([paint], lr=0.03)
    for _ in range(steps):
        optimiser.zero_grad()
        picture = torch.where(hole > 0, paint, crop)
        miss = inversion_loss(network.intact_features(picture, hole), wanted.detach(), cells) / size
        (miss + SMOOTHNESS * total_variation(picture, hole)).backward(inputs=[paint])
        optimiser.step()
    return torch.where(hole > 0, paint.detach().clamp(0, 1), crop)
