"""Fixed sets of image tiles and masks, which stay on the device if they fit.

Each item depends only on the seed and its index, so a bank that does not fit computes the same items on demand.
"""

import math
from collections.abc import Generator, Iterable, Sequence
from contextlib import closing
from itertools import batched

import numpy as np
import torch
from numpy.random import default_rng
from PIL import Image
from torch import Tensor
from torch.utils.data import Dataset
from tqdm import tqdm

from inpaint_gui.colours import from_unit, to_unit
from inpaint_trainer.data import MASK_STREAM, SYNTHETIC_STREAM
from inpaint_trainer.generated import generate, generate_lighting, generate_repetition
from inpaint_trainer.masks import draw_masks, mask_makers
from inpaint_trainer.photos import PhotoSet
from inpaint_trainer.presets import Preset
from inpaint_trainer.workers import load_batches

MASK_COUNT = 24_000
SYNTHETIC_IMAGE_COUNT = 6_000
MAX_UNCOVERED_FRACTION = 0.2  # of a tile: a photo that is longer than its tiles by more gets another one
PRELOAD_BATCH_SIZE = 32
OUTSIDE_LABEL = 1  # hidden, but not scored
HOLE_LABEL = 2


class TileDataset(Dataset[Tensor]):
    """photo_side×photo_side×3 uint8 images: the square tiles that cover each photo, then the synthetic images."""

    def __init__(self, photos: PhotoSet, preset: Preset) -> None:
        self.photos = photos
        self.seed = preset.seed
        self.side = preset.photo_side
        self.synthetic_count = SYNTHETIC_IMAGE_COUNT if preset.generated_share else 0
        aspect_ratios = [max(record.shape[:2]) / min(record.shape[:2]) for record in photos.records]
        tile_counts = [math.ceil(ratio - MAX_UNCOVERED_FRACTION) for ratio in aspect_ratios]
        self._first_tile_indices = np.cumsum([0, *tile_counts])
        self.tile_count = sum(tile_counts)

    def __len__(self) -> int:
        return self.tile_count + self.synthetic_count

    def __getitem__(self, index: int) -> Tensor:
        is_tile = index < self.tile_count
        return torch.from_numpy(self._cut_tile(index) if is_tile else self._generate_image(index - self.tile_count))

    def get_tile_indices(self, photo_index: int) -> range:
        return range(*self._first_tile_indices[photo_index : photo_index + 2])

    def _cut_tile(self, index: int) -> np.ndarray:
        photo_index = int(np.searchsorted(self._first_tile_indices, index, "right")) - 1
        indices = self.get_tile_indices(photo_index)
        fraction = (index - indices.start) / (len(indices) - 1) if len(indices) > 1 else 0.5
        image = self.photos.get_image(photo_index)
        extent = min(image.size)
        left, top = (round(fraction * (length - extent)) for length in image.size)
        tile = image.crop((left, top, left + extent, top + extent))
        return np.array(tile.resize((self.side, self.side), Image.Resampling.LANCZOS))

    def _generate_image(self, index: int) -> np.ndarray:
        rng = default_rng([self.seed, SYNTHETIC_STREAM, index])

        def load_texture() -> np.ndarray:
            return to_unit(self._cut_tile(int(rng.integers(self.tile_count))))

        match rng.choice(("lighting", "shapes", "repetition"), p=(0.15, 0.5, 0.35)):
            case "lighting":
                image = generate_lighting(rng, self.side)
            case "shapes":
                image = generate(rng, self.side, load_texture)
            case _:
                image = generate_repetition(rng, self.side, load_texture)
        return from_unit(image.astype(np.float32), np.uint8)


class MaskDataset(Dataset[Tensor]):
    """side×side uint8 labels: 0 where the image is known, `OUTSIDE_LABEL` or `HOLE_LABEL`."""

    def __init__(self, preset: Preset, side: int) -> None:
        self.preset = preset
        self.side = side
        self._makers = mask_makers(preset.masks, preset.centre_hole)

    def __len__(self) -> int:
        return MASK_COUNT

    def __getitem__(self, index: int) -> Tensor:
        rng = default_rng([self.preset.seed, MASK_STREAM, index])
        hole, unknown = draw_masks(rng, self.side, self._makers, self.preset.border_share)
        return torch.from_numpy(np.where(hole, HOLE_LABEL, OUTSIDE_LABEL * unknown).astype(np.uint8))


class Bank:
    """The items of `dataset` on `device`. They are preloaded if they need no more than `max_bytes`."""

    def __init__(
        self, dataset: TileDataset | MaskDataset, device: torch.device, worker_count: int, max_bytes: int
    ) -> None:
        self._dataset = dataset
        self._device = device
        self._worker_count = worker_count
        first_item = dataset[0]
        self._items = self._preload(first_item) if len(dataset) * first_item.nbytes <= max_bytes else None

    @property
    def resident_bytes(self) -> int:
        return 0 if self._items is None else self._items.nbytes

    def iterate_items(self, index_batches: Iterable[Sequence[int]]) -> Generator[Tensor]:
        """Yield the stacked items for each of `index_batches`, without making the device wait."""
        if self._items is not None:
            for indices in index_batches:
                yield self._items[upload_tensor(torch.tensor(indices), self._device)]
            return
        with closing(load_batches(self._dataset, index_batches, self._worker_count)) as item_batches:
            for items in item_batches:
                yield upload_tensor(items, self._device)

    def _preload(self, first_item: Tensor) -> Tensor:
        items = first_item.new_empty((len(self._dataset), *first_item.shape), device=self._device)
        index_batches = batched(range(len(items)), PRELOAD_BATCH_SIZE, strict=False)
        destinations = tqdm(items.split(PRELOAD_BATCH_SIZE), "Preloading", leave=False, disable=None)
        with closing(load_batches(self._dataset, index_batches, self._worker_count)) as item_batches:
            for destination, batch in zip(destinations, item_batches, strict=True):
                destination.copy_(batch)
        return items


def upload_tensor(values: Tensor, device: torch.device) -> Tensor:
    """Copy `values` to `device`. From pinned memory, the copy does not wait for the GPU's queued work."""
    if device.type == "cuda":
        return values.pin_memory().to(device, non_blocking=True)
    return values.to(device)
