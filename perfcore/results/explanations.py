"""Stored `perfcore explain` results, with one file for each speed change that a survey found."""

import json
import re
from dataclasses import asdict, dataclass, field, fields
from pathlib import Path
from typing import Any, TypeVar

from perfcore.results.documents import document_at, require_known_format
from perfcore.support.files import read_all, write_atomically
from perfcore.support.masking import publishable

FORMAT = 1
_Row = TypeVar("_Row", "StoredCause", "StoredRemedy", "StoredChange", "StoredCheck")
_MAX_OPERATORS = 3
_MIN_THREADS_SHARE = 0.5
_SOURCE_LINE = re.compile(r"\S+\.py:\d+")


@dataclass(frozen=True)
class StoredCause:
    """One cause of a change in time. `share` is the fraction of the change that the cause accounts for."""

    kind: str
    where: str
    share: float
    detail: str


@dataclass(frozen=True)
class StoredRemedy:
    """A change that speeds up the new side.

    `ratio` is the time with the change divided by the time without it.
    """

    change: str
    ratio: float
    low: float | None
    high: float | None
    answer: str

    @property
    def mode(self) -> str | None:
        return self.change.removeprefix("mode=") if self.change.startswith("mode=") else None

    @property
    def adds_threads(self) -> bool:
        """Whether the remedy is simply to use more threads, which would speed up the old release too."""
        return self.change.startswith("threads=") and self.change != "threads=1"


@dataclass(frozen=True)
class StoredCheck:
    """A measurement of whether a slowdown's workaround still helps on a later release.

    `side` names that release, and `change` describes the workaround. `ratio` is the time with the
    workaround divided by the time without it.
    """

    side: str
    change: str
    verdict: str
    ratio: float | None
    low: float | None
    high: float | None


@dataclass(frozen=True)
class StoredChange:
    """A function that differs between the sides."""

    file: str
    function: str
    diff: str


@dataclass(frozen=True)
class StoredExplanation:
    """The stored explanation of why the case `name` changed speed between the sides `old` and `new`.

    `verdict` comes from the timings that `perfcore explain` took. It may differ from the verdict
    that `perfcore survey` stored for the same sides.
    """

    old: str
    new: str
    name: str
    verdict: str
    causes: list[StoredCause]
    # The names of the operators whose time changed most.
    operators: list[str]
    remedies: list[StoredRemedy]
    changes: list[StoredChange]
    notes: list[str]
    checks: list[StoredCheck] = field(default_factory=list)

    @classmethod
    def of_report(cls, old: str, new: str, case: dict[str, Any]) -> "StoredExplanation":
        """Build an explanation that is safe to publish from one case in the output of `explain --json`."""
        operators = [each["name"] for each in case["operators"][:_MAX_OPERATORS]]
        return _explanation(_published(case | {"old": old, "new": new, "operators": operators}))

    @property
    def cause(self) -> str | None:
        """A sentence on the main cause of the time difference, or None if no cause was found.

        Code in the sentence is marked with backticks.
        """
        # Growing memory is listed among the causes, but accounts for none of the time.
        timed = [each for each in self.causes if each.kind != "memory"]
        if not timed:
            return None
        # A change in the use of threads overlaps the profile's causes, and is more informative.
        threads = [each for each in timed if each.kind == "threads" and each.share >= _MIN_THREADS_SHARE]
        largest = (threads or timed)[0]
        share = f"{min(largest.share, 1):.0%} of the difference"
        if largest.kind == "threads":
            return f"{share} comes from {largest.where}. {largest.detail}"
        if largest.kind == "imports":
            return f"{share} is in {largest.where}. {largest.detail}"
        if largest.kind == "dependency":
            return f"{share} comes with the newer {largest.where}, and not with the framework itself."
        # The Python code above a compiled call is much the same whatever the cause.
        if largest.kind == "native" and self.operators:
            return f"{share} is in compiled code, where the profiler names: {', '.join(self.operators)}."
        if largest.kind not in ("native", "python"):
            return f"{share} is in {largest.where}."
        code = "compiled code under" if largest.kind == "native" else "the Python code of"
        line = _SOURCE_LINE.search(largest.detail)
        location = f", at {line[0]}" if line else ""
        return f"{share} is in {code} `{largest.where}`{location}."

    @property
    def dependency(self) -> str | None:
        """The names of the upgraded dependencies, if their upgrade is the largest cause. Otherwise None."""
        return self.causes[0].where if self.causes and self.causes[0].kind == "dependency" else None

    @property
    def usable_remedies(self) -> list[StoredRemedy]:
        """The remedies worth recommending, with the largest speedup first.

        A remedy is left out if it changes the computed result or only adds threads. Remedies that switch to
        another execution mode come last, since they require rewriting code.
        """
        usable = (each for each in self.remedies if each.answer != "different" and not each.adds_threads)
        return sorted(usable, key=lambda each: (bool(each.mode), each.ratio))

    @property
    def remedy(self) -> StoredRemedy | None:
        return next(iter(self.usable_remedies), None)


def read_explanations(machine_folder: Path, problems: list[str]) -> list[StoredExplanation]:
    return read_all(sorted(machine_folder.glob("[!.]*.json")), _read, problems)


def write_explanation(machine_folder: Path, found: StoredExplanation) -> None:
    path = machine_folder / re.sub("[/ =]", "-", f"{found.old}--{found.new}--{found.name}.json")
    write_atomically(path, json.dumps({"format": FORMAT, **asdict(found)}, ensure_ascii=False) + "\n")


def _read(path: Path) -> StoredExplanation:
    with document_at(path, "explanation", "Delete it, and explain the step again.") as document:
        require_known_format(path, document["format"], FORMAT)
        return _explanation(document)


def _explanation(found: dict[str, Any]) -> StoredExplanation:
    def rows(kind: type[_Row], key: str) -> list[_Row]:
        return [kind(*(each[column.name] for column in fields(kind))) for each in found[key]]

    old, new, name, verdict = (str(found[key]) for key in ("old", "new", "name", "verdict"))
    causes = rows(StoredCause, "causes")
    remedies = rows(StoredRemedy, "remedies")
    operators, notes = (list(map(str, found[key])) for key in ("operators", "notes"))
    changes = rows(StoredChange, "changes")
    checks = rows(StoredCheck, "checks") if "checks" in found else []
    return StoredExplanation(old, new, name, verdict, causes, operators, remedies, changes, notes, checks)


def _published(value: Any) -> Any:
    """Return JSON data with floats rounded to four digits and this machine's paths removed.

    A diff is left unchanged, since it is a package's own source.
    """
    match value:
        case dict():
            return {key: each if key == "diff" else _published(each) for key, each in value.items()}
        case list():
            return list(map(_published, value))
        case str():
            return publishable(value)
        case float():
            return float(f"{value:.4g}")
    return value
