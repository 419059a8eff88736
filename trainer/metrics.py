"""How near a guess is to the truth. Pictures are B×3×H×W from 0 to 1; an area is B×1×H×W, 1 where it counts."""

import torch
from torch import Tensor
from torch.nn import functional

PSNR_CAP = 40.0  # a crop of clear sky would otherwise outweigh many hard ones
METRICS = ("L1 %", "L2 %", "PSNR", "SSIM")


def mean_over(values: Tensor, area: Tensor) -> Tensor:
    """Each picture's mean over its area."""
    return (values.mean(1, keepdim=True) * area).sum((1, 2, 3)) / area.sum((1, 2, 3))


def psnr(squared_errors: Tensor) -> Tensor:
    return (-10 * squared_errors.log10()).clamp_max(PSNR_CAP)


def ssim_map(one: Tensor, other: Tensor) -> Tensor:
    """Wang et al. 2004 at each pixel, with their 11 px Gaussian window."""
    taps = torch.exp(-torch.arange(-5, 6, device=one.device).square() / (2 * 1.5**2))
    window = (taps[:, None] * taps / taps.sum() ** 2).expand(3, 1, 11, 11)

    def local(values: Tensor) -> Tensor:
        return functional.conv2d(functional.pad(values, [5] * 4, "reflect"), window, groups=3)

    first, second = local(one), local(other)
    variances = local(one.square() + other.square()) - first.square() - second.square()
    brightness = (2 * first * second + 0.01**2) / (first.square() + second.square() + 0.01**2)
    return brightness * (2 * (local(one * other) - first * second) + 0.03**2) / (variances + 0.03**2)


def measure(guess: Tensor, truth: Tensor, area: Tensor) -> Tensor:
    """B×4, in the order of METRICS."""
    absolute, squared = mean_over((guess - truth).abs(), area), mean_over((guess - truth).square(), area)
    return torch.stack([100 * absolute, 100 * squared, psnr(squared), mean_over(ssim_map(guess, truth), area)], 1)


def detail(pictures: Tensor, area: Tensor) -> Tensor:
    """The mean size of the Laplacian, with a floor that keeps a ratio of two flat areas near 1."""
    grey = pictures.mean(1, keepdim=True)
    laplacian = functional.conv2d(grey, grey.new_tensor([[[[0, 1, 0], [1, -4, 1], [0, 1, 0]]]]), padding=1)
    return mean_over(laplacian.abs(), area) + 0.5 / 255


def feature_distance(one: Tensor, other: Tensor, area: Tensor) -> Tensor:
    """One minus the cosine of two pictures' features. Lower looks more alike."""
    cells = functional.adaptive_avg_pool2d(area, one.shape[-1])
    return mean_over(1 - functional.cosine_similarity(one, other)[:, None], cells)
