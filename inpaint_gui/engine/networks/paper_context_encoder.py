"""The structural context encoder as published (Vo, Duong and Pérez 2018)."""

from dataclasses import dataclass
from itertools import pairwise

import torch
from torch import Tensor, nn

from inpaint_gui.engine.networks.base import Network, Prediction, centre, with_grey_hole
from inpaint_gui.engine.networks.smooth import blur_inward

HIDDEN_SIDE = 56
PREDICTED_SIDE = 64


@dataclass(frozen=True)
class PaperEncoderShape:
    width: int = 64
    bottleneck: int = 2000

    def __post_init__(self) -> None:
        if min(self.width, self.bottleneck) < 1:
            raise ValueError("the width and the bottleneck must be positive")


class PaperContextEncoder(Network):
    """Hides the central 56 px of a 128 px crop, and predicts the central 64."""

    architecture = "ce-paper"
    settings_type = PaperEncoderShape
    side, core, depth = 128, HIDDEN_SIDE, HIDDEN_SIDE / 2

    def __init__(self, shape: PaperEncoderShape) -> None:
        super().__init__(shape)
        widths = [shape.width * multiple for multiple in (1, 1, 2, 4, 8)]
        self.encoder = nn.Sequential()
        for before, after in pairwise([3, *widths]):
            self.encoder += nn.Sequential(nn.Conv2d(before, after, 4, 2, 1), nn.ReLU())
        flat = widths[-1] * 4 * 4
        self.bottleneck = nn.Sequential(nn.Flatten(), nn.Linear(flat, shape.bottleneck), nn.ReLU())
        self.decoder = nn.Sequential(nn.Linear(shape.bottleneck, flat), nn.Unflatten(1, (widths[-1], 4, 4)))
        for before, after in pairwise([*widths[:0:-1], 3]):
            self.decoder += nn.Sequential(nn.ReLU(), nn.Upsample(scale_factor=2), nn.Conv2d(before, after, 3, 1, 1))
        for layer in list(self.modules())[:-1]:
            if isinstance(layer, nn.Conv2d | nn.Linear):
                nn.init.kaiming_normal_(layer.weight)  # with no norm layers, torch's default lets the signal die out

    def forward(self, crop: Tensor, hole: Tensor) -> Prediction:
        """CE Eq. 1. It knows one hole, the centre square: what is unknown outside that is blurred over."""
        square = torch.zeros_like(hole)
        centre(square, HIDDEN_SIDE).fill_(1)
        code = self.bottleneck(self.encoder(with_grey_hole(blur_inward(crop, hole), square)))
        return Prediction((self.decoder(code).float().tanh() + 1) / 2)

    def guess(self, crop: Tensor, hole: Tensor) -> Tensor:
        filled = blur_inward(crop, hole)
        centre(filled, HIDDEN_SIDE).copy_(centre(self(crop, hole).pixels, HIDDEN_SIDE))
        return torch.where(hole > 0, filled, crop)

    def trust(self) -> Tensor:
        weights = super().trust() * 1e-4
        centre(weights, HIDDEN_SIDE).mul_(1e4)
        return weights
