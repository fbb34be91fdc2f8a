"""The list of a machine's benchmarks, the page of their latest values, and a history page for each."""

from collections.abc import Iterator
from itertools import groupby

from markupsafe import Markup

from perfcore.results.series import History
from perfcore.site.charts import history_charts
from perfcore.site.rendering import Page, benchmark_page, render
from perfcore.site.shown_history import ShownHistory

_MAX_SNAPSHOTS = 4
_CELLS_PER_SECTION = 2000


def benchmark_list(shown: ShownHistory, site_address: str) -> Iterator[Markup]:
    """Yield the searchable list of benchmarks, with instructions for embedding the badge."""
    first_lines = [next(lines) for _, lines in groupby(shown.history.lines, lambda line: line.name)]
    yield shown.render("benchmarks.html", lines=first_lines, site_address=site_address)


def benchmark_pages(shown: ShownHistory) -> Iterator[Page]:
    """Yield a page for each of the project's own benchmarks, and one with their latest values.

    perfcore's built-in benchmarks are left out, because they are shown on other pages.
    """
    if shown.history.others:
        yield Page("latest", "Latest values", _latest_values(shown))
    for name in shown.history.others:
        yield Page(benchmark_page(name), name, _benchmark_sections(shown, name))


def _latest_values(shown: ShownHistory) -> Iterator[Markup]:
    """Yield the sections of the page that tabulates every benchmark's value by environment."""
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
        rows_per_section = max(1, _CELLS_PER_SECTION // len(environments))
        for start in range(0, len(rows), rows_per_section):
            part = rows[start : start + rows_per_section]
            yield shown.render("snapshot.html", place=place, environments=environments, rows=part)


def _snapshots(history: History) -> dict[int, set[str]]:
    """Choose the commits to show on the page of latest values, newest first.

    Return {commit index: the environments measured at that commit}. A commit is skipped if a newer
    chosen commit was measured in all of its environments.
    """
    places: dict[str, set[int]] = {}
    for line in history.lines:
        if line.name in history.others:
            places.setdefault(line.environment, set()).update(line.values)
    chosen: dict[int, set[str]] = {}
    for place in reversed(range(len(history.commits))):
        measured = {environment for environment, own in places.items() if place in own}
        is_new = measured and not any(measured <= each for each in chosen.values())
        if is_new and len(chosen) < _MAX_SNAPSHOTS:
            chosen[place] = measured
    return chosen


def _benchmark_sections(shown: ShownHistory, name: str) -> Iterator[Markup]:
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
