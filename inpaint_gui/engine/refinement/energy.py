"""The terms of CE Eq. 9. Features are 1×C×h×w; a patch is 3×3 cells, named by its top left."""

from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional

LAYERS = ("conv3_1", "conv4_1")
CELLS = (4, 8)  # pixels to a feature cell, in each layer
SPAN = 3

PATCH_WEIGHT = 1.0  # α
GUESS_WEIGHT = 0.04  # α′: more is truer to the guess, and blurrier
VARIATION_WEIGHT = 50.0  # β: more calms VGG's fine noise, and the real grain with it


class Targets(NamedTuple):
    """What one layer's features should be like, while the correspondences are held fixed."""

    patches: Tensor  # 9C×n: for every patch, the features of the one that it corresponds to
    in_hole: Tensor  # n: 1 for the patches that touch the hole
    guess: Tensor  # the features of the guess
    hole: Tensor  # 1×1×h×w: the hole's share of each cell


def patches_of(features: Tensor) -> Tensor:
    return functional.unfold(features, SPAN)[0]


def patch_term(features: Tensor, targets: Targets) -> Tensor:
    """Eq. 9's first term: each neural patch in the hole should resemble one outside."""
    return _weighted_mean((patches_of(features) - targets.patches).square().mean(0), targets.in_hole)


def guess_term(features: Tensor, targets: Targets) -> Tensor:
    """Eq. 9's second term: the hole should look like the network's guess."""
    return _weighted_mean((features - targets.guess).square().mean(1, keepdim=True), targets.hole)


def total_variation(pixels: Tensor, hole: Tensor) -> Tensor:
    """Eq. 9's third term, squared as in Yang et al., over the pairs of neighbours that touch the hole."""
    down = pixels.diff(dim=2).square().mean(1, keepdim=True) * torch.maximum(hole[:, :, 1:], hole[:, :, :-1])
    across = pixels.diff(dim=3).square().mean(1, keepdim=True) * torch.maximum(hole[..., 1:], hole[..., :-1])
    return (down.sum() + across.sum()) / hole.sum()


def energy(pixels: Tensor, hole: Tensor, features: list[Tensor], targets: list[Targets]) -> Tensor:
    """CE Eq. 9."""
    total = VARIATION_WEIGHT * total_variation(pixels, hole)
    for layer, wanted in zip(features, targets, strict=True):
        total = total + PATCH_WEIGHT * patch_term(layer, wanted) + GUESS_WEIGHT * guess_term(layer, wanted)
    return total


def correspondences(features: Tensor, source: Tensor, usable: Tensor) -> tuple[Tensor, Tensor]:
    """ψ: for each patch of `features`, its likeness to the best `usable` patch of `source`, and that one's index.

    By cosine, as in Yang et al.: by distance, a blurred guess would only ever choose blurred patches.
    """
    products = (features[0].flatten(1).T @ source[0].flatten(1)).view(*features.shape[2:], *source.shape[2:])
    # Two patches' product is the sum of their nine cells' products, which lie on diagonals.
    products = products[:-2, :, :-2] + products[1:-1, :, 1:-1] + products[2:, :, 2:]
    products = products[:, :-2, :, :-2] + products[:, 1:-1, :, 1:-1] + products[:, 2:, :, 2:]
    lengths = functional.avg_pool2d(source.square().sum(1, keepdim=True), SPAN, 1).flatten().sqrt() + 1e-6
    likeness, index = (products.flatten(2).flatten(0, 1) / lengths).masked_fill_(~usable, -torch.inf).max(1)
    return likeness, index


def _weighted_mean(values: Tensor, weights: Tensor) -> Tensor:
    return (values * weights).sum() / weights.sum()
