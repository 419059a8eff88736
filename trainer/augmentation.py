"""Augmentation on the device. The host draws a few numbers for each sample, and the device does the pixel work."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor
from torch.nn import functional

from inpaint_trainer.banks import HOLE_LABEL, upload_tensor
from inpaint_trainer.data import Sample
from inpaint_trainer.presets import Preset

MAX_RENDER_ZOOM = 0.8  # rendered pixels for each pixel of a whole tile; fewer would alias
MIN_EXTENT = 0.55  # of the tile, for a crop near the tile's resolution, which more zoom would blur
MIN_SUPERSAMPLED_EXTENT = 0.4
ROTATION_PROBABILITY = 0.4
GRAYSCALE_PROBABILITY = 0.04
GRAIN_PROBABILITY = 0.1
MAX_GRAIN_STD = 0.02


class Augmentation(NamedTuple):
    """One sample's parameters. Stacked as tensors, each field gains a batch dimension."""

    affine_matrix: np.ndarray  # 2×3, from the crop to the tile, both spanning [-1, 1]
    color_matrix: np.ndarray  # 3×3
    gain: np.ndarray  # of each channel
    gamma: float
    grain_std: float
    is_mask_flipped: bool


def draw_augmentation(rng: Generator, preset: Preset, side: int) -> Augmentation:
    """Return random parameters for a side×side crop of a tile."""
    is_recolored = rng.random() < preset.recoloured_share
    permutation = np.eye(3)[rng.permutation(3)] if is_recolored else np.eye(3)
    saturation = 0.0 if rng.random() < GRAYSCALE_PROBABILITY else rng.uniform(0.7, 1.25)
    return Augmentation(
        affine_matrix=_draw_affine_matrix(rng, preset, side),
        color_matrix=saturation * permutation + (1 - saturation) / 3,
        gain=rng.uniform(0.75, 1.15) * rng.normal(1, 0.03, 3),
        gamma=math.exp(rng.uniform(-0.25, 0.25)),
        grain_std=rng.uniform(0, MAX_GRAIN_STD) * (rng.random() < GRAIN_PROBABILITY),
        is_mask_flipped=preset.flips and rng.random() < 0.5,
    )


def _draw_affine_matrix(rng: Generator, preset: Preset, side: int) -> np.ndarray:
    if preset.framing == "fixed-scale":
        extent = min(1, side / preset.photo_side)
    else:
        min_extent = MIN_EXTENT if _get_supersampling(preset.photo_side, side) == 1 else MIN_SUPERSAMPLED_EXTENT
        extent = 1 - (1 - min_extent) * rng.random() ** 2
    stretch = (1 + preset.stretch) ** rng.uniform(-0.5, 0.5)
    width = min(1, extent * stretch)
    height = min(1, extent / stretch)
    angle = (1 - extent) * rng.uniform(-0.5, 0.5) * (rng.random() < ROTATION_PROBABILITY)
    mirror = -1 if preset.flips and rng.random() < 0.5 else 1
    matrix = np.array(
        [
            [mirror * width * math.cos(angle), -height * math.sin(angle), (1 - width) * rng.uniform(-1, 1)],
            [mirror * width * math.sin(angle), height * math.cos(angle), (1 - height) * rng.uniform(-1, 1)],
        ]
    )
    is_transposed = rng.random() < preset.recoloured_share
    return matrix[::-1] if is_transposed else matrix


def _get_supersampling(tile_side: int, side: int) -> int:
    return max(1, round(MAX_RENDER_ZOOM * tile_side / side))


def augment_batch(
    tiles: Tensor, labels: Tensor, augmentations: Sequence[Augmentation], side: int, generator: torch.Generator
) -> Sample:
    """Return side×side samples from B×T×T×3 uint8 `tiles` and B×M×M `labels`, where M is a multiple of `side`."""
    affine_matrix, color_matrix, gain, gamma, grain_std, is_mask_flipped = (
        upload_tensor(torch.from_numpy(np.array(values, np.float32)), tiles.device)
        for values in zip(*augmentations, strict=True)
    )
    supersampling = _get_supersampling(tiles.shape[1], side)
    render_shape = [len(tiles), 3, side * supersampling, side * supersampling]
    grid = functional.affine_grid(affine_matrix, render_shape, align_corners=False)
    crops = functional.grid_sample(tiles.permute(0, 3, 1, 2) / 255, grid, "bicubic", "reflection", align_corners=False)
    crops = functional.avg_pool2d(crops, supersampling)
    crops = (color_matrix @ crops.flatten(2)).unflatten(2, (side, side))
    crops = crops.clamp(1e-4, 1) ** gamma.view(-1, 1, 1, 1) * gain.view(-1, 3, 1, 1)
    grain = torch.randn(len(crops), 1, side, side, generator=generator, device=crops.device)
    crops = (crops + grain * grain_std.view(-1, 1, 1, 1)).clamp(0, 1)
    labels = functional.max_pool2d(labels[:, None].float(), labels.shape[-1] // side)
    labels = torch.where(is_mask_flipped.view(-1, 1, 1, 1) > 0, labels.flip(3), labels)
    return Sample(crops, (labels == HOLE_LABEL).float(), (labels > 0).float())
