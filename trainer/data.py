"""Training samples. Each depends only on the seed and its index, so a run can resume anywhere."""

from collections.abc import Iterable
from functools import lru_cache
from typing import NamedTuple

import numpy as np
import torch
from numpy.random import Generator, default_rng
from PIL import Image
from torch import Tensor
from torch.utils.data import Dataset

from inpaint_gui.colours import from_unit, to_unit
from inpaint_gui.engine.devices import CPU
from inpaint_trainer.generated import generate
from inpaint_trainer.masks import draw_masks, mask_makers
from inpaint_trainer.photos import PhotoSet
from inpaint_trainer.presets import Preset

SAMPLE_STREAM, ORDER_STREAM, SYNTHETIC_STREAM, MASK_STREAM, GRAIN_STREAM, NOISE_STREAM = range(6)


class Sample(NamedTuple):
    """One sample, or a batch of them."""

    crop: Tensor  # 3×side×side, intact, 0 to 1
    hole: Tensor  # 1×side×side, 1 where the network is judged
    unknown: Tensor  # the hole, and whatever else the network may not see

    @classmethod
    def unpacked(cls, packed: Tensor) -> Sample:
        """From …×side×side×5 bytes, a quarter of the size, in which samples travel."""
        planes = packed.movedim(-1, -3)
        return cls(planes[..., :3, :, :] / 255, planes[..., 3:4, :, :].float(), planes[..., 4:, :, :].float())


def derive_seed(*keys: int) -> int:
    """Return a seed for a torch generator that depends on all of `keys`."""
    return int(np.random.SeedSequence(keys).generate_state(1)[0])


def as_bytes(crops: Tensor) -> np.ndarray:
    """B×3×H×W from 0 to 1, as B×H×W×3 pictures."""
    return from_unit(crops.permute(0, 2, 3, 1).contiguous().cpu().numpy(), np.uint8)


class Samples(Dataset[Tensor]):
    """An endless sequence of packed samples that passes over the photos in a new order each epoch."""

    def __init__(self, photos: PhotoSet, preset: Preset, side: int) -> None:
        self.photos, self.preset, self.side = photos, preset, side
        self.makers = mask_makers(preset.masks, preset.centre_hole)

    def __getitem__(self, index: int) -> Tensor:
        preset = self.preset
        rng = default_rng([preset.seed, SAMPLE_STREAM, index])
        if rng.random() < preset.generated_share:
            drawn = generate(rng, self.side, lambda: to_unit(self._cut(rng, int(rng.integers(len(self.photos))))))
            crop = from_unit(drawn, np.uint8)
        else:
            crop = self._cut(rng, get_photo_index(preset.seed, index, len(self.photos)))
        if preset.flips and rng.random() < 0.5:
            crop = crop[:, ::-1]
        if rng.random() < preset.recoloured_share:
            crop = np.rot90(crop, int(rng.integers(4)))[..., rng.permutation(3)]
        masks = draw_masks(rng, self.side, self.makers, preset.border_share)
        return torch.from_numpy(np.dstack([crop, *masks]).copy())

    def batch(self, indices: Iterable[int], device: torch.device = CPU) -> Sample:
        return Sample.unpacked(torch.stack([self[index] for index in indices]).to(device))

    def _cut(self, rng: Generator, number: int) -> np.ndarray:
        photo = self.photos.get_image(number)
        short = min(photo.size)
        if self.preset.framing == "fixed-scale":
            span = min(short, max(1, round(self.side * short / self.preset.photo_side)))
        else:
            span = min(short, round(self.side * (short / self.side) ** rng.random()))
        stretch = (1 + self.preset.stretch) ** rng.uniform(-0.5, 0.5) if self.preset.stretch else 1
        width, height = min(photo.width, round(span * stretch)), min(photo.height, round(span / stretch))
        left, top = int(rng.integers(photo.width - width + 1)), int(rng.integers(photo.height - height + 1))
        resampling = Image.Resampling.HAMMING if span >= self.side else Image.Resampling.BICUBIC
        return np.asarray(photo.resize((self.side, self.side), resampling, (left, top, left + width, top + height)))


def get_photo_index(seed: int, sample_index: int, photo_count: int) -> int:
    """Return the photo of a sample. Each epoch visits every photo once, in a new order."""
    epoch, position = divmod(sample_index, photo_count)
    return int(_order(seed, epoch, photo_count)[position])


@lru_cache(4)
def _order(seed: int, epoch: int, count: int) -> np.ndarray:
    return default_rng([seed, ORDER_STREAM, epoch]).permutation(count)
