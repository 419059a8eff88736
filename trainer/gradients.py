"""The gradients of a set of parameters, in one flat tensor that a single operation can average, scale or clear."""

import torch
from torch import Tensor

from inpaint_trainer.team import Team


class GradientBuffer:
    """Sets each parameter's `grad` to a view of the buffer, with the parameter's own memory layout."""

    def __init__(self, parameters: list[Tensor], team: Team) -> None:
        self._parameters = parameters
        self._team = team
        sizes = [parameter.numel() for parameter in parameters]
        self._values = torch.zeros(sum(sizes), device=team.device)
        self._views = []
        for parameter, part in zip(parameters, self._values.split(sizes), strict=True):
            parameter.grad = part.as_strided(parameter.shape, parameter.stride())
            self._views.append(parameter.grad)

    def compute_gradients(self, loss: Tensor, should_normalize: bool = False) -> Tensor:
        """Store the gradients of `loss`, averaged over the processes, and return their norm.

        If that norm is not finite, the stored gradients are zero.
        """
        gradients = torch.autograd.grad(loss, self._parameters, materialize_grads=True)
        torch._foreach_copy_(self._views, gradients)
        self._team.all_reduce_mean(self._values)
        norm = self._values.norm()
        if should_normalize:
            self._values.div_(norm + 1e-8)
        self._values.masked_fill_(~norm.isfinite(), 0)
        return norm
