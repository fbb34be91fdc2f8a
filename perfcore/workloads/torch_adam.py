"""The Adam optimizer in torch: a wrapper around `torch.optim.Adam`, and a faster version on one vector."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from perfcore.workloads.adam import BETA1, BETA2, EPSILON
from perfcore.workloads.task import Array
from perfcore.workloads.torch_versions import tensor


class TrainedParameters:
    """A list of parameters that `torch.optim.Adam` updates."""

    def __init__(self, values: Sequence[Array]) -> None:
        self.initial = [tensor(value) for value in values]
        self.parameters = [value.clone().requires_grad_() for value in self.initial]
        self.optimiser = torch.optim.Adam(self.parameters, betas=(BETA1, BETA2))
        self.count = 0

    def apply(self, gradients: Sequence[Tensor], rate: float) -> None:
        self.count += 1
        for parameter, gradient in zip(self.parameters, gradients):
            parameter.grad = gradient
        # torch adds ε after the bias correction of √N, and TensorFlow adds it before. Scaling ε like this
        # makes the two updates equal.
        self.optimiser.param_groups[0].update(lr=rate, eps=EPSILON / (1 - BETA2**self.count) ** 0.5)
        self.optimiser.step()

    def restore(self) -> None:
        self.count = 0
        self.optimiser.state.clear()
        for parameter, value in zip(self.parameters, self.initial):
            parameter.detach().copy_(value)

    def first_moments(self) -> list[Any]:
        return [self.optimiser.state[parameter]["exp_avg"].cpu().numpy() for parameter in self.parameters]


class Flat:
    """Adam with all parameters in one vector, so that an update is a few in-place operations."""

    def __init__(self, values: Array) -> None:
        self.initial = tensor(values)
        self.theta = self.initial.clone()
        self.M, self.N, self._root = (torch.zeros_like(self.theta) for _ in range(3))
        # The moments of an inactive unit decay into subnormal numbers, which cost 100 cycles each.
        torch.set_flush_denormal(True)

    def apply(self, gradient: Tensor, step_size: float, factors: Tensor | None = None) -> None:
        """Apply one Adam update. `factors`, if given, scales the step size for each parameter."""
        self.M.lerp_(gradient, 1 - BETA1)
        self.N.mul_(BETA2).addcmul_(gradient, gradient, value=1 - BETA2)
        torch.sqrt(self.N, out=self._root).add_(EPSILON)
        self.theta.addcdiv_(self.M if factors is None else self.M * factors, self._root, value=-step_size)

    def restore(self) -> None:
        self.theta.copy_(self.initial)
        self.M.zero_()
        self.N.zero_()
