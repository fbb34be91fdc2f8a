"""Records of how each commit's value in a benchmark history was obtained, and how they are stored.

A value is usually "paired", which means that the commit was timed against an earlier commit.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields, replace
from typing import Any

from perfcore.stats.estimates import Estimate

_NUMBERS = ("value", "raw", "anchor_value", "ratio", "low", "high")
_CHECKS = ("check", "drift")


@dataclass(frozen=True)
class Check:
    """A direct comparison of a commit with the earlier commit `since`, to confirm a change in speed.

    If `perfcore blame` has examined the slowdown, `cause` is its conclusion, and `patch` reverts
    the responsible lines.
    """

    since: str
    verdict: str
    ratio: float | None = None
    low: float | None = None
    high: float | None = None
    cause: str = ""
    patch: str = ""

    @property
    def estimate(self) -> Estimate | None:
        return Estimate(self.ratio, self.low, self.high) if self.ratio else None

    @property
    def is_step(self) -> bool:
        return self.verdict in ("slower", "faster")


@dataclass(frozen=True)
class Pairing:
    """A benchmark's stored `value` at one commit, and the record of how it was obtained.

    A commit is normally timed against an earlier commit, the `anchor`. The value is then the
    measured `ratio` times `anchor_value`. Without an anchor, the value is the direct measurement,
    `raw`. That applies to the first commit of a history, and to metrics that count something. The
    value is NaN if the case was skipped.

    - `reused` is the commit from which the value was copied, if it was not measured at this one.
    - `loaded` has the repository's files that the case loaded, if they are known.
    - `inputs` is a digest of everything else that the value depends on.
    - `cores` is the number of cores that the benchmark script had. It is None in older result
      files, for which every script had one thread.
    - `check` compares the commit with the one before it, and `drift` with a much earlier one.
    """

    value: float
    raw: float | None = None
    anchor: str | None = None
    anchor_value: float | None = None
    ratio: float | None = None
    low: float | None = None
    high: float | None = None
    pairs: int | None = None
    reused: str | None = None
    inputs: str | None = None
    loaded: frozenset[str] | None = None
    check: Check | None = None
    cores: int | None = None
    drift: Check | None = None

    @property
    def interval(self) -> tuple[float, float] | None:
        """The confidence interval of `value`.

        `value` is an earlier commit's value (`anchor_value`) multiplied by a measured ratio. The
        interval reflects only the uncertainty of the ratio, and treats the earlier value as exact.
        """
        if self.anchor_value and self.low and self.high:
            return self.anchor_value * self.low, self.anchor_value * self.high
        return None if self.ratio and self.ratio != 1 else (self.value, self.value)

    @property
    def margin(self) -> float:
        """How far the upper confidence limit lies above the value: 0.05 means 5% above it."""
        return self.high / self.ratio - 1 if self.high and self.ratio else 0

    def describes(self, value: float | None) -> bool:
        """Return whether this record is for `value`, the number that is now in the result file.

        The record is stale if another program, such as asv, has overwritten that number.
        """
        return value is not None and (value == self.value or (math.isnan(value) and math.isnan(self.value)))

    def scaled_to(self, anchor_value: float) -> "Pairing":
        if not self.ratio:
            return self
        return replace(self, value=anchor_value * self.ratio, anchor_value=anchor_value)


def key_of(benchmark: str, parameters: Sequence[str]) -> str:
    """Return a benchmark's name with its parameters, as asv prints it: `time_sort(10, 'int')`.

    Each item of `parameters` is already the text of a Python literal.
    """
    return f"{benchmark}({', '.join(map(str, parameters))})" if parameters else benchmark


def stored_pairings(pairings: Mapping[str, Pairing]) -> dict[str, Any]:
    """Return the records of how each case's value was measured, in their JSON form.

    The cases load mostly the same source files. To save space, those files are listed once, and
    each case gets a bit mask that says which of them it loaded.
    """
    files = sorted({file for each in pairings.values() for file in each.loaded or ()})
    bits = {file: 1 << place for place, file in enumerate(files)}
    rows = {}
    for key, each in pairings.items():
        loaded = None if each.loaded is None else f"{sum(bits[file] for file in each.loaded):x}"
        checks = {name: _stored_check(check) for name in _CHECKS if (check := getattr(each, name))}
        row = vars(each) | {"loaded": loaded} | checks
        rows[key] = {name: value for name, value in row.items() if value is not None}
    return {"files": files, "pairings": rows} if rows else {}


def read_pairings(stored: Mapping[str, Any]) -> dict[str, Pairing]:
    files = stored.get("files", [])
    found = {}
    files_by_mask: dict[str, frozenset[str]] = {}
    for key, row in stored.get("pairings", {}).items():
        known = {each.name: row[each.name] for each in fields(Pairing) if each.name in row}
        known |= {name: float(row[name]) for name in _NUMBERS if name in row}
        known |= {name: str(row[name]) for name in ("anchor", "reused") if name in row}
        if "loaded" in row:
            mask = row["loaded"]
            if mask not in files_by_mask:
                bits = int(mask, 16)
                files_by_mask[mask] = frozenset(
                    str(file) for place, file in enumerate(files) if bits >> place & 1
                )
            known["loaded"] = files_by_mask[mask]
        known |= {name: _read_check(row[name]) for name in _CHECKS if row.get(name)}
        found[key] = Pairing(**known)
    return found


def _stored_check(check: Check) -> dict[str, Any]:
    return {name: value for name, value in vars(check).items() if value != ""}


def _read_check(stored: Mapping[str, Any]) -> Check:
    ratio, low, high = (stored[name] and float(stored[name]) for name in ("ratio", "low", "high"))
    cause, patch = (str(stored.get(name, "")) for name in ("cause", "patch"))
    return Check(str(stored["since"]), str(stored["verdict"]), ratio, low, high, cause, patch)
