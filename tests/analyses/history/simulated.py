"""A history in a real repository and real files, with comparisons simulated from each commit's times."""

import json
import math
import random
from contextlib import ExitStack, nullcontext
from dataclasses import replace
from unittest import mock

from perfcore.analyses import history
from perfcore.analyses.history.report import HistoryReport
from perfcore.analyses.history.series import BenchmarkedRepository, HistoryCase, Series, SeriesSource
from perfcore.environments.commit_graph import CommitGraph
from perfcore.results.asv_files import read_run, result_files
from perfcore.results.cases import CaseResult
from perfcore.results.history_files import SeriesHeader, Slot
from perfcore.stats.estimates import Estimate
from perfcore.stats.stopping import Precision
from perfcore.worker.protocol import Problem
from tests.made_up_projects import commit, git, write


class Killed(BaseException):
    pass


class Simulated(BenchmarkedRepository):
    """The case `a` loads lib/a.py, whose first line is its time, `fails` or `skips`.

    The machine's speed changes from one comparison to the next, and a ratio is off by `noise`.
    """

    def __init__(self, folder, cases="a", noise=0.0, seed=0):
        self.repository = folder / "repository"
        self.results = folder / "results"
        self.site = folder / "html"
        self.cases = cases
        self.noise = noise
        self.chance = random.Random(seed)
        self.version = "1"
        self.inputs = ""
        self.lives = math.inf
        self.cores = 1
        self.compared = []
        self.times = {}
        self._now = dict.fromkeys(cases, 1)
        write(self.repository, {"lib/__init__.py": ""} | {f"lib/{case}.py": "1" for case in cases})
        self.first = self.commit()

    def commit(self, files=(), **times):
        """Each case that is named has its module changed, even if its time stays."""
        self._now |= times
        modules = {f"lib/{case}.py": f"{time}\n# {len(self.times)}" for case, time in times.items()}
        made = commit(write(self.repository, dict(files) | modules))
        self.times[made] = dict(self._now)
        return made

    def git(self, *arguments):
        return git(self.repository, *arguments)

    def run(self, *commits, **options):
        report = HistoryReport(CommitGraph(self.repository, commits), commits)
        self.compared = []
        with mock.patch.object(history, "CommitSides", side_effect=lambda series: _Sides(self)):
            history.measure_history(self, report, history.RunOptions("desk", **options))
        return report

    def stored(self, case="a"):
        runs = map(read_run, result_files(self.results))
        return {run.commit: each for run in runs for each in run.values if each.benchmark == case}

    def multiples(self, *commits, case="a"):
        values = [self.stored(case)[each].value for each in commits]
        return [round(value / values[0], 6) for value in values]

    def edit_file(self, commit, change):
        (path,) = self.results.glob(f"*/{commit[:8]}-*")
        change(document := json.loads(path.read_text()))
        path.write_text(json.dumps(document))

    def sources(self):
        cases = [HistoryCase(name, Slot(name, self.version)) for name in self.cases]
        series = Series(SeriesHeader("env", "3.11"), cases, None, self.inputs)
        return [SeriesSource("env", lambda commits: nullcontext(series))]

    def publish(self):
        return []


class _Sides(ExitStack):
    installed = {}

    def __init__(self, project):
        super().__init__()
        self._project = project

    def compared(self, pairs, policy):
        for pair in pairs:
            self._project.lives -= 1
            if self._project.lives < 0:
                raise Killed
            self._project.compared.append((pair.old, pair.new, pair.case.name))
            yield {pair: self._result(pair, policy)}

    def unreached(self, pairs, policy):
        for pair in pairs:
            changed = self._project.git("diff", "--name-only", pair.old, pair.new).split()
            runs = not isinstance(self._project.times[pair.new][pair.case.name], str)
            if runs and all(
                each.endswith((".py", ".md")) and each != f"lib/{pair.case.name}.py" for each in changed
            ):
                yield pair

    def _result(self, pair, policy):
        name = pair.case.name
        chance = self._project.chance
        times = {side: self._project.times[getattr(pair, side)][name] for side in ("old", "new")}
        for side, time in times.items():
            if isinstance(time, str):
                return CaseResult.of_problem(name, Problem(time, skipped=time == "skips"), side)
        ratio = (
            times["new"]
            / times["old"]
            * math.exp(chance.gauss(0, self._project.noise) * (pair.old != pair.new))
        )
        margin = policy.goal.margin if isinstance(policy.goal, Precision) else 0.02
        estimate = Estimate(ratio, ratio / (1 + margin), ratio * (1 + margin))
        verdict = "same" if not estimate.clears() else "slower" if ratio > 1 else "faster"
        old = times["old"] * chance.uniform(1, 2)
        result = CaseResult(
            name=name, verdict=verdict, estimate=estimate, old_value=old, new_value=old * ratio
        )
        return replace(result, pairs=3, cores=self._project.cores)
