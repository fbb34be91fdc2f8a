"""The stored results of `perfcore survey`, with one file for each batch of paired ratios.

A survey can be split into shards that run separately. Shards never write the same file, so their folders can
be merged by copying.
"""

import ast
import hashlib
import json
import math
import re
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import asdict, dataclass, replace
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple, get_args

from perfcore.results.cases import FIGURES, CaseResult
from perfcore.results.documents import document_at, require_known_format
from perfcore.stats.estimates import Estimate
from perfcore.stats.verdicts import Verdict
from perfcore.support.files import PACKAGE, read_all, write_atomically
from perfcore.support.masking import publishable
from perfcore.workloads import cases

FORMAT = 1
_NUMBERS = (*FIGURES, "old_first_call", "new_first_call")
_KEYS = ("old_case", "new_case", "version", "verdict", *_NUMBERS, "pairs", "reason", "side")


class CaseOnSide(NamedTuple):
    """The names of a case and of the side that it ran on.

    A side's name is a release's name, followed by any settings such as threads=2.
    """

    side: str
    case: str


@dataclass(frozen=True)
class Setup:
    """The name of a side, with the Python and package versions that it ran on."""

    name: str
    python: str
    packages: dict[str, str]


@dataclass(frozen=True, kw_only=True)
class Ratio(CaseResult):
    """The result of comparing the case `name` on the new side with `old_case` on the old side.

    The two are either the same case or two implementations of the same benchmark. `version` is the
    version of the benchmark's definition. `code` is a hash of the benchmark's source files, or ""
    in older result files.
    """

    old_case: str
    version: str = ""
    code: str = ""

    @property
    def is_of_other_code(self) -> bool:
        return self.code not in ("", code_of(self.name))

    @property
    def new_case(self) -> str:
        return self.name


@dataclass(frozen=True)
class Batch:
    """The time ratios of several cases between two sides, measured together on one machine.

    `date` is in ISO format, in UTC.
    """

    old: Setup
    new: Setup
    ratios: list[Ratio]
    hardware: dict[str, str]
    date: str

    def for_storing(self) -> "Batch":
        """Return a copy that is ready to be stored.

        Numbers are rounded to six significant digits, and error messages are made safe to publish. Each
        ratio is tagged with its benchmark's version and a hash of the benchmark's source files.
        """
        ratios = []
        for row in self.ratios:
            stored = row.as_json(_KEYS)
            stored |= {key: float(f"{number:.6g}") for key, number in row.as_json(_NUMBERS).items() if number}
            stored["version"] = cases()[row.name].operation.version
            stored["reason"] = publishable(row.cause) or None
            stored["code"] = code_of(row.name)
            ratios.append(_ratio(stored))
        return replace(self, ratios=ratios)

    def as_json(self) -> dict[str, Any]:
        ratios = [row.as_json([*_KEYS, "code"] if row.code else _KEYS) for row in self.ratios]
        return {"format": FORMAT, **asdict(self), "ratios": ratios}


@dataclass(frozen=True)
class Link:
    """One measured time ratio from `perfcore survey`, together with what was compared.

    `row` holds the ratio and the names of the two cases compared, which may be the same. `batch` is
    the set of results that contains the row, and it names the old and the new side.
    """

    batch: Batch
    row: Ratio

    @property
    def old(self) -> CaseOnSide:
        return CaseOnSide(self.batch.old.name, self.row.old_case)

    @property
    def new(self) -> CaseOnSide:
        return CaseOnSide(self.batch.new.name, self.row.new_case)

    @property
    def failing_end(self) -> CaseOnSide:
        """The case and side, either `old` or `new`, that failed or was skipped in this comparison."""
        return self.old if self.row.side == "old" else self.new

    @property
    def pythons(self) -> tuple[str, str]:
        old, new = (".".join(each.python.split(".")[:2]) for each in (self.batch.old, self.batch.new))
        return old, new

    @property
    def changes_python(self) -> bool:
        return len(set(self.pythons)) > 1

    @property
    def shared_python(self) -> str | None:
        """The Python version, such as "3.11", on which both sides ran, or None if their versions differ."""
        return None if self.changes_python else self.pythons[0]

    def flat(self) -> dict[str, Any]:
        sides = {"old": self.old.side, "new": self.new.side}
        pythons = {"old_python": self.batch.old.python, "new_python": self.batch.new.python}
        origin = {"cpu": self.batch.hardware.get("cpu", ""), "date": self.batch.date}
        return sides | self.row.as_json(_KEYS) | pythons | origin


def code_of(name: str) -> str:
    """Return a hash of a built-in case's source code, including the code that all such cases share.

    The hash is cached, so it describes the files as this process first read them.
    """
    return _digest(cases()[name].workload, cases()[name].operation.file)


@cache
def _digest(workload: str, own_file: str) -> str:
    folder = PACKAGE / "workloads"
    others = {case.operation.file for case in cases().values() if case.workload == workload} - {own_file}
    sources = (file for file in (folder / workload).iterdir() if file.suffix in (".py", ".cpp", ".m"))
    own = (file for file in sources if file.name not in others)
    # A new entry in defects.py only skips some cases, which is no reason to measure the others again.
    shared = (file for file in folder.glob("*.py") if file.name != "defects.py")
    files = sorted([*shared, *own])
    return hashlib.sha256(b"\0".join(map(without_prose, files))).hexdigest()[:12]


def without_prose(file: Path) -> bytes:
    """Return a source file's contents. For Python, leave out docstrings, comment lines and blank lines.

    A syntax tree would also ignore the layout, but its text differs between versions of Python.
    """
    source = file.read_bytes()
    if file.suffix != ".py":
        return source
    lines = dict(enumerate(source.splitlines(), 1))
    # A syntax error is reported later, by the case that fails to import the file.
    with suppress(SyntaxError):
        for node in ast.walk(ast.parse(source)):
            match node:
                case ast.Expr(ast.Constant(str()), end_lineno=int(last)):
                    lines |= dict.fromkeys(range(node.lineno, last + 1), b"")
    return b"\n".join(line for line in lines.values() if line.strip() and not line.lstrip().startswith(b"#"))


def read_batches(machine_folder: Path, problems: list[str]) -> list[Batch]:
    return read_all(sorted(machine_folder.glob("[!.]*.json")), read_batch, problems)


def write_batch(machine_folder: Path, batch: Batch) -> None:
    """Store a batch. A later batch of the same comparisons replaces the file."""
    contents = [batch.old.name, batch.new.name, [(r.old_case, r.new_case, r.version) for r in batch.ratios]]
    digest = hashlib.sha256(json.dumps(contents).encode()).hexdigest()[:10]
    stem = re.sub(r"[^A-Za-z0-9.-]+", "_", f"{batch.old.name[:60]}--{batch.new.name[:60]}")
    path = machine_folder / f"{stem}-{digest}.json"
    write_atomically(path, json.dumps(batch.as_json(), allow_nan=False) + "\n")


def read_batch(path: Path) -> Batch:
    with document_at(path, "survey file", "Restore it, or delete it and run the survey again.") as document:
        require_known_format(path, document["format"], FORMAT)
        old, new = (
            Setup(str(each["name"]), str(each["python"]), dict(each["packages"]))
            for each in (document["old"], document["new"])
        )
        hardware = {name: str(value) for name, value in document["hardware"].items()}
        return Batch(old, new, [_ratio(row) for row in document["ratios"]], hardware, str(document["date"]))


def _ratio(stored: dict[str, Any]) -> Ratio:
    as_stored = (
        "old_case",
        "version",
        "verdict",
        "old_first_call",
        "new_first_call",
        "pairs",
        "reason",
        "side",
    )
    estimate = None if stored["ratio"] is None else Estimate(stored["ratio"], stored["low"], stored["high"])
    row = Ratio(
        **{key: stored[key] for key in as_stored},
        name=stored["new_case"],
        estimate=estimate,
        old_value=stored["old_seconds"],
        new_value=stored["new_seconds"],
        code=str(stored.get("code", "")),
    )
    measured = [row.ratio, row.old_seconds, row.new_seconds]
    if row.verdict not in get_args(Verdict) or not isinstance(row.old_case + row.new_case, str):
        raise ValueError(f"unknown verdict or case in {row.old_case!r}")
    if (any(measured) and not all(measured)) or (stored["low"] is None) != (stored["high"] is None):
        raise ValueError(f"missing numbers in {row.old_case}")
    if not all(stored[key] is None or 0 < stored[key] < math.inf for key in _NUMBERS):
        raise ValueError(f"impossible numbers in {row.old_case}")
    return row


def current_links(batches: Iterable[Batch]) -> dict[tuple[CaseOnSide, CaseOnSide], Link]:
    """Return the newest measurement of each comparison, keyed by (old, new).

    A measurement is ignored if its case has since been removed or given a new version number.
    """
    links = (Link(batch, row) for batch in sorted(batches, key=lambda b: b.date) for row in batch.ratios)
    return {(link.old, link.new): link for link in links if _is_current(link.row)}


def _is_current(row: Ratio) -> bool:
    names = (row.old_case, row.new_case)
    return all(name in cases() and cases()[name].operation.version == row.version for name in names)
