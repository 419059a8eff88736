"""The two papers' discriminators. They read pictures from −1 to 1 and give logits."""

import math
from itertools import pairwise

from torch import nn


def light_discriminator(side: int, size: float) -> nn.Module:
    """CE's: four strided convolutions and one fully connected output."""
    layers, width = nn.Sequential(), math.ceil(32 * size)
    for before, after in pairwise((3, width, 2 * width, 4 * width, 8 * width)):
        layers += nn.Sequential(nn.Conv2d(before, after, 4, 2, 1), nn.ReLU())
    return layers + nn.Sequential(nn.Flatten(), nn.Linear(8 * width * (side // 16) ** 2, 1))


def patch_discriminator(side: int, size: float) -> nn.Module:
    """Shift-Net's PatchGAN: one logit for each 70 px patch, at any side."""
    width = math.ceil(64 * size)
    layers = nn.Sequential(nn.Conv2d(3, width, 4, 2, 1), nn.LeakyReLU(0.2))
    for before, stride in ((width, 2), (2 * width, 2), (4 * width, 1)):
        after = 2 * before
        layers += nn.Sequential(
            nn.Conv2d(before, after, 4, stride, 1), nn.InstanceNorm2d(after, affine=True), nn.LeakyReLU(0.2)
        )
    return layers.append(nn.Conv2d(8 * width, 1, 4, 1, 1))


DISCRIMINATORS = {"light": light_discriminator, "patch": patch_discriminator}
