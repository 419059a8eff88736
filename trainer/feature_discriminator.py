"""Patch discriminators on pixels and on frozen features, which converge far sooner than one from scratch.

The idea is that of Sauer et al. 2021, "Projected GANs converge faster".
"""

from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

# Each head's layers, as (in_channels, out_channels, kernel_size, stride). Its logit is the mean of the last channels.
HEADS = {
    "pixels": ((8, 64, 4, 2), (64, 128, 4, 2), (128, 128, 4, 2), (128, 128, 3, 1), (128, 8, 1, 1)),
    "conv3_1": ((256, 128, 1, 1), (128, 128, 4, 2), (128, 128, 3, 1), (128, 8, 1, 1)),
    "conv4_1": ((512, 192, 1, 1), (192, 192, 4, 2), (192, 192, 3, 1), (192, 8, 1, 1)),
    "dino": ((768, 256, 1, 1), (256, 256, 3, 1), (256, 8, 1, 1)),
}
HIGH_PASS_STD_FLOOR = 0.05

type HeadWeights = list[tuple[Tensor, Tensor]]


class ImageFeatures(NamedTuple):
    """B×3×H×W `pixels` in [0, 1] with their frozen features, each of unit root mean square over its channels."""

    pixels: Tensor
    vgg: list[Tensor]  # conv1_1 to conv4_1
    dino: list[Tensor]  # empty where nothing reads them

    def detach(self) -> ImageFeatures:
        vgg = [features.detach() for features in self.vgg]
        dino = [features.detach() for features in self.dino]
        return ImageFeatures(self.pixels.detach(), vgg, dino)


class SpectralConvWeights(nn.Module):
    """A convolution's parameters, with the state of the power iteration that estimates their spectral norm."""

    singular_vector: Tensor

    def __init__(self, in_channels: int, out_channels: int, kernel_size: int) -> None:
        super().__init__()
        self.conv = nn.Conv2d(in_channels, out_channels, kernel_size)
        self.register_buffer("singular_vector", functional.normalize(torch.randn(out_channels), dim=0))

    def forward(self) -> tuple[Tensor, Tensor]:
        """Run one power iteration, and return the normalized weight and the bias."""
        assert self.conv.bias is not None
        matrix = self.conv.weight.flatten(1)
        with torch.no_grad():
            right_vector = functional.normalize(self.singular_vector @ matrix, dim=0)
            left_vector = functional.normalize(matrix @ right_vector, dim=0)
            self.singular_vector.copy_(left_vector)
        return self.conv.weight / (left_vector @ matrix @ right_vector), self.conv.bias


class FeatureDiscriminator(nn.Module):
    """Holds the weights that `compute_logits` takes.

    They are normalized once for the three passes of a step, which leaves the compiled passes free of mutation.
    """

    def __init__(self) -> None:
        super().__init__()
        self.heads = nn.ModuleList(
            nn.ModuleList(SpectralConvWeights(*layer[:3]) for layer in layers) for layers in HEADS.values()
        )

    def normalize_weights(self) -> list[HeadWeights]:
        return [[layer() for layer in head.children()] for head in self.heads]


def compute_logits(weights: list[HeadWeights], image: ImageFeatures, std: Tensor) -> list[Tensor]:
    """Return each head's B×1×h×w logits. `std` is each crop's standard deviation, which scales its fine detail."""
    low_pass = functional.avg_pool2d(image.pixels, 3, 1, 1, count_include_pad=False)
    high_pass = 4 * (image.pixels - low_pass) / (std + HIGH_PASS_STD_FLOOR)
    # Tensor cores need a multiple of 8 channels.
    pixel_channels = functional.pad(torch.cat([4 * image.pixels - 2, high_pass], 1), (0, 0, 0, 0, 0, 2))
    inputs = (pixel_channels.contiguous(memory_format=torch.channels_last), *image.vgg[2:], torch.cat(image.dino, 1))
    logits = []
    for features, layers, head_weights in zip(inputs, HEADS.values(), weights, strict=True):
        for index, ((_, _, kernel_size, stride), (weight, bias)) in enumerate(zip(layers, head_weights, strict=True)):
            if index:
                features = functional.leaky_relu(features, 0.2)
            features = functional.conv2d(features, weight, bias, stride, (kernel_size - 1) // 2)
        logits.append(features.float().mean(1, keepdim=True))
    return logits
