"""A whole folder of results, by machine: asv's files, its list of benchmarks, and surveys."""

from bisect import bisect_left
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import accumulate
from pathlib import Path
from typing import Literal, TypeVar

from perfcore.results.asv_files import Run, Value, read_run, result_files
from perfcore.results.commits import case_of
from perfcore.results.hardware import REFERENCE
from perfcore.results.surveys import Batch, Link, batch_files, current_links, read_batch
from perfcore.support.errors import PerfcoreError
from perfcore.support.files import read_json, why

Standing = Literal["current", "older version", "removed"]
_Read = TypeVar("_Read")


@dataclass(frozen=True)
class Declared:
    """A benchmark as benchmarks.json has it."""

    unit: str
    parameter_names: tuple[str, ...]
    version: str | None


@dataclass
class Machine:
    """`runs` are in the order of their commits."""

    name: str
    runs: list[Run] = field(default_factory=list)
    batches: list[Batch] = field(default_factory=list)

    @cached_property
    def links(self) -> list[Link]:
        return list(current_links(self.batches).values())

    @property
    def hardware(self) -> list[dict[str, str]]:
        """A machine's name may stand for several: the shards of a survey, or a runner that was replaced."""
        measured = (batch for batch in self.batches if any(row.pairs for row in batch.ratios))
        seen = [*(batch.hardware for batch in measured), *(run.hardware for run in self.runs)]
        return list({(each.get("cpu"), each.get("num_cpu")): each for each in reversed(seen)}.values())


@dataclass(frozen=True)
class Archive:
    """The reference machine comes first. `problems` name the files that could not be read."""

    machines: list[Machine]
    declared: dict[str, Declared]
    problems: list[str]

    def standing(self, value: Value) -> Standing:
        """A time for another version of a benchmark is not a time for this one."""
        if case := case_of(value):
            version: str | None = case.operation.version
        elif value.benchmark in self.declared:
            version = self.declared[value.benchmark].version
        else:
            return "removed"
        return "older version" if version and value.version and version != value.version else "current"


def folders_in(folder: Path) -> tuple[Path, Path | None]:
    """Those of asv's results and of surveys. `folder` is either the first, or the one that holds both."""
    if not result_files(folder) and any((folder / name).is_dir() for name in ("commits", "releases")):
        return folder / "commits", folder / "releases"
    return folder, folder.absolute().parent / "releases" if folder.absolute().name == "commits" else None


def read_archive(folder: Path, history: Sequence[str] = ()) -> Archive:
    """`history` is git's order of commits, where there is one: dates have whole seconds, and can tie."""
    commits, releases = folders_in(folder)
    machines: dict[str, Machine] = {}
    problems: list[str] = []
    runs = _in_order(_readable(result_files(commits), read_run, problems), history)
    for run in runs:
        machines.setdefault(run.machine, Machine(run.machine)).runs.append(run)
    for each in sorted(releases.glob("*/")) if releases else ():
        if batches := _readable(batch_files(each), read_batch, problems):
            machines.setdefault(each.name, Machine(each.name)).batches = batches

    listing = commits / "benchmarks.json"
    listed = _readable([listing] if listing.exists() else [], _read_declared, problems)
    ordered = sorted(
        machines.values(), key=lambda m: (m.name != REFERENCE, -len(m.batches), -len(m.runs), m.name)
    )
    return Archive(ordered, listed[0] if listed else _inferred(runs), problems)


def _in_order(runs: list[Run], history: Sequence[str]) -> list[Run]:
    """A commit that git no longer has, as after a rebase, goes after those that are older."""
    position = {commit: index for index, commit in enumerate(history)}
    known = sorted((run.date, position[run.commit]) for run in runs if run.commit in position)
    furthest = [-1, *accumulate((place for _, place in known), max)]

    def place(run: Run) -> float:
        return position.get(run.commit, furthest[bisect_left(known, (run.date,))] + 0.5)

    return sorted(runs, key=lambda run: (place(run), run.date, run.commit))


def _readable(paths: Iterable[Path], read: Callable[[Path], _Read], problems: list[str]) -> list[_Read]:
    found = []
    for path in paths:
        try:
            found.append(read(path))
        except PerfcoreError as error:
            problems.append(str(error))
    return found


def _read_declared(path: Path) -> dict[str, Declared]:
    try:
        return {
            name: Declared(
                str(entry.get("unit") or ""),
                tuple(map(str, entry.get("param_names") or ())),
                entry.get("version"),
            )
            for name, entry in read_json(path).items()
            if name != "version"
        }
    except (OSError, ValueError, TypeError, AttributeError) as error:
        raise PerfcoreError(
            f"{path} is not a whole list of benchmarks ({why(error)}). "
            "`asv run --bench just-discover` writes it again."
        ) from None


def _inferred(runs: Iterable[Run]) -> dict[str, Declared]:
    """Without a list, a benchmark's newest version is the current one, and its prefix gives its unit."""
    versions = {value.benchmark: value.version for run in runs for value in run.values}
    units = {"time": "seconds", "timeraw": "seconds", "mem": "bytes", "peakmem": "bytes"}
    return {
        name: Declared(units.get(name.rpartition(".")[2].partition("_")[0], ""), (), version)
        for name, version in versions.items()
    }
