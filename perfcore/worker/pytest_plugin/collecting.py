"""Collecting the tests of a file or folder, once in each interpreter."""

from __future__ import annotations

import os
from collections.abc import Sized
from functools import partial
from pathlib import Path
from typing import Any

import pytest

from ..cases import FoundCase, Measure, SkipCase, Unusable
from .benchmarks import Benchmark, offer_plugin_modules
from .configuring import configured
from .running import MeasuredTest

_MOST_TESTS = 20_000


class Collection:
    """The tests as `cases`, and the plugin that gathers them. A fork sets `measure` before it runs one.

    A file that cannot be imported is a case that fails, and one that skips itself a case that is skipped.
    """

    measure: Measure

    def __init__(self, path: str, node: str) -> None:
        self._path = path
        self._count = 0
        self._too_many = False
        self._errors: dict[str, BaseException] = {}
        self._running: MeasuredTest | None = None
        self._deselected = 0
        self._only_benchmarks = node == "benchmarks"
        offer_plugin_modules()
        try:
            session = self._collected("" if self._only_benchmarks else node)
        except pytest.UsageError as error:
            self._raise_own_error()
            raise Unusable(f"pytest refuses it: {error}".splitlines()[0]) from None
        except Exception as error:
            raise _cause_of(error) from None
        self._raise_own_error()
        self.cases = {name: FoundCase(partial(_raise, error)) for name, error in self._errors.items()}
        for item in session.items:
            if isinstance(item, pytest.Function) and (_is_benchmark(item) or not self._only_benchmarks):
                self.cases[self._name_of(item)] = FoundCase(partial(self._run, item))
        if not self.cases:
            left_out = f": its options deselect {self._deselected}. PYTEST_ADDOPTS=\"-m ''\" clears their -m"
            raise Unusable("pytest finds no tests in it" + (left_out if self._deselected else ""))

    def _collected(self, node: str) -> Any:
        config = configured(self._path, node, self)
        session = pytest.Session.from_config(config)
        config.hook.pytest_sessionstart(session=session)
        config.hook.pytest_collection(session=session)
        return session

    def _raise_own_error(self) -> None:
        """Refuses a suite past the limit, and raises what the one file that was named has raised."""
        if self._too_many:
            raise Unusable(
                f"it has more than the limit of {_MOST_TESTS:,} tests. Give fewer files or parameters"
            )
        for error in self._errors.values() if os.path.isfile(self._path) else ():
            raise error

    def _name_of(self, node: Any) -> str:
        """Its node id, less the file or folder that was named."""
        file = os.path.relpath(node.path, self._path)
        inside = node.nodeid.partition("::")[2]
        return "::".join(part for part in (file, inside) if part not in ("", ".")) or node.name

    def _run(self, item: Any) -> Any:
        self._running = MeasuredTest(item, self.measure)
        self._running.run()

    @pytest.fixture
    def benchmark(self) -> Benchmark:
        assert self._running
        return self._running.benchmark()

    @pytest.fixture
    def codspeed_benchmark(self, benchmark: Benchmark) -> Benchmark:
        return benchmark

    @pytest.hookimpl(tryfirst=True)
    def pytest_generate_tests(self, metafunc: Any) -> None:
        """Counts the parameter sets before pytest spends time on each."""
        count = 1
        for mark in metafunc.definition.iter_markers("parametrize"):
            values = mark.args[1] if len(mark.args) > 1 else mark.kwargs.get("argvalues")
            count *= len(values) if isinstance(values, Sized) else 1
        self._count += count
        self._stop_past_the_limit(self._count)

    def pytest_ignore_collect(self, collection_path: Path) -> bool | None:
        is_module = collection_path.suffix == ".py" and collection_path.name != "__init__.py"
        if self._only_benchmarks and is_module and b"benchmark" not in collection_path.read_bytes():
            return True
        return None

    def pytest_itemcollected(self, item: Any) -> None:
        self._stop_past_the_limit(len(item.session.items))

    def _stop_past_the_limit(self, count: int) -> None:
        if count > _MOST_TESTS:
            self._too_many = True
            raise pytest.UsageError("too many tests")

    def pytest_collectstart(self) -> None:
        if self._too_many:
            raise pytest.UsageError("too many tests")

    def pytest_deselected(self, items: list[Any]) -> None:
        self._deselected += len(items)

    @pytest.hookimpl(hookwrapper=True)
    def pytest_make_collect_report(self, collector: Any) -> Any:
        report = (yield).get_result()
        if report.skipped:
            self._errors[self._name_of(collector)] = SkipCase(report.longrepr[2].partition(": ")[2])
        elif report.failed:
            self._errors[self._name_of(collector)] = _cause_of(report.call.excinfo.value)


def _is_benchmark(item: Any) -> bool:
    return "benchmark" in item.fixturenames or bool(item.get_closest_marker("benchmark"))


def _cause_of(error: BaseException) -> BaseException:
    """The user's own error, where pytest has wrapped it in a long text."""
    wrapped = type(error).__name__ in ("CollectError", "ConftestImportFailure")
    return error.__cause__ if wrapped and error.__cause__ else error


def _raise(error: BaseException) -> Any:
    raise error
