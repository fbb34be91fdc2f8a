"""The largest steps of a survey in plain sentences, each with what to use instead."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice

from perfcore.releases.catalogue import catalogue
from perfcore.releases.frameworks import FRAMEWORKS
from perfcore.results.maps import Map, release_of, side_order, version_of
from perfcore.results.modes import ModeTable
from perfcore.results.routes import Route, routes_from
from perfcore.results.surveys import CaseOnSide, Link
from perfcore.stats.verdicts import SAME_WITHIN
from perfcore.support.units import format_change
from perfcore.workloads import cases

_KINDS = {
    "eager": "eager code",
    "keras": "Keras",
    "scan": "a parallel scan",
    "tuned": "tuned code",
    "block_traced": "a traced build",
}
_KINDS |= {mode: title for framework in FRAMEWORKS.values() for mode, title in framework.mode_titles.items()}


@dataclass(frozen=True)
class Headline:
    """A step in a sentence. `others` counts the further cases that the release moved the same way."""

    link: Link
    sentence: str
    remedies: list[str]
    others: int


def side_title(side: str) -> str:
    framework, _, rest = side.partition("-")
    return f"{FRAMEWORKS[framework].title} {rest}" if framework in FRAMEWORKS else side


def headlines(maps: Sequence[Map], modes: Sequence[ModeTable], verdict: str, most: int) -> list[Headline]:
    """The largest steps. Each release and each case has one at most, so that none fills the page."""
    steps = [(each, link) for each in maps for link in each.steps() if link.row.verdict == verdict]
    steps.sort(key=lambda step: -abs(math.log(step[1].row.ratio or 1)))
    found: list[Headline] = []
    for each, link in steps:
        if len(found) < most and not any(set(link.new) & set(told.link.new) for told in found):
            remedies = _remedies(each, modes, link) if verdict == "slower" else []
            others = sum(other.new.side == link.new.side for _, other in steps) - 1
            found.append(Headline(link, _sentence(link), remedies, others))
    return found


def _sentence(link: Link) -> str:
    case, (old, new) = cases()[link.new.case], link.pythons
    kind = _KINDS.get(case.mode.name.partition("_")[2], case.mode.name)
    what = "its start-up" if case.workload == "startup" else kind
    # Two things changed, and the sentence must not blame one.
    python = f", with Python {new} in place of {old}," if old != new else ""
    amount = format_change(link.row.ratio or 1)
    if _skips_releases(link):
        ends = f"{side_title(link.old.side)} and {version_of(link.new.side)}"
        return f"Between {ends}{python or ','} {what} became {amount}."
    return f"{side_title(link.new.side)}{python} made {what} {amount} than in {version_of(link.old.side)}."


def _skips_releases(link: Link) -> bool:
    """Whether releases lie between its ends, to one of which the step may belong."""
    old, new = side_order(link.old.side), side_order(link.new.side)
    return any(old < side_order(name) < new for name in catalogue())


def _remedies(found: Map, modes: Sequence[ModeTable], link: Link) -> list[str]:
    """What later releases do about a slowdown, and the fastest other mode if there is one."""
    return [_later_release(found, link), *islice(_faster_modes(modes, link.new), 1)]


def _later_release(found: Map, link: Link) -> str:
    row = found.rows[link.new.case]
    links = [each for cell in row.values() if cell.level for each in (*cell.level.links, cell.step) if each]
    later = [CaseOnSide(side, link.new.case) for side in found.sides[found.sides.index(link.new.side) + 1 :]]
    since_good, since_bad = (routes_from(node, links) for node in (link.old, link.new))
    better = [node for node in later if node in since_bad and _is_gain(since_bad[node])]
    for node in better:
        if since_good[node].ratio <= 1 + SAME_WITHIN:
            return f"{version_of(node.side)} wins it back."
    if best := min(better, key=lambda node: since_bad[node].ratio, default=None):
        gain = format_change(since_bad[best].ratio)
        return f"{version_of(best.side)} is {gain} than {version_of(link.new.side)}."
    last = "" if _skips_releases(link) else f": {version_of(link.old.side)} is the last before it"
    return f"No later release is shown to be faster{last}."


def _faster_modes(modes: Sequence[ModeTable], node: CaseOnSide) -> Iterator[str]:
    """A sentence for each other mode that is shown to be faster on the same side, the fastest first."""
    case, version = cases()[node.case], version_of(release_of(node.side))
    for table in (each for each in modes if (each.side, each.task) == (node.side, case.task_name)):
        routes = routes_from(node, table.links)
        for other in (row.case for row in table.rows if row.case.can_replace(case)):
            if (route := routes.get(CaseOnSide(node.side, other.name))) and _is_gain(route):
                yield f"On {version}, {other.mode.name} is {format_change(route.ratio)}."


def _is_gain(route: Route) -> bool:
    return route.below(1) and route.ratio < 1 / (1 + SAME_WITHIN) and not route.includes_python
