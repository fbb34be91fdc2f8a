"""One machine's asv results, arranged as series of values by benchmark, parameters and environment."""

from collections import Counter
from collections.abc import Container, Mapping, Set
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from perfcore.results.archive import Archive, Machine
from perfcore.results.asv_files import Value
from perfcore.results.commits import case_of
from perfcore.support.ordering import natural_order

# Values by environment, and then by the commit's place, which is its index in `History.commits`.
Series = dict[str, dict[int, Value]]


@dataclass(frozen=True, eq=False)
class Line:
    """The values of one case or benchmark in one environment, keyed by the commit's index in the history."""

    name: str
    parameters: tuple[str, ...]
    environment: str
    values: dict[int, Value]


@dataclass(frozen=True)
class History:
    """One machine's results, as series of values by commit.

    - `own` has the call times of perfcore's built-in cases.
    - `others` has the values of every other benchmark, by name and parameters.
    - `earlier` has the call times of older versions of the built-in cases, by version.
    - `left_out` counts the results that are hidden because their benchmark was removed or changed.
    - `off_branch` has the indexes of the commits that are not on the branch that the site shows.
    - `words` has, for each environment, the command-line arguments for its script and settings.
    """

    commits: list[tuple[str, int]]
    settings: dict[str, dict[str, str]]
    own: dict[str, Series]
    others: dict[str, dict[tuple[str, ...], Series]]
    earlier: dict[str, dict[str, Series]]
    left_out: Counter[str]
    off_branch: Set[int] = frozenset()
    words: dict[str, list[str]] = field(default_factory=dict)

    @cached_property
    def lines(self) -> list[Line]:
        named: list[tuple[str, tuple[str, ...], Series]] = [
            (name, (), each) for name, each in self.own.items()
        ]
        for name, by_parameters in sorted(self.others.items()):
            named += [(name, parameters, series) for parameters, series in by_parameters.items()]
        return [
            Line(name, parameters, *each) for name, parameters, series in named for each in series.items()
        ]

    @cached_property
    def short_hashes(self) -> list[str]:
        return [commit[:8] for commit, _ in self.commits]

    @property
    def newest(self) -> int:
        """The index of the newest commit on the branch."""
        return max(set(range(len(self.commits))) - self.off_branch)

    def on_branch(self, line: Line) -> dict[int, Value]:
        if not self.off_branch:
            return line.values
        return {place: value for place, value in line.values.items() if place not in self.off_branch}

    @property
    def has_pairs(self) -> bool:
        return True in self._paired

    @property
    def has_unpaired(self) -> bool:
        return False in self._paired

    @property
    def pairing_note(self) -> str:
        """A caption for the charts that says whether each commit was timed side by side with another commit.

        The caption warns that values measured without such pairing also vary with the machine's noise.
        """
        paired = (
            "Each commit is paired with an anchor commit, so a line moves only when the code does. "
            "One that changes nothing that a benchmark loads keeps its neighbour's value."
        )
        if not self.has_pairs:
            return "These commits are unpaired, so the machine's noise moves the lines too."
        if self.has_unpaired:
            return f"{paired} Hollow marks are unpaired, and noise moves those too."
        return paired

    @cached_property
    def _paired(self) -> set[bool]:
        """Whether the values were timed side by side with another commit, as a set of booleans.

        For example, the set is {True, False} if some values were and some were not.
        """
        groups: list[Mapping[Any, Series]] = [self.own, *self.others.values(), *self.earlier.values()]
        lines = (line for group in groups for series in group.values() for line in series.values())
        return {bool(value.pairing) for line in lines for value in line.values() if value.number is not None}

    @cached_property
    def labels(self) -> dict[str, str]:
        """A label for each environment, in version order, naming only the settings that differ."""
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


def history_of(archive: Archive, machine: Machine, mainline: Container[str] = ()) -> History:
    """Group a machine's results into one series over commits for each benchmark and environment.

    `mainline` holds the commits of the branch being shown, or is empty if they are not known.
    """
    dates = {run.commit: run.date for run in machine.runs}
    places = {commit: index for index, commit in enumerate(dates)}
    off_branch = {place for commit, place in places.items() if commit not in mainline}
    if len(off_branch) == len(places):
        off_branch.clear()
    history = History(list(dates.items()), {}, {}, {}, {}, Counter(), off_branch)
    for run in machine.runs:
        history.settings[run.environment] = run.settings
        history.words[run.environment] = run.notes.words or history.words.get(run.environment, [])
        place = places[run.commit]
        stale = {}
        for value in run.values:
            standing = archive.version_status(value)
            case = case_of(value)
            if case and not (value.benchmark.endswith(".time_step") and value.status in ("ok", "failed")):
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
            series.setdefault(run.environment, {})[place] = value
        history.left_out.update(stale.values())
    return history


def _setting(name: str, version: str | None) -> str:
    return f"no {name}" if version is None else f"{name} {version or 'unpinned'}"
