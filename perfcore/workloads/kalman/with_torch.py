"""The Kalman filter in torch.

TorchScript reads the type annotations, so this module must not postpone their evaluation.
"""

import math
from typing import Any, Callable, Tuple

import torch
from torch import Tensor

from perfcore.workloads.kalman import scan as associative
from perfcore.workloads.kalman.task import Inputs
from perfcore.workloads.task import Step
from perfcore.workloads.torch_versions import DEVICE, VERSION, compiled, saved_and_loaded, tensor


def series_exponential(F: Tensor) -> Tensor:
    """Return exp(F) by scaling and squaring, written in the subset of Python that TorchScript accepts."""
    X = F / 256.0
    E = X / 5.0
    for order in range(4, 0, -1):
        E = (X + X @ E) / float(order)
    for _squaring in range(8):
        E = 2.0 * E + E @ E
    return torch.eye(3, device=F.device) + E


exponential = torch.matrix_exp if VERSION >= (1, 7) else series_exponential


def model(parameters: Tensor) -> Tuple[Tensor, Tensor, Tensor]:
    r, s, length = parameters[0], parameters[1], parameters[2]
    rate, kappa = math.sqrt(5.0) / length, 5.0 * s / (3.0 * length**2)
    zero, one = torch.zeros_like(r), torch.ones_like(r)
    F = torch.stack([zero, one, zero, zero, zero, one, -(rate**3), -3.0 * rate**2, -3.0 * rate])
    prior = torch.stack([s, zero, -kappa, zero, kappa, zero, -kappa, zero, 25.0 * s / length**4])
    return r, exponential(F.view(3, 3)), prior.view(3, 3)


class LogLikelihood(torch.nn.Module):  # type: ignore[misc]
    def forward(self, y: Tensor, parameters: Tensor) -> Tensor:
        r, A, prior = model(parameters)
        H = torch.eye(1, 3, device=y.device)
        m, P, L = torch.zeros(3, 1, device=y.device), prior, torch.zeros(1, 1, device=y.device)
        for t in range(y.size(0)):
            m = A @ m
            P = A @ (P - prior) @ A.t() + prior
            S = r + H @ P @ H.t()
            v = y[t] - H @ m
            L = L - (v * v / S + torch.log(2.0 * math.pi * S)) / 2.0
            K = P @ H.t() / S
            m = m + K @ v
            P = P - K @ S @ K.t()
        return L[0, 0]


def absorb(system: Tuple[Tensor, ...], observed: Tensor, m: Tensor, P: Tensor, L: Tensor) -> Any:
    """Update the Kalman filter with one observation.

    Only this function is passed to `torch.compile`, which would unroll a loop over observations.
    """
    r, A, prior, H = system
    m = A @ m
    P = A @ (P - prior) @ A.t() + prior
    S = r + H @ P @ H.t()
    v = observed - H @ m
    K = P @ H.t() / S
    return m + K @ v, P - K @ S @ K.t(), L - (v * v / S + torch.log(2.0 * math.pi * S)) / 2.0


def scanned(y: Tensor, parameters: Tensor) -> Tensor:
    algebra = associative.Algebra(
        torch.t, torch.inverse, torch.logdet, torch.sum, torch.eye(3, device=DEVICE)
    )
    return associative.log_likelihood(algebra, y, *model(parameters))


def _step(likelihood: Callable[[Tensor, Tensor], Tensor], inputs: Inputs) -> Step:
    y, parameters = tensor(inputs.y), tensor(inputs.parameters)
    if not inputs.with_gradient:
        return lambda: likelihood(y, parameters).item()
    parameters.requires_grad_()

    def step() -> Any:
        L = likelihood(y, parameters)
        (gradient,) = torch.autograd.grad(L, parameters)
        return [L.item(), *gradient.tolist()]

    return step


def eager(inputs: Inputs) -> Step:
    return _step(LogLikelihood(), inputs)


def script(inputs: Inputs) -> Step:
    return _step(saved_and_loaded(LogLikelihood()), inputs)


def compiling(inputs: Inputs) -> Step:
    one_step = compiled(absorb)

    def likelihood(y: Tensor, parameters: Tensor) -> Tensor:
        r, A, prior = model(parameters)
        system = r, A, prior, torch.eye(1, 3, device=DEVICE)
        # The initial state must be separate tensors that require gradients whenever later states do.
        # Otherwise the second step would be compiled again.
        m, P, L = 0 * r * prior.new_ones(3, 1), prior.clone(), 0 * r * prior.new_ones(1, 1)
        for observed in y:
            m, P, L = one_step(system, observed, m, P, L)
        return L[0, 0]

    return _step(likelihood, inputs)


def scan(inputs: Inputs) -> Step:
    return _step(scanned, inputs)
