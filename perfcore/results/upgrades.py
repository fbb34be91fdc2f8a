"""The ratio between any two releases of a map: measured directly, or else chained from those that were."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

from perfcore.results.maps import maps_of
from perfcore.results.routes import Route, routes_from
from perfcore.results.surveys import CaseOnSide, Link
from perfcore.stats.verdicts import SAME_WITHIN


@dataclass(frozen=True)
class UpgradeRatio:
    """One case's time on the release `new` of a framework over that on the earlier `old`."""

    framework: str
    case: str
    old: str
    new: str
    route: Route

    @property
    def is_chained(self) -> bool:
        return len(self.route.links) > 1

    @property
    def verdict(self) -> str:
        """A chain has many chances to err, so it has to show more than a single comparison."""
        if not self.is_chained and self.route.links[0].old.side == self.old:
            return str(self.route.links[0].row.verdict)
        if self.route.clears(SAME_WITHIN):
            return "slower" if self.route.ratio > 1 else "faster"
        return "same" if self.route.within(SAME_WITHIN) else "inconclusive"

    def flat(self) -> dict[str, Any]:
        figures = {key: getattr(self.route, key) for key in ("ratio", "low", "high")}
        found = {"case": self.case, "old": self.old, "new": self.new, "verdict": self.verdict}
        found_by = {"comparisons": len(self.route.links), "changes_python": self.route.includes_python}
        return found | {key: each and float(f"{each:.6g}") for key, each in figures.items()} | found_by


def upgrades_in(links: Iterable[Link]) -> Iterator[UpgradeRatio]:
    """For the releases with their own settings."""
    links = list(links)
    for found in (each for each in maps_of(links) if not each.terms):
        for name, row in found.rows.items():
            own = [link for link in links if link.old.case == link.new.case == name and link.row.ratio]
            direct = {(link.old, link.new): Route(1, 1, 1).then(link, forwards=True) for link in own}
            nodes = [CaseOnSide(side, name) for side in row]
            for at, old in enumerate(nodes):
                routes = routes_from(old, own)
                for new in (each for each in nodes[at + 1 :] if each in routes):
                    route = direct.get((old, new), routes[new])
                    yield UpgradeRatio(found.framework, name, old.side, new.side, route)
