"""Ways to ask a trained network. Each gives whole crops with the hole filled."""

from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import torch
from torch import Tensor

from inpaint_gui.engine.networks.base import Network, centre
from inpaint_gui.engine.networks.paper_context_encoder import HIDDEN_SIDE, PaperContextEncoder
from inpaint_gui.engine.networks.smooth import blur_inward
from inpaint_gui.removals import Settings
from inpaint_trainer.data import Sample
from inpaint_trainer.evaluate import engine_fill
from inpaint_trainer.experiments.inversion import picture_of_features


class Subject(NamedTuple):
    network: Network
    checkpoint: Path


Look = Callable[[Subject, Sample], Tensor]


def guessed(subject: Subject, batch: Sample) -> Tensor:
    return subject.network.guess(batch.crop, batch.hole)


def blurred(subject: Subject, batch: Sample) -> Tensor:
    return blur_inward(batch.crop, batch.hole)


def with_context(pixels: int, subject: Subject, batch: Sample) -> Tensor:
    """CE's context table: what lies farther from the hole is unknown too. `pixels` are those of the paper's crop."""
    unknown = torch.ones_like(batch.hole)
    seen = (HIDDEN_SIDE + 2 * pixels) * unknown.shape[-1] // PaperContextEncoder.side
    centre(unknown, seen).copy_(centre(batch.hole, seen))
    return torch.where(batch.hole > 0, subject.network.guess(batch.crop, unknown), batch.crop)


def refined(refine: str, subject: Subject, batch: Sample) -> Tensor:
    return engine_fill(batch, Settings(str(subject.checkpoint), refine), str(batch.crop.device))


def with_zeroed_slice(number: int, subject: Subject, batch: Sample) -> Tensor:
    """Shift-Net Fig. 11. The layer after the shift reads the decoder's, the encoder's and the shifted features."""

    def zero(layer: torch.nn.Module, given: tuple[Tensor]) -> None:
        given[0].chunk(3, 1)[number].zero_()

    with subject.network.get_submodule("merge").register_forward_pre_hook(zero):
        return guessed(subject, batch)


def encoder_picture(subject: Subject, batch: Sample) -> Tensor:
    """Shift-Net Eq. 2."""
    wanted = subject.network.intact_features(batch.crop, batch.hole)
    return picture_of_features(subject.network, batch.crop, batch.hole, wanted)


def decoder_picture(subject: Subject, batch: Sample) -> Tensor:
    """Shift-Net Eq. 3."""
    wanted = subject.network(batch.crop, batch.hole).decoded
    return picture_of_features(subject.network, batch.crop, batch.hole, wanted)


def shifted_picture(subject: Subject, batch: Sample) -> Tensor:
    """The same for the shifted features."""
    outputs: list[Tensor] = []
    with subject.network.get_submodule("shift").register_forward_hook(lambda *call: outputs.append(call[2])):
        subject.network(batch.crop, batch.hole)
    return picture_of_features(subject.network, batch.crop, batch.hole, outputs[0])
