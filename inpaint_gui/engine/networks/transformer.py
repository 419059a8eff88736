"""The 256 px Shift-Net and context encoder: a convolutional encoder and decoder around a transformer bottleneck.

Crops are B×3×H×W sRGB in [0, 1], and holes are B×1×H×W, 1 where unknown. H and W are any multiples of `STRIDE`.
"""

from dataclasses import dataclass
from itertools import pairwise
from typing import ClassVar, NamedTuple, Self, override

import torch
from torch import Tensor, nn
from torch.nn import functional

from inpaint_gui.box import Box
from inpaint_gui.engine.networks.base import Network, Prediction
from inpaint_gui.engine.networks.transformer_layers import (
    HEAD_DIM,
    ROTARY_DIM,
    ResidualBlock,
    SoftShift,
    TransformerBlock,
    Upsample,
    scale_initial_weights,
)

STRIDE = 16  # of the bottleneck, in pixels
STD_FLOOR = 0.02  # keeps the noise of a nearly flat crop from being amplified
MAX_SIDE_PX = 512
MAX_BOTTLENECK_BLOCK_COUNT = 64


@dataclass(frozen=True)
class TransformerConfig:
    side: int = 256  # of the square crops that it is trained on
    widths: tuple[int, ...] = (64, 128, 256, 384)  # at strides 2, 4, 8 and 16
    bottleneck_blocks: int = 6

    def __post_init__(self) -> None:
        if not 0 < self.side <= MAX_SIDE_PX or self.side % STRIDE:
            raise ValueError(f"side must be a multiple of {STRIDE} up to {MAX_SIDE_PX}, got {self.side}")
        if len(self.widths) != 4 or self.widths[0] < 1 or min(self.widths[1:]) <= ROTARY_DIM:
            raise ValueError(f"widths must be 4 positive numbers, the last 3 above {ROTARY_DIM}, got {self.widths}")
        if self.widths[-1] % HEAD_DIM:
            raise ValueError(f"the last of widths must be a multiple of {HEAD_DIM}, got {self.widths[-1]}")
        if not 0 <= self.bottleneck_blocks <= MAX_BOTTLENECK_BLOCK_COUNT:
            limit = MAX_BOTTLENECK_BLOCK_COUNT
            raise ValueError(f"bottleneck_blocks must be between 0 and {limit}, got {self.bottleneck_blocks}")


def fill_push_pull(crop: Tensor, hole: Tensor) -> Tensor:
    """Return `crop` with `hole` filled from ever coarser averages of the known pixels."""
    weight = 1 - hole
    weighted = (crop * weight).contiguous()  # the layout decides the order of sums, and so their rounding
    levels = []
    while max(weight.shape[2:]) > 1:
        color = weighted / weight.clamp_min(1e-8)
        confidence = (2 * weight).clamp_max(1)
        levels.append((color, confidence))
        weighted = functional.avg_pool2d(color * confidence, 2, ceil_mode=True)
        weight = functional.avg_pool2d(confidence, 2, ceil_mode=True)
    filled = weighted / weight.clamp_min(1e-8)
    for color, confidence in reversed(levels):
        filled = torch.lerp(functional.interpolate(filled, color.shape[2:], mode="bilinear"), color, confidence)
    return filled


class NormalizedInput(NamedTuple):
    """A crop's push-pull fill, with its mean color and its standard deviation."""

    smooth: Tensor
    mean: Tensor
    std: Tensor

    @classmethod
    def from_crop(cls, crop: Tensor, hole: Tensor) -> Self:
        smooth = fill_push_pull(crop, hole)
        mean = smooth.mean((2, 3), keepdim=True)
        return cls(smooth, mean, (smooth - mean).square().mean((1, 2, 3), keepdim=True).sqrt())

    def stack_channels(self, pixels: Tensor, hole: Tensor) -> Tensor:
        """Return the 8 input channels: normalized colors, absolute colors, the hole, and 1, which marks the padding."""
        channels = [(pixels - self.mean) / (self.std + STD_FLOOR), 2 * pixels - 1, 2 * hole - 1, torch.ones_like(hole)]
        return torch.cat(channels, 1).contiguous(memory_format=torch.channels_last)


class TransformerNetwork(Network):
    """The layers that both architectures share. Level 0 has a stride of 2 px, level 1 of 4, and level 2 of 8."""

    settings_type: ClassVar[type] = TransformerConfig

    def __init__(self, config: TransformerConfig) -> None:
        super().__init__(config)
        self.side = self.core = config.side
        self.depth = config.side * 11 / 64
        widths = config.widths
        self.stem = nn.Sequential(nn.Conv2d(8, widths[0], 4, 2, 1), nn.SiLU())
        self.encoder = nn.ModuleList(
            nn.Sequential(scale_initial_weights(nn.Conv2d(fine, coarse, 4, 2, 1), 2), ResidualBlock(coarse))
            for fine, coarse in pairwise(widths[:3])
        )
        self.bottleneck = nn.Sequential(
            nn.Conv2d(widths[2], widths[3], 3, 2, 1),
            *(TransformerBlock(widths[3]) for _ in range(config.bottleneck_blocks)),
        )
        self.upsample = nn.ModuleList(Upsample(coarse, fine) for fine, coarse in pairwise(widths))
        self.noise_scale = nn.ParameterList(torch.zeros(width, 1, 1) for width in widths[:3])
        self.decoder = nn.ModuleList(ResidualBlock(width) for width in widths[:3])
        self.post_shift = nn.ModuleList(ResidualBlock(width) for width in widths[1:3])
        self.head = Upsample(widths[0], 3, 3, gain=0.1)

    @override
    def forward(self, crop: Tensor, hole: Tensor, noise: Tensor | None = None) -> Prediction:
        return self.predict_normalized(NormalizedInput.from_crop(crop, hole), hole, noise)

    def predict_normalized(
        self, inputs: NormalizedInput, hole: Tensor, noise: Tensor | None = None, window: Box | None = None
    ) -> Prediction:
        """Return the prediction, with the stride-8 decoder features that the guidance loss reads.

        `noise` is standard normal, B×3×H/2×W/2, and zero by default: each level reads the top left of one channel.
        With a `window`, whose edges are multiples of 4, the pixels cover only that, and the finest layers skip the
        rest. They then equal the whole prediction from `STRIDE` pixels inside each edge that cuts the crop.
        """
        height, width = hole.shape[2:]
        if noise is None:
            noise = hole.new_zeros(len(hole), 3, height // 2, width // 2)
        if window is None:
            window = Box(0, 0, height, width)
        fine, coarse = self.encode(inputs.stack_channels(inputs.smooth, hole))
        guided = self._decode_level(2, self.bottleneck(coarse), coarse, noise)
        features = self.post_shift[1](self.apply_shift(2, guided, coarse, hole))
        features = self.apply_shift(1, self._decode_level(1, features, fine, noise), fine, hole)
        features = self.post_shift[0](features[..., *window.reduced(4).slices])
        features = self._decode_level(0, features, None, noise[..., *window.reduced(2).slices])
        low_pass = functional.interpolate(functional.avg_pool2d(inputs.smooth, 4), scale_factor=4, mode="bilinear")
        return Prediction(low_pass[..., *window.slices] + self.head(features).float() * inputs.std, guided)

    def encode(self, channels: Tensor) -> tuple[Tensor, Tensor]:
        """Return the encoder features of levels 1 and 2."""
        fine = self.encoder[0](self.stem(channels))
        return fine, self.encoder[1](fine)

    def add_skip(self, decoded: Tensor, encoded: Tensor) -> Tensor:
        return decoded

    def apply_shift(self, level: int, decoded: Tensor, encoded: Tensor, hole: Tensor) -> Tensor:
        return decoded

    def _decode_level(self, level: int, features: Tensor, encoded: Tensor | None, noise: Tensor) -> Tensor:
        features = self.upsample[level](features)
        if encoded is not None:
            features = self.add_skip(features, encoded)
        level_noise = noise[:, level : level + 1, : features.shape[2], : features.shape[3]]
        return self.decoder[level](features + (self.noise_scale[level] * level_noise).to(features.dtype))


class TransformerContextEncoder(TransformerNetwork):
    """CE: everything that it adds to the push-pull fill passes through the bottleneck."""

    architecture = "ce-transformer"


class TransformerShiftNet(TransformerNetwork):
    """Shift-Net: a U-Net that also copies known encoder features into the hole, at strides 4 and 8."""

    architecture = "shiftnet-transformer"

    def __init__(self, config: TransformerConfig) -> None:
        super().__init__(config)
        self.shift = nn.ModuleList(SoftShift(config.widths[level], 2 << level) for level in (1, 2))

    @override
    def add_skip(self, decoded: Tensor, encoded: Tensor) -> Tensor:
        return decoded + encoded

    @override
    def apply_shift(self, level: int, decoded: Tensor, encoded: Tensor, hole: Tensor) -> Tensor:
        return self.shift[level - 1](decoded, encoded, hole)

    @override
    def intact_features(self, crop: Tensor, hole: Tensor) -> Tensor:
        return self.encode(NormalizedInput.from_crop(crop, hole).stack_channels(crop, torch.zeros_like(hole)))[1]
