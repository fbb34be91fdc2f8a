"""The FizzBuzz loop in torch.

TorchScript reads the type annotations, so this module must not postpone their evaluation.
"""

import ctypes
from pathlib import Path
from typing import Any, Callable, Tuple

import numpy as np
import torch
from torch import Tensor

from perfcore.workloads import native
from perfcore.workloads.control_flow.task import MATRIX
from perfcore.workloads.task import Step
from perfcore.workloads.torch_versions import (
    DEVICE,
    compiled,
    libtorch_options,
    saved,
    saved_and_loaded,
    tensor,
)


def count(n: Tensor, zero: Tensor) -> Tensor:
    i = torch.zeros_like(n)
    fizz, buzz, both = zero.clone(), zero.clone(), zero.clone()
    while bool(i < n):
        if bool(i % 6 == 0):
            both += 1
        elif bool(i % 3 == 0):
            buzz += 1
        elif bool(i % 2 == 0):
            fizz += 1
        i += 1
    return torch.stack([fizz, buzz, both])


class FizzBuzzModule(torch.nn.Module):  # type: ignore[misc]
    def forward(self, n: Tensor) -> Tensor:
        return count(n, torch.zeros_like(n))


def advance(i: Tensor, counters: Tensor) -> Tuple[Tensor, Tensor]:
    """Run one iteration without a branch, because `torch.compile` cannot trace a branch on a tensor."""
    by_two, by_three = i % 2 == 0, i % 3 == 0
    gains = torch.stack([by_two & ~by_three, by_three & ~by_two, by_two & by_three])
    return i + 1, counters + gains.view(3, *[1] * (counters.dim() - 1))


def fizzbuzz_from_masks(n: Tensor) -> Tensor:
    i = torch.arange(int(n), dtype=torch.int32, device=DEVICE)
    by_two, by_three = (i & 1) == 0, torch.fmod(i, 3) == 0
    both = (by_two & by_three).sum()
    return torch.stack([by_two.sum() - both, by_three.sum() - both, both])


def _step(run: Callable[[Tensor], Tensor], n: np.int32) -> Step:
    argument = tensor(n)
    return lambda: run(argument).cpu().numpy()


def eager(n: np.int32) -> Step:
    return _step(FizzBuzzModule(), n)


def script(n: np.int32) -> Step:
    return _step(saved_and_loaded(FizzBuzzModule()), n)


def vectorized(n: np.int32) -> Step:
    return _step(fizzbuzz_from_masks, n)


def eager_matrices(n: np.int32) -> Step:
    return _step(lambda length: count(length, torch.zeros(MATRIX, device=DEVICE)), n)


def _compiled_rounds(n: np.int32, zeros: Tensor) -> Step:
    one_round = compiled(advance)

    def run(length: Tensor) -> Tensor:
        i, counters = torch.zeros_like(length), zeros
        while bool(i < length):
            i, counters = one_round(i, counters)
        return counters

    return _step(run, n)


def compiling(n: np.int32) -> Step:
    return _compiled_rounds(n, torch.zeros(3, dtype=torch.int32, device=DEVICE))


def compiling_matrices(n: np.int32) -> Step:
    return _compiled_rounds(n, torch.zeros(3, *MATRIX, device=DEVICE))


def script_from_cpp(n: np.int32) -> Step:
    source = Path(__file__).with_name("torchscript.cpp")
    library = native.library(source, libtorch_options(), built_against=torch.__version__)
    library.load_module.restype = library.run_module.restype = ctypes.c_char_p
    module = saved(FizzBuzzModule())
    _raise_if(library.load_module(module, ctypes.c_size_t(len(module))))
    arguments = ctypes.c_int32(int(n)), ctypes.c_bool(DEVICE.type == "cuda")
    counters = (ctypes.c_int32 * 3)()

    def step() -> Any:
        _raise_if(library.run_module(*arguments, counters))
        return counters[:]

    return step


def _raise_if(error: bytes) -> None:
    if error:
        raise RuntimeError(f"libtorch: {error.decode(errors='replace')}")
