"""A `benchmark` fixture that works without pytest-benchmark or pytest-codspeed being installed."""

from __future__ import annotations

import importlib.util
import sys
from functools import partial
from types import ModuleType
from typing import Any, Callable, Mapping, Sequence

from ..cases import BuiltCase, Unusable
from ..coroutines import finished

_PLUGIN_MODULES = {"pytest_benchmark": ("fixture", "plugin"), "pytest_codspeed": ("plugin",)}


class Benchmark:
    """The `benchmark` fixture. Calling it measures the given function and returns the first call's result.

    perfcore chooses the number of calls, so options such as `rounds` are ignored.
    """

    enabled = True
    disabled = False

    def __init__(self, item: Any, measured: Callable[[BuiltCase], Any]) -> None:
        self.name = item.name
        self.fullname = item.nodeid
        self.group = None
        self.params = getattr(getattr(item, "callspec", None), "params", None)
        self.extra_info: dict[str, Any] = {}
        self.stats: _FirstCallStats | None = None
        self.used = False
        self._measured = measured

    def __call__(*arguments: Any, **keywords: Any) -> Any:
        # Python 3.7 has no positional-only parameters, and every keyword must be passed on to the function.
        self, function, *rest = arguments
        return self._run(BuiltCase(partial(function, *rest, **keywords) if rest or keywords else function))

    def pedantic(
        self,
        target: Callable[..., Any],
        args: Sequence[Any] = (),
        kwargs: Mapping[str, Any] | None = None,
        setup: Callable[[], Any] | None = None,
        teardown: Callable[..., Any] | None = None,
        *counts: int,
        **more_counts: int,
    ) -> Any:
        """Measure `target`, running `setup` before and `teardown` after every call, untimed.

        If `setup` returns `(args, kwargs)`, these replace the given arguments.
        """
        call = partial(target, *args, **(kwargs or {}))
        # Before version 5 of pytest-benchmark, this positional argument was `rounds`.
        tidy = teardown if callable(teardown) else None
        if not (setup or tidy):
            return self._run(BuiltCase(call))
        given = args, kwargs or {}

        def set_up() -> None:
            nonlocal call, given
            if setup:
                given = finished(setup()) or given
            call = partial(target, *given[0], **given[1])

        def tear_down() -> None:
            if tidy:
                finished(tidy(*given[0], **given[1]))

        def between() -> None:
            tear_down()
            set_up()

        set_up()
        returned = self._run(BuiltCase(lambda: call(), between))
        tear_down()
        return returned

    def weave(self, *arguments: Any, **keywords: Any) -> None:
        raise Unusable("benchmark.weave and benchmark.patch are not supported. Call benchmark(function)")

    patch = weave

    def _run(self, case: BuiltCase) -> Any:
        if self.used:
            raise Unusable("it calls the `benchmark` fixture twice. Give each call a test of its own")
        self.used = True
        returned = self._measured(case)
        self.stats = _FirstCallStats(case.first.first_call)
        return returned


class _FirstCallStats:
    """A stand-in for pytest-benchmark's statistics, for tests that read `benchmark.stats`.

    Every statistic is derived from the duration of the first call. `benchmark.stats.stats` is the same
    object.
    """

    def __init__(self, seconds: float) -> None:
        self.min = self.max = self.mean = self.median = self.total = self.q1 = self.q3 = seconds
        self.stddev = self.iqr = 0.0
        self.rounds = self.iterations = 1
        self.ops = 1 / seconds
        self.data = [seconds]
        self.stats = self

    def get(self, name: str, default: Any = None) -> Any:
        return getattr(self, name, default)

    def __getitem__(self, name: str) -> Any:
        return getattr(self, name)


def offer_plugin_modules() -> None:
    """Register stub modules for the benchmark plugins that the side has not installed.

    Tests may import the plugins for type annotations, or with `importorskip`.
    """
    for package, inner in _PLUGIN_MODULES.items():
        if importlib.util.find_spec(package):
            continue
        module = sys.modules[package] = ModuleType(package)
        vars(module).update(dict.fromkeys(inner, module), BenchmarkFixture=Benchmark)
        sys.modules.update({f"{package}.{name}": module for name in inner})
