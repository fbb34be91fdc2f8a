"""A user's script: a file of asv benchmarks, or a file with a `setup()` that returns the step."""

from __future__ import annotations

import inspect
import itertools
import os
import re
import sys
import types
from collections.abc import Iterator
from functools import lru_cache, partial
from typing import Any, Callable

from .clock import Subject

_TIMED = re.compile(r"time_.+|Time[A-Z_].+")


class Unusable(Exception):
    """The script is not of a form that can be timed."""


class Skipped(Exception):
    pass


@lru_cache(maxsize=None)
def load(path: str) -> types.ModuleType:
    """As `python script.py` would from its folder, except that it is not `__main__`."""
    folder = os.path.dirname(path)
    os.chdir(folder)
    sys.path.insert(0, folder)
    sys.argv = [path]
    # Not under its own name, which may be that of a module that it imports.
    module = sys.modules["_perfcore_script"] = types.ModuleType("_perfcore_script")
    module.__file__ = path
    with open(path, "rb") as source:
        exec(compile(source.read(), path, "exec", dont_inherit=True), vars(module))
    return module


def cases(path: str) -> dict[str, Callable[[], Subject]]:
    module, stem = load(path), os.path.splitext(os.path.basename(path))[0]
    found = dict(_asv_cases(module, stem))
    if found:
        return found
    if not callable(getattr(module, "setup", None)):
        raise Unusable(f"{os.path.basename(path)} has neither a setup() nor asv benchmarks named time_*")
    return {stem: partial(_from_setup, module.setup)}


def _from_setup(setup: Callable[[], Any]) -> Subject:
    step = setup()
    if not callable(step):
        raise Unusable(f"setup() returned {type(step).__name__}. It must return the function to time")
    return Subject(step)


def _asv_cases(module: Any, stem: str) -> Iterator[tuple[str, Callable[[], Subject]]]:
    for name, member in list(vars(module).items()):
        if name.startswith("_"):
            continue
        # A `time_` function that was imported, such as `time_ns`, is not a benchmark of this file.
        if inspect.isfunction(member) and _TIMED.fullmatch(name) and member.__module__ == module.__name__:
            yield from _with_parameters(f"{stem}.{name}", module, None, name)
        elif inspect.isclass(member) and not inspect.isabstract(member):
            for method in filter(_TIMED.fullmatch, dir(member)):
                if inspect.isfunction(getattr(member, method)):
                    yield from _with_parameters(f"{stem}.{name}.{method}", module, member, method)


def _sources(module: Any, owner: Any, name: str) -> list[Any]:
    """Where asv looks for an attribute: on the function, then its class, then its module."""
    if owner is None:
        return [getattr(module, name), module]
    instance = owner()
    return [getattr(instance, name), instance, module]


def _attributes(sources: list[Any], *names: str) -> list[Any]:
    found = (getattr(source, name, None) for source in sources for name in names)
    return [value for value in found if value is not None]


def _with_parameters(
    label: str, module: Any, owner: Any, name: str
) -> Iterator[tuple[str, Callable[[], Subject]]]:
    sources = _sources(module, owner, name)
    if _attributes(sources[:1], "skip_benchmark"):
        return
    lists = list(next(iter(_attributes(sources, "params")), []))
    lists = [lists] if lists and not isinstance(lists[0], (list, tuple)) else lists
    seen: dict[str, int] = {}
    for parameters in itertools.product(*lists):
        # An address would differ between the sides.
        shown = re.sub(r" at 0x[0-9a-f]+", "", ", ".join(map(repr, parameters)))
        seen[shown] = seen.get(shown, 0) + 1
        shown += f" #{seen[shown]}" if seen[shown] > 1 else ""
        yield f"{label}({shown})" if lists else label, partial(_asv_subject, module, owner, name, parameters)


def _asv_subject(module: Any, owner: Any, name: str, parameters: tuple[Any, ...]) -> Subject:
    sources = _sources(module, owner, name)
    if parameters in next(iter(_attributes(sources, "skip_params")), []):
        raise Skipped("the benchmark skips these parameters")
    caches = [make() for make in _attributes(sources, "setup_cache")[:1]]
    arguments = (*(cache for cache in caches if cache is not None), *parameters)
    setups, teardowns = (
        _attributes(sources, "setup", "setUp")[::-1],
        _attributes(sources, "teardown", "tearDown"),
    )

    def run_all(hooks: list[Any]) -> None:
        for hook in hooks:
            hook(*arguments)

    try:
        run_all(setups)
    except NotImplementedError as error:
        raise Skipped(str(error) or "its setup raised NotImplementedError") from None
    hooks = [*teardowns, *setups]
    step = partial(sources[0], *arguments) if arguments else sources[0]
    return Subject(step, partial(run_all, hooks) if hooks else None)
