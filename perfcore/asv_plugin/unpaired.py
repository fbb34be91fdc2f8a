"""Timing one commit alone with asv's own launcher, and saving each benchmark as it finishes."""

import math
from collections.abc import Collection
from typing import Any

from asv import util
from asv.console import log

from perfcore.asv_plugin import pairing, storing
from perfcore.asv_plugin.environment import StoreEnvironment
from perfcore.asv_plugin.outcome import AsvFunction
from perfcore.asv_plugin.spawner import PinningSpawner
from perfcore.results.notes import Notes
from perfcore.support.errors import PerfcoreError


class _CommitMeasurement:
    """The state of one call of asv's `run_benchmarks`.

    Such a call runs one or more rounds of the benchmarks, on one commit in one environment.
    """

    def __init__(self, benchmarks: Any, env: Any, results: Any, rounds: list[int] | None) -> None:
        self.file = storing.open_file
        # asv counts rounds down to 1, and a benchmark with r rounds takes part in the last r.
        self.last_round = min(rounds or [1])
        self.reasons: dict[str, str] = {}
        self._results = results
        self._benchmarks = benchmarks
        self._progress = storing.progress if self.file else None
        self._stored_cases = {
            name: (results.get_result_params(name) or [[]])[0] for name in results.get_all_result_keys()
        }
        installed = isinstance(env, StoreEnvironment) and env.installed
        self._environment = env.name, installed and installed.packages
        if self.file and installed:
            self.file.notes = Notes(installed.python_version, installed.packages, self.reasons)
        self.unfinished = benchmarks.filter_out(self._finished_before())

    def save(self, names: Collection[str]) -> None:
        """Save the results of these benchmarks, and mark the successful ones for a resumed run to skip."""
        if self.file:
            self._mark_new_cases_skipped()
            self.file.save(names)
        for name in names:
            if self._progress and self._results.errcode.get(name) == 0:
                self._progress.mark(self._progress_key(name, self.last_round))

    def _finished_before(self) -> set[str]:
        """Return the benchmarks that an earlier, interrupted run finished, and that need not run again.

        A benchmark counts as finished if that run got as far as asv's round `self.last_round`.
        """
        names = set()
        for name in self._results.get_result_keys(self._benchmarks):
            for number in range(1, self.last_round + 1):
                if self._progress and self._progress.was_marked(self._progress_key(name, number)):
                    names.add(name)
        if names:
            log.info(f"Resuming: {len(names)} of {len(self._benchmarks)} benchmarks were finished before")
        return names

    def _progress_key(self, name: str, round_number: int) -> object:
        results = self._results
        cases = self._benchmarks[name]["params"]
        return results.params["machine"], results.commit_hash, self._environment, round_number, name, cases

    def _mark_new_cases_skipped(self) -> None:
        """Mark a case as skipped if it was not selected and has no stored result.

        Otherwise asv would record the missing value as a failure.
        """
        for name, benchmark in self._benchmarks.items():
            if name in self._stored_cases and name in self._results.errcode and len(benchmark["params"]) == 1:
                (cases,) = benchmark["params"]
                selected = self._benchmarks.benchmark_selection[name]
                values = self._results._results[name] = self._results._results[name] or [None] * len(cases)
                for index, case in enumerate(cases):
                    if case not in self._stored_cases[name] and index not in selected:
                        values[index] = math.nan


class _ResultsForSearch:
    """A view of asv's results for `asv find`, in which unselected and skipped cases have the value None.

    Otherwise the search would use old stored times of unselected cases. It would also treat NaN, which marks
    a skipped case, as a measured time.
    """

    def __init__(self, results: Any, selection: dict[str, list[int] | None]) -> None:
        self.errcode = results.errcode
        self.save = results.save
        self._results = results
        self._selection = selection

    def get_result_value(self, name: str, params: Any) -> list[float | None]:
        selected = self._selection[name]
        return [
            None if util.is_na(value) or (selected is not None and index not in selected) else value
            for index, value in enumerate(self._results.get_result_value(name, params))
        ]


# A global, since asv does not pass this state to `get_spawner` or `log_benchmark_result`.
# It stays None under `asv profile`.
_current: _CommitMeasurement | None = None


def run_benchmarks(original: AsvFunction, benchmarks: Any, env: Any, results: Any, **options: Any) -> Any:
    """Run the benchmarks with asv's `original` function, and save their results.

    Benchmarks that an earlier, interrupted run finished are skipped. Nothing runs if the commit's result file
    is damaged.
    """
    global _current
    _current = _CommitMeasurement(benchmarks, env, results, options.get("run_rounds"))
    if not (_current.file and _current.file.damaged):
        original(_current.unfinished, env, results=results, **options)
        # With interleaved rounds, asv reports no benchmark as finished until the last round.
        _current.save(_current.unfinished)
    return results


def run_benchmarks_for_find(original: AsvFunction, benchmarks: Any, env: Any, **options: Any) -> Any:
    """Measure one commit for `asv find`.

    If perfcore is running the search, the commit is timed side by side with a reference commit.
    Otherwise asv's `original` function measures it alone.
    """
    if pairing.searching:
        return pairing.searching.results_at(options["results"].commit_hash, benchmarks)
    if storing.open_file and storing.open_file.damaged:
        raise PerfcoreError("`asv find` cannot continue, since it needs the commit whose file is damaged.")
    results = run_benchmarks(original, benchmarks, env, **options)
    return _ResultsForSearch(results, benchmarks.benchmark_selection)


def get_spawner(original: AsvFunction, env: Any, folder: str, launch_method: str | None) -> PinningSpawner:
    """Return asv's spawner, wrapped so that each benchmark is pinned to a core."""
    spawner = original(env, folder, launch_method)
    if _current is None:
        return PinningSpawner(spawner, {}, {})
    return PinningSpawner(spawner, _current.unfinished, _current.reasons)


def save_and_log(original: AsvFunction, results: Any, benchmark: Any, show_stderr: bool) -> None:
    """Store a finished benchmark, and then print it without the rows of skipped cases."""
    name = benchmark["name"]
    if _current:
        _current.save([name])
    if len(benchmark["params"]) == 1:
        values = zip(benchmark["params"][0], results.get_result_value(name, benchmark["params"]), strict=True)
        benchmark = benchmark | {"params": [[case for case, value in values if not util.is_nan(value)]]}
    if benchmark["params"] != [[]]:
        original(results, benchmark, show_stderr=show_stderr)
        return
    log.add_padded("skipped")
    if show_stderr and results.stderr.get(name):
        log.error(results.stderr[name])
