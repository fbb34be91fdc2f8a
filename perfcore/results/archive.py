"""Reading a whole folder of results, and grouping them by machine.

The folder holds asv's result files, its benchmarks.json, and the results of `perfcore survey`.
"""

from bisect import bisect_left
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from itertools import accumulate
from pathlib import Path
from typing import Literal

from perfcore.results.asv_files import Run, Value, machine_folders, read_run, result_files
from perfcore.results.commits import case_of
from perfcore.results.documents import document_at
from perfcore.results.explanations import StoredExplanation, read_explanations
from perfcore.results.hardware import REFERENCE
from perfcore.results.map_slowdowns import slowdowns_in
from perfcore.results.maps import Map, maps_of
from perfcore.results.modes import ModeTable, mode_tables
from perfcore.results.slowdowns import Slowdown
from perfcore.results.surveys import Batch, CaseOnSide, Link, current_links, read_batches
from perfcore.results.times import times_in
from perfcore.results.upgrades import UpgradeRatio, upgrades_in
from perfcore.support.files import read_all
from perfcore.support.masking import masked_case_name

# The subfolder of a project that holds the results and the site of a history with no asv.conf.json.
SCRIPT_HISTORY = ".perfcore"


@dataclass(frozen=True)
class DeclaredBenchmark:
    """A benchmark's entry in benchmarks.json."""

    unit: str
    parameter_names: tuple[str, ...]
    version: str | None

    def label(self, parameters: tuple[str, ...]) -> str:
        """Format parameter values as "n = 10, k = 2", or as "10, 2" if the number of names differs."""
        if len(self.parameter_names) != len(parameters):
            return ", ".join(parameters)
        return ", ".join(map("{} = {}".format, self.parameter_names, parameters))


@dataclass
class Machine:
    """All the stored results of one machine.

    `runs` has asv's result files in commit order, without the entries that asv writes for built-in
    cases that were not selected. `batches` has the results of `perfcore survey`.
    """

    name: str
    runs: list[Run] = field(default_factory=list)
    batches: list[Batch] = field(default_factory=list)
    explanations: list[StoredExplanation] = field(default_factory=list)

    @cached_property
    def links(self) -> list[Link]:
        return list(current_links(self.batches).values())

    @cached_property
    def maps(self) -> list[Map]:
        return maps_of(self.links)

    @cached_property
    def modes(self) -> list[ModeTable]:
        return mode_tables(self.links)

    @cached_property
    def times(self) -> dict[CaseOnSide, float]:
        return times_in(self.links, self.modes, self.maps)

    @cached_property
    def slowdowns(self) -> list[tuple[Link, Slowdown]]:
        return list(slowdowns_in(self.links, self.explanations))

    @cached_property
    def upgrades(self) -> list[UpgradeRatio]:
        return list(upgrades_in(self.maps, self.links))

    def explanation_of(self, step: Link) -> StoredExplanation | None:
        return self._explained.get((step.old.side, step.new.side, step.new.case))

    @cached_property
    def _explained(self) -> dict[tuple[str, str, str], StoredExplanation]:
        return {(each.old, each.new, each.name): each for each in self.explanations}

    @property
    def hardware(self) -> list[dict[str, str]]:
        """The distinct kinds of hardware that these results were measured on.

        There can be several, since work may be split across machines, and CI runners get replaced.
        """
        measured = (batch for batch in self.batches if any(row.pairs for row in batch.ratios))
        seen = [*(batch.hardware for batch in measured), *(run.hardware for run in self.runs)]
        return list({(each.get("cpu"), each.get("num_cpu")): each for each in reversed(seen)}.values())


@dataclass(frozen=True)
class Archive:
    """The results of all machines. `problems` lists the unreadable files.

    If there is a machine named `reference`, it comes first in `machines`.
    """

    machines: list[Machine]
    declared: dict[str, DeclaredBenchmark]
    problems: list[str]

    def version_status(self, value: Value) -> Literal["current", "older version", "removed"]:
        """Return whether a value's benchmark is current, has a newer version, or was removed."""
        if case := case_of(value):
            version: str | None = case.operation.version
        elif value.benchmark in self.declared:
            version = self.declared[value.benchmark].version
        else:
            return "removed"
        return "older version" if version and value.version and version != value.version else "current"


def folders_in(folder: Path) -> tuple[Path, Path | None]:
    """Return the folder of asv's results, and the folder of `perfcore survey`'s results or None.

    `folder` may be the folder of asv's results, or the parent of both folders.
    """
    if not machine_folders(folder) and any((folder / name).is_dir() for name in ("commits", "releases")):
        return folder / "commits", folder / "releases"
    if folder.absolute().name == "commits":
        return folder, folder.absolute().parent / "releases"
    return folder, None


def read_archive(folder: Path, history: Sequence[str] = ()) -> Archive:
    """Read a folder of results.

    `history` lists the commits in git's order. Commit dates alone may put them in the wrong order.
    """
    commits, releases = folders_in(folder)
    machines: dict[str, Machine] = {}
    problems: list[str] = []
    read = partial(_read_selected, known_names={})
    runs = _in_order(read_all(result_files(commits), read, problems), history)
    for run in runs:
        machines.setdefault(run.machine, Machine(run.machine)).runs.append(run)
    survey_folders = sorted(releases.glob("*/")) if releases else []
    for each in survey_folders:
        if batches := read_batches(each, problems):
            machine = machines.setdefault(each.name, Machine(each.name))
            machine.batches = batches
            machine.explanations = read_explanations(each.parents[1] / "explanations" / each.name, problems)

    listing = commits / "benchmarks.json"
    listed = read_all([listing] if listing.exists() else [], _read_declared, problems)
    ordered = sorted(
        machines.values(), key=lambda m: (m.name != REFERENCE, -len(m.batches), -len(m.runs), m.name)
    )
    return Archive(ordered, listed[0] if listed else _inferred(runs), problems)


def _read_selected(path: Path, known_names: dict[str, str]) -> Run:
    """Read an asv result file, leaving out the built-in cases that the user did not ask to run.

    asv records those cases as skipped, with no reason given, and they make up most of a file.
    """
    run = read_run(path, known_names)

    def was_selected(value: Value) -> bool:
        if not (value.parameters and value.status == "skipped" and (case := case_of(value))):
            return True
        return case.name in run.notes.reasons and value.benchmark.endswith(".time_step")

    return replace(run, values=list(filter(was_selected, run.values)))


def _in_order(runs: list[Run], history: Sequence[str]) -> list[Run]:
    """Sort runs by the position of their commits in `history`.

    If `history` has none of the commits, the position that each result file records (`depth`) is used. A
    commit with no known position is placed by its date.
    """
    position = {commit: index for index, commit in enumerate(history)}
    if not any(run.commit in position for run in runs):
        position = {run.commit: run.notes.depth for run in runs if run.notes.depth}
    known = sorted((run.date, position[run.commit]) for run in runs if run.commit in position)
    furthest = [-1, *accumulate((place for _, place in known), max)]

    def place(run: Run) -> float:
        return position.get(run.commit, furthest[bisect_left(known, (run.date,))] + 0.5)

    return sorted(runs, key=lambda run: (place(run), run.date, run.commit))


def _read_declared(path: Path) -> dict[str, DeclaredBenchmark]:
    declared = {}
    with document_at(path, "list of benchmarks", "`asv run --bench just-discover` writes it again.") as found:
        for name, entry in found.items():
            if name != "version":
                unit = str(entry.get("unit") or "")
                names = tuple(map(str, entry.get("param_names") or ()))
                declared[masked_case_name(name)] = DeclaredBenchmark(unit, names, entry.get("version"))
    return declared


def _inferred(runs: Iterable[Run]) -> dict[str, DeclaredBenchmark]:
    """Return descriptions of the benchmarks, for use if benchmarks.json is missing or unreadable.

    Each benchmark gets the version of its newest result. Its unit is inferred from the prefix of its name.
    """
    versions = {value.benchmark: value.version for run in runs for value in run.values}
    units = {"time": "seconds", "timeraw": "seconds", "mem": "bytes", "peakmem": "bytes"}
    return {
        name: DeclaredBenchmark(units.get(name.rpartition(".")[2].partition("_")[0], ""), (), version)
        for name, version in versions.items()
    }
