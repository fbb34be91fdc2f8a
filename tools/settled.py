"""Prints how conclusive and consistent the stored reference data is: `python -m tools.settled`.

This tool only reads results. It measures nothing.
"""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence

from perfcore.results.maps import ALL_THREADS, terms_of
from perfcore.results.surveys import CaseOnSide, Link
from tools.slowdowns import reference_machine


def inconclusive(links: Sequence[Link]) -> str:
    """Return the number and percentage of inconclusive comparisons, as text."""
    count = sum(link.row.verdict == "inconclusive" for link in links)
    return f"{count} of {len(links):,} ({count / len(links):.1%})" if links else "none measured"


def triangles(links: Sequence[Link]) -> Iterator[tuple[float, bool]]:
    """Check the direct ratio A to C against the chain A to B to C, wherever all three were measured.

    Yield the factor between the two ratios, and whether they agree within their intervals.
    """
    after: dict[CaseOnSide, dict[CaseOnSide, Link]] = defaultdict(dict)
    for link in links:
        if link.row.low and link.row.high:
            after[link.old][link.new] = link
    for from_start in list(after.values()):
        for middle in from_start:
            for end in after[middle].keys() & from_start.keys():
                first = from_start[middle].row.estimate
                second = after[middle][end].row.estimate
                direct = from_start[end].row.estimate
                assert first
                assert second
                assert direct
                chain = first.times(second)
                factor = math.exp(abs(math.log(chain.ratio / direct.ratio)))
                yield factor, not chain.disagrees_with(direct)


def main() -> None:
    machine = reference_machine()
    measured = [link for link in machine.links if link.row.pairs]
    modes = [link for link in measured if link.old.side == link.new.side]
    releases = [link for link in measured if link.old.side != link.new.side]
    print(f"inconclusive between releases: {inconclusive(releases)}")
    for framework in sorted({link.new.side.partition("-")[0] for link in releases}):
        own = [link for link in releases if link.new.side.startswith(framework)]
        print(f"  {framework}: {inconclusive(own)}")
    threaded = [link for link in releases if terms_of(link.new.side) == ALL_THREADS]
    print(f"  with all threads: {inconclusive(threaded)}")
    print(f"inconclusive between modes: {inconclusive(modes)}")
    slowdowns = [slowdown for _, slowdown in machine.slowdowns]
    causes = sum(bool(each.cause) for each in slowdowns)
    remedies = sum(bool(each.remedy) for each in slowdowns)
    print(f"known slowdowns: {len(slowdowns)}, with a cause: {causes}, with a remedy: {remedies}")
    found = list(triangles(releases))
    apart = [factor for factor, agree in found if not agree]
    print(f"direct and chained ratios that disagree: {len(apart)} of {len(found):,}", end="")
    print(f", by a factor of up to {max(apart):.2f}" if apart else "")


if __name__ == "__main__":
    main()
