"""The L2HMC sampler in torch."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, Callable

import numpy as np
import torch
from torch import Tensor

from perfcore.workloads import adam
from perfcore.workloads.l2hmc import stacked
from perfcore.workloads.l2hmc.dynamics import Constants, Dynamics, Operations
from perfcore.workloads.l2hmc.inputs import PRECISION, Draws, Network
from perfcore.workloads.l2hmc.task import L2hmcSampler, flattened
from perfcore.workloads.task import Array
from perfcore.workloads.torch_adam import Flat, TrainedParameters
from perfcore.workloads.torch_versions import DEVICE, compiled, tensor


def _gradient(of: Callable[[Tensor], Tensor], x: Tensor) -> Tensor:
    point = x if x.requires_grad else x.detach().requires_grad_()
    return torch.autograd.grad(of(point).sum(), point, create_graph=True)[0]


def _acceptance(delta: Tensor) -> Tensor:
    return torch.where(torch.isfinite(delta), torch.exp(torch.clamp(delta, max=0.0)), torch.zeros_like(delta))


OPERATIONS = Operations(
    exp=torch.exp,
    tanh=torch.tanh,
    relu=torch.relu,
    sum=torch.sum,
    mean=torch.mean,
    concatenate=torch.cat,
    transpose=lambda matrix: matrix.t().contiguous(),
    row=lambda table, i: table[i],
    thirds=lambda rows: rows.chunk(3),
    indicator=lambda condition: condition.float(),
    acceptance=_acceptance,
    gradient=_gradient,
)


def _constants(draws: Draws) -> Constants:
    return Constants(tensor(draws.masks), tensor(draws.times), tensor(PRECISION.astype(np.float32)))


def _on_device(*arrays: Array) -> list[Tensor]:
    return [torch.from_numpy(array).to(DEVICE) for array in arrays]


def _on_host(results: Sequence[Tensor]) -> list[Array]:
    return [result.detach().cpu().numpy() for result in results]


class TorchEagerSampler(L2hmcSampler):
    def __init__(self, draws: Draws) -> None:
        self.trained = TrainedParameters(draws.parameters)
        self.dynamics = Dynamics(OPERATIONS, _constants(draws), self.trained.parameters)

    def step(self, x: Array, normals: Array, uniforms: Array, rate: float) -> Sequence[Array]:
        results = self.dynamics.loss(*_on_device(x, normals, uniforms))
        self.trained.apply(torch.autograd.grad(results[0], self.trained.parameters), rate)
        return _on_host(results)

    def restore(self) -> None:
        self.trained.restore()

    def first_moments(self) -> Sequence[Array]:
        return self.trained.first_moments()


class TorchCompiledSampler(TorchEagerSampler):
    """A sampler whose two networks run under `torch.compile`.

    The rest stays eager, because `torch.compile` cannot differentiate the target's gradient a second time.
    """

    def __init__(self, draws: Draws) -> None:
        super().__init__(draws)
        network = compiled(self.dynamics._network)

        def compiled_once(net: Network, a: Tensor, b: Tensor, time: Tensor) -> Any:
            # Always require gradients, or each combination of requires_grad would be compiled separately.
            return network(net, a.requires_grad_(), b.requires_grad_(), time)

        vars(self.dynamics)["_network"] = compiled_once


class TorchTunedSampler(L2hmcSampler):
    """A hand-optimized sampler, which keeps all its parameters in one flat tensor.

    It uses `stacked.loss`, a faster way to compute the same loss.
    """

    def __init__(self, draws: Draws) -> None:
        self.flat = Flat(flattened(draws.parameters))
        self.first = draws.parameters
        self.constants = _constants(draws)
        self.steps = 0

    def step(self, x: Array, normals: Array, uniforms: Array, rate: float) -> Sequence[Array]:
        theta = self.flat.theta.detach().requires_grad_()
        parts = theta.split([value.size for value in self.first])
        parameters = [part.view(value.shape) for part, value in zip(parts, self.first)]
        results = stacked.loss(
            OPERATIONS, self._loop, self.constants, parameters, _on_device(x, normals, uniforms)
        )
        self.steps += 1
        self.flat.apply(torch.autograd.grad(results[0], theta)[0], rate * adam.correction(self.steps))
        return _on_host(results)

    def _loop(self, body: Callable[..., Any], state: Any) -> Any:
        for i in range(len(self.constants.masks)):
            state = body(i, *state)
        return state

    def restore(self) -> None:
        self.steps = 0
        self.flat.restore()

    def first_moments(self) -> Sequence[Array]:
        return _on_host([self.flat.M])
