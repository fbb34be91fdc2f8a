"""Loads perfcore's own copy of asv-runner into a worker, and uses it to list asv benchmarks quickly.

asv normally reads the source of every benchmark that it lists. This module skips that slow step.
"""

from __future__ import annotations

import importlib
import importlib.util
import os
import sys
import types
from functools import partial
from typing import Any

from .start import load_package


class BenchmarkOutline:
    """A lightweight description of an asv benchmark, with just enough detail to list its cases.

    Creating asv's own benchmark object takes time proportional to the size of the benchmark's module. Call
    `complete()` to create that object when it is needed.
    """

    def __init__(self, kind: Any, name: str, function: Any, sources: list[Any]) -> None:
        self.kind = kind.__name__
        self.name = name
        self.sources = sources
        self.complete = partial(kind, name, function, sources)

    def attribute(self, name: str) -> Any:
        """Return a benchmark setting, looked up on the function, then its class, then its module."""
        return _asv_base_module()._get_first_attr(self.sources, name, None)

    def parameters(self) -> list[list[str]]:
        """Return the values of each parameter, formatted as asv displays them."""
        given = self.attribute("params")
        if given is None:
            return []
        values, _ = _asv_base_module()._validate_params(given, [], self.name)
        shown: list[list[str]] = _asv_base_module()._unique_param_ids(values)
        return shown

    def timeout(self) -> float | None:
        """Return the benchmark's timeout plus the timeout of its `setup_cache`, in seconds.

        Return None if the benchmark does not set a timeout.
        """
        limit: float | None = self.attribute("timeout")
        cache = self.attribute("setup_cache")
        if limit and cache:
            return limit + (getattr(cache, "timeout", None) or limit)
        return limit


def load_runner(runner_folder: str, pympler_folder: str) -> None:
    """Import asv-runner from `runner_folder`, in the environment where perfcore itself is installed.

    The measured environment then does not need asv-runner, and every side uses the same version.
    """
    # Stub out asv-runner's plugin search and Pympler (used by `mem_` benchmarks) during the import. Together
    # they take longer than the rest of the worker's startup.
    stubs: Any = {
        "importlib.metadata": types.SimpleNamespace(distributions=list),
        "pympler.asizeof": types.SimpleNamespace(asizeof=partial(_size_of, pympler_folder)),
    }
    real = {name: sys.modules[name] for name in stubs if name in sys.modules}
    sys.modules.update(stubs)
    load_package("asv_runner", runner_folder)
    discovery: Any = importlib.import_module("asv_runner.discovery")
    for name in stubs:
        del sys.modules[name]
    sys.modules.update(real)
    discovery.benchmark_types = list(map(_outline_factory, discovery.benchmark_types))


def outlines(module: str) -> list[BenchmarkOutline]:
    """Find the benchmarks in a module or package, by asv's rules. Skip modules that fail to import."""
    discover = importlib.import_module("asv_runner.discovery").disc_benchmarks
    return list(discover(module, ignore_import_errors=True))


def _outline_factory(kind: Any) -> Any:
    """Return a stand-in for the asv benchmark class `kind`. Calling it creates a `BenchmarkOutline`."""
    outline: Any = partial(BenchmarkOutline, kind)
    outline.name_regex = kind.name_regex
    return outline


def _asv_base_module() -> Any:
    return sys.modules["asv_runner.benchmarks._base"]


def _size_of(pympler_folder: str, value: object) -> Any:
    """Return Pympler's `asizeof(value)`, importing Pympler on first use."""
    name = "_perfcore_asizeof"
    if name not in sys.modules:
        spec = importlib.util.spec_from_file_location(name, os.path.join(pympler_folder, "asizeof.py"))
        assert spec is not None
        assert spec.loader is not None
        sys.modules[name] = importlib.util.module_from_spec(spec)
        spec.loader.exec_module(sys.modules[name])
    return sys.modules[name].asizeof(value)
