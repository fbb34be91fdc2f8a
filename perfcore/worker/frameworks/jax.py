"""JAX: results that are computed later, its operators and their dispatch, and why it compiles again."""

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

# Where JAX has kept its started backends. Every public way to ask would start one.
_BRIDGES = ("jax._src.xla_bridge", "jax._src.lib.xla_bridge")
# A larger result is left to the wait for the whole queue, whose cost does not grow with it.
_MOST_LEAVES = 16
# A jitted function is called in C++, which comes to the first only if it knows no program for the arguments.
_MISSES = "cache_miss"
_COMPILES = "compile_or_get_cached"
_TRACING = (
    *("trace_to_jaxpr_dynamic", "trace_to_jaxpr", "lower_sharding_computation", "_pjit_lower"),
    *("_cached_compilation", "from_hlo", _COMPILES),
)
_BINDS = "bind"
_EXECUTES = "execute_sharded"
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
        # Slicing it in JAX would compile a program for each shape. A random key has no such form.
        with suppress(Exception):
            return value.__array__()
        return None

    @staticmethod
    def queue_waiter(module: Any) -> Callable[[], Any] | None:
        """A device runs its programs in order, so a tiny one ends after all others, even those dropped."""
        bridge = next(filter(None, map(sys.modules.get, _BRIDGES)), None)
        backends = list(getattr(bridge, "_backends", {}).values())
        if not backends:
            return None
        # Not the identity, which JAX answers without running anything.
        marker = module.jit(lambda x: x + x)
        try:
            zeros = [module.device_put(0, device) for each in backends for device in each.local_devices()]
            for zero in zeros:
                marker(zero)
        except ValueError:
            # Under a global mesh a program cannot be for one device, and runs on all of them.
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
                    cheap = len(leaves) <= _MOST_LEAVES
                    for leaf in leaves if cheap else ():
                        if type(leaf) in arrays:
                            leaf.block_until_ready()
            # Neither what is no pytree nor an array that was donated can be waited for.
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
            # Older releases cannot be told to leave Python's calls alone.
            if hasattr(module.profiler, "ProfileOptions"):
                options["profiler_options"] = module.profiler.ProfileOptions()
                options["profiler_options"].python_tracer_level = 0
            with module.profiler.trace(folder, **options):
                run()

        spans = spans_in(record)
        # The compiler's passes would pass for dispatch.
        return None if any(span.name in _TRACING for span in spans) else spans

    def watcher(self, code: CodeType) -> Callable[[FrameType], None] | None:
        return self._on_compile if code.co_name == _COMPILES and _is_own(code) else None

    def label(self, function: Function, code: CodeType | None) -> Function:
        if not (code and _is_own(code)):
            return function
        if code.co_name in _TRACING:
            return replace(function, role="tracing")
        # A first call comes this way, and the tracer cannot see the call that this function waits in.
        if code.co_name == "__call__" and _EXECUTES in code.co_names:
            return replace(function, kind="native", mechanism="xla")
        if code.co_name in (_MISSES, _BINDS):
            return replace(function, mechanism="dispatch", role="untraced")
        return function

    def add_notes(self, notes: FrameworkNotes, calls: Sequence[tuple[Function, float]]) -> None:
        notes.xla = notes.xla or "jax" in sys.modules
        notes.traces.update(self._retracing.notes())
        misses = sum(count for each, count in calls if each.role == "untraced" and each.name == _MISSES)
        missed = f" {misses:,.0f} calls of jitted functions in a step miss their C++ path." * (misses >= 1)
        notes.mechanisms["xla"] = (
            "running a program that XLA has compiled",
            "That is XLA's code and its runtime, and none of JAX's Python. "
            "For its operators, give `explain` a function that calls it, as FILE:function.",
        )
        notes.mechanisms["dispatch"] = (
            "JAX running operations one by one, in Python",
            f"That happens outside jax.jit, above all under jax.grad or jax.vmap.{missed} "
            "Put jax.jit around the outermost function.",
        )

    def _on_compile(self, frame: FrameType) -> None:
        nearest = {each.f_code.co_name: each.f_locals for each in reversed(list(callers_of(frame)))}
        call = nearest.get(_MISSES, {})
        primitive = nearest.get("apply_primitive", {})
        # A loop or a branch outside jax.jit is one primitive, which is compiled anew for each new body.
        bodies = [each for each in primitive.get("params", {}).values() if "Jaxpr" in type(each).__name__]
        name = (
            f"{primitive.get('prim')}'s body"
            if bodies
            else getattr(call.get("fun"), "__name__", "a function")
        )
        if not self._retracing.add(name):
            return
        # These names are private and may change, and the compilation itself is still worth knowing of.
        with suppress(Exception):
            if bodies:
                self._retracing.describe(name, bodies[-1], lambda: None, (), {})
            else:
                self._retracing.describe(name, call["fun"], call["fun"], call["args"], call["kwargs"])


def _is_own(code: CodeType) -> bool:
    return "/jax/_src/" in code.co_filename


HOOKS = JaxHooks
