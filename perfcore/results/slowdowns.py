"""The confirmed slowdowns between framework releases, and the list of them that ships with perfcore."""

import json
import math
from collections.abc import Iterable
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any

from packaging.version import Version

from perfcore.results.documents import document_at, require_known_format
from perfcore.support.files import PACKAGE, write_atomically

FORMAT = 1
# A smaller step is hardly a reason to choose one version over another.
MIN_RATIO = 1.3
# The reference data explains steps of at least this ratio. The profiles of a smaller step are mostly noise.
WORTH_EXPLAINING = 1.15
SHIPPED = PACKAGE / "releases" / "slowdowns.json"
# The JSON keys that differ from the field names, since `from` is a Python keyword.
_KEYS = {"old": "from", "new": "to"}


@dataclass(frozen=True)
class Slowdown:
    """A slowdown of the case `name` from version `old` of a package to version `new`.

    - `fixed_in` is the version that fixes the slowdown, if any.
    - `gone_in` is a later version that can no longer run the case, if any.
    - `remaining` is the case's time on `fixed_in` divided by its time on `old`. If there is no fix, the time
      on `last_measured` is used instead.
    - `sides` are the two releases of the `framework` between which the slowdown was found.
    - `package` is that framework, or the dependency that caused the slowdown.
    - `group` is the same for slowdowns that have the same cause.
    - `remedy` describes a workaround that was measured on `new`.
    - `later_remedies` has the workaround's description for each later version on which it was tested. The
      entry is None if the workaround did not help on that version.
    """

    name: str
    title: str
    package: str
    old: str
    new: str
    ratio: float
    low: float
    high: float
    changes_python: bool
    last_measured: str
    remaining: float
    fixed_in: str | None = None
    gone_in: str | None = None
    report: str | None = None
    cause: str | None = None
    remedy: str | None = None
    framework: str = ""
    sides: list[str] = field(default_factory=list)
    threads: str = "1"
    group: str = ""
    later_remedies: dict[str, str | None] = field(default_factory=dict)

    @property
    def is_of_dependency(self) -> bool:
        return self.framework not in ("", self.package)

    def on(self, version: str) -> "Slowdown":
        """Return the slowdown with its remedy adjusted for a user of this package version.

        The remedy is removed if it did not help on that version, and gets a caveat if it was not tested
        there.
        """
        if version in self.later_remedies:
            return replace(self, remedy=self.later_remedies[version])
        if version == self.new or not self.remedy:
            return self
        return replace(self, remedy=f"{self.remedy} That has not been checked on {version}.")

    @property
    def state(self) -> str:
        """A sentence that says whether a later version fixed the slowdown."""
        times = f"{self.remaining:.2g}" if self.remaining < 99 else f"{self.remaining:,.0f}"
        left = f"which takes about {times} times as long as {self.old}"
        if self.fixed_in and self.remaining < MIN_RATIO:
            return f"Fixed in {self.fixed_in}."
        if self.fixed_in:
            return f"Mostly fixed in {self.fixed_in}, {left}."
        if self.last_measured == self.new:
            return f"No later release has been compared with {self.new}."
        if self.is_probably_gone:
            return f"Probably gone by {self.last_measured}, {left}."
        if self.remaining < self.ratio / 2:
            return f"Partly fixed by {self.last_measured}, {left}."
        return f"No fix is shown up to {self.last_measured}, {left}."

    @property
    def is_probably_gone(self) -> bool:
        """Whether the slowdown seems to have disappeared by the last version measured.

        This uses only the point estimate, so it can be true when the data is too noisy to confirm a fix.
        """
        return self.last_measured != self.new and self.remaining < min(MIN_RATIO, math.sqrt(self.ratio))

    def affects(self, version: Version) -> bool:
        end = self.fixed_in or self.gone_in
        return Version(self.new) <= version and not (end and Version(end) <= version)

    def as_json(self) -> dict[str, Any]:
        return {_KEYS.get(name, name): value for name, value in asdict(self).items()}


def by_cause(slowdowns: Iterable[Slowdown]) -> list[list[Slowdown]]:
    """Group slowdowns by cause. The largest ratio comes first, within each group and among the groups."""
    groups: dict[tuple[str, str, str], list[Slowdown]] = {}
    for each in sorted(slowdowns, key=lambda each: -each.ratio):
        groups.setdefault((each.package, each.new, each.group or each.name), []).append(each)
    return list(groups.values())


def read_slowdowns(path: Path = SHIPPED) -> list[Slowdown]:
    names = {key: name for name, key in _KEYS.items()}
    with document_at(path, "list of slowdowns", "Install perfcore again.") as document:
        require_known_format(path, document["format"], FORMAT)
        return [Slowdown(**{names.get(k, k): v for k, v in each.items()}) for each in document["slowdowns"]]


def write_slowdowns(slowdowns: Iterable[Slowdown], path: Path = SHIPPED) -> None:
    document = {"format": FORMAT, "slowdowns": [each.as_json() for each in slowdowns]}
    write_atomically(path, json.dumps(document, indent=1, ensure_ascii=False) + "\n")
