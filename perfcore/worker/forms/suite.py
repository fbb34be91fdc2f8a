"""Loads asv benchmarks as cases. asv-runner discovers the benchmarks and sets them up.

`CaseSpec.arguments` has three entries: the path of the other side's suite (if the sides run
different files), and the folders from which to import the packages asv-runner and Pympler.
"""

from __future__ import annotations

import hashlib
import importlib
import importlib.util
import io
import itertools
import math
import operator
import os
import pickle
import pkgutil
import re
import shutil
import tempfile
import time
from collections.abc import Iterator
from contextlib import redirect_stdout
from functools import partial, reduce
from typing import Any, Callable

from .. import prelude
from ..asv_discovery import BenchmarkOutline, load_runner, outlines
from ..cases import BuiltCase, FoundCase, SkipCase, Unusable
from ..coroutines import awaiting, finished
from ..isolation.private_files import PrivateFiles
from ..metrics import memory
from ..protocol import BuildCase, CaseSpec, OwnMetric
from ..raw_timing import raw_seconds
from ..setups import inputs_of
from ..shadowing import SideFirst
from . import SCRIPT_MODULE, Form
from .setup import case_from_setup

_MAX_CASES = 100_000
# A benchmark with a custom `timer` is called for about this many seconds in each pair.
_SECONDS_BY_OWN_TIMER = 0.1
# The fixed metric of each kind of asv benchmark, keyed by asv's class name.
_OWN_METRICS = {
    "TimerawBenchmark": "time",
    "PeakMemBenchmark": "memory",
    "MemBenchmark": "size",
    "TrackBenchmark": "track",
}


class SuiteForm(Form):
    """The loader for an asv benchmark suite.

    Listing the cases imports the whole suite. Building one case imports only that case's module, as asv does.
    """

    def __init__(self) -> None:
        self._package: str | None = None
        self._has_all = False
        self._cases: dict[str, FoundCase] = {}

    def load(self, spec: CaseSpec) -> None:
        """Import the part of the suite that the case needs, unless it is already imported."""
        if self._has_all or spec.name in self._cases:
            return
        if self._package is None:
            self._package = _enter_suite(spec)
        if not self._package:
            self._load_file(spec)
            return
        module = _module_with(spec, self._package)
        self._cases.update(_benchmarks(module or self._package, ""))
        self._has_all = module is None
        if not self._cases:
            self._cases = {_stem(spec): case_from_setup(importlib.import_module(self._package), spec.path)}

    def _load_file(self, spec: CaseSpec) -> None:
        """Load the benchmarks of a single file. If it has none, fall back to its `setup()` function."""
        module = super().load(spec)
        found = _benchmarks(SCRIPT_MODULE, f"{_stem(spec)}.")
        self._cases = found or {_stem(spec): case_from_setup(module, spec.path)}
        self._has_all = True

    def cases(self, spec: CaseSpec) -> dict[str, FoundCase]:
        self.load(spec)
        return self._cases

    def build(self, request: BuildCase) -> BuiltCase:
        case = super().build(request)
        found = self._cases.get(request.case.name)
        if found and found.metric == OwnMetric("time"):
            case.first.first_call = case.reading
        return case


def _stem(spec: CaseSpec) -> str:
    return os.path.splitext(os.path.basename(spec.path))[0]


def _enter_suite(spec: CaseSpec) -> str:
    """Make the suite importable and return its dotted name, or "" for a file outside any package."""
    load_runner(*spec.arguments[1:])
    SideFirst.installed(spec.arguments[0])
    name = _module_in_package(spec.path)
    if name:
        prelude.enter(spec.path, [], in_package=os.path.isfile(spec.path), is_suite=True)
    return name or ""


def _module_in_package(path: str) -> str | None:
    """Make the benchmark folder or file at `path` importable, as asv does, and return its dotted name.

    Return None for a file that is not in a package.
    """
    root = path
    if not os.path.isdir(path):
        if not os.path.exists(os.path.join(os.path.dirname(path), "__init__.py")):
            return None
        with open(path, "rb") as source:
            dots = re.findall(rb"^\s*from (\.+)", source.read(), re.MULTILINE)
        levels = max(map(len, dots), default=1)
        for _ in range(levels):
            root = os.path.dirname(root)
    importlib.import_module("asv_runner._aux").update_sys_path(root)
    relative = os.path.relpath(path, os.path.dirname(root))
    return re.sub(r"\.py$", "", relative).replace(os.sep, ".")


def _module_with(case: CaseSpec, package: str) -> str | None:
    """Return the name of the submodule of `package` that defines the benchmark `case`.

    The submodule is guessed from the first component of the case's name. Return None if the guess is wrong.
    """
    first, dot, _ = case.name.partition(".")
    module = f"{package}.{first}"
    benchmark = case.name.partition("(")[0]
    if not (first and dot and os.path.isdir(case.path) and importlib.util.find_spec(module)):
        return None
    return module if any(each.name == benchmark for each in outlines(module)) else None


def _benchmarks(module: str, prefix: str) -> dict[str, FoundCase]:
    """Return one case for each benchmark and parameter combination in `module`, timing benchmarks first.

    A submodule that fails to import becomes a failing case.
    """
    found = {name: FoundCase.failing(error) for name, error in _import_errors(module)}
    listed = [(each, each.parameters()) for each in outlines(module)]
    count = sum(reduce(operator.mul, map(len, parameters), 1) for _, parameters in listed)
    if count > _MAX_CASES:
        raise Unusable(
            f"the suite has {count:,} cases, and the limit is {_MAX_CASES:,}. Give one of its files, "
            "or fewer `params`"
        )
    for benchmark, parameters in sorted(listed, key=lambda each: each[0].kind in _OWN_METRICS):
        limit = benchmark.timeout()
        metric = _own_metric(benchmark)
        for index, shown in enumerate(itertools.product(*parameters)):
            name = prefix + benchmark.name
            if shown:
                # Strip memory addresses, which would differ between the sides.
                name += re.sub(r" at 0x[0-9a-f]+", "", f"({', '.join(shown)})")
            if name in found:
                name += f" #{index}"
            found[name] = FoundCase(partial(_build_case, benchmark, index), limit, metric)
    return found


def _own_metric(benchmark: BenchmarkOutline) -> OwnMetric | None:
    name = _OWN_METRICS.get(benchmark.kind)
    if name == "track":
        return OwnMetric(name, str(benchmark.attribute("unit") or "unit"))
    if _has_own_timer(benchmark):
        name = "time"
    return OwnMetric(name) if name else None


def _has_own_timer(benchmark: BenchmarkOutline) -> bool:
    """Return whether the benchmark sets asv's `timer` attribute to something other than a wall clock.

    An example is `time.process_time`.
    """
    timer = benchmark.attribute("timer") if benchmark.kind == "TimeBenchmark" else None
    return timer not in (None, time.perf_counter, time.time, time.monotonic)


def _import_errors(package: str) -> Iterator[tuple[str, BaseException]]:
    folders = getattr(importlib.import_module(package), "__path__", [])
    for each in pkgutil.iter_modules(folders, f"{package}."):
        try:
            yield from _import_errors(each.name)
        except (Exception, SystemExit) as error:
            yield each.name.partition(".")[2], error


def _build_case(outline: BenchmarkOutline, index: int) -> BuiltCase:
    benchmark = _set_up(outline.complete(), index)
    arguments = benchmark._build_params()
    step = partial(benchmark.func, *arguments) if arguments else benchmark.func
    case = BuiltCase(step, teardown=benchmark.do_teardown if benchmark._teardowns else None)

    def between() -> None:
        benchmark.do_teardown()
        benchmark.do_setup()

    def read() -> None:
        if outline.kind == "PeakMemBenchmark":
            finished(step())
            case.peak_memory = memory.use(case).peak
        elif _has_own_timer(outline):
            case.reading = _seconds_by(outline.attribute("timer"), awaiting(step), benchmark.number)
        else:
            case.reading = _reading(benchmark, outline.kind, arguments)

    if _own_metric(outline):
        case.step = read
    elif benchmark._setups or benchmark._teardowns:
        case.between = between
        # `number = 1` means that every call needs its own setup, so the setup must never be dropped.
        case.inputs = None if benchmark.number == 1 else partial(inputs_of, benchmark.func, *arguments)
    return case


def _set_up(benchmark: Any, index: int) -> Any:
    benchmark.set_param_idx(index)
    if benchmark.setup_cache_key:
        benchmark.set_cache(_cache(benchmark))
    benchmark._setups = list(map(awaiting, benchmark._setups))
    benchmark._teardowns = list(map(awaiting, benchmark._teardowns))
    with redirect_stdout(io.TextIOWrapper(io.BytesIO(), "utf-8", "replace")) as printed:
        skipped = benchmark.do_setup()
    printed.seek(0)
    if skipped:
        reason = printed.read().rpartition("asv: skipped:")[2].strip()
        raise SkipCase(reason or "the benchmark skips these parameters")
    return benchmark


def _reading(benchmark: Any, kind: str, arguments: tuple[Any, ...]) -> float:
    """Run a `timeraw_`, `mem_` or `track_` benchmark once, and return its value."""
    benchmark.func = awaiting(benchmark.func)
    if kind != "TimerawBenchmark":
        return _number(benchmark.do_run())
    return raw_seconds(benchmark.func(*arguments), max(benchmark.number, 1), benchmark._timeraw_env or {})


def _seconds_by(timer: Callable[[], float], step: Callable[[], Any], number: int) -> float:
    """Return the mean duration of `number` calls of `step`, measured with `timer`.

    If `number` is 0, the number of calls is chosen from the duration of one warm-up call. Otherwise there is
    no warm-up, as in asv.
    """
    if not number:
        start = time.perf_counter()
        step()
        number = math.ceil(_SECONDS_BY_OWN_TIMER / max(time.perf_counter() - start, 1e-6))
    start = timer()
    for _ in range(number):
        step()
    seconds = (timer() - start) / number
    if not seconds > 0:
        raise Unusable(f"its timer gives {seconds} for a call. Raise its `number`, or use a finer timer")
    return seconds


def _number(returned: Any) -> float:
    """Convert the result of an asv `track_` benchmark to a number.

    If the result is a dict with a list of `samples`, return their median. Raise `SkipCase` for NaN, which asv
    also treats as a skip.
    """
    samples = returned.get("samples") if isinstance(returned, dict) else [returned]
    try:
        if isinstance(returned, str):
            raise TypeError
        values = sorted(map(float, samples))  # type: ignore[arg-type]
        median = (values[len(values) // 2] + values[(len(values) - 1) // 2]) / 2
    except (TypeError, ValueError, IndexError):
        raise Unusable(f"it returned {returned!r:.60}. A track_ benchmark returns a number") from None
    if any(map(math.isnan, values)):
        raise SkipCase("it returned NaN")
    if math.isinf(median):
        raise Unusable("it returned infinity, which cannot be compared")
    return median


def _cache(benchmark: Any) -> Any:
    """Return the result of the benchmark's `setup_cache`, and change into a copy of the folder where it ran.

    As in asv, `setup_cache` runs once and the benchmark can read the files that it wrote. Each fork gets its
    own copy of the folder, so it never sees another fork's writes.
    """
    key = hashlib.sha256(benchmark.setup_cache_key.encode()).hexdigest()[:16]
    folder = os.path.join(os.environ["PERFCORE_SCRATCH"], key)
    stored = f"{folder}.pickle"
    if not os.path.exists(stored):
        files = PrivateFiles.current
        written_before = files.changes() if files else []
        made = _run_setup_cache(tempfile.mkdtemp(prefix=key, dir=os.path.dirname(folder)), benchmark)
        # Files written outside the folder vanish with this fork, so the result cannot be cached for the next.
        if files and files.changes() != written_before:
            return pickle.loads(made)
        with open(f"{stored}.{os.getpid()}", "wb") as draft:
            pickle.dump((os.getcwd(), made), draft)
        os.replace(draft.name, stored)
    with open(stored, "rb") as stream:
        original, made = pickle.load(stream)
    os.chdir(shutil.copytree(original, os.path.join(tempfile.mkdtemp(), "cache"), symlinks=True))
    return pickle.loads(made)


def _run_setup_cache(folder: str, benchmark: Any) -> bytes:
    os.chdir(folder)
    try:
        return pickle.dumps(finished(benchmark.do_setup_cache()))
    except NotImplementedError as error:
        raise SkipCase(str(error) or "its setup_cache raised NotImplementedError") from None


FORM = SuiteForm()
