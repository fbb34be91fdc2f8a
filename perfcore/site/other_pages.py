"""The pages about any other asv benchmarks, for one machine."""

from collections.abc import Iterator
from dataclasses import dataclass

from markupsafe import Markup

from perfcore.results.archive import DeclaredBenchmark
from perfcore.results.asv_files import Value
from perfcore.results.series import History, Series
from perfcore.site.charts import Chart, Point, line_charts
from perfcore.site.project import Project
from perfcore.site.rendering import Page, section, slug

_MOST_SNAPSHOTS = 4
_MOST_COMMITS = 30
_CELLS_IN_A_SECTION = 2000


@dataclass(frozen=True)
class SnapshotRow:
    """A benchmark's values at one commit, by environment."""

    benchmark: str
    parameters: str
    unit: str
    cells: dict[str, Value]


@dataclass(frozen=True)
class OtherPages:
    history: History
    declared: dict[str, DeclaredBenchmark]
    project: Project

    def front(self) -> Iterator[Markup]:
        if not self.history.others:
            return
        yield section(
            "suite", history=self.history, files={name: _file(name) for name in sorted(self.history.others)}
        )
        for place, environments in self._snapshots():
            rows = [
                SnapshotRow(
                    benchmark, self._label(benchmark, parameters), self.declared[benchmark].unit, cells
                )
                for benchmark in sorted(self.history.others)
                for parameters, series in self.history.others[benchmark].items()
                if (cells := {name: values[place] for name, values in series.items() if place in values})
            ]
            step = max(1, _CELLS_IN_A_SECTION // len(environments))
            for start in range(0, len(rows), step):
                yield section(
                    "snapshot",
                    commit=self.history.commits[place],
                    columns={
                        name: label for name, label in self.history.labels.items() if name in environments
                    },
                    rows=rows[start : start + step],
                    file=_file,
                    project=self.project,
                )

    def pages(self) -> Iterator[Page]:
        return (Page(_file(name), name, self._benchmark(name)) for name in self.history.others)

    def _snapshots(self) -> list[tuple[int, set[str]]]:
        """The newest commit, and the newest at which other environments can be seen side by side."""
        measured: dict[int, set[str]] = {}
        for series in (each for benchmark in self.history.others.values() for each in benchmark.values()):
            for environment, values in series.items():
                for place in values:
                    measured.setdefault(place, set()).add(environment)
        chosen: list[tuple[int, set[str]]] = []
        for place in sorted(measured, reverse=True):
            if len(chosen) < _MOST_SNAPSHOTS and not any(measured[place] <= shown for _, shown in chosen):
                chosen.append((place, measured[place]))
        return chosen

    def _benchmark(self, name: str) -> Iterator[Markup]:
        unit = self.declared[name].unit
        yield section("title", heading=name, text="History by commit. The bars are asv's 99% intervals.")
        for parameters, series in self.history.others[name].items():
            places = sorted({place for values in series.values() for place in values}, reverse=True)
            yield section(
                "benchmark",
                heading=self._label(name, parameters),
                charts=list(history_charts("", {"": series}, self.history, unit)),
                series=series,
                columns={each: label for each, label in self.history.labels.items() if each in series},
                places=places[:_MOST_COMMITS],
                earlier=len(places[_MOST_COMMITS:]),
                commits=self.history.commits,
                unit=unit,
                project=self.project,
            )

    def _label(self, benchmark: str, parameters: tuple[str, ...]) -> str:
        names = self.declared[benchmark].parameter_names
        if len(names) != len(parameters):
            return ", ".join(parameters)
        return ", ".join(f"{name} = {value}" for name, value in zip(names, parameters, strict=True))


def history_charts(title: str, marked: dict[str, Series], history: History, unit: str) -> Iterator[Chart]:
    """Charts by commit. Each series has lines of its own, whose labels end in its mark."""
    lines = {
        label + mark: [
            Point(place, value.number, value.low, value.high)
            for place, value in series[environment].items()
            if value.number is not None
        ]
        for environment, label in history.labels.items()
        for mark, series in marked.items()
        if environment in series
    }
    return line_charts(title, lines, [commit[:7] for commit, _ in history.commits], unit)


def _file(benchmark: str) -> str:
    return f"benchmark-{slug(benchmark)}"
