"""How much the reference data settles: `python -m tools.settled`. It measures nothing."""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence

from perfcore.results.surveys import CaseOnSide, Link
from tools.slowdowns import reference_machine


def inconclusive(links: Sequence[Link]) -> str:
    count = sum(link.row.verdict == "inconclusive" for link in links)
    return f"{count} of {len(links):,} ({count / len(links):.1%})" if links else "none measured"


def triangles(links: Sequence[Link]) -> Iterator[tuple[float, bool]]:
    """For any three releases compared each with each: how far apart the two routes are, and if they agree."""
    after: dict[CaseOnSide, dict[CaseOnSide, Link]] = defaultdict(dict)
    for link in (each for each in links if each.row.low and each.row.high):
        after[link.old][link.new] = link
    for direct in list(after.values()):
        for middle, first in direct.items():
            for end in after[middle].keys() & direct.keys():
                one, two, whole = (each.row.estimate for each in (first, after[middle][end], direct[end]))
                assert one and two and whole  # noqa: PT018
                gap = one.times(two).times(whole.inverse())
                yield math.exp(abs(math.log(gap.ratio))), not (gap.above(1) or gap.below(1))


def main() -> None:
    machine = reference_machine()
    measured = [link for link in machine.links if link.row.pairs]
    modes = [link for link in measured if link.old.side == link.new.side]
    releases = [link for link in measured if link.old.side != link.new.side]
    print(f"inconclusive between releases: {inconclusive(releases)}")
    for framework in sorted({link.new.side.partition("-")[0] for link in releases}):
        own = [link for link in releases if link.new.side.startswith(framework)]
        print(f"  {framework}: {inconclusive(own)}")
    print(f"inconclusive between modes: {inconclusive(modes)}")
    slowdowns = [slowdown for _, slowdown in machine.slowdowns]
    causes, remedies = (sum(bool(getattr(each, key)) for each in slowdowns) for key in ("cause", "remedy"))
    print(f"known slowdowns: {len(slowdowns)}, with a cause: {causes}, with a remedy: {remedies}")
    found = list(triangles(releases))
    apart = [factor for factor, agree in found if not agree]
    print(f"direct and chained ratios that disagree: {len(apart)} of {len(found):,}", end="")
    print(f", by a factor of up to {max(apart):.2f}" if apart else "")


if __name__ == "__main__":
    main()
