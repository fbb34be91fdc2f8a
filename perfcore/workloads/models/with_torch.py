"""Both networks from the layers of `torch.nn`."""

from __future__ import annotations

import ctypes
from collections.abc import Iterator
from typing import Any, Callable

import torch
from torch import nn
from torch.nn import functional

from perfcore.workloads.models import networks
from perfcore.workloads.models.networks import EPSILON, HEADS, WIDTH, NetworkInputs
from perfcore.workloads.models.task import Trainer
from perfcore.workloads.task import Step
from perfcore.workloads.torch_versions import DEVICE, compiled, tensor

Tensor = Any

# Two parameters of mallopt, from glibc's malloc.h.
M_TRIM_THRESHOLD = -1
M_MMAP_MAX = -4


class TransformerBlock(nn.Module):  # type: ignore[misc]
    def __init__(self) -> None:
        super().__init__()
        self.norm = nn.LayerNorm(WIDTH, EPSILON)
        self.query = nn.Linear(WIDTH, WIDTH, bias=False)
        self.key = nn.Linear(WIDTH, WIDTH, bias=False)
        self.value = nn.Linear(WIDTH, WIDTH, bias=False)
        self.output = nn.Linear(WIDTH, WIDTH, bias=False)
        self.feed_forward = nn.Sequential(
            nn.LayerNorm(WIDTH, EPSILON),
            nn.Linear(WIDTH, 4 * WIDTH),
            nn.GELU(approximate="tanh"),
            nn.Linear(4 * WIDTH, WIDTH),
        )

    def forward(self, x: Tensor) -> Tensor:
        y = self.norm(x)
        heads = [
            projection(y).unflatten(2, (HEADS, -1)).transpose(1, 2)
            for projection in (self.query, self.key, self.value)
        ]
        attended = functional.scaled_dot_product_attention(*heads, is_causal=True)
        x = x + self.output(attended.transpose(1, 2).flatten(2))
        return x + self.feed_forward(x)


class TorchGpt(nn.Module):  # type: ignore[misc]
    def __init__(self) -> None:
        super().__init__()
        self.tokens = nn.Embedding(networks.VOCABULARY, WIDTH)
        self.positions = nn.Embedding(networks.CONTEXT, WIDTH)
        self.layers = nn.Sequential(
            *(TransformerBlock() for _ in range(networks.LAYERS)),
            nn.LayerNorm(WIDTH, EPSILON),
            nn.Linear(WIDTH, networks.VOCABULARY, bias=False),
        )

    def forward(self, tokens: Tensor) -> Tensor:
        positions = torch.arange(tokens.shape[1], device=tokens.device)
        return self.layers(self.tokens(tokens) + self.positions(positions))


def _convolution(size: int, inputs: int, outputs: int, stride: int = 1) -> nn.Module:
    return nn.Sequential(
        nn.Conv2d(inputs, outputs, size, stride, padding=size // 2, bias=False),
        nn.BatchNorm2d(outputs, EPSILON),
    )


class ResidualBlock(nn.Module):  # type: ignore[misc]
    def __init__(self, inputs: int, outputs: int, stride: int) -> None:
        super().__init__()
        self.body = nn.Sequential(
            _convolution(3, inputs, outputs, stride), nn.ReLU(inplace=True), _convolution(3, outputs, outputs)
        )
        self.shortcut = _convolution(1, inputs, outputs, stride) if stride > 1 else nn.Identity()

    def forward(self, x: Tensor) -> Tensor:
        return functional.relu(self.body(x) + self.shortcut(x), inplace=True)


def _resnet() -> nn.Module:
    layers = [_convolution(3, 3, networks.STEM), nn.ReLU(inplace=True)]
    previous = networks.STEM
    for channels, stride in networks.STAGES:
        layers.append(ResidualBlock(previous, channels, stride))
        previous = channels
    layers += [nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(previous, networks.CLASSES)]
    return nn.Sequential(*layers).to(memory_format=torch.channels_last)


def _in_shared_layout(model: nn.Module, read: Callable[[Tensor], Tensor]) -> Iterator[Tensor]:
    """Yield `read(parameter)` for each parameter, as a view with the axis order of the NumPy weights."""
    for layer in model.modules():
        for parameter in layer.parameters(recurse=False):
            if parameter.dim() == 4:
                yield read(parameter).permute(2, 3, 1, 0)
            elif isinstance(layer, nn.Linear):
                yield read(parameter).t()
            else:
                yield read(parameter)


def _model_and_inputs(problem: NetworkInputs) -> tuple[nn.Module, Tensor]:
    if problem.network == "gpt":
        model = TorchGpt()
        inputs = tensor(problem.inputs).long()
    else:
        model = _resnet()
        inputs = tensor(problem.inputs).permute(0, 3, 1, 2)
    for view, weight in zip(_in_shared_layout(model, torch.Tensor.detach), problem.weights):
        view.copy_(torch.from_numpy(weight))
    return model.to(DEVICE), inputs


def eager_inference(problem: NetworkInputs, wrap: Callable[[Any], Any] = lambda model: model) -> Step:
    model, inputs = _model_and_inputs(problem)
    forward = wrap(model.eval())

    def step() -> Any:
        with torch.no_grad():
            return forward(inputs).cpu().numpy()

    return step


def eager_training(problem: NetworkInputs, wrap: Callable[[Any], Any] = lambda model: model) -> Trainer:
    model, inputs = _model_and_inputs(problem)
    labels = tensor(problem.labels).long().flatten()
    optimizer = torch.optim.Adam(model.parameters(), lr=0.0)
    forward = wrap(model)

    def step() -> Any:
        optimizer.zero_grad()
        loss = functional.cross_entropy(forward(inputs).flatten(0, -2), labels)
        loss.backward()
        optimizer.step()
        return loss.item()

    def first_moments() -> list[Any]:
        moments = _in_shared_layout(model, lambda parameter: optimizer.state[parameter]["exp_avg"])
        return [each.cpu().numpy() for each in moments]

    return Trainer(step, lambda rate: optimizer.param_groups[0].update(lr=rate), first_moments)


def keep_freed_memory() -> None:
    """Make malloc keep freed memory for reuse, instead of returning it to the system.

    torch allocates every activation with malloc. By default glibc returns much of that memory after each
    call, so the next call must page it in again.
    """
    mallopt = ctypes.CDLL(None).mallopt
    mallopt(M_MMAP_MAX, 0)
    mallopt(M_TRIM_THRESHOLD, -1)


def tuned_inference(problem: NetworkInputs) -> Step:
    keep_freed_memory()
    return eager_inference(problem)


def tuned_training(problem: NetworkInputs) -> Trainer:
    keep_freed_memory()
    return eager_training(problem)


def compiled_inference(problem: NetworkInputs) -> Step:
    return eager_inference(problem, compiled)


def compiled_training(problem: NetworkInputs) -> Trainer:
    """Return a trainer whose forward and backward passes are compiled. The loss and optimizer stay eager."""
    return eager_training(problem, compiled)
