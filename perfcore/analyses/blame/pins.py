"""Finding version pins that remove a slowdown while keeping as much of the upgrade as possible."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from perfcore.analyses.blame.comparisons import BrokenMixture, MixtureComparisons
from perfcore.analyses.blame.releases import SlowReleases
from perfcore.results.cases import CaseResult
from perfcore.sides.mixtures import Mixture, Mixtures
from perfcore.sides.upgrade import PYTHON
from perfcore.support.errors import suppress_unless_outage

ESTIMATE_KEYS = ("verdict", "ratio", "low", "high")


@dataclass(frozen=True)
class MeasuredPin:
    """A set of version pins that avoids a slowdown, and how it compares in speed with each side.

    The user applies the pins by adding `requirements` to the new side, and uninstalling the
    packages in `remove`. `versions` are the exact versions that were measured. `kept` is the number
    of changed packages that can stay at their new versions.
    """

    requirements: list[str]
    remove: list[str]
    versions: dict[str, str]
    kept: int
    against_new: CaseResult
    against_old: CaseResult

    def as_json(self) -> dict[str, Any]:
        found = {key: getattr(self, key) for key in ("requirements", "remove", "versions", "kept")}
        old = {"against_old": self.against_old.as_json(ESTIMATE_KEYS)}
        return found | self.against_new.as_json(ESTIMATE_KEYS) | old


def measured_pin(
    compared: MixtureComparisons, culprits: Sequence[str], releases: Mapping[str, SlowReleases]
) -> MeasuredPin | None:
    """Return package versions that were measured to make the new side faster, or None.

    `culprits` names the packages that cause the slowdown. The first attempt pins each one to the
    fast release that `releases` suggests for it, if any. If that does not help, the second attempt
    pins each one to its version on the old side.
    """
    upgrade = compared.mixtures.upgrade
    old = Mixture(frozenset())
    new = Mixture(frozenset(upgrade.suspects))
    names = [name for name in culprits if name in upgrade.packages or name == PYTHON]
    if not names:
        return None
    attempts = [releases]
    if releases:
        attempts.append({})
    for chosen in attempts:
        with suppress_unless_outage(), suppress(BrokenMixture):
            pinned = _pinned(compared.mixtures, names, chosen)
            spans = [(side, pinned) for side in (new, old) if side != pinned]
            against_new, *against_old = compared.compare(spans, confirm=True)
            if against_new.verdict == "faster":
                # A pin that equals the old side needs no comparison with it.
                against_old = against_old or [CaseResult(name=against_new.name, verdict="same")]
                return _described(compared.mixtures, pinned, chosen, against_new, *against_old)
    return None


def _pinned(mixtures: Mixtures, names: Sequence[str], releases: Mapping[str, SlowReleases]) -> Mixture:
    upgrade = mixtures.upgrade
    others = {
        name: each.version for name, each in releases.items() if each.version != upgrade.packages[name].old
    }
    pinned = Mixture(upgrade.rules.without(frozenset(upgrade.suspects), set(names) - others.keys()))
    for name, version in others.items():
        pinned = mixtures.with_version(pinned, name, version)
    return pinned


def _described(
    mixtures: Mixtures, pinned: Mixture, releases: Mapping[str, SlowReleases], *results: CaseResult
) -> MeasuredPin:
    upgrade = mixtures.upgrade
    packages = mixtures.packages(pinned)
    newest = upgrade.new.installed
    moved = {
        n: each.version
        for n, each in packages.items()
        if n not in newest or newest[n].version != each.version
    }
    versions = dict(sorted(moved.items(), key=lambda item: (item[0] not in releases, item)))
    requirements = [
        name + (releases[name].specifier if name in releases else f"=={v}") for name, v in versions.items()
    ]
    if upgrade.old.minor != upgrade.new.minor and PYTHON not in pinned.new:
        requirements.insert(0, f"python={upgrade.old.minor}")
    remove = sorted(newest.keys() - packages.keys())
    return MeasuredPin(
        requirements, remove, versions, len(upgrade.packages.keys() - {*moved, *remove}), *results
    )
