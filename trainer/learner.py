"""Everything that a training step changes, and the step itself."""

import copy
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from textwrap import shorten

import torch
from torch import Tensor, nn
from torch._dynamo.exc import TorchDynamoException
from torch.optim import Optimizer
from tqdm import tqdm

from inpaint_gui.engine.networks.base import Network
from inpaint_gui.engine.networks.transformer import TransformerNetwork
from inpaint_trainer.cuda_graphs import CudaGraphStep
from inpaint_trainer.data import NOISE_STREAM, Sample, derive_seed
from inpaint_trainer.feature_objective import FeatureObjective
from inpaint_trainer.gradients import GradientBuffer
from inpaint_trainer.objective import Losses, Objective
from inpaint_trainer.optimisers import (
    create_discriminator_optimizer,
    create_network_optimizers,
    flatten_optimizer_state,
    load_optimizer_state,
    set_hyperparameters,
)
from inpaint_trainer.pixel_objective import PixelObjective
from inpaint_trainer.presets import FeaturePreset, PixelPreset, Preset
from inpaint_trainer.schedules import Phase, StepPlan
from inpaint_trainer.team import Team


@dataclass(frozen=True)
class Acceleration:
    should_compile: bool | None = False  # None: on CUDA, except in pretraining, which is too short to repay it
    should_use_cuda_graph: bool = False  # applies to a single process on CUDA


class Learner:
    """A network with its average, its discriminator and their optimisers."""

    def __init__(self, network: Network, preset: Preset, team: Team, acceleration: Acceleration | None = None) -> None:
        torch.set_flush_denormal(True)  # tiny gradients are many times slower on a CPU
        self.preset = preset
        self.network = network.to(team.device).train()
        self.average: Network = copy.deepcopy(network).requires_grad_(False).eval()
        self._team = team
        self._acceleration = acceleration or Acceleration()
        self._objective = objective = _create_objective(network, preset, team)
        self.modules = nn.ModuleDict({"network": network, "average": self.average, "auxiliary": objective.auxiliary})
        if objective.discriminator is not None:
            self.modules["critic"] = objective.discriminator
        self.modules.to(team.device, memory_format=torch.channels_last)  # type: ignore[call-overload]

        parameters: list[Tensor] = [*network.parameters(), *objective.auxiliary.parameters()]
        self._gradients = GradientBuffer(parameters, team)
        has_tensor_cores = objective.uses_bfloat16 and team.device.type == "cuda"
        self._optimizers = create_network_optimizers(parameters, preset, uses_bfloat16=has_tensor_cores)
        self._discriminator_gradients: GradientBuffer | None = None
        self._discriminator_optimizers: list[Optimizer] = []
        if objective.discriminator is not None:
            parameters = list(objective.discriminator.parameters())
            self._discriminator_gradients = GradientBuffer(parameters, team)
            self._discriminator_optimizers = [create_discriminator_optimizer(parameters, preset)]

        self._ema_update_weight = torch.zeros((), device=team.device)
        self._consecutive_nonfinite_count = torch.zeros((), device=team.device)
        self._has_diverged = torch.zeros((), dtype=torch.bool, device=team.device)
        self._phase: Phase | None = None
        self._run_phase_step: Callable[[Sample], Losses] | None = None

    def step(self, batch: Sample, plan: StepPlan) -> Losses:
        """Update the network, its average and the discriminator. Return each loss term before its weight."""
        seed = derive_seed(self.preset.seed, NOISE_STREAM, plan.step, self._team.rank)
        torch.manual_seed(seed)
        for optimizer in self._optimizers:
            set_hyperparameters(optimizer, plan.learning_rate, plan.phase.momentum)
        for optimizer in self._discriminator_optimizers:
            set_hyperparameters(optimizer, plan.discriminator_learning_rate, plan.phase.momentum)
        self._ema_update_weight.fill_(1 - plan.ema_decay)
        if self._run_phase_step is None or plan.phase != self._phase:
            self._phase = plan.phase
            self._run_phase_step = self._create_phase_step(plan.phase, self._should_compile(plan.phase))
        self._objective.prepare_step(batch, plan)
        try:
            terms = self._run_phase_step(batch)
        except TorchDynamoException as error:  # raised before any weight changes
            tqdm.write(f"torch.compile failed, so this phase runs uncompiled: {shorten(str(error), 300)}")
            torch.manual_seed(seed)
            self._run_phase_step = self._create_phase_step(plan.phase, is_compiled=False)
            terms = self._run_phase_step(batch)
        return dict(zip(terms, torch.stack(list(terms.values())), strict=True))  # copies, since a graph reuses its own

    def has_diverged(self) -> bool:
        """Return whether too many gradients in a row were not finite. It waits for the device.

        The gradients are averaged over the processes, so all of them get the same answer.
        """
        return bool(self._has_diverged)

    def has_finite_weights(self) -> bool:
        return bool(torch.nn.utils.get_total_norm(self.modules.parameters()).isfinite())

    def state(self) -> dict[str, Tensor]:
        """Flat, so that safetensors can hold it."""
        tensors = dict(self.modules.state_dict())
        for index, optimizer in enumerate(self._optimizers + self._discriminator_optimizers):
            tensors |= flatten_optimizer_state(optimizer, f"optimiser.{index}.")
        return tensors

    def restore(self, tensors: dict[str, Tensor]) -> None:
        self.modules.load_state_dict({name: tensors[name] for name in self.modules.state_dict()})
        for index, optimizer in enumerate(self._optimizers + self._discriminator_optimizers):
            load_optimizer_state(optimizer, f"optimiser.{index}.", tensors)

    def _should_compile(self, phase: Phase) -> bool:
        if self._acceleration.should_compile is None:
            return self._team.device.type == "cuda" and not phase.is_pretraining
        return self._acceleration.should_compile

    def _create_phase_step(self, phase: Phase, is_compiled: bool) -> Callable[[Sample], Losses]:
        run_step = partial(self._run_step, phase=phase, is_compiled=is_compiled)
        if self._acceleration.should_use_cuda_graph and self._team.device.type == "cuda" and self._team.size == 1:
            return CudaGraphStep(run_step, self._team.device)
        return run_step

    def _run_step(self, batch: Sample, phase: Phase, is_compiled: bool) -> Losses:
        """The part of a step that a CUDA graph captures. Whatever varies between steps is in a tensor."""
        objective = self._objective
        loss, terms, compute_discriminator_terms = objective.compute_losses(batch, phase, is_compiled)
        norm = self._gradients.compute_gradients(loss, objective.should_normalize_gradients)
        terms["gradient_norm/network"] = norm
        optimizers = self._optimizers
        if phase.is_adversarial:
            assert self._discriminator_gradients is not None
            discriminator_terms = compute_discriminator_terms()
            discriminator_loss = torch.stack(list(discriminator_terms.values())).sum()
            norm = norm + self._discriminator_gradients.compute_gradients(discriminator_loss)
            terms |= discriminator_terms
            optimizers = optimizers + self._discriminator_optimizers
        self._consecutive_nonfinite_count.add_(1).mul_(~norm.isfinite())
        self._has_diverged |= self._consecutive_nonfinite_count > objective.max_consecutive_nonfinite_steps
        for optimizer in optimizers:
            optimizer.step()
        self._update_average()
        return {name: term.detach() for name, term in terms.items()}

    @torch.no_grad()
    def _update_average(self) -> None:
        averages: list[Tensor] = list(self.average.parameters())
        changes = torch._foreach_sub(list(self.network.parameters()), averages)
        torch._foreach_mul_(changes, self._ema_update_weight)
        torch._foreach_add_(averages, changes)


def _create_objective(network: Network, preset: Preset, team: Team) -> Objective:
    if isinstance(preset, FeaturePreset):
        assert isinstance(network, TransformerNetwork)
        return FeatureObjective(network, preset, team)
    assert isinstance(preset, PixelPreset)
    return PixelObjective(network, preset, team.device)
