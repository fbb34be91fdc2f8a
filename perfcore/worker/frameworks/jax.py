"""Hooks for JAX: waiting for asynchronous results, profiling operators, and explaining recompilation."""

from __future__ import annotations

import sys
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import replace
from types import CodeType, FrameType
from typing import Any, Callable

from ..protocol import FrameworkNotes, Function
from ..traces import ProfilerSpan
from ..traces.retracing import Retracing, RetracingWords, callers_of
from . import FrameworkHooks

# The modules in which JAX releases store their initialized backends. Every public API would start one.
_BRIDGES = ("jax._src.xla_bridge", "jax._src.lib.xla_bridge")
# For a result with more leaves, wait for the whole queue instead, which has a constant cost.
_MAX_LEAVES = 16
# A jitted function is dispatched in C++, which calls `cache_miss` only if it has no program for the
# arguments.
_CACHE_MISS = "cache_miss"
_COMPILE = "compile_or_get_cached"
_TRACING = (
    *("trace_to_jaxpr_dynamic", "trace_to_jaxpr", "lower_sharding_computation", "_pjit_lower"),
    *("_cached_compilation", "from_hlo", _COMPILE),
)
_BIND = "bind"
_EXECUTE = "execute_sharded"
_WORDS = RetracingWords(
    array="an array",
    made_anew="{name} is a new function in each call, and JAX keeps its programs by function. "
    "Define it once, or put jax.jit around the code that makes it.",
    on_shape="Pad it to one shape, or to a few.",
    on_value="Leave it out of static_argnums and static_argnames, or let it take fewer values.",
    traces_numbers=True,
)


class JaxHooks(FrameworkHooks):
    packages = ("jax", "jaxlib")

    def __init__(self) -> None:
        self._retracing = Retracing(_WORDS)

    @staticmethod
    def sees_gpu(module: Any) -> bool:
        return bool(module.default_backend() == "gpu")

    @staticmethod
    def on_host(value: Any) -> Any:
        # Convert to NumPy, since slicing in JAX compiles a program per shape. Random keys cannot be
        # converted.
        with suppress(Exception):
            return value.__array__()
        return None

    @staticmethod
    def queue_waiter(module: Any) -> Callable[[], Any] | None:
        """Return a function that runs a tiny program on each device and waits for it.

        A device runs programs in order, so this also waits for all earlier work, even if its results were
        discarded.
        """
        bridge = next(filter(None, map(sys.modules.get, _BRIDGES)), None)
        backends = list(getattr(bridge, "_backends", {}).values())
        if not backends:
            return None
        # The identity function would not do, because JAX returns its argument without running anything.
        marker = module.jit(lambda x: x + x)
        try:
            zeros = [module.device_put(0, device) for each in backends for device in each.local_devices()]
            for zero in zeros:
                marker(zero)
        except ValueError:
            # Under a global mesh, a program cannot target one device. It runs on all of them.
            zeros = [module.device_put(0)]
            marker(zeros[0])

        def wait() -> None:
            for zero in zeros:
                marker(zero).block_until_ready()

        return wait

    @staticmethod
    def waiting_for_result(module: Any, step: Callable[[], Any], returned: Any) -> Callable[[], Any]:
        try:
            leaves_of = module.tree_util.tree_leaves
            arrays = {type(leaf) for leaf in leaves_of(returned) if hasattr(leaf, "block_until_ready")}
        # Not every container is a pytree: a dict's keys must be sortable.
        except Exception:
            return step
        cheap = True

        def waiting() -> Any:
            nonlocal cheap
            result = step()
            try:
                if type(result) in arrays:
                    result.block_until_ready()
                elif cheap:
                    leaves = leaves_of(result)
                    cheap = len(leaves) <= _MAX_LEAVES
                    if not cheap:
                        return result
                    for leaf in leaves:
                        if type(leaf) in arrays:
                            leaf.block_until_ready()
            # A result that is not a pytree cannot be waited for, and neither can a donated array.
            except (TypeError, ValueError, RuntimeError) as error:
                if isinstance(error, RuntimeError) and "deleted" not in str(error):
                    raise
                cheap = False
            return result

        return waiting if arrays else step

    @staticmethod
    def operator_spans(module: Any, run: Callable[[], Any]) -> Iterable[ProfilerSpan] | None:
        from ..traces.trace_events import spans_in

        def record(folder: str) -> None:
            options = {}
            # Older releases have no option to turn off the tracing of Python calls.
            if hasattr(module.profiler, "ProfileOptions"):
                options["profiler_options"] = module.profiler.ProfileOptions()
                options["profiler_options"].python_tracer_level = 0
            with module.profiler.trace(folder, **options):
                run()

        spans = spans_in(record)
        # If anything was compiled, discard the profile: compiler passes would be mistaken for dispatch.
        return None if any(span.name in _TRACING for span in spans) else spans

    def watcher(self, code: CodeType) -> Callable[[FrameType], None] | None:
        return self._on_compile if code.co_name == _COMPILE and _is_jax_code(code) else None

    def label(self, function: Function, code: CodeType | None) -> Function:
        if not (code and _is_jax_code(code)):
            return function
        if code.co_name in _TRACING:
            return replace(function, role="tracing")
        # A first call goes through this function, which waits in a native call that the tracer cannot see.
        if code.co_name == "__call__" and _EXECUTE in code.co_names:
            return replace(function, kind="native", mechanism="xla")
        if code.co_name in (_CACHE_MISS, _BIND):
            return replace(function, mechanism="dispatch", role="untraced")
        return function

    def add_notes(self, notes: FrameworkNotes, calls: Sequence[tuple[Function, float]]) -> None:
        notes.xla = notes.xla or "jax" in sys.modules
        notes.traces.update(self._retracing.notes())
        misses = sum(count for each, count in calls if each.role == "untraced" and each.name == _CACHE_MISS)
        missed = ""
        if misses >= 1:
            missed = f" {misses:,.0f} calls of jitted functions miss JAX's fast C++ path in each call."
        notes.mechanisms["xla"] = (
            "running a program that XLA has compiled",
            "This time is spent in XLA's code and its runtime, not in JAX's Python. "
            "To see the operators, give `explain` a function that calls it, as FILE:function.",
        )
        notes.mechanisms["dispatch"] = (
            "JAX running operations one by one, in Python",
            f"That happens outside jax.jit, above all under jax.grad or jax.vmap.{missed} "
            "Put jax.jit around the outermost function.",
        )

    def _on_compile(self, frame: FrameType) -> None:
        nearest = {each.f_code.co_name: each.f_locals for each in reversed(list(callers_of(frame)))}
        call = nearest.get(_CACHE_MISS, {})
        primitive = nearest.get("apply_primitive", {})
        # A loop or a branch outside jax.jit is one primitive, which is recompiled for each new body.
        bodies = [each for each in primitive.get("params", {}).values() if "Jaxpr" in type(each).__name__]
        if bodies:
            name = f"{primitive.get('prim')}'s body"
        else:
            name = getattr(call.get("fun"), "__name__", "a function")
        if not self._retracing.add(name):
            return
        # These local names are private to JAX and may change. The compilation is counted even if this fails.
        with suppress(Exception):
            if bodies:
                self._retracing.describe(name, bodies[-1], lambda: None, (), {})
            else:
                self._retracing.describe(name, call["fun"], call["fun"], call["args"], call["kwargs"])


def _is_jax_code(code: CodeType) -> bool:
    return "/jax/_src/" in code.co_filename


HOOKS = JaxHooks
