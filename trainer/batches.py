"""The stream of batches that a run learns from. It can begin at any sample."""

from collections.abc import Generator, Iterator
from contextlib import closing
from itertools import count, tee
from typing import NamedTuple

import torch
from numpy.random import default_rng

from inpaint_trainer.augmentation import Augmentation, augment_batch, draw_augmentation
from inpaint_trainer.banks import Bank, MaskDataset, TileDataset, upload_tensor
from inpaint_trainer.data import GRAIN_STREAM, SAMPLE_STREAM, Sample, Samples, derive_seed, get_photo_index
from inpaint_trainer.photos import PhotoSet
from inpaint_trainer.presets import FeaturePreset, Preset
from inpaint_trainer.schedules import Phase
from inpaint_trainer.team import Team
from inpaint_trainer.workers import load_batches

RESERVED_GPU_BYTES = 16 * 2**30  # for the training step; the banks may use what is free beyond this


class HostBatchSource:
    """Cuts each sample on the CPU."""

    def __init__(self, photos: PhotoSet, preset: Preset, side: int, team: Team, worker_count: int) -> None:
        self._samples = Samples(photos, preset, side)
        self._team = team
        self._worker_count = worker_count

    def iterate_batches(self, first_index: int, phase: Phase) -> Generator[Sample]:
        """Yield this process's part of the samples from `first_index` on, on its device."""
        device = self._team.device
        index_batches = _iterate_sample_indices(first_index, phase.batch_size, self._team)
        with closing(load_batches(self._samples, index_batches, self._worker_count, device.type == "cuda")) as batches:
            for packed in batches:
                yield Sample.unpacked(upload_tensor(packed, device))


class SampleSpec(NamedTuple):
    tile_index: int
    mask_index: int
    augmentation: Augmentation


class DeviceBatchSource:
    """Augments tiles and masks from two banks on the device, which keeps a fast GPU busy with few CPU cores."""

    def __init__(
        self, photos: PhotoSet, preset: Preset, side: int, team: Team, worker_count: int, max_resident_bytes: int
    ) -> None:
        self._preset = preset
        self._team = team
        self._tiles = TileDataset(photos, preset)
        self._masks = MaskDataset(preset, side)
        self._mask_bank = Bank(self._masks, team.device, worker_count, max_resident_bytes)
        remaining_bytes = max_resident_bytes - self._mask_bank.resident_bytes
        self._tile_bank = Bank(self._tiles, team.device, worker_count, remaining_bytes)

    def iterate_batches(self, first_index: int, phase: Phase) -> Generator[Sample]:
        """Yield this process's part of the samples from `first_index` on, on its device."""
        index_batches, indices_for_specs = tee(_iterate_sample_indices(first_index, phase.batch_size, self._team))
        spec_batches, specs_for_tiles, specs_for_masks = tee(
            ([self._draw_spec(index, phase.side) for index in indices] for indices in indices_for_specs), 3
        )
        tile_batches = self._tile_bank.iterate_items([spec.tile_index for spec in specs] for specs in specs_for_tiles)
        mask_batches = self._mask_bank.iterate_items([spec.mask_index for spec in specs] for specs in specs_for_masks)
        generator = torch.Generator(self._team.device)
        with closing(tile_batches), closing(mask_batches):
            for indices, specs, tiles, labels in zip(
                index_batches, spec_batches, tile_batches, mask_batches, strict=True
            ):
                generator.manual_seed(derive_seed(self._preset.seed, GRAIN_STREAM, indices.start))
                yield augment_batch(tiles, labels, [spec.augmentation for spec in specs], phase.side, generator)

    def _draw_spec(self, index: int, side: int) -> SampleSpec:
        preset = self._preset
        rng = default_rng([preset.seed, SAMPLE_STREAM, index])
        if rng.random() < preset.generated_share:
            candidates = range(self._tiles.tile_count, len(self._tiles))
        else:
            candidates = self._tiles.get_tile_indices(get_photo_index(preset.seed, index, len(self._tiles.photos)))
        tile_index = candidates[rng.integers(len(candidates))]
        return SampleSpec(tile_index, int(rng.integers(len(self._masks))), draw_augmentation(rng, preset, side))


type BatchSource = HostBatchSource | DeviceBatchSource


def create_batch_source(photos: PhotoSet, preset: Preset, side: int, team: Team, worker_count: int) -> BatchSource:
    if not isinstance(preset, FeaturePreset):
        return HostBatchSource(photos, preset, side, team, worker_count)
    free_bytes = torch.cuda.mem_get_info(team.device.index)[0] if team.device.type == "cuda" else 0
    return DeviceBatchSource(photos, preset, side, team, worker_count, free_bytes - RESERVED_GPU_BYTES)


def _iterate_sample_indices(first_index: int, batch_size: int, team: Team) -> Iterator[range]:
    for start in count(first_index + team.rank * batch_size, batch_size * team.size):
        yield range(start, start + batch_size)
