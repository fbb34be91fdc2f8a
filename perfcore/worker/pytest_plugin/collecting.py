"""Collects the tests of a file or folder, once per interpreter."""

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

_MAX_TESTS = 20_000


class Collection:
    """A pytest plugin that collects the tests at a path and exposes them as `cases`.

    A test file that fails to import becomes a failing case, and a file that skips itself becomes a skipped
    case. Before running a case, the caller must set the attribute `measure` to the callback that measures it.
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
            self._raise_if_unusable()
            raise Unusable(f"pytest refuses it: {error}".splitlines()[0]) from None
        except Exception as error:
            raise _cause_of(error) from None
        self._raise_if_unusable()
        self.cases = {name: FoundCase.failing(error) for name, error in self._errors.items()}
        for item in session.items:
            if isinstance(item, pytest.Function) and (_is_benchmark(item) or not self._only_benchmarks):
                self.cases[self._name_of(item)] = FoundCase(partial(self._run, item))
        if not self.cases:
            reason = "pytest finds no tests in it"
            if self._deselected:
                reason += (
                    f": its options deselect {self._deselected}. "
                    "If a -m option is the cause, override it with PYTEST_ADDOPTS=\"-m ''\""
                )
            raise Unusable(reason)

    def _collected(self, node: str) -> Any:
        config = configured(self._path, node, self)
        session = pytest.Session.from_config(config)
        config.hook.pytest_sessionstart(session=session)
        config.hook.pytest_collection(session=session)
        return session

    def _raise_if_unusable(self) -> None:
        """Raise if there are too many tests, or if the path is a single file that failed or skipped."""
        if self._too_many:
            raise Unusable(
                f"it has more than the limit of {_MAX_TESTS:,} tests. Give fewer files or parameters"
            )
        if self._errors and os.path.isfile(self._path):
            raise next(iter(self._errors.values()))

    def _name_of(self, node: Any) -> str:
        """Return the case name for a pytest node: its node id, relative to the collected path."""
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
        """Count a test's parameter combinations, and stop collecting if there would be too many tests.

        This hook runs before pytest creates a test for each combination.
        """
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
        if count > _MAX_TESTS:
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
    """Return the user's original exception if pytest has wrapped it in a collection error."""
    wrapped = type(error).__name__ in ("CollectError", "ConftestImportFailure")
    return error.__cause__ if wrapped and error.__cause__ else error
