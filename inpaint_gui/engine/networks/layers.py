"""The parts that both bundled networks are built from."""

import math
from dataclasses import dataclass
from itertools import pairwise
from typing import ClassVar

import torch
from torch import Tensor, nn
from torch.nn import functional

from inpaint_gui.engine.networks.base import Network
from inpaint_gui.engine.networks.shift import MAX_SIMILARITY_COUNT


@dataclass(frozen=True)
class Shape:
    """The size of a bundled network. Each level has half the resolution of the one before."""

    side: int = 64
    widths: tuple[int, ...] = (32, 64, 128, 192)
    encoder_blocks: tuple[int, ...] = (0, 1, 1, 2)
    decoder_blocks: tuple[int, ...] = (0, 1, 1)
    attending_levels: int = 0  # how many of the coarsest levels follow each block with attention

    def __post_init__(self) -> None:
        levels = len(self.widths)
        if len(self.encoder_blocks) != levels or len(self.decoder_blocks) != levels - 1:
            raise ValueError("encoder blocks need one number for each width, and decoder blocks one fewer")
        if not 0 < self.side <= 1024 or self.side % 2**levels:
            raise ValueError(f"the side must be a multiple of {2**levels}, up to 1024")
        if not 0 <= self.attending_levels <= levels:
            raise ValueError(f"no more than its {levels} levels can attend")
        if min(self.widths) < 1 or not all(0 <= count <= 64 for count in self.encoder_blocks + self.decoder_blocks):
            raise ValueError("widths must be positive, and blocks from 0 to 64")


class Block(nn.Module):
    """A residual block."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.first = nn.Conv2d(width, width, 3, padding=1)
        self.second = nn.Conv2d(width, width, 3, padding=1)

    def forward(self, features: Tensor) -> Tensor:
        return features + self.second(functional.relu(self.first(features), inplace=True))


class Attention(nn.Module):
    """Lets each cell read every other, so that a pattern on one side of the hole reaches the far side."""

    def __init__(self, width: int, side: int) -> None:
        super().__init__()
        self.heads = math.gcd(width, max(1, width // 32))
        self.split, self.join = nn.Linear(width, 3 * width), nn.Linear(width, width)
        self.offsets = nn.Parameter(torch.zeros(self.heads, 2 * side - 1, 2 * side - 1))  # each head's liking for each

    def forward(self, features: Tensor) -> Tensor:
        width, side = features.shape[1:3]
        cells = functional.rms_norm(features.flatten(2).mT, [width], eps=1e-4)
        query, key, value = self.split(cells).unflatten(2, (3, self.heads, -1)).permute(2, 0, 3, 1, 4)
        biases = self.offsets.unfold(1, side, 1).unfold(2, side, 1)  # indexed by the query's position, reversed
        row_count = max(1, MAX_SIMILARITY_COUNT // (self.heads * side**3))
        attended = []
        for start in range(0, side, row_count):
            end = min(start + row_count, side)
            bias = biases[:, side - end : side - start].flip(1, 2).reshape(self.heads, -1, side**2)
            queries = query[:, :, start * side : end * side]
            attended.append(functional.scaled_dot_product_attention(queries, key, value, bias.to(query.dtype)))
        return features + self.join(torch.cat(attended, 2).transpose(1, 2).flatten(2)).mT.unflatten(2, (side, side))


class Unpack(nn.Module):
    """A pixel shuffle whose output is always channels last."""

    def forward(self, features: Tensor) -> Tensor:
        quarters = features.unflatten(1, (-1, 2, 2)).permute(0, 4, 2, 5, 3, 1)
        return quarters.reshape(len(features), 2 * features.shape[2], 2 * features.shape[3], -1).permute(0, 3, 1, 2)


def _blocks(shape: Shape, level: int, count: int) -> nn.Sequential:
    width, blocks = shape.widths[level], nn.Sequential()
    for _ in range(count):
        blocks.append(Block(width))
        if level >= len(shape.widths) - shape.attending_levels:
            blocks.append(Attention(width, shape.side >> level + 1))
    return blocks


class Hourglass(Network):
    """An encoder, a decoder and a head that turns the finest features into a correction of the smooth fill."""

    settings_type: ClassVar[type] = Shape

    def __init__(self, shape: Shape) -> None:
        super().__init__(shape)
        self.side, self.core, self.depth = shape.side, shape.side * 5 // 8, shape.side * 11 / 64
        widths = shape.widths
        halvings = [nn.Conv2d(4, widths[0], 4, 2, 1), *(nn.Conv2d(a, b, 3, 2, 1) for a, b in pairwise(widths))]
        self.encoder = nn.ModuleList(
            nn.Sequential(halving, *_blocks(shape, level, shape.encoder_blocks[level]))
            for level, halving in enumerate(halvings)
        )
        self.doublings = nn.ModuleList(
            nn.Sequential(nn.Conv2d(coarse, 4 * fine, 1), Unpack()) for fine, coarse in pairwise(widths)
        )
        self.decoder = nn.ModuleList(_blocks(shape, *numbered) for numbered in enumerate(shape.decoder_blocks))
        last = nn.Conv2d(widths[0], 12, 3, padding=1)
        for parameter in last.parameters():
            nn.init.zeros_(parameter)  # training starts from the smooth fill
        self.head = nn.Sequential(nn.ReLU(), last, Unpack())

    def encode(self, planes: Tensor, levels: int | None = None) -> list[Tensor]:
        """The features of the first `levels` levels, finest first."""
        features = []
        for stage in list(self.encoder)[:levels]:
            planes = stage(planes)
            features.append(planes)
        return features
