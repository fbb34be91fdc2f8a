"""The confirmed slowdowns of the frameworks' releases. Those of the reference data ship in the package."""

import json
from collections.abc import Iterable
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from packaging.version import Version

from perfcore.results.documents import document_at, require_known_format
from perfcore.support.files import PACKAGE, write_whole

FORMAT = 1
SHIPPED = PACKAGE / "releases" / "slowdowns.json"
# `from` is no name that Python allows.
_KEYS = {"old": "from", "new": "to"}


@dataclass(frozen=True)
class Slowdown:
    """The case `name` got slower from version `old` of a package to version `new`.

    It lasts until it is `fixed_in` a version, or until the case is `gone_in` one that cannot run it.
    Without either, it was still there in the version `last_measured`.
    """

    name: str
    package: str
    old: str
    new: str
    ratio: float
    low: float
    high: float
    changes_python: bool
    last_measured: str
    fixed_in: str | None = None
    gone_in: str | None = None
    title: str | None = None
    report: str | None = None
    cause: str | None = None
    remedy: str | None = None

    def affects(self, version: Version) -> bool:
        end = self.fixed_in or self.gone_in
        return Version(self.new) <= version and not (end and Version(end) <= version)

    def as_json(self) -> dict[str, Any]:
        return {_KEYS.get(name, name): value for name, value in asdict(self).items()}


def read_slowdowns(path: Path = SHIPPED) -> list[Slowdown]:
    names = {key: name for name, key in _KEYS.items()}
    with document_at(path, "list of slowdowns", "Install perfcore again.") as document:
        require_known_format(path, document["format"], FORMAT)
        return [Slowdown(**{names.get(k, k): v for k, v in each.items()}) for each in document["slowdowns"]]


def write_slowdowns(slowdowns: Iterable[Slowdown], path: Path = SHIPPED) -> None:
    document = {"format": FORMAT, "slowdowns": [each.as_json() for each in slowdowns]}
    write_whole(path, json.dumps(document, indent=1, ensure_ascii=False) + "\n")
