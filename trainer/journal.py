"""What a run shows: a progress bar in the terminal, and curves and pictures in TensorBoard."""

from pathlib import Path
from typing import Self

import torch
from torch import Tensor
from tqdm import tqdm
lazy from torch.utils.tensorboard import SummaryWriter  # only `train` needs the extra that provides it

from inpaint_trainer.schedules import Phase

STEPS_PER_POINT = 20  # losses are averaged over this many steps
BAR = "{percentage:3.0f}%|{bar}| {elapsed} so far, {remaining} left{postfix}"


class Journal:
    """Silent in every process but the leader."""

    def __init__(self, folder: Path, step: int, progress: float, leads: bool) -> None:
        self._writer = SummaryWriter(str(folder), purge_step=step + 1) if leads else None
        self._bar = tqdm(
            total=1.0, initial=min(progress, 1), bar_format=BAR, smoothing=0, mininterval=1, disable=not leads
        )
        self._recent: dict[str, list[Tensor]] = {}
        self._latest_means: dict[str, float] = {}

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *failure: object) -> None:
        self._bar.close()
        if self._writer:
            self._writer.close()

    def say(self, sentence: str) -> None:
        if self._writer:
            self._bar.write(sentence)

    def record_phase(self, phase: Phase) -> None:
        name = "Pretraining" if phase.is_pretraining else "Adversarial training" if phase.is_adversarial else "Training"
        self.say(f"{name} at {phase.side} px, in batches of {phase.batch_size}.")
        self._recent.clear()

    def record_step(self, terms: dict[str, Tensor], step: int, progress: float) -> None:
        if not self._writer:
            return
        for name, term in terms.items():
            self._recent.setdefault(name, []).append(term)
        if step % STEPS_PER_POINT == 0 or progress >= 1:
            means = torch.stack([torch.stack(recent).mean() for recent in self._recent.values()])
            self._latest_means = dict(zip(self._recent, means.tolist(), strict=True))
            for name, mean in self._latest_means.items():
                self._writer.add_scalar(name if "/" in name else f"loss/{name}", mean, step)
            self._recent.clear()
        self._bar.set_postfix_str(f"step {step}", refresh=False)
        self._bar.update(min(progress, 1) - self._bar.n)

    def record_validation(self, figures: dict[str, float], sheet: Tensor, step: int) -> None:
        if not self._writer:
            return
        for name, figure in figures.items():
            self._writer.add_scalar(f"validation/{name}", figure, step)
        self._writer.add_image("validation/input, guess, truth", sheet.nan_to_num(), step)
        self._writer.flush()
        self.say(
            f"Step {step}: {figures['PSNR']:.2f} dB held out, {figures['PSNR above smooth']:+.2f} against smooth, "
            f"detail {figures['detail']:.2f}."
        )
        if self._latest_means:
            self.say("  " + ", ".join(f"{name} {mean:.3g}" for name, mean in self._latest_means.items()))
