"""Estimates the time ratio of A to C by multiplying measured ratios, such as A to B and B to C."""

import heapq
import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from perfcore.results.surveys import CaseOnSide, Link
from perfcore.stats.estimates import Estimate

# A link costs the square of its interval's logarithmic width. These penalties are far above any real cost.
_NO_INTERVAL_COST = 1e6
_PYTHON_CHANGE_COST = 1e3


@dataclass(frozen=True)
class Route(Estimate):
    """A chain of direct comparisons, such as A to B and B to C. Its estimate is the product of their ratios.

    The confidence interval treats the comparisons as independent. If two of them use the same timings of B,
    the error in those timings cancels in the product, and the interval is wider than necessary.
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
    """Return the most precise chain of comparisons from `start` to each case and side that it can reach.

    The most precise chain is the one with the narrowest confidence interval. However, a chain that stays on
    one Python version is preferred to any chain that changes the version.
    """
    exits: dict[CaseOnSide, list[tuple[CaseOnSide, Link]]] = {}
    for link in links:
        if link.row.ratio:
            exits.setdefault(link.old, []).append((link.new, link))
            exits.setdefault(link.new, []).append((link.old, link))
    found: dict[CaseOnSide, Route] = {}
    # Dijkstra's algorithm. The counter breaks ties, since routes cannot be ordered.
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
    """Return the time, relative to `start`, of every case and side that can be compared with it.

    Each of the `links` is one measured comparison. A direct comparison with `start` is preferred,
    since a reader of the site can repeat it with one command. Otherwise ratios are multiplied along
    the chain of links that gives the narrowest confidence interval.
    """
    found = routes_from(start, links)
    for link in links:
        if link.row.ratio and link.old != link.new and start in (link.old, link.new):
            forwards = link.old == start
            found[link.new if forwards else link.old] = found[start].then(link, forwards)
    return found


def _cost(link: Link) -> float:
    width = (
        math.log(link.row.high / link.row.low) ** 2 if link.row.low and link.row.high else _NO_INTERVAL_COST
    )
    return width + (_PYTHON_CHANGE_COST if link.changes_python else 0)
