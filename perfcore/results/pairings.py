"""How a value of a paired history came about, and its stored form."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields, replace
from typing import Any

from perfcore.stats.estimates import Estimate

_NUMBERS = ("value", "raw", "anchor_value", "ratio", "low", "high")
_CHECKS = ("check", "drift")


@dataclass(frozen=True)
class Check:
    """A direct comparison of a commit with an earlier one, made because their stored values differ.

    If `blame` has looked into a slowdown, `cause` is its conclusion, and `patch` undoes the guilty lines.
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
    """The origin of a stored `value`, which is NaN for a skip.

    With a `ratio`, the value is that times the `anchor_value`. Without one it is the `raw` reading: that of
    the commit where a history starts, which has no `anchor`, or one that needs no pairing, such as a count.
    A value that is `reused` was measured at that other commit. `loaded` are the repository's files that the
    case loaded, if those are known, and `inputs` is a digest of what else the value depends on. A script's
    value has the number of `cores` that it had, unless it is from a version that gave every script one
    thread. The `check` is against the commit before it, and the `drift` against one many commits before.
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
        """That of the value. It is the ratio's alone, since the anchor's value only sets the scale."""
        if self.anchor_value and self.low and self.high:
            return self.anchor_value * self.low, self.anchor_value * self.high
        return None if self.ratio and self.ratio != 1 else (self.value, self.value)

    @property
    def margin(self) -> float:
        """How far its interval reaches from the value, as a part of that."""
        return self.high / self.ratio - 1 if self.high and self.ratio else 0

    def describes(self, value: float | None) -> bool:
        """Whether it is that of this value, and not of one that another program has since replaced."""
        return value is not None and (value == self.value or (math.isnan(value) and math.isnan(self.value)))

    def scaled_to(self, anchor_value: float) -> "Pairing":
        return (
            replace(self, value=anchor_value * self.ratio, anchor_value=anchor_value) if self.ratio else self
        )


def key_of(benchmark: str, parameters: Sequence[str]) -> str:
    """A value's name as asv prints it. The parameters are Python literals."""
    return f"{benchmark}({', '.join(map(str, parameters))})" if parameters else benchmark


def stored_pairings(pairings: Mapping[str, Pairing]) -> dict[str, Any]:
    """Cases load much the same files, so those are listed once, and each case has a bit for each."""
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
    sets: dict[str, frozenset[str]] = {}
    for key, row in stored.get("pairings", {}).items():
        known = {each.name: row[each.name] for each in fields(Pairing) if each.name in row}
        known |= {name: float(row[name]) for name in _NUMBERS if name in row}
        known |= {name: str(row[name]) for name in ("anchor", "reused") if name in row}
        if "loaded" in row:
            if (mask := row["loaded"]) not in sets:
                bits = int(mask, 16)
                sets[mask] = frozenset(str(file) for place, file in enumerate(files) if bits >> place & 1)
            known["loaded"] = sets[mask]
        known |= {name: _read_check(row[name]) for name in _CHECKS if row.get(name)}
        found[key] = Pairing(**known)
    return found


def _stored_check(check: Check) -> dict[str, Any]:
    return {name: value for name, value in vars(check).items() if value != ""}


def _read_check(stored: Mapping[str, Any]) -> Check:
    ratio, low, high = (stored[name] and float(stored[name]) for name in ("ratio", "low", "high"))
    cause, patch = (str(stored.get(name, "")) for name in ("cause", "patch"))
    return Check(str(stored["since"]), str(stored["verdict"]), ratio, low, high, cause, patch)
