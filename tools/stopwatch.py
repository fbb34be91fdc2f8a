"""An independent stopwatch for `tools.fidelity`, which runs in ordinary Python without perfcore.

    python stopwatch.py FORM FILE

It prints the seconds that one warm call takes. FILE has a single step, asv benchmark or pytest test.
"""

import importlib
import os
import sys
import time
from collections.abc import Callable
from typing import Any

_WARM_UP_SECONDS = 0.1
_TIMED_SECONDS = 0.5


def seconds_of(step: Callable[[], object]) -> float:
    """Return the mean time of a call, measured after a warm-up period."""
    for length in (_WARM_UP_SECONDS, _TIMED_SECONDS):
        calls = 0
        start = time.perf_counter()
        while (elapsed := time.perf_counter() - start) < length:
            step()
            calls += 1
    return elapsed / calls


class RepeatedTest:
    """A pytest plugin that times the test's body, with its fixtures in place."""

    seconds = 0.0

    def pytest_pyfunc_call(self, pyfuncitem: Any) -> bool:
        arguments = {name: pyfuncitem.funcargs[name] for name in pyfuncitem._fixtureinfo.argnames}
        self.seconds = seconds_of(lambda: pyfuncitem.obj(**arguments))
        return True


def main(form: str, file: str) -> None:
    sys.path[0] = os.getcwd()
    if form == "pytest":
        plugin = RepeatedTest()
        importlib.import_module("pytest").main(["-q", file], plugins=[plugin])
        seconds = plugin.seconds
    elif form == "asv":
        suite = importlib.import_module(file.removesuffix(".py")).Suite()
        (name,) = (each for each in dir(suite) if each.startswith("time_"))
        suite.setup()
        seconds = seconds_of(getattr(suite, name))
        suite.teardown()
    else:
        seconds = seconds_of(importlib.import_module(file.removesuffix(".py")).setup())
    print(seconds)


if __name__ == "__main__":
    main(*sys.argv[1:])
