"""A table of asv's stored times by case and release, and figures derived from those times, such as rates."""

from collections.abc import Iterable
from dataclasses import dataclass

from perfcore.results.commits import CommitResult, Reading
from perfcore.support.ordering import name_order
from perfcore.workloads import cases
from perfcore.workloads.declaration import Case

BASELINES = {"python": "Python", "cpp": "C++"}


@dataclass(frozen=True)
class GridCell:
    """The result of one case on one framework release, and the commit that it was measured at."""

    reading: Reading
    commit: str
    # The time over each baseline's, by label. A baseline has the same operation, size, release and commit.
    multiples: dict[str, float]
    examples_per_second: float | None


@dataclass(frozen=True)
class Grid:
    """One machine's times, by case and then by release."""

    releases: list[str]
    rows: dict[str, dict[str, GridCell]]


def grid_of(results: Iterable[CommitResult]) -> Grid:
    """Arrange one machine's results as a grid. If several results fill a cell, the last one wins."""
    rows: dict[str, dict[str, GridCell]] = {name: {} for name in cases()}
    for result in results:
        for name in result.readings:
            rows[name][result.release] = _cell(result, name)
    shown = {name: row for name, row in rows.items() if row}
    return Grid(sorted({release for row in shown.values() for release in row}, key=name_order), shown)


def _cell(result: CommitResult, name: str) -> GridCell:
    case = cases()[name]
    reading = result.readings[name]
    if reading.seconds is None:
        return GridCell(reading, result.commit, {}, None)
    multiples = {}
    for mode, label in BASELINES.items():
        baseline = result.readings.get(name.replace(f"/{case.mode.name}/", f"/{mode}/"))
        if mode != case.mode.name and baseline and baseline.seconds:
            multiples[label] = reading.seconds / baseline.seconds
    return GridCell(reading, result.commit, multiples, example_rate(case, reading.seconds))


def example_rate(case: Case, seconds: float) -> float | None:
    """Return a case's throughput in data examples per second, or None if it declares no example count."""
    return case.operation.examples[case.size] / seconds if case.operation.examples else None
