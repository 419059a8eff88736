"""Colours blurred inward: the baseline that a network must beat, and the bundled networks' input."""

from functools import cache
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional

from inpaint_gui.engine.devices import CPU
from inpaint_gui.engine.networks.base import Network, NoSettings, Prediction

SPREAD_FLOOR = 0.02  # keeps the noise of a nearly flat crop from being blown up into structure


def blur_inward(crop: Tensor, hole: Tensor) -> Tensor:
    """Fill the hole from ever coarser averages of the known pixels."""
    with torch.autocast("cuda" if crop.is_cuda else "cpu", enabled=False):  # half precision would band a sky
        return _push_pull(torch.where(hole > 0, 0, crop).contiguous(), 1 - hole)


def _push_pull(weighted: Tensor, weight: Tensor) -> Tensor:
    own = weighted / weight.clamp_min(1e-8)
    if weight.shape[-1] == 1:
        return own
    trust = (2 * weight).clamp_max(1)
    halving, doubling = _resamplers(weight.shape[-1], weight.device)
    coarse = halving @ (torch.cat([own * trust, trust], 1) @ halving.T)
    return torch.lerp(doubling @ _push_pull(coarse[:, :-1], coarse[:, -1:]) @ doubling.T, own, trust)


@cache
@torch.inference_mode(False)  # training may use them after a fill has made them
def _resamplers(side: int, device: torch.device) -> tuple[Tensor, Tensor]:
    """Matrices that halve and double an axis. On planes this small they beat torch's own resampling."""
    padded = functional.pad(torch.eye(side, dtype=torch.float32, device=CPU)[:, None], (1, 1), "replicate")
    halving = functional.conv1d(padded, torch.tensor([[[1, 3, 3, 1]]], dtype=torch.float32, device=CPU) / 8, stride=2)
    doubling = functional.interpolate(
        torch.eye(side // 2, dtype=torch.float32, device=CPU)[:, None], side, mode="linear"
    )
    return halving[:, 0].T.to(device), doubling[:, 0].T.to(device)


class Sketch(NamedTuple):
    """A crop's smooth fill with its own mean and spread, so that a network sees shapes and not exposure."""

    smooth: Tensor
    mean: Tensor
    spread: Tensor

    @classmethod
    def of(cls, crop: Tensor, hole: Tensor) -> Sketch:
        smooth = blur_inward(crop, hole)
        mean = smooth.mean((2, 3), keepdim=True)
        return cls(smooth, mean, (smooth - mean).square().mean((1, 2, 3), keepdim=True).sqrt())

    def planes(self, pixels: Tensor, hole: Tensor) -> Tensor:
        """The four input planes: normalised colours, and the hole."""
        planes = torch.cat([(pixels - self.mean) / (self.spread + SPREAD_FLOOR), hole], 1)
        return planes.contiguous(memory_format=torch.channels_last)

    def corrected(self, residual: Tensor) -> Tensor:
        """A flat crop has no spread, so it stays exactly flat."""
        return self.smooth + residual * self.spread


class Smooth(Network):
    """The model with no weights."""

    architecture = "smooth"
    side, core, depth = 64, 40, 11.0

    def __init__(self) -> None:
        super().__init__(NoSettings())

    def forward(self, crop: Tensor, hole: Tensor) -> Prediction:
        return Prediction(blur_inward(crop, hole))
