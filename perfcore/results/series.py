"""One machine's asv results as series: a value for each commit, by benchmark, parameters and environment."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from perfcore.results.archive import Archive, Machine
from perfcore.results.asv_files import Value
from perfcore.results.commits import case_of
from perfcore.support.ordering import natural_order

# By environment, and then by the commit's place in the history.
Series = dict[str, dict[int, Value]]


@dataclass(frozen=True)
class History:
    """One machine's series: `own` has the step times of perfcore's cases, and `others` any other benchmark.

    `earlier` has the step times of our cases from before their task changed, by the task's version.
    `left_out` counts the other rows that are of an older version of their benchmark, or of a removed one.
    """

    commits: list[tuple[str, int]]
    settings: dict[str, dict[str, str]]
    own: dict[str, Series]
    others: dict[str, dict[tuple[str, ...], Series]]
    earlier: dict[str, dict[str, Series]]
    left_out: Counter[str]

    @property
    def has_pairs(self) -> bool:
        return True in self._paired

    @property
    def has_unpaired(self) -> bool:
        return False in self._paired

    @property
    def pairing_note(self) -> str:
        """What a reader of its charts must know of how the values came about."""
        paired = (
            "Each commit is paired with an anchor commit, so a line moves only when the code does. "
            "One that changes nothing that a benchmark loads keeps its neighbour's value."
        )
        if not self.has_pairs:
            return "These commits are unpaired, so the machine's noise moves the lines too."
        return paired + " Hollow marks are unpaired, and noise moves those too." * self.has_unpaired

    @cached_property
    def _paired(self) -> set[bool]:
        groups: list[Mapping[Any, Series]] = [self.own, *self.others.values(), *self.earlier.values()]
        lines = (line for group in groups for series in group.values() for line in series.values())
        return {bool(value.pairing) for line in lines for value in line.values() if value.number is not None}

    @cached_property
    def labels(self) -> dict[str, str]:
        """A label for each environment, in version order, with only the requirements that tell them apart."""
        settings = self.settings
        names = sorted({name for each in settings.values() for name in each}, key=str.lower)
        names.sort(key=lambda name: (name != "numpy", name != "Python"))
        differing = [name for name in names if len({each.get(name) for each in settings.values()}) > 1]
        labels = {
            environment: ", ".join(_setting(name, each.get(name)) for name in differing) or environment
            for environment, each in settings.items()
        }
        uses = Counter(labels.values())
        labels |= {name: name for name in settings if uses[labels[name]] > 1 or "release" in settings[name]}
        return dict(sorted(labels.items(), key=lambda item: natural_order(item[1])))


def history_of(archive: Archive, machine: Machine) -> History:
    dates = {run.commit: run.date for run in machine.runs}
    places = {commit: index for index, commit in enumerate(dates)}
    history = History(list(dates.items()), {}, {}, {}, {}, Counter())
    for run in machine.runs:
        history.settings[run.environment] = run.settings
        stale = {}
        for value in run.values:
            standing, case = archive.standing(value), case_of(value)
            if case and not (value.benchmark.endswith(".time_step") and value.number):
                continue
            if case and standing == "current":
                series = history.own.setdefault(case.name, {})
            elif case:
                series = history.earlier.setdefault(case.name, {}).setdefault(str(value.version), {})
            elif standing == "current":
                series = history.others.setdefault(value.benchmark, {}).setdefault(value.parameters, {})
            else:
                stale[value.benchmark] = standing
                continue
            series.setdefault(run.environment, {})[places[run.commit]] = value
        history.left_out.update(stale.values())
    return history


def _setting(name: str, version: str | None) -> str:
    return f"no {name}" if version is None else f"{name} {version or 'unpinned'}"
