"""Ratios between things that were not compared directly, as products of those that were. Pure."""

import heapq
import math
from collections.abc import Iterable
from dataclasses import dataclass

from perfcore.results.surveys import Link, Node

# In units of the square of an interval's logarithmic width, and far above any real one.
_NO_INTERVAL = 1e6
_OTHER_PYTHON = 1e3
_NO_END = 500


@dataclass(frozen=True)
class Route:
    """A time over that of the start. Its links' errors add in squares, as independent ones do.

    Links of one sitting share a side, whose error cancels along a chain, so there the interval errs wide.
    """

    ratio: float = 1
    low: float = 1
    high: float = 1
    links: tuple[Link, ...] = ()

    @property
    def bounded(self) -> bool:
        return self.low > 0 and self.high < math.inf

    @property
    def established(self) -> bool:
        return self.low > 1 or self.high < 1

    @property
    def includes_python(self) -> bool:
        return any(link.pythons[0] != link.pythons[1] for link in self.links)

    def then(self, link: Link, forwards: bool) -> "Route":
        ratio, low, high = link.row.ratio or 1, link.row.low or 0, link.row.high or math.inf
        if not forwards:
            ratio, low, high = 1 / ratio, 1 / high, 1 / low if low else math.inf
        below = math.hypot(_distance(self.ratio, self.low), _distance(ratio, low))
        above = math.hypot(_distance(self.ratio, self.high), _distance(ratio, high))
        product = self.ratio * ratio
        ends = product * math.exp(-below), product * math.exp(above) if above < _NO_END else math.inf
        return Route(product, *ends, (*self.links, link))


def _distance(ratio: float, end: float) -> float:
    return abs(math.log(end / ratio)) if end else math.inf


def routes_from(start: Node, links: Iterable[Link]) -> dict[Node, Route]:
    """The narrowest route to each node that can be reached. One that keeps the Python comes first."""
    exits: dict[Node, list[tuple[Node, Link]]] = {}
    for link in links:
        if link.row.ratio:
            exits.setdefault(link.old, []).append((link.new, link))
            exits.setdefault(link.new, []).append((link.old, link))
    found: dict[Node, Route] = {}
    # The counter settles ties, since routes have no order.
    frontier, count = [(0.0, 0, start, Route())], 0
    while frontier:
        cost, _, node, route = heapq.heappop(frontier)
        if node in found:
            continue
        found[node] = route
        for other, link in exits.get(node, ()):
            count += 1
            heapq.heappush(frontier, (cost + _cost(link), count, other, route.then(link, other == link.new)))
    return found


def _cost(link: Link) -> float:
    width = math.log(link.row.high / link.row.low) ** 2 if link.row.low and link.row.high else _NO_INTERVAL
    return width + _OTHER_PYTHON * (link.pythons[0] != link.pythons[1])
