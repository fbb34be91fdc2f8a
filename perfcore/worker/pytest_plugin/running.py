"""Runs one test through pytest's setup, call and teardown phases, and measures it during the call phase."""

from __future__ import annotations

import inspect
import logging
import sys
import unittest
from functools import partial
from time import perf_counter
from typing import Any, Callable

import pytest

from ..cases import BuiltCase, Measure, SkipCase, Unusable, make_first_call
from ..coroutines import awaiting
from ..setups import inputs_of
from .benchmarks import Benchmark

_ADVICE = "Its first call passed, so it may work only once. Use --metric first-call to time only that call"
# If a test uses one of these fixtures, a plugin runs it on the plugin's own event loop.
_LOOP_FIXTURES = {"anyio_backend", "event_loop"}
# The real clock is kept in a tuple, where freezegun does not find and replace it.
_REAL_CLOCK = (perf_counter,)


class MeasuredTest:
    """A test being measured.

    The timed function is the one that the test passes to its `benchmark` fixture, or else the test itself.
    """

    def __init__(self, item: Any, measure: Measure) -> None:
        self._item = item
        self._measure = measure
        self._benchmark: Benchmark | None = None
        self._runtest: Callable[[], Any] = item.runtest
        self._call = self._runtest
        self._unittest: _UnittestCall | None = None

    def run(self) -> None:
        """Run and measure the test.

        Raise SkipCase if the test is skipped. Errors from the test or from its fixtures are propagated.
        """
        self._item.runtest = self._measured_call
        try:
            self._phase("setup")
            self._phase("call")
        finally:
            self._phase("teardown", nextitem=None)

    def benchmark(self) -> Benchmark:
        self._benchmark = Benchmark(self._item, self._measured)
        return self._benchmark

    def _measured(self, case: BuiltCase) -> Any:
        """Call the case once, let perfcore measure it, and then return what that first call returned."""
        case.advice = _ADVICE
        self._quieten_logging()
        _restore_real_clock()
        returned = make_first_call(case)
        self._measure(case)
        return returned

    def _measured_call(self) -> None:
        self._prepare_call()
        if self._benchmark:
            awaiting(self._call)()
            if not self._benchmark.used:
                raise Unusable("it asks for the `benchmark` fixture and never calls it")
        elif self._unittest or _has_per_test_fixtures(self._item):
            self._measured(BuiltCase(lambda: self._call(), self._set_up_again, inputs=self._inputs))
        else:
            self._measured(BuiltCase(self._call))
        if self._unittest:
            self._unittest.tear_down()

    def _prepare_call(self) -> None:
        """Bind the test function to its fixture values, so that it can be called directly.

        A call through pytest's hooks would add many microseconds.
        """
        item = self._item
        testcase = getattr(item, "_testcase", None)
        if isinstance(testcase, unittest.TestCase):
            self._unittest = _UnittestCall(testcase, item.name)
            self._call = self._unittest.step
        elif type(item) is pytest.Function and not _is_run_by_a_plugin(item):
            self._call = partial(
                item.obj, **{name: item.funcargs[name] for name in item._fixtureinfo.argnames}
            )

    def _set_up_again(self) -> None:
        """Tear down and recreate the test's function-scoped fixtures. Wider scopes are kept."""
        item = self._item
        if self._unittest:
            self._unittest.tear_down()
        # The teardown of `tmp_path` needs a report for the call phase.
        self._report("call", lambda: None)
        self._phase("teardown", nextitem=item.parent)
        item._initrequest()
        self._phase("setup")
        # pytest enables output and log capturing only in the call phase, so enable them by hand.
        capture = item.config.pluginmanager.get_plugin("capturemanager")
        if capture:
            capture.activate_fixture()
        if "caplog" in item.funcargs:
            logging.getLogger().addHandler(item.funcargs["caplog"].handler)
        self._prepare_call()
        _restore_real_clock()

    def _inputs(self) -> list[Any]:
        if self._unittest:
            return self._unittest.inputs()
        return inputs_of(self._item.obj, *map(self._item.funcargs.get, self._item._fixtureinfo.argnames))

    def _quieten_logging(self) -> None:
        """Remove pytest's log handlers, which would format and store every call's records.

        The handler of `caplog` stays if the test uses that fixture.
        """
        root = logging.getLogger()
        kept = getattr(self._item.funcargs.get("caplog"), "handler", None)
        for handler in list(root.handlers):
            if type(handler).__name__ == "LogCaptureHandler" and handler is not kept:
                root.removeHandler(handler)

    def _phase(self, when: Any, **arguments: Any) -> None:
        hook = getattr(self._item.ihook, f"pytest_runtest_{when}")
        self._report(when, partial(hook, item=self._item, **arguments))

    def _report(self, when: Any, work: Callable[[], Any]) -> None:
        """Run `work` as the pytest phase `when`, and raise if pytest reports a skip or a failure."""
        call = pytest.CallInfo.from_call(work, when, reraise=(SkipCase, Unusable))
        report = self._item.ihook.pytest_runtest_makereport(item=self._item, call=call)
        if call.excinfo is None:
            return
        error = call.excinfo.value
        if hasattr(report, "wasxfail"):
            raise SkipCase(": ".join(filter(None, ["it is expected to fail", report.wasxfail])))
        if report.skipped:
            raise SkipCase(str(error) or "it skips itself")
        if isinstance(error, pytest.FixtureLookupError):
            raise Unusable(
                f"it needs the fixture {error.argname!r}, which the side lacks. If a plugin has it, "
                "add that to the side, as in --with pytest-mock"
            )
        raise error


class _UnittestCall:
    """A unittest method that can be called repeatedly between one `setUp` and one `tearDown`.

    Creating an instance runs `setUp`.
    """

    def __init__(self, testcase: Any, name: str) -> None:
        self._testcase = testcase
        self._method = getattr(testcase, name)
        for owner in (testcase, self._method):
            if getattr(owner, "__unittest_skip__", False):
                raise SkipCase(getattr(owner, "__unittest_skip_why__", "") or "it skips itself")
            if getattr(owner, "__unittest_expecting_failure__", False):
                raise SkipCase("it is expected to fail")
        # IsolatedAsyncioTestCase has one event loop per test. Its method names depend on the Python version.
        self._has_loop = self._call_first("_setupAsyncioRunner", "_setupAsyncioLoop")
        self._call_first("_callSetUp", "setUp")
        self.step = partial(testcase._callTestMethod, self._method) if self._has_loop else self._method

    def tear_down(self) -> None:
        self._call_first("_callTearDown", "tearDown")
        self._testcase.doCleanups()
        self._call_first("_tearDownAsyncioRunner", "_tearDownAsyncioLoop")

    def inputs(self) -> list[Any]:
        return inputs_of(self._method)

    def _call_first(self, *names: str) -> bool:
        """Call the first of the named methods that the test case has. Return whether it has any."""
        method = next(filter(None, (getattr(self._testcase, name, None) for name in names)), None)
        if method:
            method()
        return bool(method)


def _restore_real_clock() -> None:
    """Restore the real `perf_counter` in the worker's modules if a tool such as freezegun replaced it."""
    if perf_counter is not _REAL_CLOCK[0]:
        for name, module in list(sys.modules.items()):
            if name.startswith(__name__.partition(".")[0]) and "perf_counter" in vars(module):
                vars(module)["perf_counter"] = _REAL_CLOCK[0]


def _has_per_test_fixtures(item: Any) -> bool:
    """Return whether the test uses `request` or a function-scoped fixture.

    Values from `parametrize` do not count.
    """
    definitions = (each[-1] for each in item._fixtureinfo.name2fixturedefs.values() if each)
    return "request" in item._fixtureinfo.argnames or any(
        each.scope == "function" and each.func.__name__ != "get_direct_param_fixture_func"
        for each in definitions
    )


def _is_run_by_a_plugin(item: Any) -> bool:
    has_loop = _LOOP_FIXTURES.intersection(item.fixturenames) or item.get_closest_marker("trio")
    return bool(has_loop) and inspect.iscoroutinefunction(inspect.unwrap(item.obj))
