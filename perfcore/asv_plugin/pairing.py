"""Paired measurement for `asv run`, `asv continuous` and `asv find`.

asv still chooses the commits. perfcore then times each commit side by side with an earlier one.
"""

import os
import tempfile
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import replace
from itertools import product
from types import SimpleNamespace
from typing import Any

from asv import util
from asv.console import log
from asv.machine import Machine

from perfcore.analyses.history import USUAL_MARGIN, USUAL_POLICY, RunOptions, measure_history, started_run
from perfcore.analyses.history.report import HistoryReport
from perfcore.analyses.history.series_run import SeriesRun
from perfcore.analyses.history.steps import StepSearch
from perfcore.asv_plugin import environment
from perfcore.asv_plugin.outcome import AsvFunction, problems
from perfcore.asv_plugin.repository import AsvRepository
from perfcore.environments.commit_graph import CommitGraph
from perfcore.reports import print_reports
from perfcore.results.history_files import Entry
from perfcore.stats.stopping import Precision
from perfcore.support.progress import VERBOSE

# This variable stands in for --redo, since asv parses its arguments before it loads a plugin.
REDO = "PERFCORE_REDO"
_MIN_MARGIN = 0.015


class _CommitsChosen(Exception):
    """An exception that stops asv's command once it has chosen the environments and the commits."""

    def __init__(self, environments: Sequence[Any], commits: Sequence[str]) -> None:
        self.environments = environments
        self.commits = commits


# While a paired command runs asv's original, this is called in place of asv's discovery of benchmarks.
_on_discovery: Callable[[Sequence[Any], Sequence[str]], Any] | None = None
# Set while `asv find` searches on paired values.
searching: "_Search | None" = None


def discover(
    original: AsvFunction, conf: Any, repo: Any, environments: Any, commits: Any, **options: Any
) -> Any:
    """Pass the environments and commits that asv chose to perfcore, to time commits side by side.

    This function replaces asv's `Benchmarks.discover`. It falls back to the `original` if the
    current command does not time commits side by side. It also does so if commits cannot be
    installed into one of the environments, such as one of asv's type `existing`.
    """
    if _on_discovery and all(environment.can_pair(conf, env) for env in environments):
        return _on_discovery(environments, commits)
    return original(conf, repo, environments, commits, **options)


def run(original: AsvFunction, conf: Any, **asked: Any) -> int | None:
    """Replace asv's `Run.run`, so that each commit is timed side by side with an earlier one.

    Both `asv run` and `asv continuous` call `Run.run`. asv's original runs instead if the options rule out
    paired measurement, as --profile does.
    """
    if asked.get("profile") or asked.get("bench") == ["just-discover"] or not _is_paired(asked):
        return original(conf, **asked)  # type: ignore[no-any-return]

    def hand_over(environments: Sequence[Any], commits: Sequence[str]) -> None:
        raise _CommitsChosen(environments, commits)

    try:
        return _with_discovery(hand_over, lambda: original(conf, **asked))
    except _CommitsChosen as chosen:
        environments = chosen.environments
        commits = chosen.commits
    if asked.get("dry_run"):
        _store_nothing(conf)
    timeout = (asked.get("attribute") or {}).get("timeout")
    project = AsvRepository(conf, environments, asked.get("bench") or (), timeout=timeout)
    # Only `asv continuous` passes `_returns`. It prints its own table, and compares just two commits.
    returns = asked.get("_returns")
    options = _options(asked)
    if factor := getattr(conf, "perfcore_factor", None):
        # asv reports no change if the two intervals overlap, so they must be narrower than --factor.
        margin = min(USUAL_MARGIN, max(_MIN_MARGIN, (factor - 1) / 2))
        options = replace(options, policy=replace(options.policy, goal=Precision(margin=margin)))
    graph = CommitGraph(project.repository, commits)
    report = HistoryReport(graph, graph.in_order(commits))
    measure_history(project, report, replace(options, steps=returns is None and not asked.get("quick")))
    if returns is None:
        print_reports([report], "terminal")
    else:
        returns |= {"benchmarks": project.benchmarks, "environments": environments}
        returns["machine_params"] = {"machine": options.machine}
    problems.extend(report.errors())
    return 2 if report.errors() else None


def find(original: AsvFunction, conf: Any, range_spec: str, bench: str, **asked: Any) -> int | None:
    """Run `asv find` with paired measurements, and then print the confirmed changes in speed.

    asv names a commit even if nothing changed. perfcore therefore checks each change by directly comparing
    the commits before and after it.
    """
    global searching
    if not _is_paired(asked):
        return original(conf, range_spec, bench, **asked)  # type: ignore[no-any-return]
    if asked.get("skip_save"):
        _store_nothing(conf)
    with _Search(conf, bench, _options(asked)) as searching:
        try:
            status = _with_discovery(
                searching.begin, lambda: original(conf, range_spec, bench, **asked | {"skip_save": True})
            )
        finally:
            search = searching
            searching = None
        if not status:
            search.confirm()
    return status


class _Search(ExitStack):
    """The state of one run of `asv find`, which times each commit it visits against another commit."""

    _run: SeriesRun
    _report: HistoryReport

    def __init__(self, conf: Any, bench: str, options: RunOptions) -> None:
        super().__init__()
        self._conf = conf
        self._bench = bench
        self._options = options

    def begin(self, environments: Sequence[Any], commits: Sequence[str]) -> Any:
        project = AsvRepository(self._conf, environments[:1], [self._bench])
        self._report = HistoryReport(CommitGraph(project.repository, commits), commits, shows_values=False)
        self._run = self.enter_context(
            started_run(project.sources()[0], project, self._report, self._options)
        )
        return project.benchmarks

    def results_at(self, commit: str, benchmarks: Any) -> Any:
        """Measure a commit, and return an object that stands in for asv's `Results`.

        The object has only the two attributes that `asv find` reads. It reports None for a case that has no
        value.
        """
        (name,) = benchmarks
        run = self._run
        slots = {slot: case for case in run.series.cases for slot in case.slots if slot.benchmark == name}
        log.flush()
        list(run.measure({commit: list(slots.values())}))
        values = {slot.parameters: run.history.entry(commit, slot).number for slot in slots}
        results = (each.result for case in slots.values() if (each := run.outcomes.get((commit, case))))
        timed_out = any(each and each.timed_out for each in results)
        return SimpleNamespace(
            errcode={name: util.TIMEOUT_RETCODE if timed_out else 0},
            get_result_value=lambda name, params: list(map(values.get, product(*params))),
        )

    def confirm(self) -> None:
        log.flush()
        StepSearch(self._run).run(self._report.commits)
        print_reports([self._report], "terminal")


def _is_paired(asked: dict[str, Any]) -> bool:
    return asked.get("launch_method") in (None, "auto") and not asked.get("set_commit_hash")


def _with_discovery(replacement: Any, command: Callable[[], int | None]) -> int | None:
    global _on_discovery
    _on_discovery = replacement
    try:
        return command()
    finally:
        _on_discovery = None
        log.flush()


def _store_nothing(conf: Any) -> None:
    conf.results_dir = environment.held.enter_context(tempfile.TemporaryDirectory())


def _options(asked: dict[str, Any]) -> RunOptions:
    if asked.get("show_stderr"):
        os.environ[VERBOSE] = "1"
    skips_existing = asked.get("skip_existing_commits")

    def is_kept(entry: Entry) -> bool:
        option = "skip_failed" if entry.value is None else "skip_successful"
        return bool(skips_existing or asked.get(option))

    policy = replace(USUAL_POLICY, budget=0, assured_pairs=1) if asked.get("quick") else USUAL_POLICY
    machine = Machine.load(machine_name=asked.get("machine")).machine
    return RunOptions(machine, policy, redo=bool(os.environ.get(REDO)), is_kept=is_kept)
