"""Measures stored ratios again, to check their intervals: `python -m tools.measured_again [PATTERN]`.

It draws pairs of releases at random, and takes up to ten ratios of each until it has 100. The pattern is
searched for in `DATE OLD NEW CASE`. Nothing is stored.
"""

import random
import re
import sys
import tempfile
from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import Any

from perfcore.cli import ending_errors
from perfcore.results.surveys import Link
from perfcore.stats.estimates import Estimate
from tools.commands import only, perfcore_json
from tools.slowdowns import reference_machine

_RATIOS = 100
# Ratios between the same two releases share their imports, which take most of the time.
_RATIOS_PER_PAIR = 10


def drawn(pattern: str) -> Iterator[list[Link]]:
    """Yield groups of stored comparisons. The members of a group are between the same two releases."""
    groups = defaultdict[tuple[str, str, str], list[Link]](list)
    for link in reference_machine().links:
        is_chosen = re.search(pattern, f"{link.batch.date} {link.old.side} {link.new.side} {link.new.case}")
        if is_chosen and link.row.low and link.shared_python and link.old.case == link.new.case:
            groups[link.old.side, link.new.side, link.shared_python].append(link)
    rng = random.Random(0)
    left = _RATIOS
    for key in rng.sample(sorted(groups), len(groups)):
        if left:
            links = rng.sample(groups[key], min(left, _RATIOS_PER_PAIR, len(groups[key])))
            left -= len(links)
            yield links


def surveyed(sides: Iterable[str], names: Iterable[str]) -> Any:
    """Return the ratios of a new survey between two releases. It uses no pair of an earlier command."""
    releases = [f"--release={side}" for side in sides]
    options = ["--redo", "--no-modes", "--budget=1", "--machine=again"]
    with tempfile.TemporaryDirectory() as folder:
        return perfcore_json("survey", *releases, *only(names), *options, f"--results={folder}")["ratios"]


def main(pattern: str = "") -> None:
    measured = 0
    outside = 0
    disagreeing = 0
    for links in drawn(pattern):
        stored = {link.new.case: link.row.estimate for link in links}
        sides = links[0].old.side, links[0].new.side
        for case in surveyed(sides, stored):
            before = stored[case["new_case"]]
            if not (before and case["low"]):
                print(*sides, case["new_case"], "got no interval", flush=True)
                continue
            again = Estimate(case["ratio"], case["low"], case["high"])
            disagrees = again.disagrees_with(before)
            measured += 1
            outside += before.above(again.ratio) or before.below(again.ratio)
            disagreeing += disagrees
            if disagrees:
                print(*sides, case["new_case"], f"was {before.interval}, and is {again.interval}", flush=True)
    print(f"{disagreeing} of {measured} ratios disagree by more than their two intervals allow.")
    print(f"{outside} of the new ratios lie outside the stored interval.")


if __name__ == "__main__":
    with ending_errors():
        main(*sys.argv[1:])
