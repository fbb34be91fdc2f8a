"""The pages about one machine's history: its commits, and the regressions among them."""

from collections import Counter
from collections.abc import Iterator
from functools import partial
from itertools import groupby

from markupsafe import Markup

from perfcore.results.archive import DeclaredBenchmark
from perfcore.results.history_steps import LEAST_HINT, HistoryStep, steps_in
from perfcore.results.series import History
from perfcore.site.project import Project
from perfcore.site.rendering import Page, benchmark_page, render
from perfcore.workloads import cases

_ROWS_IN_A_SECTION = 500


class HistoryPages:
    """A list of the commits measured, and one of the steps, both with the newest first."""

    def __init__(self, history: History, declared: dict[str, DeclaredBenchmark], project: Project) -> None:
        self.history, self.steps = history, steps_in(history)
        self._render = partial(render, history=history, declared=declared, project=project)

    @property
    def menu(self) -> dict[str, str]:
        return {"commits": "History", "regressions": "Regressions"} if self.history.commits else {}

    def pages(self) -> Iterator[Page]:
        if self.history.commits:
            yield Page("commits", "History", self._commits())
            yield Page("regressions", "Regressions", self._regressions())

    def _commits(self) -> Iterator[Markup]:
        workloads = sorted({cases()[name].workload for name in (*self.history.own, *self.history.earlier)})
        yield self._render("commits_heading.html", workloads=workloads)
        counts = Counter((step.new, step.estimate.ratio > 1, step.confirmed) for step in self.steps)
        places = range(len(self.history.commits))[::-1]
        for start in range(0, len(places), _ROWS_IN_A_SECTION):
            yield self._render("commits.html", places=places[start:][:_ROWS_IN_A_SECTION], counts=counts)

    def _regressions(self) -> Iterator[Markup]:
        rising = [step for step in self.steps if step.estimate.ratio > 1]
        yield self._render("regressions_heading.html", rising=rising, least_hint=LEAST_HINT)
        for place, at_commit in groupby(self.steps, key=lambda step: step.new):
            rows = [(step, self._address(step)) for step in at_commit]
            for start in range(0, len(rows), _ROWS_IN_A_SECTION):
                shown = rows[start : start + _ROWS_IN_A_SECTION]
                yield self._render("regressions.html", place=place, rows=shown, continued=start > 0)

    def _address(self, step: HistoryStep) -> str:
        """That of the series' chart."""
        if step.name in self.history.own:
            return f"{cases()[step.name].workload}.html#history"
        return f"{benchmark_page(step.name)}.html"
