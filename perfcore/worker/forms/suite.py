"""A user's asv benchmarks, found and set up by asv-runner."""

from __future__ import annotations

import hashlib
import importlib
import importlib.util
import io
import itertools
import os
import pickle
import pkgutil
import re
import sys
import types
from collections.abc import Iterator
from contextlib import redirect_stdout
from functools import lru_cache, partial
from typing import Any, Callable

from ..metrics.time import Subject
from ..start import load_package


class Skipped(Exception):
    pass


class Found:
    def __init__(self, make: Callable[[], Subject], timeout: float | None = None) -> None:
        self.make = make
        self.timeout = timeout


@lru_cache(maxsize=None)
def load_runner(folder: str) -> None:
    """The host's own copy, so that the environment needs none, and every side has the same."""
    # Python 3.7 would need a further package, only to look for asv's plugins.
    lacking = not any(map(importlib.util.find_spec, ["importlib.metadata", "importlib_metadata"]))
    if lacking:
        stand_in: Any = types.SimpleNamespace(distributions=list)
        sys.modules["importlib_metadata"] = stand_in
    load_package("asv_runner", folder)
    importlib.import_module("asv_runner.discovery")
    if lacking:
        del sys.modules["importlib_metadata"]


def module_in_package(path: str) -> str | None:
    """Makes a folder, or a file of a package, importable as asv does, and gives its name."""
    root = path
    if not os.path.isdir(path):
        if not os.path.exists(os.path.join(os.path.dirname(path), "__init__.py")):
            return None
        with open(path, "rb") as source:
            dots = re.findall(rb"^\s*from (\.+)", source.read(), re.MULTILINE)
        for _ in max(dots, default=b"."):
            root = os.path.dirname(root)
    importlib.import_module("asv_runner._aux").update_sys_path(root)
    relative = os.path.relpath(path, os.path.dirname(root))
    return re.sub(r"\.py$", "", relative).replace(os.sep, ".")


def cases(module: str, prefix: str) -> dict[str, Found]:
    """A module that cannot be imported is a case of its own, which fails."""
    discover = importlib.import_module("asv_runner.discovery").disc_benchmarks
    found = {name: Found(partial(_raise, error)) for name, error in _import_errors(module)}
    for benchmark in discover(module, ignore_import_errors=True):
        if benchmark.type == "time":
            limit = benchmark.timeout
            if limit and benchmark.setup_cache_key:
                limit += benchmark.setup_cache_timeout or limit
            for index, shown in enumerate(itertools.product(*benchmark.params)):
                name = prefix + benchmark.name + (f"({', '.join(shown)})" if shown else "")
                # An address would differ between the sides.
                name = re.sub(r" at 0x[0-9a-f]+", "", name)
                name += f" #{index}" if name in found else ""
                found[name] = Found(partial(_subject, benchmark, index), limit)
    return found


def _import_errors(package: str) -> Iterator[tuple[str, BaseException]]:
    folders = getattr(importlib.import_module(package), "__path__", [])
    for each in pkgutil.iter_modules(folders, f"{package}."):
        try:
            yield from _import_errors(each.name)
        except (Exception, SystemExit) as error:
            yield each.name.partition(".")[2], error


def _raise(error: BaseException) -> Subject:
    raise error


def _subject(benchmark: Any, index: int) -> Subject:
    benchmark.set_param_idx(index)
    if benchmark.setup_cache_key:
        benchmark.set_cache(_cache(benchmark))
    with redirect_stdout(io.TextIOWrapper(io.BytesIO(), "utf-8", "replace")) as printed:
        skipped = benchmark.do_setup()
    printed.seek(0)
    if skipped:
        reason = printed.read().rpartition("asv: skipped:")[2].strip()
        raise Skipped(reason or "the benchmark skips these parameters")

    def between() -> None:
        benchmark.do_teardown()
        benchmark.do_setup()

    arguments = benchmark._build_params()
    step = partial(benchmark.func, *arguments) if arguments else benchmark.func
    hooked = benchmark._setups or benchmark._teardowns
    return Subject(step, between if hooked else None, benchmark.do_teardown if benchmark._teardowns else None)


def _cache(benchmark: Any) -> Any:
    """As in asv: made once for a side, in a folder of its own, from which the benchmark then runs."""
    key = hashlib.sha256(benchmark.setup_cache_key.encode()).hexdigest()[:16]
    folder = os.path.join(os.environ["PERFCORE_SCRATCH"], key)
    os.makedirs(folder, exist_ok=True)
    os.chdir(folder)
    if not os.path.exists("cache.pickle"):
        try:
            made = pickle.dumps(benchmark.do_setup_cache())
        except NotImplementedError as error:
            raise Skipped(str(error) or "its setup_cache raised NotImplementedError") from None
        draft = os.path.join(folder, f"{os.getpid()}.draft")
        with open(draft, "wb") as stream:
            stream.write(made)
        os.replace(draft, os.path.join(folder, "cache.pickle"))
    with open(os.path.join(folder, "cache.pickle"), "rb") as stored:
        return pickle.load(stored)
