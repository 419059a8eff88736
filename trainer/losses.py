"""The losses, one equation a function. Every norm is a mean, so the weights hold at any size."""

from collections.abc import Sequence

import torch
from torch import Tensor
from torch.nn import functional

from inpaint_gui.engine.vgg import Vgg
from inpaint_trainer.metrics import mean_over

STRUCTURAL_LAYERS = ("conv1_1", "conv2_1", "conv3_1")
MASK_AREA_OFFSET = 0.05  # a fraction of the crop, which limits the weight of each pixel in a tiny mask


def pixel_loss(predicted: Tensor, truth: Tensor, hole: Tensor, overlap_weight: float) -> Tensor:
    """CE Eq. 3, with more weight on the band where the prediction overlaps known pixels."""
    return ((predicted - truth).square() * (hole + overlap_weight * (1 - hole))).mean()


def feature_loss(predicted_features: Tensor, true_features: Tensor) -> Tensor:
    """CE Eq. 4."""
    return functional.mse_loss(predicted_features.float(), true_features.float())


def structural_terms(vgg: Vgg, predicted: Tensor, truth: Tensor) -> Tensor:
    """The three feature terms that CE Eq. 8 adds to the pixel loss."""
    pairs = zip(vgg(predicted, STRUCTURAL_LAYERS), vgg(truth, STRUCTURAL_LAYERS), strict=True)
    return torch.stack([feature_loss(*pair) for pair in pairs]).sum()


def guidance_loss(decoded: Tensor, intact: Tensor, cells: Tensor) -> Tensor:
    """Shift-Net Eq. 1. The intact picture's features are a fixed target."""
    return torch.where(cells, decoded.float() - intact.detach().float(), 0).square().mean()


def l1_loss(predicted: Tensor, truth: Tensor) -> Tensor:
    """Shift-Net Eq. 6."""
    return (predicted - truth).abs().mean()


def adversarial_value(real_logits: Tensor, fake_logits: Tensor) -> Tensor:
    """CE Eq. 6 and Shift-Net Eqs. 7 and 8: ln D(real) + ln(1 − D(fake)), which the discriminator raises."""
    return functional.logsigmoid(real_logits.float()).mean() + functional.logsigmoid(-fake_logits.float()).mean()


def fooling_loss(fake_logits: Tensor) -> Tensor:
    """The network's side of that game, as −ln D(fake), whose gradient lasts while the discriminator is winning."""
    return -functional.logsigmoid(fake_logits.float()).mean()


def hole_loss(predicted: Tensor, truth: Tensor, hole: Tensor) -> Tensor:
    """The 64 px presets' pixel loss. The fourth root keeps hopeless crops from drowning those that can be learned."""
    return (mean_over((predicted - truth).square(), hole) + 1e-4).pow(0.25).mean()


def compute_masked_mean(values: Tensor, mask: Tensor, should_dilate: bool = False) -> Tensor:
    """Return the mean of B×C×h×h `values` in each sample's B×1×H×H `mask`, averaged over the batch.

    With `should_dilate`, a cell of `values` counts fully once `mask` covers a quarter of it.
    """
    size = values.shape[-1]
    stride = mask.shape[-1] // size
    weights = functional.avg_pool2d(mask[..., : size * stride, : size * stride], stride) if stride > 1 else mask
    if should_dilate:
        weights = (4 * weights).clamp_max(1)
    return ((values * weights).mean((1, 2, 3)) / (weights.mean((1, 2, 3)) + MASK_AREA_OFFSET)).mean()


def compute_masked_feature_loss(predicted: Sequence[Tensor], target: Sequence[Tensor], hole: Tensor) -> Tensor:
    """Return CE Eq. 4 in `hole`, averaged over the layers."""
    layer_losses = []
    for predicted_features, target_features in zip(predicted, target, strict=True):
        error = (predicted_features.float() - target_features.float()).square().mean(1, keepdim=True)
        layer_losses.append(compute_masked_mean(error, hole, should_dilate=True))
    return torch.stack(layer_losses).mean()


def compute_masked_generator_loss(fake_logits: Sequence[Tensor], hole: Tensor) -> Tensor:
    """Return −ln D(fake) in `hole`, averaged over the discriminator's heads."""
    return torch.stack([compute_masked_mean(functional.softplus(-logits), hole) for logits in fake_logits]).mean()


def compute_hinge_losses(real_logits: Sequence[Tensor], fake_logits: Sequence[Tensor], hole: Tensor) -> Tensor:
    """Return the hinge loss of each discriminator head in `hole`: about 2 at chance, and 0 once that head has won."""
    pairs = zip(real_logits, fake_logits, strict=True)
    return torch.stack([compute_masked_mean((1 - real).relu() + (1 + fake).relu(), hole) for real, fake in pairs])
