"""The `benchmark` fixture of pytest-benchmark and pytest-codspeed, which a side need not have."""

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
    """Has the call that it is given measured, and returns the result of its first run.

    perfcore chooses the number of calls, so `rounds` and the like are ignored.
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
        # Python 3.7 has no other way to leave every keyword to the function.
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
        """`setup`, which may return the arguments, and `teardown` run around every call, untimed."""
        call = partial(target, *args, **(kwargs or {}))
        # Before its version 5, pytest-benchmark had `rounds` in that place.
        tidy = teardown if callable(teardown) else None
        if not (setup or tidy):
            return self._run(BuiltCase(call))
        given = args, kwargs or {}

        def set_up() -> None:
            nonlocal call, given
            given = (finished(setup()) if setup else None) or given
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
    """What a test finds in `benchmark.stats`, and again in its `stats`: the figures of one round."""

    def __init__(self, seconds: float) -> None:
        self.min = self.max = self.mean = self.median = self.total = self.q1 = self.q3 = seconds
        self.stddev = self.iqr = 0.0
        self.rounds = self.iterations = 1
        self.ops, self.data, self.stats = 1 / seconds, [seconds], self

    def get(self, name: str, default: Any = None) -> Any:
        return getattr(self, name, default)

    def __getitem__(self, name: str) -> Any:
        return getattr(self, name)


def offer_plugin_modules() -> None:
    """Lets tests import the plugins, for annotations or `importorskip`, on a side without them."""
    for package, inner in _PLUGIN_MODULES.items():
        if importlib.util.find_spec(package):
            continue
        module = sys.modules[package] = ModuleType(package)
        vars(module).update(dict.fromkeys(inner, module), BenchmarkFixture=Benchmark)
        sys.modules.update({f"{package}.{name}": module for name in inner})
