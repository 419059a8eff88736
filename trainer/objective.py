"""What the training step needs from a recipe's losses."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any, ClassVar, NamedTuple

import torch
from torch import Tensor, nn

from inpaint_gui.engine.devices import gains_from_bfloat16
from inpaint_trainer.data import Sample
from inpaint_trainer.schedules import Phase, StepPlan

type Losses = dict[str, Tensor]


class ForwardResult(NamedTuple):
    loss: Tensor  # the network's weighted sum
    terms: Losses  # each before its weight
    compute_discriminator_terms: Callable[[], Losses]  # their sum is the discriminator's loss


class Objective(ABC):
    """The losses of one network. `compute_losses` reads no value from the device, so a CUDA graph can capture it."""

    should_normalize_gradients: ClassVar[bool] = False
    max_consecutive_nonfinite_steps: ClassVar[int] = 0

    def __init__(self, device: torch.device) -> None:
        self.device = device
        self.uses_bfloat16 = gains_from_bfloat16(device)
        self.discriminator: nn.Module | None = None
        self.auxiliary = nn.Module()  # parameters that train with the network, and buffers; saved, but never exported
        self._compiled_stages: dict[Callable[..., Any], Callable[..., Any]] = {}

    def prepare_step(self, batch: Sample, plan: StepPlan) -> None:  # noqa: B027 (optional)
        """Do the work that varies from step to step, and so cannot be captured."""

    @abstractmethod
    def compute_losses(self, batch: Sample, phase: Phase, is_compiled: bool) -> ForwardResult: ...

    def _run_stage[**Parameters, Result](
        self,
        stage: Callable[Parameters, Result],
        is_compiled: bool,
        *args: Parameters.args,
        **kwargs: Parameters.kwargs,
    ) -> Result:
        """Call `stage` in mixed precision."""
        if is_compiled and stage not in self._compiled_stages:
            self._compiled_stages[stage] = torch.compile(stage, dynamic=False)
        function = self._compiled_stages[stage] if is_compiled else stage
        device_type = "cuda" if self.device.type == "cuda" else "cpu"
        # A CUDA graph cannot capture autocast's cache of converted weights.
        with torch.autocast(device_type, torch.bfloat16, enabled=self.uses_bfloat16, cache_enabled=False):
            return function(*args, **kwargs)
