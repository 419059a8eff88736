"""The objective of the papers and of the 64 px networks: CE Eqs. 5 and 7, and Shift-Net Eq. 9."""

import math
from typing import override

import torch
from torch import Tensor

from inpaint_gui.engine.downloads import VGG
from inpaint_gui.engine.networks.base import Network, Prediction, centre
from inpaint_gui.engine.vgg import Vgg
from inpaint_trainer import losses
from inpaint_trainer.data import Sample
from inpaint_trainer.discriminators import DISCRIMINATORS
from inpaint_trainer.objective import ForwardResult, Losses, Objective
from inpaint_trainer.presets import PixelPreset, Preset
from inpaint_trainer.schedules import Phase


class PixelObjective(Objective):
    def __init__(self, network: Network, preset: PixelPreset, device: torch.device) -> None:
        super().__init__(device)
        self._network = network
        self._preset = preset
        self._vgg = Vgg(VGG.fetch()).to(device) if preset.structural_weight else None
        if preset.adversarial_weight:
            blank = torch.zeros(1, 3, network.side, network.side, device=device)
            predicted_side = network(blank, blank[:, :1]).pixels.shape[-1]
            self.discriminator = DISCRIMINATORS[preset.discriminator](predicted_side, preset.discriminator_size)

    @override
    def compute_losses(self, batch: Sample, phase: Phase, is_compiled: bool) -> ForwardResult:
        prediction = self._run_stage(self._network, is_compiled, batch.crop, batch.unknown)
        truth, hole = (centre(part, prediction.pixels.shape[-1]) for part in (batch.crop, batch.hole))
        # The papers judge all that the network draws; the 64 px networks only draw the hole.
        drawn = prediction.pixels.float()
        shown = torch.lerp(truth, drawn, hole) if self._preset.pixel_loss == "hole" else drawn
        terms = self._run_stage(self._compute_reconstruction_terms, False, batch, prediction, shown)
        if phase.is_adversarial:
            terms["adversarial"] = losses.fooling_loss(self._compute_logits(shown))

        def compute_discriminator_terms() -> Losses:
            real_logits, fake_logits = self._compute_logits(torch.cat([truth, shown.detach()])).chunk(2)
            return {"discriminator": -losses.adversarial_value(real_logits, fake_logits)}

        return ForwardResult(compute_total_loss(terms, self._preset), terms, compute_discriminator_terms)

    def _compute_logits(self, images: Tensor) -> Tensor:
        assert self.discriminator is not None
        return self._run_stage(self.discriminator, False, 2 * images - 1)

    def _compute_reconstruction_terms(self, batch: Sample, prediction: Prediction, shown: Tensor) -> Losses:
        preset = self._preset
        truth, hole = (centre(part, shown.shape[-1]) for part in (batch.crop, batch.hole))
        if preset.pixel_loss == "hole":
            terms = {"pixel": losses.hole_loss(shown, truth, hole)}
        elif preset.pixel_loss == "l1":  # the papers' pixels run from −1 to 1
            terms = {"pixel": losses.l1_loss(2 * shown - 1, 2 * truth - 1)}
        else:
            terms = {"pixel": losses.pixel_loss(2 * shown - 1, 2 * truth - 1, hole, preset.overlap_weight)}
        if self._vgg:
            paying = math.ceil(len(shown) * preset.structural_share)
            halves = (centre(part[:paying], self._network.side // 2) for part in (shown, truth))
            terms["structural"] = losses.structural_terms(self._vgg, *halves)
        if preset.guidance_weight and prediction.decoded is not None and prediction.hole_cells is not None:
            with torch.no_grad():
                intact = self._network.intact_features(batch.crop, batch.unknown)
            terms["guidance"] = losses.guidance_loss(prediction.decoded, intact, prediction.hole_cells)
        return terms


def compute_total_loss(terms: Losses, preset: Preset) -> Tensor:
    """Return CE Eqs. 2, 7 and 8, or Shift-Net Eq. 9: the weighted sum of `terms`."""
    weights = {
        "pixel": 1.0,
        "structural": preset.structural_weight,
        "guidance": preset.guidance_weight,
        "adversarial": preset.adversarial_weight,
    }
    return torch.stack([weights[name] * term for name, term in terms.items()]).sum()
