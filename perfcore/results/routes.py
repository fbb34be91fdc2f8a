"""Ratios between things that were not compared directly, as products of those that were."""

import heapq
import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from perfcore.results.surveys import CaseOnSide, Link
from perfcore.stats.estimates import Estimate

# In units of the square of an interval's logarithmic width, and far above any real one.
_NO_INTERVAL = 1e6
_OTHER_PYTHON = 1e3


@dataclass(frozen=True)
class Route(Estimate):
    """The product of the ratios along some links.

    Links that were measured together share a side, whose error cancels, so there the interval errs wide.
    """

    links: tuple[Link, ...] = ()

    @property
    def includes_python(self) -> bool:
        return any(link.changes_python for link in self.links)

    def then(self, link: Link, forwards: bool) -> "Route":
        assert link.row.estimate
        product = self.times(link.row.estimate if forwards else link.row.estimate.inverse())
        return Route(product.ratio, product.low, product.high, (*self.links, link))


def routes_from(start: CaseOnSide, links: Iterable[Link]) -> dict[CaseOnSide, Route]:
    """The narrowest route to each node that can be reached. One that keeps the Python comes first."""
    exits: dict[CaseOnSide, list[tuple[CaseOnSide, Link]]] = {}
    for link in links:
        if link.row.ratio:
            exits.setdefault(link.old, []).append((link.new, link))
            exits.setdefault(link.new, []).append((link.old, link))
    found: dict[CaseOnSide, Route] = {}
    # The counter settles ties, since routes have no order.
    frontier = [(0.0, 0, start, Route(1, 1, 1))]
    count = 0
    while frontier:
        cost, _, node, route = heapq.heappop(frontier)
        if node in found:
            continue
        found[node] = route
        for other, link in exits.get(node, ()):
            count += 1
            heapq.heappush(frontier, (cost + _cost(link), count, other, route.then(link, other == link.new)))
    return found


def comparisons_from(start: CaseOnSide, links: Sequence[Link]) -> dict[CaseOnSide, Route]:
    """Return the ratio that every page gives for `start` against each node.

    It is the direct comparison, which a printed command repeats, or else the narrowest route.
    """
    found = routes_from(start, links)
    for link in links:
        if link.row.ratio and link.old != link.new and start in (link.old, link.new):
            forwards = link.old == start
            found[link.new if forwards else link.old] = found[start].then(link, forwards)
    return found


def _cost(link: Link) -> float:
    width = math.log(link.row.high / link.row.low) ** 2 if link.row.low and link.row.high else _NO_INTERVAL
    return width + (_OTHER_PYTHON if link.changes_python else 0)
