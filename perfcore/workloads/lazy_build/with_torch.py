"""The PyTorch version of this workload: a module that initializes itself with NumPy on first use."""

from __future__ import annotations

from typing import Any

import numpy as np
import torch
from torch import Tensor

from perfcore.workloads.lazy_build.routine import Call, DesignJob, design
from perfcore.workloads.torch_versions import VERSION, compiled, tensor


class DesignedModule(torch.nn.Module):  # type: ignore[misc]
    def __init__(self, job: DesignJob) -> None:
        super().__init__()
        self.job = job
        self.x: Tensor | None = None

    def initialize_parameters(self, *inputs: Tensor) -> None:
        self.x = tensor(design(self.job))

    def forward(self, gain: Tensor) -> Tensor:
        if self.x is None:
            self.initialize_parameters()
        return gain * self.x


def _lazy_class() -> Any:
    """Return `DesignedModule`, with torch's `LazyModuleMixin` added on torch 1.8 and later.

    The mixin initializes the parameters before `forward` is called, so `torch.compile` does not
    trace the initialization.
    """
    if VERSION < (1, 8):
        return DesignedModule

    class Lazy(torch.nn.modules.lazy.LazyModuleMixin, DesignedModule):  # type: ignore[misc]
        initialize_parameters = DesignedModule.initialize_parameters

    return Lazy


def eager() -> Call:
    gain, module = tensor(np.ones(1)), _lazy_class()
    return lambda job: module(job)(gain).cpu().numpy()


def compiling() -> Call:
    gain, module = tensor(np.ones(1)), _lazy_class()

    def call(job: DesignJob) -> Any:
        answer = compiled(module(job))(gain).cpu().numpy()
        # Without a reset, the ninth module would hit the recompilation limit and silently run eagerly.
        torch.compiler.reset()
        return answer

    return call
