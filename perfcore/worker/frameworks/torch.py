"""Hooks for PyTorch: seeding, waiting for devices, profiling operators, and explaining recompilation."""

from __future__ import annotations

import sys
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import replace
from types import CodeType, FrameType
from typing import Any, Callable

from ..protocol import FrameworkNotes, Function
from ..traces import ProfilerSpan
from . import FrameworkHooks

# The name prefixes of profiler spans that wrap operators but are not operators themselves.
_RUNTIME = (
    "autograd::",
    "torch::autograd::",
    "Optimizer.",
    "Torch-Compiled",
    "TorchDynamo",
    "Compiled",
    "## ",
)


class TorchHooks(FrameworkHooks):
    packages = ("torch",)

    def __init__(self) -> None:
        self._compiled: dict[str, tuple[int, str]] = {}

    @staticmethod
    def seed(module: Any, seed: int) -> None:
        if hasattr(module, "manual_seed"):
            module.manual_seed(seed)

    @staticmethod
    def sees_gpu(module: Any) -> bool:
        return bool(module.cuda.is_available())

    @staticmethod
    def on_host(value: Any) -> Any:
        return value.cpu() if hasattr(value, "numpy") else value

    @staticmethod
    def queue_waiter(module: Any) -> Callable[[], Any] | None:
        cuda = getattr(module, "cuda", None)
        mps = getattr(module, "mps", None)
        # The oldest releases have only the private flag.
        if cuda and (cuda.is_initialized() if hasattr(cuda, "is_initialized") else cuda._initialized):
            devices = _used_devices(cuda)

            def wait() -> None:
                for device in devices:
                    cuda.synchronize(device)

            return wait
        # MPS has no flag for being initialized, so check whether it holds any memory.
        started = mps and module.backends.mps.is_available() and mps.current_allocated_memory()
        return module.mps.synchronize if started else None

    @staticmethod
    def operator_spans(module: Any, run: Callable[[], Any]) -> Iterable[ProfilerSpan] | None:
        # This is the only profiler API that every release has. Its times are in microseconds.
        with module.autograd.profiler.profile() as profiler:
            run()
        spans = []
        for event in profiler.function_events:
            times = getattr(event, "time_range", None) or event.cpu_interval
            name = event.name.replace("aten::", "", 1)
            is_operator = not (name.startswith(_RUNTIME) or name.endswith("Backward"))
            spans.append(ProfilerSpan(times.start / 1e6, times.elapsed_us() / 1e6, name, is_operator))
        return spans

    def watcher(self, code: CodeType) -> Callable[[FrameType], None] | None:
        compiles = code.co_name == "_compile" and code.co_filename.endswith("_dynamo/convert_frame.py")
        return self._on_compile if compiles else None

    def label(self, function: Function, code: CodeType | None) -> Function:
        return replace(function, role="tracing") if code and self.watcher(code) else function

    def add_notes(self, notes: FrameworkNotes, calls: Sequence[tuple[Function, float]]) -> None:
        notes.traces.update(self._compiled)

    def _on_compile(self, frame: FrameType) -> None:
        # These names are private, and may change.
        with suppress(Exception):
            code = frame.f_locals["code"]
            failures = sys.modules["torch._dynamo.utils"].guard_failures.get(code, [])
            guard = str(getattr(failures[-1], "reason", failures[-1]))[:200] if failures else ""
            reason = f"{code.co_name} is compiled again because a guard failed: {guard}." if guard else ""
            count, _ = self._compiled.get(code.co_name, (0, ""))
            self._compiled[code.co_name] = count + 1, reason


def _used_devices(cuda: Any) -> list[int]:
    """Return the GPUs that have held a tensor, or else the current GPU.

    Synchronizing an unused GPU would initialize it and take some of its memory.
    """
    used = []
    # A custom allocator keeps no statistics.
    with suppress(RuntimeError):
        used = [device for device in range(cuda.device_count()) if cuda.max_memory_allocated(device)]
    return used or [cuda.current_device()]


HOOKS = TorchHooks
