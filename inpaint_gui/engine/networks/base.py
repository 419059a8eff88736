"""What the engine and the trainer may ask of any network."""

from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple

import torch
from torch import Tensor, nn


class Prediction(NamedTuple):
    """A network's output. Only a Shift-Net has the last two, which its guidance loss needs."""

    pixels: Tensor  # B×3×h×w, about 0 to 1: the whole crop, or its centre
    decoded: Tensor | None = None  # decoder features at the shift connection
    hole_cells: Tensor | None = None  # the hole at the size of those features


@dataclass(frozen=True)
class NoSettings:
    """For an architecture with nothing to choose."""


class Network(nn.Module):
    """Guesses what a hole hides. Crops are B×3×side×side sRGB from 0 to 1; holes are B×1×side×side, 1 where unknown."""

    architecture: ClassVar[str]
    settings_type: ClassVar[type] = NoSettings

    side: int  # of the square crops that it reads
    core: int  # side of the central square in which it guesses well
    depth: float  # the hole depth, in its own pixels, that it works at

    def __init__(self, settings: Any) -> None:
        super().__init__()
        self.settings = settings

    def forward(self, crop: Tensor, hole: Tensor) -> Prediction:
        raise NotImplementedError

    def intact_features(self, crop: Tensor, hole: Tensor) -> Tensor:
        """What `Prediction.decoded` should equal in the hole: the encoder's view of the crop with nothing hidden."""
        raise NotImplementedError

    def guess(self, crop: Tensor, hole: Tensor) -> Tensor:
        """The crop with its hole filled in."""
        return torch.where(hole > 0, self(crop, hole).pixels.clamp(0, 1), crop)

    def trust(self) -> Tensor:
        """side×side weights for blending the guesses of overlapping crops."""
        ramp = torch.hann_window(self.side + 2, periodic=False, dtype=torch.float32, device="cpu")[1:-1]
        return ramp[:, None] * ramp


def centre(pictures: Tensor, side: int) -> Tensor:
    """A view of the central square of …×H×H pictures."""
    margin = (pictures.shape[-1] - side) // 2
    return pictures[..., margin : margin + side, margin : margin + side]


def with_grey_hole(crop: Tensor, hole: Tensor) -> Tensor:
    """The papers' input, from −1 to 1. The grey is constant, since the hole's own mean would leak what it hides."""
    return torch.where(hole > 0, 0, 2 * crop - 1)
