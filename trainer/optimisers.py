"""The optimizers. Each learning rate is a tensor on the device, so that a captured step sees it change."""

from collections import defaultdict
from collections.abc import Iterable
from typing import Any

import torch
from torch import Tensor
from torch.optim import Optimizer

from inpaint_trainer.presets import FeaturePreset, Preset

NEWTON_SCHULZ = (3.4445, -4.7750, 2.0315)  # Keller Jordan's quintic, which trades exactness for few rounds
NEWTON_SCHULZ_ITERATION_COUNT = 5
LEAST_MUON_SIDE = 16  # the first and last layers, which touch pixels, learn better with Adam


class Muon(Optimizer):
    """Momentum whose update is orthogonalised. torch's own takes no convolutions, and needs bfloat16 to be quick."""

    def __init__(
        self, parameters: Iterable[Tensor], lr: Tensor, momentum: float, weight_decay: float, uses_bfloat16: bool
    ) -> None:
        super().__init__(parameters, {"lr": lr, "momentum": momentum, "weight_decay": weight_decay})
        self._orthogonalize = orthogonalize_bfloat16 if uses_bfloat16 else orthogonalize_float32

    @torch.no_grad()
    def step(self, closure: Any = None) -> None:  # type: ignore[override]
        for group in self.param_groups:
            weights_by_shape = defaultdict(list)  # weights of one shape share their kernel launches
            for weight in group["params"]:
                weights_by_shape[weight.shape].append(weight)
                if not self.state[weight]:
                    self.state[weight]["velocity"] = torch.zeros_like(weight)
            torch._foreach_mul_(group["params"], 1 - group["lr"] * group["weight_decay"])
            for weights in weights_by_shape.values():
                self._update_weights(weights, group["lr"], group["momentum"])

    def _update_weights(self, weights: list[Tensor], learning_rate: Tensor, momentum: float) -> None:
        gradients = [weight.grad for weight in weights if weight.grad is not None]
        velocities = [self.state[weight]["velocity"] for weight in weights]
        torch._foreach_lerp_(velocities, gradients, 1 - momentum)
        lookaheads = torch._foreach_lerp(gradients, velocities, momentum)
        stacked = torch.stack([lookahead.movedim(1, -1) for lookahead in lookaheads])  # in channels-last memory order
        matrices = stacked.flatten(2)
        is_tall = matrices.shape[1] > matrices.shape[2]
        updates = self._orthogonalize(matrices.mT).mT if is_tall else self._orthogonalize(matrices)
        adam_size = 0.2 * max(matrices.shape[1:]) ** 0.5  # so that one learning rate serves both optimisers
        updates = (updates * (learning_rate * adam_size)).contiguous().view(stacked.shape)
        torch._foreach_sub_(weights, [update.movedim(-1, 1) for update in updates])


def orthogonalize_bfloat16(matrices: Tensor) -> Tensor:
    """Return N wide `matrices` with their singular values near 1, by the plain Newton-Schulz iteration."""
    linear, cubic, quintic = NEWTON_SCHULZ
    matrices = _normalize_matrices(matrices).bfloat16()
    for _ in range(NEWTON_SCHULZ_ITERATION_COUNT):
        gram = matrices @ matrices.mT
        polynomial = torch.baddbmm(gram, gram, gram, beta=cubic, alpha=quintic)
        matrices = torch.baddbmm(matrices, polynomial, matrices, beta=linear)
    return matrices.float()


def orthogonalize_float32(matrices: Tensor) -> Tensor:
    """Return the same by iterating on the small Gram matrices, which takes less work but is unstable in bfloat16."""
    linear, cubic, quintic = NEWTON_SCHULZ
    matrices = _normalize_matrices(matrices)
    gram = matrices @ matrices.mT
    identity = torch.eye(gram.shape[1], device=gram.device)
    product = identity
    for remaining in reversed(range(NEWTON_SCHULZ_ITERATION_COUNT)):
        factor = torch.baddbmm(linear * identity + cubic * gram, gram, gram, alpha=quintic)
        product = factor if product is identity else factor @ product
        if remaining:
            gram = factor @ gram @ factor
    return product @ matrices


def _normalize_matrices(matrices: Tensor) -> Tensor:
    return matrices / torch.linalg.vector_norm(matrices, dim=(1, 2), keepdim=True).clamp_min(1e-12)


def create_network_optimizers(parameters: list[Tensor], preset: Preset, uses_bfloat16: bool) -> list[Optimizer]:
    if preset.optimiser != "muon":
        return [_create_adam(parameters, (preset.momentum, 0.999), is_nesterov=preset.optimiser == "nadam")]
    matrices: list[Tensor] = []
    others: list[Tensor] = []
    for weight in parameters:
        (matrices if weight.ndim in (2, 4) and min(weight.shape[:2]) >= LEAST_MUON_SIDE else others).append(weight)
    if isinstance(preset, FeaturePreset):
        adam = _create_adam(others, (0.8, 0.99), eps=1e-10, rate_scale=0.5)
    else:
        adam = _create_adam(others, (preset.momentum, 0.99))
    if not matrices:
        return [adam]
    learning_rate = torch.zeros((), device=matrices[0].device)
    return [adam, Muon(matrices, learning_rate, preset.momentum, preset.weight_decay, uses_bfloat16)]


def create_discriminator_optimizer(parameters: list[Tensor], preset: Preset) -> Optimizer:
    if isinstance(preset, FeaturePreset):
        return _create_adam(parameters, (0.0, 0.99), eps=1e-10)
    return _create_adam(parameters, (0.5, 0.999), is_nesterov=preset.optimiser == "nadam")


def _create_adam(
    parameters: list[Tensor],
    betas: tuple[float, float],
    is_nesterov: bool = False,
    eps: float = 1e-8,
    rate_scale: float = 1.0,
) -> Optimizer:
    device = parameters[0].device
    groups = [{"params": parameters, "rate_scale": rate_scale}]
    learning_rate = torch.zeros((), device=device)
    is_capturable = device.type == "cuda"
    if is_nesterov:
        return torch.optim.NAdam(groups, learning_rate, betas, eps, capturable=is_capturable)
    return torch.optim.Adam(groups, learning_rate, betas, eps, capturable=is_capturable, fused=True)


def set_hyperparameters(optimizer: Optimizer, learning_rate: float, muon_momentum: float) -> None:
    (group,) = optimizer.param_groups
    group["lr"].fill_(learning_rate * group.get("rate_scale", 1))
    if isinstance(optimizer, Muon):
        group["momentum"] = muon_momentum


def flatten_optimizer_state(optimizer: Optimizer, prefix: str) -> dict[str, Tensor]:
    """Return the state as named tensors, which safetensors can store."""
    slots_by_index = optimizer.state_dict()["state"]
    return {
        f"{prefix}{index}.{name}": value for index, slots in slots_by_index.items() for name, value in slots.items()
    }


def load_optimizer_state(optimizer: Optimizer, prefix: str, tensors: dict[str, Tensor]) -> None:
    weights = optimizer.param_groups[0]["params"]
    slots_by_index: dict[int, dict[str, Tensor]] = {}
    for key, value in tensors.items():
        if key.startswith(prefix):
            index, name = key.removeprefix(prefix).split(".")
            # In the weight's own memory layout, so that a resumed run rounds as an unbroken one does.
            laid_out = torch.empty_like(weights[int(index)]).copy_(value) if value.ndim else value
            slots_by_index.setdefault(int(index), {})[name] = laid_out
    if isinstance(optimizer, torch.optim.NAdam):
        for slots in slots_by_index.values():  # release 0.1.0 trained every discriminator with plain Adam
            slots.setdefault("mu_product", optimizer.defaults["betas"][0] ** slots["step"])
    optimizer.load_state_dict(optimizer.state_dict() | {"state": slots_by_index})
