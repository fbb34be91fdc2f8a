"""Helpers that hide the differences between torch's releases, from 1.3 on."""

from __future__ import annotations

import io
import os
import sys
import tempfile
from functools import lru_cache
from pathlib import Path
from typing import Any

import torch

from perfcore.workloads import process
from perfcore.workloads.needs import version_numbers
from perfcore.workloads.task import Step

VERSION = version_numbers(torch.__version__)[:2]
DEVICE = torch.device("cuda" if process.device() == "gpu" else "cpu")
# TORCHINDUCTOR_CACHE_DIR cannot serve for this, because torch itself sets it to a persistent folder.
_NAMED_CACHE = os.environ.get("PERFCORE_COMPILE_CACHE")


def start(mode: str) -> None:
    """Start torch's runtime now, so that its start-up is not timed as part of the first call."""
    if DEVICE.type == "cuda" and not torch.cuda.is_available():
        raise process.NoDevice("torch")
    # On a GPU, convolutions keep only 10 mantissa bits by default, too few to pass the answer check.
    if DEVICE.type == "cuda":
        torch.backends.cudnn.allow_tf32 = False
    torch.set_num_threads(process.threads())
    (torch.ones(1, device=DEVICE) + 1).item()


def tensor(value: Any) -> Any:
    """Return a copy of a NumPy array or scalar as a tensor on the device."""
    dtype = getattr(torch, value.dtype.name)
    return torch.tensor(value if value.ndim else value.item(), dtype=dtype, device=DEVICE)


def saved(module: Any) -> bytes:
    stream = io.BytesIO()
    torch.jit.save(torch.jit.script(module), stream)
    return stream.getvalue()


def saved_and_loaded(module: Any) -> Any:
    return torch.jit.load(io.BytesIO(saved(module)))


def compiled(function: Any) -> Any:
    """Return `torch.compile(function)`, using an empty temporary folder as the compiler's cache.

    With a persistent cache, the time of the first call would depend on what had run on the machine
    before. Set the environment variable PERFCORE_COMPILE_CACHE to a folder to use one anyway.
    """
    os.environ["TORCHINDUCTOR_CACHE_DIR"] = _NAMED_CACHE or _compiler_cache().name
    os.environ["TORCHINDUCTOR_COMPILE_THREADS"] = "1"
    return torch.compile(function)


@lru_cache(maxsize=None)
def _compiler_cache() -> Any:
    return tempfile.TemporaryDirectory()


def libtorch_options() -> list[str]:
    """Return the C++ compiler options for building against the libtorch in the installed wheel."""
    root = Path(torch.__file__).parent
    standard = 20 if VERSION >= (2, 12) else 17 if VERSION >= (2, 0) else 14
    libraries = ["torch", "c10", *(["torch_cpu"] if VERSION >= (1, 5) else [])]
    return [
        *("-O1", "-w", f"-std=c++{standard}"),
        f"-D_GLIBCXX_USE_CXX11_ABI={int(torch.compiled_with_cxx11_abi())}",
        *(f"-I{root / 'include'}", f"-I{root / 'include/torch/csrc/api/include'}"),
        f"-L{root / 'lib'}",
        *(f"-l{name}" for name in libraries),
    ]


def traces(step: Step) -> int:
    """Call `step` once, and return how many Python frames `torch.compile` compiled meanwhile.

    After a warm-up the count should be 0.
    """

    def frames() -> int:
        dynamo = sys.modules.get("torch._dynamo.utils")
        return int(dynamo.counters["frames"]["total"]) if dynamo else 0

    before = frames()
    step()
    return frames() - before
