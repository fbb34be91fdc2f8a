"""Surveys: a file for each batch of paired ratios. Shards share no file, so they merge as they are."""

import hashlib
import json
import math
import re
from collections.abc import Iterable
from dataclasses import asdict, dataclass, fields
from pathlib import Path
from typing import Any, NamedTuple

from perfcore.support.errors import PerfcoreError
from perfcore.support.files import read_json, why, write_whole
from perfcore.workloads import cases

FORMAT = 1
_VERDICTS = ("slower", "faster", "same", "inconclusive", "skipped", "failed")


class Node(NamedTuple):
    """A case on a side. The side is a release's name, followed by any further terms."""

    side: str
    case: str


@dataclass(frozen=True)
class Setup:
    """A side as it ran."""

    name: str
    python: str
    packages: dict[str, str]


@dataclass(frozen=True)
class Ratio:
    """New time over old. `version` is the task's, and `side` the one that failed or was skipped."""

    old_case: str
    new_case: str
    version: str
    verdict: str
    ratio: float | None = None
    low: float | None = None
    high: float | None = None
    old_seconds: float | None = None
    new_seconds: float | None = None
    old_first_call: float | None = None
    new_first_call: float | None = None
    pairs: int = 0
    reason: str | None = None
    side: str | None = None


@dataclass(frozen=True)
class Batch:
    """Ratios between two sides, taken together on one machine. `date` is in ISO form, in UTC."""

    old: Setup
    new: Setup
    ratios: list[Ratio]
    hardware: dict[str, str]
    date: str


@dataclass(frozen=True)
class Link:
    """A ratio, and the batch that it came from."""

    batch: Batch
    row: Ratio

    @property
    def old(self) -> Node:
        return Node(self.batch.old.name, self.row.old_case)

    @property
    def new(self) -> Node:
        return Node(self.batch.new.name, self.row.new_case)

    @property
    def pythons(self) -> tuple[str, str]:
        old, new = (".".join(each.python.split(".")[:2]) for each in (self.batch.old, self.batch.new))
        return old, new

    def flat(self) -> dict[str, Any]:
        sides = {"old": self.old.side, "new": self.new.side}
        pythons = {"old_python": self.batch.old.python, "new_python": self.batch.new.python}
        origin = {"cpu": self.batch.hardware.get("cpu", ""), "date": self.batch.date}
        return sides | asdict(self.row) | pythons | origin


def batch_files(machine_folder: Path) -> list[Path]:
    return sorted(machine_folder.glob("[!.]*.json"))


def write_batch(machine_folder: Path, batch: Batch) -> None:
    """Measuring the same comparisons again replaces their file."""
    contents = [batch.old.name, batch.new.name, [(r.old_case, r.new_case, r.version) for r in batch.ratios]]
    digest = hashlib.sha256(json.dumps(contents).encode()).hexdigest()[:10]
    stem = re.sub(r"[^A-Za-z0-9.-]+", "_", f"{batch.old.name[:60]}--{batch.new.name[:60]}")
    path = machine_folder / f"{stem}-{digest}.json"
    write_whole(path, json.dumps({"format": FORMAT, **asdict(batch)}, allow_nan=False) + "\n")


def read_batch(path: Path) -> Batch:
    try:
        document = read_json(path)
        if document["format"] > FORMAT:
            raise PerfcoreError(f"{path} was written by a later perfcore. Upgrade to read it.")
        old, new = (
            Setup(str(each["name"]), str(each["python"]), dict(each["packages"]))
            for each in (document["old"], document["new"])
        )
        hardware = {name: str(value) for name, value in document["hardware"].items()}
        return Batch(old, new, [_ratio(row) for row in document["ratios"]], hardware, str(document["date"]))
    except (OSError, ValueError, KeyError, TypeError, AttributeError) as error:
        raise PerfcoreError(
            f"{path} is not a whole survey file ({why(error)}). "
            "Restore it, or delete it and run the survey again."
        ) from None


def _ratio(stored: dict[str, Any]) -> Ratio:
    row = Ratio(**{field.name: stored[field.name] for field in fields(Ratio)})
    measured = [row.ratio, row.old_seconds, row.new_seconds]
    if row.verdict not in _VERDICTS or not isinstance(row.old_case + row.new_case, str):
        raise ValueError(f"unknown verdict or case in {row.old_case!r}")
    if (any(measured) and not all(measured)) or (row.low is None) != (row.high is None):
        raise ValueError(f"missing numbers in {row.old_case}")
    numbers = [*measured, row.low, row.high, row.old_first_call, row.new_first_call]
    if not all(number is None or 0 < number < math.inf for number in numbers):
        raise ValueError(f"impossible numbers in {row.old_case}")
    return row


def current_links(batches: Iterable[Batch]) -> dict[tuple[Node, Node], Link]:
    """The newest ratio of each comparison, for today's version of its task."""
    links = (Link(batch, row) for batch in sorted(batches, key=lambda b: b.date) for row in batch.ratios)
    return {
        (link.old, link.new): link
        for link in links
        if all(
            name in cases() and cases()[name].operation.version == link.row.version
            for name in (link.row.old_case, link.row.new_case)
        )
    }
