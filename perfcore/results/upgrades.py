"""The time ratio between any two releases of a framework.

The ratio is measured directly, or multiplied along a chain of comparisons such as A to B to C.
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from perfcore.results.maps import Map
from perfcore.results.routes import Route, comparisons_from
from perfcore.results.surveys import CaseOnSide, Link
from perfcore.stats.verdicts import SAME_WITHIN

_OPPOSITE = {"slower": "faster", "faster": "slower"}


@dataclass(frozen=True)
class UpgradeRatio:
    """The ratio of one case's time on a framework's release `new` to its time on `old`."""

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
        """The verdict on the upgrade, such as `slower` or `same`.

        A ratio that is chained from several comparisons has more sources of error than a direct one. It
        counts as a change only if its whole interval differs from 1 by more than the margin `SAME_WITHIN`.
        """
        if not self.is_chained:
            link = self.route.links[0]
            verdict = str(link.row.verdict)
            return verdict if link.old.side == self.old else _OPPOSITE.get(verdict, verdict)
        if self.route.clears(SAME_WITHIN):
            return "slower" if self.route.ratio > 1 else "faster"
        return "same" if self.route.within(SAME_WITHIN) else "inconclusive"

    def downgrade(self) -> "UpgradeRatio":
        back = self.route.inverse()
        route = Route(back.ratio, back.low, back.high, self.route.links)
        return UpgradeRatio(self.framework, self.case, self.new, self.old, route)

    def flat(self) -> dict[str, Any]:
        figures = {key: getattr(self.route, key) for key in ("ratio", "low", "high")}
        found = {"case": self.case, "old": self.old, "new": self.new, "verdict": self.verdict}
        found_by = {"comparisons": len(self.route.links), "changes_python": self.route.includes_python}
        return found | {key: each and float(f"{each:.6g}") for key, each in figures.items()} | found_by


def upgrades_in(maps: Iterable[Map], links: Sequence[Link]) -> Iterator[UpgradeRatio]:
    """Yield the time ratio of each case for every upgrade from one release to any later one.

    Each of the `maps` is a table of cases by release. Each of the `links` is one measured
    comparison. They can be chained: A against B and B against C give the ratio of A to C.
    """
    for found in maps:
        for name, row in found.rows.items():
            own = found.links_of(name, links)
            nodes = [CaseOnSide(side, name) for side in row]
            for at, old in enumerate(nodes):
                routes = comparisons_from(old, own)
                for new in nodes[at + 1 :]:
                    if new in routes:
                        yield UpgradeRatio(found.framework, name, old.side, new.side, routes[new])
