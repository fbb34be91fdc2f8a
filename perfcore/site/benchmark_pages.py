"""The list of a machine's benchmarks, their latest values, and a page for each one's history."""

from collections.abc import Iterator
from itertools import groupby

from markupsafe import Markup

from perfcore.results.series import History
from perfcore.site.charts import history_charts
from perfcore.site.rendering import Page, benchmark_page, render
from perfcore.site.shown_history import ShownHistory

_MOST_SNAPSHOTS = 4
_CELLS_IN_A_SECTION = 2000


def benchmark_list(shown: ShownHistory, site_address: str) -> Iterator[Markup]:
    """Yield the list to search in, and how to show the badge."""
    first_lines = [next(lines) for _, lines in groupby(shown.history.lines, lambda line: line.name)]
    yield shown.render("benchmarks.html", lines=first_lines, site_address=site_address)


def benchmark_pages(shown: ShownHistory) -> Iterator[Page]:
    """Yield the pages of the benchmarks that are not perfcore's own cases."""
    if shown.history.others:
        yield Page("latest", "Latest values", _latest_values(shown))
    for name in shown.history.others:
        yield Page(benchmark_page(name), name, _benchmark(shown, name))


def _latest_values(shown: ShownHistory) -> Iterator[Markup]:
    text = "Environments are set side by side only at a commit that they share."
    yield render("title.html", heading="Latest values", text=text)
    benchmarks = shown.history.others
    for place, environments in _snapshots(shown.history).items():
        rows = [
            (benchmark, parameters, cells)
            for benchmark in sorted(benchmarks)
            for parameters, series in benchmarks[benchmark].items()
            if (cells := {name: values[place] for name, values in series.items() if place in values})
        ]
        step = max(1, _CELLS_IN_A_SECTION // len(environments))
        for start in range(0, len(rows), step):
            part = rows[start : start + step]
            yield shown.render("snapshot.html", place=place, environments=environments, rows=part)


def _snapshots(history: History) -> dict[int, set[str]]:
    """Return the newest commit, and the newest at which other environments can be seen side by side."""
    places: dict[str, set[int]] = {}
    for line in (line for line in history.lines if line.name in history.others):
        places.setdefault(line.environment, set()).update(line.values)
    chosen: dict[int, set[str]] = {}
    for place in reversed(range(len(history.commits))):
        measured = {environment for environment, own in places.items() if place in own}
        is_new = measured and not any(measured <= each for each in chosen.values())
        if is_new and len(chosen) < _MOST_SNAPSHOTS:
            chosen[place] = measured
    return chosen


def _benchmark(shown: ShownHistory, name: str) -> Iterator[Markup]:
    history = shown.history
    text = f"History by commit. The bars are 99% intervals. {history.pairing_note}"
    yield render("title.html", heading=name, text=text)
    if steps := [step for step in shown.steps if step.line.name == name]:
        yield shown.render("benchmark_steps.html", steps=steps)
    for parameters, series in history.others[name].items():
        charts = list(history_charts("", {"": series}, history, shown.declared[name].unit))
        places = sorted(set[int]().union(*series.values()), reverse=True)
        yield shown.render(
            "benchmark.html", benchmark=name, parameters=parameters, charts=charts, places=places
        )
