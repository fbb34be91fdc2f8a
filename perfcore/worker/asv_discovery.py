"""The host's asv-runner inside a worker, made to find benchmarks without reading the source of each."""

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
    """What a list of cases needs of a benchmark. asv's own object takes time that grows with its module."""

    def __init__(self, kind: Any, name: str, function: Any, sources: list[Any]) -> None:
        self.kind = kind.__name__
        self.name = name
        self.sources = sources
        self.complete = partial(kind, name, function, sources)

    def attribute(self, name: str) -> Any:
        """The setting of the function, or else of its class, or else of its module."""
        return _base()._get_first_attr(self.sources, name, None)

    def parameters(self) -> list[list[str]]:
        """For each parameter, its values as asv shows them."""
        given = self.attribute("params")
        if given is None:
            return []
        values, _ = _base()._validate_params(given, [], self.name)
        shown: list[list[str]] = _base()._unique_param_ids(values)
        return shown

    def timeout(self) -> float | None:
        """Its own limit, with room for its `setup_cache`."""
        limit: float | None = self.attribute("timeout")
        cache = self.attribute("setup_cache")
        return limit + (getattr(cache, "timeout", None) or limit) if limit and cache else limit


def load_runner(runner_folder: str, pympler_folder: str) -> None:
    """Imports the host's asv-runner, so that the environment needs none, and every side has the same."""
    # Its search for plugins, and the package for `mem_` benchmarks, cost more than the rest of a start.
    stand_ins: Any = {
        "importlib.metadata": types.SimpleNamespace(distributions=list),
        "pympler.asizeof": types.SimpleNamespace(asizeof=partial(_size_of, pympler_folder)),
    }
    real = {name: sys.modules[name] for name in stand_ins if name in sys.modules}
    sys.modules.update(stand_ins)
    load_package("asv_runner", runner_folder)
    discovery: Any = importlib.import_module("asv_runner.discovery")
    for name in stand_ins:
        del sys.modules[name]
    sys.modules.update(real)
    discovery.benchmark_types = list(map(_outlining, discovery.benchmark_types))


def outlines(module: str) -> list[BenchmarkOutline]:
    """The benchmarks of a module or a package, by asv's rules. Modules that fail to import are left out."""
    discover = importlib.import_module("asv_runner.discovery").disc_benchmarks
    return list(discover(module, ignore_import_errors=True))


def _outlining(kind: Any) -> Any:
    outline: Any = partial(BenchmarkOutline, kind)
    outline.name_regex = kind.name_regex
    return outline


def _base() -> Any:
    return sys.modules["asv_runner.benchmarks._base"]


def _size_of(pympler_folder: str, value: object) -> Any:
    name = "_perfcore_asizeof"
    if name not in sys.modules:
        spec = importlib.util.spec_from_file_location(name, os.path.join(pympler_folder, "asizeof.py"))
        assert spec is not None
        assert spec.loader is not None
        sys.modules[name] = importlib.util.module_from_spec(spec)
        spec.loader.exec_module(sys.modules[name])
    return sys.modules[name].asizeof(value)
