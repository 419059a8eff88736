"""Scoring models side by side, through the same fill that the window uses."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import torch
from PIL import Image
from torch import Tensor
from tqdm import tqdm

from inpaint_gui.colours import to_unit
from inpaint_gui.engine.fill import fill
from inpaint_gui.engine.networks.base import centre
from inpaint_gui.engine.requests import Request
from inpaint_gui.removals import Settings, pasted
from inpaint_trainer.data import Sample, Samples, as_bytes
from inpaint_trainer.metrics import METRICS, measure
from inpaint_trainer.photos import PhotoSet
from inpaint_trainer.presets import PRESETS, SMALL_SHIFT_NET, Preset
from inpaint_trainer.sheets import comparison_sheet

SHOWN_CROPS = 3  # of each convention


@dataclass(frozen=True)
class Convention:
    title: str
    preset: Preset  # for its crops and masks
    side: int
    scored_side: int | None  # of the central square that is scored; None for the hole


CONVENTIONS = (
    Convention("Brushed masks, in the hole", replace(SMALL_SHIFT_NET, border_share=0.0), 256, None),
    Convention("CE paper: 56 px hole in 128 px, in the hole", PRESETS["ce-paper"], 128, None),
    Convention("CE paper: the same, over the central 64 px", PRESETS["ce-paper"], 128, 64),
    Convention(
        "Shift-Net paper: 120 px hole in 256 px, over the whole crop",
        replace(PRESETS["shiftnet-paper"], masks=("centre",)),
        256,
        256,
    ),
)


def evaluate(models: Sequence[str], photos: PhotoSet, count: int, refine: str, device: str) -> tuple[str, Image.Image]:
    """A table of mean figures over `count` crops, and a contact sheet."""
    lines: list[str] = []
    shown: list[tuple[Sample, list[Tensor]]] = []
    width = max(map(len, models)) + 2
    for convention in tqdm(CONVENTIONS, "Evaluating", leave=False, disable=None):
        samples = Samples(photos, convention.preset.plain(), convention.side)
        figures = torch.zeros(len(models), len(METRICS))
        for index in range(count):
            batch = samples.batch([index])
            fills = [engine_fill(batch, Settings(model, refine), device) for model in models]
            area = _scored_area(batch.hole, convention.scored_side)
            figures += torch.cat([measure(one, batch.crop, area) for one in fills]) / count
            if index < SHOWN_CROPS and convention.scored_side != 64:
                shown.append((batch, fills))
        lines += ["", convention.title, " " * width + "".join(f"{name:>8}" for name in METRICS)]
        for model, (l1, l2, psnr, ssim) in zip(models, figures.tolist(), strict=True):
            lines.append(f"{model:{width}}{l1:8.2f}{l2:8.2f}{psnr:8.2f}{ssim:8.3f}")
    return "\n".join(lines[1:]), comparison_sheet(shown, [Path(model).name for model in models])


def engine_fill(batch: Sample, settings: Settings, device: str) -> Tensor:
    """The crops as the application would fill them."""
    pairs = zip(as_bytes(batch.crop), batch.hole[:, 0].cpu().numpy() > 0, strict=True)
    requests = [Request(pixels, mask, settings=settings, device=device) for pixels, mask in pairs]
    filled = np.stack([pasted(fill(request), request.pixels) for request in requests])
    return torch.from_numpy(to_unit(filled)).permute(0, 3, 1, 2).to(batch.crop.device)


def _scored_area(hole: Tensor, side: int | None) -> Tensor:
    if side is None:
        return hole
    area = torch.zeros_like(hole)
    centre(area, side).fill_(1)
    return area
