"""How close a fill is to the ground truth. Images are H×W×3 uint8, and masks are H×W bool."""

from collections.abc import Sequence
from functools import cache
from importlib import metadata
from typing import NamedTuple

import numpy as np
import torch
from huggingface_hub import hf_hub_download
from safetensors.torch import load_file
from scipy import ndimage
from torch import Tensor, nn
from torch.nn import functional
from torchvision.models import resnet50, vgg16

from inpaint_gui.box import Box
from inpaint_gui.engine.downloads import VGG

PERCEPTUAL_MARGIN_PX = 16
LPIPS_LAYER_INDICES = (3, 8, 15, 22, 29)  # relu1_2 to relu5_3 in torchvision's VGG-16
MIN_SQUARED_ERROR = 6.5  # caps PSNR at 40 dB
DETAIL_FLOOR = 0.5  # keeps flat areas from dominating the ratio
TONE_BLUR_PX = 6


class Scores(NamedTuple):
    lpips: float
    resnet: float
    psnr: float
    detail: float
    tone: float


class Scorer:
    """Scores fills of one mask. It keeps the ground truth's features, which are half of the work."""

    def __init__(self, ground_truth: np.ndarray, mask: np.ndarray) -> None:
        self._perceptual_box = Box.around(mask).grown(PERCEPTUAL_MARGIN_PX) & Box.of(mask)
        self._box = Box.around(mask).grown(4 * TONE_BLUR_PX) & Box.of(mask)
        self._ground_truth = ground_truth
        self._mask = mask
        crop = self._perceptual_box.cut(ground_truth)
        self._vgg_features = [features.half() for features in _extract_vgg_features(crop)]
        self._resnet_features = _extract_resnet_features(crop)

    def compute_scores(self, filled: np.ndarray) -> Scores:
        crop = self._perceptual_box.cut(filled)
        lpips = _compute_lpips(_extract_vgg_features(crop), self._vgg_features)
        resnet_features = _extract_resnet_features(crop)
        resnet = _compute_cosine_distance(resnet_features, self._resnet_features, self._perceptual_box.cut(self._mask))
        actual = self._box.cut(filled).astype(np.float32)
        expected = self._box.cut(self._ground_truth).astype(np.float32)
        mask = self._box.cut(self._mask)
        error = actual - expected
        psnr = 10 * np.log10(255**2 / max(np.square(error[mask]).mean(), MIN_SQUARED_ERROR))
        detail = _measure_detail(actual, mask) / _measure_detail(expected, mask)
        tone = np.abs(ndimage.gaussian_filter(error, (TONE_BLUR_PX, TONE_BLUR_PX, 0), mode="mirror"))[mask].max()
        return Scores(lpips, resnet, float(psnr), detail, float(tone))


def _measure_detail(image: np.ndarray, mask: np.ndarray) -> float:
    return float(np.abs(ndimage.laplace(image.mean(2), mode="mirror"))[mask].mean()) + DETAIL_FLOOR


def _normalize_image(image: np.ndarray) -> Tensor:
    values = (torch.tensor(image) / 255 - torch.tensor([0.485, 0.456, 0.406])) / torch.tensor([0.229, 0.224, 0.225])
    return values[None].permute(0, 3, 1, 2)


@cache
def _load_vgg() -> nn.Sequential:
    with torch.device("meta"):
        network = vgg16()
    network.load_state_dict(load_file(VGG.fetch()), strict=False, assign=True)  # the classifier has other names
    return network.features.to(memory_format=torch.channels_last)


@cache
def _load_resnet() -> nn.Module:
    network = resnet50().eval()
    network.load_state_dict(load_file(hf_hub_download("timm/resnet50.a1_in1k", "model.safetensors")))
    return network


@cache
def _load_lpips_weights() -> list[Tensor]:
    """Return the channel weights that the `lpips` package ships, in a format that `weights_only` rejects."""
    path = metadata.distribution("lpips").locate_file("lpips/weights/v0.1/vgg.pth")
    weights = torch.load(str(path), map_location="cpu", weights_only=False)
    return [weights[f"lin{index}.model.1.weight"] for index in range(len(LPIPS_LAYER_INDICES))]


@torch.inference_mode()
def _extract_vgg_features(image: np.ndarray) -> list[Tensor]:
    features = _normalize_image(image)
    outputs = []
    for index, layer in enumerate(_load_vgg()[: LPIPS_LAYER_INDICES[-1] + 1]):
        features = layer(features)
        if index in LPIPS_LAYER_INDICES:
            outputs.append(functional.normalize(features, dim=1, eps=1e-10))
    return outputs


@torch.inference_mode()
def _extract_resnet_features(image: np.ndarray) -> list[Tensor]:
    *stem, layer2, layer3 = list(_load_resnet().children())[:7]
    fine = layer2(nn.Sequential(*stem)(_normalize_image(image)))
    return [fine, layer3(fine)]


def _compute_lpips(actual: Sequence[Tensor], expected: Sequence[Tensor]) -> float:
    layers = zip(actual, expected, _load_lpips_weights(), strict=True)
    return sum(
        float((first - second).square_().mean((0, 2, 3)) @ weights.flatten()) for first, second, weights in layers
    )


def _compute_cosine_distance(actual: Sequence[Tensor], expected: Sequence[Tensor], mask: np.ndarray) -> float:
    """Return the mean over the layers, in the mask, of features that are centered on the ground truth's mean."""
    distances = []
    for first, second in zip(actual, expected, strict=True):
        mean = second.mean((2, 3), keepdim=True)
        weights = functional.adaptive_avg_pool2d(torch.tensor(mask)[None].float(), (first.shape[2], first.shape[3]))
        distance = 1 - functional.cosine_similarity(first - mean, second - mean, dim=1)
        distances.append(float((distance * weights).sum() / weights.sum()))
    return float(np.mean(distances))
