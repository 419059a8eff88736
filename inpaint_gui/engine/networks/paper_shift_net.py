"""Shift-Net as published (Yan, Li, Li, Zuo and Shan 2018)."""

from dataclasses import dataclass

import torch
from torch import Tensor, nn

from inpaint_gui.engine.networks.base import Network, Prediction, with_grey_hole
from inpaint_gui.engine.networks.shift import Shift, hole_cells

WIDTH_MULTIPLES = (1, 2, 4, 8, 8, 8, 8, 8)


@dataclass(frozen=True)
class PaperShiftShape:
    width: int = 64
    shift_layer: int = 3  # the paper's l: 3 is 32×32

    def __post_init__(self) -> None:
        if self.width < 1 or not 2 <= self.shift_layer < len(WIDTH_MULTIPLES):
            raise ValueError(f"the width must be positive, and the shift layer from 2 to {len(WIDTH_MULTIPLES) - 1}")


class PaperShiftNet(Network):
    """A 256 px U-Net of eight levels, with the shift connection at one of them."""

    architecture = "shiftnet-paper"
    settings_type = PaperShiftShape
    side, core, depth = 256, 160, 48.0

    def __init__(self, shape: PaperShiftShape) -> None:
        super().__init__(shape)
        widths = [3, *(shape.width * multiple for multiple in WIDTH_MULTIPLES)]
        innermost = len(WIDTH_MULTIPLES)
        self.encoder, self.decoder, self.shift = nn.ModuleList(), nn.ModuleList(), Shift()
        for layer in range(1, innermost + 1):
            outer, inner = widths[layer - 1], widths[layer]
            joined = 1 if layer == innermost else 3 if layer == shape.shift_layer else 2
            self.encoder.append(
                nn.Sequential(
                    nn.LeakyReLU(0.2) if layer > 1 else nn.Identity(),
                    nn.Conv2d(outer, inner, 4, 2, 1),
                    nn.InstanceNorm2d(inner, affine=True) if 1 < layer < innermost else nn.Identity(),
                )
            )
            self.decoder.append(
                nn.Sequential(
                    nn.ConvTranspose2d(joined * inner, outer, 4, 2, 1),
                    *([nn.InstanceNorm2d(outer, affine=True), nn.ReLU()] if layer > 1 else [nn.Tanh()]),
                )
            )

    def forward(self, crop: Tensor, hole: Tensor) -> Prediction:
        *skips, features = self._encode(with_grey_hole(crop, hole), len(self.encoder))
        for layer, encoded in reversed(list(enumerate(skips, start=1))):
            parts = [self.decoder[layer](features), encoded]
            if layer == self.settings.shift_layer:
                decoded, cells = parts[0], hole_cells(hole, encoded.shape[-1])
                parts.append(self.shift(decoded, encoded, cells))
            features = torch.cat(parts, 1)
        return Prediction((self.decoder[0](features).float() + 1) / 2, decoded, cells)

    def intact_features(self, crop: Tensor, hole: Tensor) -> Tensor:
        return self._encode(2 * crop - 1, self.settings.shift_layer)[-1]

    def _encode(self, features: Tensor, layers: int) -> list[Tensor]:
        """Each layer's features as the decoder reads them: rectified."""
        rectified = []
        for stage in list(self.encoder)[:layers]:
            features = stage(features)
            rectified.append(features.relu())
        return rectified
