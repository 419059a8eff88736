"""Shift-Nets whose shift connection is disabled or random.

Each has the tensors of its base network, and an architecture name of its own, so that a checkpoint loads as trained.
"""

from typing import override

import torch
from torch import Tensor, nn

from inpaint_gui.engine.networks.shift import HOLE_COVERAGE, Shift, rearrange
from inpaint_gui.engine.networks.shift_net import ShiftNet, ShiftShape
from inpaint_gui.engine.networks.transformer import TransformerConfig, TransformerShiftNet
from inpaint_gui.engine.networks.transformer_layers import SoftShift, convert_to_tokens


def sample_known_indices(is_hidden: Tensor, is_training: bool) -> Tensor:
    """Return, for each cell of the B×N bool `is_hidden`, the index of a random known cell of the same sample.

    Inference uses a fixed seed, so that a fill is reproducible.
    """
    if is_training:
        fractions = torch.rand_like(is_hidden, dtype=torch.float32)
    else:
        generator = torch.Generator().manual_seed(0)
        fractions = torch.rand(is_hidden.shape[1], generator=generator, device="cpu").to(is_hidden.device)
    known_first = is_hidden.byte().argsort(dim=1, stable=True)
    known_count = (~is_hidden).sum(1, keepdim=True)
    return known_first.gather(1, (fractions * known_count).long())


class NoShift(Shift):
    @override
    def forward(self, decoded: Tensor, encoded: Tensor, cells: Tensor) -> Tensor:
        return torch.zeros_like(encoded)


class RandomShift(Shift):
    @override
    def forward(self, decoded: Tensor, encoded: Tensor, cells: Tensor) -> Tensor:
        return rearrange(encoded, sample_known_indices(cells.flatten(1), self.training), cells)


class NoSoftShift(SoftShift):
    @override
    def shift_features(self, decoded: Tensor, encoded: Tensor, coverage: Tensor) -> Tensor:
        return torch.zeros_like(convert_to_tokens(encoded))


class RandomSoftShift(SoftShift):
    @override
    def shift_features(self, decoded: Tensor, encoded: Tensor, coverage: Tensor) -> Tensor:
        tokens = convert_to_tokens(encoded)
        indices = sample_known_indices(coverage[..., 0] > HOLE_COVERAGE, self.training)
        return tokens.gather(1, indices[..., None].expand_as(tokens)) * (coverage > 0)


class NoShiftNet(ShiftNet):
    architecture = "shiftnet-no-shift"

    def __init__(self, shape: ShiftShape) -> None:
        super().__init__(shape)
        self.shift = NoShift()


class RandomShiftNet(ShiftNet):
    architecture = "shiftnet-random-shift"

    def __init__(self, shape: ShiftShape) -> None:
        super().__init__(shape)
        self.shift = RandomShift().eval()  # deterministic until `train` is called


class NoShiftTransformer(TransformerShiftNet):
    architecture = "shiftnet-transformer-no-shift"

    def __init__(self, config: TransformerConfig) -> None:
        super().__init__(config)
        self.shift = _convert_shift_layers(self.shift, NoSoftShift)


class RandomShiftTransformer(TransformerShiftNet):
    architecture = "shiftnet-transformer-random-shift"

    def __init__(self, config: TransformerConfig) -> None:
        super().__init__(config)
        self.shift = _convert_shift_layers(self.shift, RandomSoftShift).eval()


def _convert_shift_layers(layers: nn.ModuleList, layer_type: type[SoftShift]) -> nn.ModuleList:
    """Keep the initial weights, so that an ablation and its base network start equal under one seed."""
    converted = nn.ModuleList()
    for layer in layers:
        assert isinstance(layer, SoftShift)
        replacement = layer_type(layer.query.in_channels, layer.stride)
        replacement.load_state_dict(layer.state_dict())
        converted.append(replacement)
    return converted


ABLATIONS = (NoShiftNet, RandomShiftNet, NoShiftTransformer, RandomShiftTransformer)
