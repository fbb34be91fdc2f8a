"""Benchmarking the commits of a repository that has an asv.conf.json, including perfcore's own."""

import json
import os
import sys
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, nullcontext, suppress
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from pathlib import Path
from typing import Any

from asv.benchmarks import Benchmarks
from asv.commands.publish import Publish
from asv.environment import ExistingEnvironment
from asv.repo import get_repo
from asv.runner import BENCHMARK_RUN_SCRIPT

from perfcore.analyses.history.changes import can_differ
from perfcore.analyses.history.series import (
    BenchmarkedRepository,
    HistoryCase,
    Series,
    SeriesSource,
    digest_of_files,
)
from perfcore.asv_plugin import outcome, publishing
from perfcore.asv_plugin.builds import CommitBuilds, as_error, create
from perfcore.asv_plugin.environment import (
    WORKLOAD_PATHS,
    StoreEnvironment,
    can_pair,
    is_perfcore,
    python_for_workloads,
)
from perfcore.asv_plugin.storing import former_names
from perfcore.asv_plugin.suites import built_in_cases, non_workload_benchmarks, suite_cases
from perfcore.environments.commit_graph import files_of
from perfcore.environments.projects import ProjectSpec
from perfcore.results.history_files import SeriesHeader
from perfcore.results.masked_files import masked_listing
from perfcore.samples.contents import digest
from perfcore.sides.batches import SideBatch
from perfcore.sides.resolving import resolve
from perfcore.sides.side import EnvironmentSpec, ResolvedSide, SideSpec, usual_settings
from perfcore.subjects.builtin import BuiltIn
from perfcore.subjects.selection import select_names
from perfcore.subjects.suite import SuiteScript, python_files
from perfcore.support.errors import PerfcoreError
from perfcore.support.files import read_json, write_atomically

# This file in an environment's folder caches the list of benchmarks, with its commit and inputs.
_DISCOVERED = "perfcore-discovered.json"
_DISCOVERED_FORMAT = 1
# If the suite cannot be imported at this many of the newest commits, the suite itself is taken to be broken.
_DISCOVERY_ATTEMPTS = 3


@dataclass
class AsvRepository(BenchmarkedRepository):
    """A repository of asv benchmarks. `environments` holds asv's own environment objects.

    `bench` selects benchmarks as asv's -b does, and `patterns` selects them as perfcore's -b does.
    """

    conf: Any
    environments: Sequence[Any]
    bench: Sequence[str] = ()
    patterns: Sequence[str] = ()
    timeout: float | None = None
    benchmarks: Any = field(default=None, init=False)

    def __post_init__(self) -> None:
        with as_error(f"The repository {self.conf.repo} cannot be read"):
            self._repo = get_repo(self.conf)
            self._repo.pull()
        if self._repo.dvcs != "git":
            raise PerfcoreError(f"{self.conf.repo} is not a git repository. Paired measurements need git.")
        self.repository = Path(self._repo._path)
        self.results = Path(self.conf.results_dir).absolute()
        self.site = Path(self.conf.html_dir).absolute()
        self._suite = Path(self.conf.benchmark_dir).resolve()

    def sources(self) -> list[SeriesSource]:
        open_series = self._workload_series if is_perfcore(self.conf) else self._suite_series
        # A matrix makes asv list each of perfcore's releases several times, though they ignore the matrix.
        environments = {env.name: env for env in self.environments}
        return [SeriesSource(name, partial(open_series, env)) for name, env in environments.items()]

    def publish(self) -> list[str]:
        self.conf.repo = str(self.repository)
        publishing.publish(Publish.run, self.conf, pull=False)
        return outcome.problems

    @contextmanager
    def _workload_series(self, env: Any, commits: Sequence[str]) -> Iterator[Series]:
        """Yield the plan (a `Series`) for timing perfcore's built-in benchmarks at each commit in `env`.

        No commit is built, since each commit's benchmarks are imported straight from its source files.
        """
        # Discovery imports no framework, so this interpreter will do.
        self.benchmarks = self.benchmarks or self._discover(
            ExistingEnvironment(self.conf, sys.executable, {}, {})
        )
        if isinstance(env, StoreEnvironment):
            spec = env.side
        else:
            spec = SideSpec(EnvironmentSpec(python_for_workloads(env)))
        settings = replace(spec.settings, variables=tuple(env.env_vars.items()))
        (side,) = resolve([replace(spec, settings=settings)])
        known = {case.name: case for case in BuiltIn().cases(side.packages(), spec.settings.device, None)}

        def side_at(commit: str) -> nullcontext[ResolvedSide]:
            return nullcontext(
                replace(side, spec=replace(side.spec, subject=BuiltIn(None, self.repository, commit)))
            )

        cases = built_in_cases(self.benchmarks, known, self.timeout)
        added = self._added_cases(side)
        inputs = digest(sorted(side.packages().items())) + (self._inputs if added else "")
        sources = ("perfcore/",) if added else WORKLOAD_PATHS
        yield Series(
            _header(env),
            cases + added,
            side_at,
            inputs,
            is_source=lambda path: path.startswith(sources),
            side=spec if isinstance(env, StoreEnvironment) else None,
            only_paths=sources,
        )

    def _added_cases(self, side: ResolvedSide) -> list[HistoryCase]:
        """Return the cases of any plain asv benchmarks that were added to perfcore's benchmark suite.

        The rest of that suite only wraps perfcore's built-in workloads. The added benchmarks do not, so
        they are run like those of any other project.
        """
        if not (names := non_workload_benchmarks(self.benchmarks)):
            return []
        with SideBatch() as batch:
            listed = batch.cases_by_name(
                replace(side, spec=replace(side.spec, subject=SuiteScript(self._suite)))
            )
        cases = suite_cases(self.benchmarks, self.timeout or 2 * self.conf.default_benchmark_timeout)
        # The made-up framework name "suite" keeps these cases out of the workloads' interpreters.
        return [
            replace(case, known=replace(case.among(listed), framework="suite"))
            for case in cases
            if case.slot.benchmark in names
        ]

    @contextmanager
    def _suite_series(self, env: Any, commits: Sequence[str]) -> Iterator[Series]:
        if not can_pair(self.conf, env):
            raise PerfcoreError(
                f"asv cannot install commits into the environment {env.name}. Choose an environment that asv "
                f"creates, such as -r virtualenv, or give {self.conf.benchmark_dir} as SCRIPT."
            )
        with CommitBuilds(self.conf, self._repo, env) as builds, ExitStack() as held:
            if self.benchmarks is None:
                self.benchmarks = self._cached_benchmarks(env, commits[-1])
            if self.benchmarks is None:
                self._discover_in(env, commits, builds, held)
            # asv's timeout assumes that a benchmark runs alone. Two sides on one core take twice as long.
            cases = suite_cases(self.benchmarks, self.timeout or 2 * self.conf.default_benchmark_timeout)
            chosen = set(select_names(self.patterns or [""], [case.name for case in cases]))
            cases = [case for case in cases if case.name in chosen]
            yield Series(
                _header(env), cases, partial(self._built_side, builds), self._inputs, self._is_source
            )

    @contextmanager
    def _built_side(self, builds: CommitBuilds, commit: str) -> Iterator[ResolvedSide]:
        with builds.built(commit) as built:
            project = ProjectSpec(self.repository, commit) if (self.repository / ".git").exists() else None
            suite = SuiteScript(self._suite)
            settings = replace(usual_settings(suite), variables=tuple(built.variables.items()))
            spec = SideSpec(EnvironmentSpec(built.python), settings, suite, project)
            yield ResolvedSide(spec, built.python)

    def _discover_in(self, env: Any, commits: Sequence[str], builds: CommitBuilds, held: ExitStack) -> None:
        """Set `self.benchmarks` by building a commit and importing its benchmark suite.

        The newest commit is tried first, and a few older ones if that fails. The successful build is entered
        into `held`, so it is not deleted until `held` closes.
        """

        def discover(commit: str) -> None:
            self.benchmarks = self._discover(env)
            found = {"commit": commit, "inputs": self._inputs, "benchmarks": self.benchmarks._all_benchmarks}
            write_atomically(
                Path(env._path, _DISCOVERED), json.dumps({"format": _DISCOVERED_FORMAT, **found})
            )

        create(env)
        errors = []
        for commit in commits[::-1][:_DISCOVERY_ATTEMPTS]:
            try:
                held.enter_context(builds.built(commit, partial(discover, commit)))
                return
            except PerfcoreError as error:
                errors.append(error)
        raise errors[0].with_context(f"The benchmarks cannot be listed in {env.name}. At {commits[-1][:8]} ")

    def _cached_benchmarks(self, env: Any, commit: str) -> Any:
        """Return the cached list of benchmarks, or None if it is missing or out of date.

        The list is still valid if `commit` differs from the cached commit only in documentation. Using the
        cache saves a build.
        """
        with suppress(OSError, ValueError, KeyError, TypeError, PerfcoreError):
            found = read_json(Path(env._path, _DISCOVERED))
            old_files = files_of(self.repository, found["commit"])
            new_files = files_of(self.repository, commit)
            is_current = (found["format"], found["inputs"]) == (_DISCOVERED_FORMAT, self._inputs)
            if is_current and not can_differ(old_files, new_files, self._is_source):
                return self._save_and_check(
                    Benchmarks(self.conf, found["benchmarks"].values(), regex=self.bench)
                )
        return None

    def _discover(self, env: Any) -> Any:
        """Import the suite in an environment, and return its benchmarks.

        asv's own `discover` is not used, since it goes on to build other commits and hides why an import
        failed.
        """
        with as_error("the suite could not be imported"), tempfile.TemporaryDirectory() as folder:
            Benchmarks.check_tree(str(self._suite))
            listed = Path(folder, "benchmarks.json")
            variables = os.environ | env.env_vars
            variables["PYTHONDONTWRITEBYTECODE"] = "1"
            env.run(
                [BENCHMARK_RUN_SCRIPT, "discover", str(self._suite), str(listed)], cwd=folder, env=variables
            )
            return self._save_and_check(
                Benchmarks(self.conf, list(map(masked_listing, read_json(listed))), regex=self.bench)
            )

    def _save_and_check(self, benchmarks: Any) -> Any:
        benchmarks.save()
        if not benchmarks:
            what = f"matches {' or '.join(self.bench)}" if self.bench else f"is in {self.conf.benchmark_dir}"
            raise PerfcoreError(f"No benchmark {what}. `perfcore list {self.conf.benchmark_dir}` shows them.")
        return benchmarks

    @cached_property
    def _inputs(self) -> str:
        build = [getattr(self.conf, f"{name}_command") for name in ("build", "install")]
        return digest((digest_of_files(python_files(self._suite)), build))

    def _is_source(self, path: str) -> bool:
        """Return whether a path is outside the results folder and the generated site's folder.

        Some repositories commit those folders, but a change in them cannot affect a benchmark.
        """
        place = self.repository / path
        return not (place.is_relative_to(self.results.resolve()) or place.is_relative_to(self.site.resolve()))


def _header(env: Any) -> SeriesHeader:
    return SeriesHeader(env.name, env.python, env.requirements, env.env_vars, former_names.get(env.name, ""))
