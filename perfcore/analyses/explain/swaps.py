"""Experiments that revert some of the new side's packages, to see if the slowdown goes away."""

from collections.abc import Collection
from dataclasses import dataclass, field

from packaging.utils import canonicalize_name

from perfcore.analyses.explain.remedies import Trial
from perfcore.sides.mixtures import Mixture, Mixtures
from perfcore.sides.upgrade import Upgrade
from perfcore.stats.implications import Names
from perfcore.support.errors import suppress_unless_outage


@dataclass(frozen=True)
class Swaps:
    """A builder of experiments that revert some of the new side's packages to their old versions.

    `movable` lists the packages that can be reverted. `refused` maps each package that cannot be
    reverted to the reason.
    """

    mixtures: Mixtures
    movable: list[str] = field(default_factory=list)
    refused: dict[str, str] = field(default_factory=dict)

    def trials(self, groups: Collection[Collection[str]]) -> list[Trial]:
        """Return one variant of the new side per group, with that group's packages at their old versions.

        Other packages are reverted too if their version requirements make that necessary.
        """
        upgrade = self.mixtures.upgrade
        found = {}
        for names in groups:
            moved = _reverted_with(upgrade, names)
            olds = {name: upgrade.packages[name].old for name in sorted(moved)}
            label = " ".join(f"{name}=={old}" for name, old in olds.items() if old)
            with suppress_unless_outage() as errors:
                side = self.mixtures.side(Mixture(frozenset(upgrade.suspects) - moved))
                found[label] = Trial("dependency", label, side)
            if errors:
                self.refused.update(dict.fromkeys(names, "it cannot be installed for this Python"))
        return list(found.values())


def swaps_in(mixtures: Mixtures, imported: Collection[str]) -> Swaps:
    """Find which of the changed packages that a case imports can be reverted to their old versions.

    The package that the user asked to compare is left out. For example, numpy is left out when the
    sides are `numpy==1.26` and `numpy==2.0`.
    """
    upgrade = mixtures.upgrade
    found = Swaps(mixtures)
    fixed = _compared(upgrade) | (upgrade.suspects.keys() - upgrade.packages.keys())
    for name, suspect in upgrade.packages.items():
        if name in fixed or not (suspect.old and suspect.new):
            continue
        if upgrade.new.installed[name].modules.intersection(imported):
            moved = _reverted_with(upgrade, [name])
            if bound := sorted(moved & fixed):
                found.refused[name] = f"its version is tied to {upgrade.suspects[bound[0]].package}"
            # With nothing else changed, a swap would repeat the comparison.
            elif moved != upgrade.suspects.keys():
                found.movable.append(name)
    return found


def _compared(upgrade: Upgrade) -> set[str]:
    """Return a set holding the one package whose versions the user asked to compare.

    The set is empty if the user named no package that differs between the sides, or several.
    """
    sides = upgrade.old, upgrade.new
    chosen: set[str] = {canonicalize_name(each.name) for side in sides for each in side.asked}
    wanted = [side.prepared.side.spec.environment for side in sides]
    if wanted[0].source != wanted[1].source:
        chosen |= {each.release.distribution for each in wanted if each.release}
    chosen &= upgrade.packages.keys()
    return chosen if len({name.removesuffix("-cpu") for name in chosen}) == 1 else set()


def _reverted_with(upgrade: Upgrade, names: Collection[str]) -> Names:
    every = frozenset(upgrade.suspects)
    return every - upgrade.rules.without(every, names)
