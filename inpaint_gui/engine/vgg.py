"""The first layers of VGG-16, for the structural loss and for neural refinement."""

from collections.abc import Sequence
from pathlib import Path

import torch
from safetensors import SafetensorError, safe_open
from torch import Tensor, nn
lazy from torchvision.models.vgg import cfgs, make_layers  # seconds to import, so kept off the default path

from inpaint_gui.engine.downloads import VGG
from inpaint_gui.errors import InpaintError

LAYER_ENDS = {"conv1_1": 2, "conv2_1": 7, "conv3_1": 12, "conv4_1": 19}  # in torchvision's list, after the ReLU
IMAGENET_MEAN, IMAGENET_SPREAD = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)


class Vgg(nn.Module):
    """Maps B×3×H×W sRGB from 0 to 1 to its rectified features at the named layers."""

    def __init__(self, weights: Path) -> None:
        super().__init__()
        with torch.device("meta"):
            self.features = make_layers(cfgs["D"])[: max(LAYER_ENDS.values())]
        try:
            with safe_open(weights, "pt") as file:
                self.load_state_dict({name: file.get_tensor(name).clone() for name in self.state_dict()}, assign=True)
        except (OSError, RuntimeError, SafetensorError) as error:
            raise InpaintError(f"{weights} does not hold VGG-16: put the file from {VGG.repository} there.") from error
        self.requires_grad_(False).to(memory_format=torch.channels_last)

    def forward(self, pixels: Tensor, layers: Sequence[str]) -> list[Tensor]:
        features = normalised(pixels)
        found, start = [], 0
        for layer in layers:
            features = self.features[start : LAYER_ENDS[layer]](features)
            start = LAYER_ENDS[layer]
            found.append(features)
        return found


def normalised(pixels: Tensor) -> Tensor:
    """As networks that were trained on ImageNet read them."""
    # Python scalars need no host-to-device copy, which a CUDA graph could not capture.
    statistics = zip(pixels.unbind(1), IMAGENET_MEAN, IMAGENET_SPREAD, strict=True)
    channels = [(channel - mean) / std for channel, mean, std in statistics]
    return torch.stack(channels, 1).contiguous(memory_format=torch.channels_last)
