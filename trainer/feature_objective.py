"""The objective of the 256 px networks: L1, frozen-feature and guidance losses, and a balanced adversarial loss."""

from typing import override

import torch
from torch import Tensor, nn

from inpaint_gui.engine.downloads import DINOV2, VGG
from inpaint_gui.engine.networks.transformer import NormalizedInput, TransformerNetwork
from inpaint_gui.engine.networks.transformer_layers import normalize_rms
from inpaint_gui.engine.vgg import Vgg
from inpaint_trainer import losses
from inpaint_trainer.data import Sample
from inpaint_trainer.dino import Dino
from inpaint_trainer.feature_discriminator import (
    HEADS,
    FeatureDiscriminator,
    HeadWeights,
    ImageFeatures,
    compute_logits,
)
from inpaint_trainer.objective import ForwardResult, Losses, Objective
from inpaint_trainer.presets import FeaturePreset
from inpaint_trainer.schedules import Phase, StepPlan
from inpaint_trainer.team import Team

VGG_LAYERS = ("conv1_1", "conv2_1", "conv3_1", "conv4_1")
L1_WEIGHT = 2.0
# The L1 error is divided by each crop's standard deviation plus this, so that a faint crop counts too.
L1_STD_OFFSET = 0.1
TYPICAL_STD = 0.2  # the error of such a crop is left unscaled
MAX_JITTER_PX = 8  # the stride of the deepest VGG layer

# The gradient ratio needs an uncompiled pass, so it is measured rarely and on few samples.
BALANCE_BATCH_SIZE = 8
# The steps between measurements, from each step on. A new discriminator's gradient grows manyfold in its first steps.
BALANCE_INTERVALS_BY_STEP = {0: 10, 100: 100, 1500: 300}
GRADIENT_RATIO_RANGE = (1e-3, 30.0)
MIN_BALANCE_UPDATE_WEIGHT = 0.15  # of a new measurement, in the moving average of the ratio's logarithm
BALANCE_AVERAGING_STEPS = 200  # a measurement at this step has half the weight


class FeatureObjective(Objective):
    should_normalize_gradients = True  # so that one spike cannot dominate the momentum
    max_consecutive_nonfinite_steps = 10  # an isolated overflow need not end a long run

    def __init__(self, network: TransformerNetwork, preset: FeaturePreset, team: Team) -> None:
        super().__init__(team.device)
        self._network = network
        self._preset = preset
        self._team = team
        dtype = torch.bfloat16 if self.uses_bfloat16 else torch.float32
        self._vgg = Vgg(VGG.fetch()).to(self.device, dtype)
        needs_dino = preset.dino_weight or preset.adversarial_weight
        self._dino = Dino(DINOV2.fetch(), network.side).to(self.device, dtype) if needs_dino else None
        width = network.settings.widths[2]
        self._guidance_head = nn.Conv2d(width, width, 1) if preset.guidance_weight else None
        self.auxiliary.register_module("guidance_head", self._guidance_head)
        self._log_gradient_ratio = torch.zeros((), device=self.device)
        self.auxiliary.register_buffer("log_gradient_ratio", self._log_gradient_ratio)
        self._adversarial_weight = torch.zeros((), device=self.device)
        self.discriminator = FeatureDiscriminator() if preset.adversarial_weight else None

    @override
    def prepare_step(self, batch: Sample, plan: StepPlan) -> None:
        """Set the adversarial weight, so that its gradient has a fixed norm relative to the other losses'."""
        if not plan.phase.is_adversarial:
            return
        step = plan.schedule_step
        interval = max(steps for first_step, steps in BALANCE_INTERVALS_BY_STEP.items() if step >= first_step)
        if step % interval == 0:
            samples = Sample(*(part[:BALANCE_BATCH_SIZE] for part in batch))
            log_ratio = self._measure_gradient_ratio(samples, plan.phase).log()
            self._team.all_reduce_mean(log_ratio)
            update_weight = max(MIN_BALANCE_UPDATE_WEIGHT, BALANCE_AVERAGING_STEPS / (step + BALANCE_AVERAGING_STEPS))
            self._log_gradient_ratio.lerp_(log_ratio, update_weight)
        warmup = min(1, step / self._preset.adversarial_warmup_steps)
        self._adversarial_weight.copy_(self._log_gradient_ratio.exp() * (self._preset.adversarial_weight * warmup))

    @override
    def compute_losses(self, batch: Sample, phase: Phase, is_compiled: bool) -> ForwardResult:
        result = self._compute_reconstruction_loss(batch, phase, is_compiled)
        if not phase.is_adversarial:
            return result
        loss = result.loss + self._adversarial_weight * result.terms["adversarial"]
        return result._replace(loss=loss, terms=result.terms | {"weight/adversarial": self._adversarial_weight})

    def _measure_gradient_ratio(self, batch: Sample, phase: Phase) -> Tensor:
        """Return the reconstruction over the adversarial gradient norm, at the last block (Esser et al. 2021)."""
        result = self._compute_reconstruction_loss(batch, phase, is_compiled=False)
        weight = self._network.get_parameter("decoder.0.conv1.weight")
        (reconstruction_gradient,) = torch.autograd.grad(result.loss, weight, retain_graph=True)
        (adversarial_gradient,) = torch.autograd.grad(result.terms["adversarial"], weight)
        ratio = reconstruction_gradient.norm() / (adversarial_gradient.norm() + 1e-10)
        return ratio.nan_to_num(1).clamp(*GRADIENT_RATIO_RANGE)

    def _compute_reconstruction_loss(self, batch: Sample, phase: Phase, is_compiled: bool) -> ForwardResult:
        """Return every term, and a loss that omits the adversarial one."""
        crop, hole, unknown = batch
        inputs = NormalizedInput.from_crop(crop, unknown)
        noise = torch.randn(len(crop), 3, phase.side // 2, phase.side // 2, device=self.device)
        predicted, terms = self._run_stage(self._predict, is_compiled, crop, inputs, unknown, noise)
        error = (predicted - crop).abs() * (TYPICAL_STD + L1_STD_OFFSET) / (inputs.std + L1_STD_OFFSET)
        terms["pixel"] = losses.compute_masked_mean(error, hole)
        terms["known_pixel"] = losses.compute_masked_mean(error, 1 - unknown)

        fake_pixels, real_pixels, hole = _jitter_images(crop.lerp(predicted, hole), crop, hole)
        weights = []
        if phase.is_adversarial:
            assert isinstance(self.discriminator, FeatureDiscriminator)
            weights = self.discriminator.normalize_weights()
        frozen_weights = [[(weight.detach(), bias.detach()) for weight, bias in head] for head in weights]
        feature_terms, fake, real = self._run_stage(
            self._compare_features, is_compiled, fake_pixels, real_pixels, hole, inputs.std, frozen_weights, phase
        )
        terms |= feature_terms

        def compute_discriminator_terms() -> Losses:
            head_losses = self._run_stage(_compute_head_losses, is_compiled, weights, fake, real, hole, inputs.std)
            return {f"discriminator_{name}": loss for name, loss in zip(HEADS, head_losses, strict=True)}

        return ForwardResult(self._sum_terms(terms), terms, compute_discriminator_terms)

    def _sum_terms(self, terms: Losses) -> Tensor:
        weights = {
            "pixel": L1_WEIGHT,
            "known_pixel": L1_WEIGHT,
            "structural": self._preset.structural_weight,
            "dino": self._preset.dino_weight,
            "guidance": self._preset.guidance_weight,
        }
        return torch.stack([weight * terms[name] for name, weight in weights.items() if name in terms]).sum()

    def _predict(self, crop: Tensor, inputs: NormalizedInput, unknown: Tensor, noise: Tensor) -> tuple[Tensor, Losses]:
        """Return the predicted pixels, and Shift-Net Eq. 1 on normalized features if there is a guidance loss."""
        prediction = self._network.predict_normalized(inputs, unknown, noise)
        if self._guidance_head is None or prediction.decoded is None:
            return prediction.pixels, {}
        with torch.no_grad():
            intact = self._network.encode(inputs.stack_channels(crop, torch.zeros_like(unknown)))[1].float()
            target = normalize_rms(intact - intact.mean((0, 2, 3), keepdim=True))
        error = (self._guidance_head(normalize_rms(prediction.decoded)).float() - target).square().mean(1, keepdim=True)
        return prediction.pixels, {"guidance": losses.compute_masked_mean(error, unknown)}

    def _compare_features(
        self,
        fake_pixels: Tensor,
        real_pixels: Tensor,
        hole: Tensor,
        std: Tensor,
        weights: list[HeadWeights],
        phase: Phase,
    ) -> tuple[Losses, ImageFeatures, ImageFeatures]:
        """Return the terms that read frozen features, and those features, which the discriminator's step reuses."""
        with torch.no_grad():
            real = self._extract_features(real_pixels, phase)
        fake = self._extract_features(fake_pixels, phase)
        terms = {"structural": losses.compute_masked_feature_loss(fake.vgg, real.vgg, hole)}
        if fake.dino:
            terms["dino"] = losses.compute_masked_feature_loss(fake.dino, real.dino, hole)
        if phase.is_adversarial:
            terms["adversarial"] = losses.compute_masked_generator_loss(compute_logits(weights, fake, std), hole)
        return terms, fake.detach(), real

    def _extract_features(self, pixels: Tensor, phase: Phase) -> ImageFeatures:
        vgg = self._vgg(pixels, VGG_LAYERS)
        dino = [] if self._dino is None or phase.is_pretraining else self._dino(pixels)
        return ImageFeatures(pixels, [normalize_rms(layer) for layer in vgg], [normalize_rms(layer) for layer in dino])


def _compute_head_losses(
    weights: list[HeadWeights], fake: ImageFeatures, real: ImageFeatures, hole: Tensor, std: Tensor
) -> Tensor:
    return losses.compute_hinge_losses(compute_logits(weights, real, std), compute_logits(weights, fake, std), hole)


def _jitter_images(*images: Tensor) -> list[Tensor]:
    """Roll square `images` by one random offset, so that no artifact can align with the extractors' pooling grids."""
    side = images[0].shape[-1]
    device = images[0].device
    rows, columns = (torch.arange(side, device=device) + torch.randint(MAX_JITTER_PX, (2, 1), device=device)) % side
    return [image.index_select(2, rows).index_select(3, columns) for image in images]
