"""Figures and pictures of a network on held-out crops that never change."""

import torch
from torch import Tensor

from inpaint_gui.engine.networks.base import Network
from inpaint_gui.engine.networks.smooth import blur_inward
from inpaint_trainer.data import Samples
from inpaint_trainer.metrics import METRICS, detail, measure
from inpaint_trainer.photos import PhotoSet
from inpaint_trainer.presets import Preset

BATCH_PIXELS = 32 * 64 * 64
MOST_BATCHES = 16
CROPS_PER_PHOTO = 8
SHOWN_CROPS = 8


class Validation:
    def __init__(self, photos: PhotoSet, preset: Preset, side: int, device: torch.device) -> None:
        samples, size = Samples(photos, preset.plain(), side), max(1, BATCH_PIXELS // side**2)
        count = min(CROPS_PER_PHOTO * len(photos), MOST_BATCHES * size)
        self.batches = [samples.batch(range(count)[first : first + size], device) for first in range(0, count, size)]
        self._smooth = self._figures([blur_inward(batch.crop, batch.unknown) for batch in self.batches])

    @torch.no_grad()
    def __call__(self, network: Network) -> tuple[dict[str, float], Tensor]:
        """The figures, and a 3×H×W sheet whose rows are the input, the guess and the truth."""
        guesses = [network.guess(batch.crop, batch.unknown) for batch in self.batches]
        figures = self._figures(guesses)
        rows = ([batch.crop * (1 - batch.unknown) for batch in self.batches], guesses, [b.crop for b in self.batches])
        sheet = torch.cat([torch.cat(list(torch.cat(row)[:SHOWN_CROPS]), 2) for row in rows], 1)
        return figures | {"PSNR above smooth": figures["PSNR"] - self._smooth["PSNR"]}, sheet.cpu()

    def _figures(self, guesses: list[Tensor]) -> dict[str, float]:
        rows = [measure(guess, batch.crop, batch.hole) for guess, batch in zip(guesses, self.batches, strict=True)]
        figures = dict(zip(METRICS, torch.cat(rows).mean(0).tolist(), strict=True))
        pairs = zip(guesses, self.batches, strict=True)
        detail_ratios = [detail(guess, batch.hole) / detail(batch.crop, batch.hole) for guess, batch in pairs]
        return figures | {"detail": torch.cat(detail_ratios).median().item()}
