"""The search for the suspects that make a case slower.

The suspects are put in an order in which each comes after those that it needs, the most suspicious first.
Every start of that list is a mixture that the requirements allow, so the list can be halved as a range of
versions can. What is found is put back, and the rest is searched again while it is still slower.
"""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import accumulate

from perfcore.analyses.blame.comparisons import BrokenMixture, holds_most
from perfcore.results.cases import CaseResult
from perfcore.stats.implications import Implications, Names
from perfcore.stats.search import change

# Two mixtures, by their suspects that are new.
Ends = tuple[Names, Names]
# The results for some ends: rough ones, or with True those that confirm. It raises BrokenMixture.
Compare = Callable[[Sequence[Ends], bool], Sequence[CaseResult]]

NOTHING: Names = frozenset()
_MOST_BROKEN = 12
# In logarithms: up to this part of the whole, an inconclusive part is cleared.
_SMALL_PART = 0.25
# A speed-up is followed from this size, since it may hide a slowdown.
_LARGE_GAIN = -math.log(1.1)


@dataclass(frozen=True)
class Located:
    """A suspect that moves the time, as measured between two `ends`. It cannot move without its `group`."""

    name: str
    group: Names
    ends: Ends
    result: CaseResult


@dataclass
class Findings:
    """What a search has found. A culprit that is slow only beside others has those as `partners`.

    `remainder` compares the old side with all that can stay new when the culprits go back.
    """

    remainder: CaseResult
    culprits: list[Located] = field(default_factory=list)
    partners: dict[str, list[Located]] = field(default_factory=dict)
    speed_ups: dict[str, Located] = field(default_factory=dict)
    cleared: Names = NOTHING
    gave_up: str | None = None


@dataclass
class CulpritSearch:
    """One case's search. `whole` is its result between the sides, of whose `suspects` it has `loaded` some.

    `suspicion` orders them, and those that are `notable` by it are measured alone whatever else is seen.
    `related` gives those that a suspect requires or is required by.
    """

    suspects: Names
    loaded: Names
    rules: Implications
    whole: CaseResult
    compare: Compare
    suspicion: Mapping[str, float] = field(default_factory=dict)
    notable: Names = NOTHING
    related: Callable[[str], set[str]] = lambda name: set()

    def run(self) -> Findings:
        """A mixture that does not run becomes a rule, and the search starts again from what is known."""
        for _ in range(_MOST_BROKEN):
            found = Findings(self.whole, cleared=self.suspects - self.loaded)
            try:
                self._search(found)
            except BrokenMixture as broken:
                found.gave_up = broken.reason
                if self._rule_out(broken):
                    continue
            break
        return found

    def _search(self, found: Findings) -> None:
        top = self.suspects
        searched = self.loaded
        while True:
            located = list(self._located(NOTHING, top, searched, found))
            found.speed_ups |= {each.name: each for each in located if not _is_slower(each.result)}
            if culprits := self._confirmed([each for each in located if _is_slower(each.result)], top):
                found.culprits += culprits
                top = self.rules.without(top, [each.name for each in culprits])
                if not top:
                    found.remainder = CaseResult(name=self.whole.name, verdict="same")
                    break
                (found.remainder,) = self.compare([(NOTHING, top)], True)
            elif searched == self.suspects:
                break
            elif found.remainder.verdict == "slower":
                # A package can count without being imported, as a library of native code does.
                searched = self.suspects
            if found.remainder.verdict != "slower":
                break
        guilty = {name for each in found.culprits for name in each.group}
        for culprit in found.culprits:
            found.partners[culprit.name] = [
                p for p in self._partners(culprit, searched) if p.name not in guilty
            ]
        guilty |= {name for each in found.partners.values() for partner in each for name in partner.group}
        found.cleared = (found.cleared | (top if self._is_quiet(found.remainder) else NOTHING)) - guilty

    def _located(self, bottom: Names, top: Names, searched: Names, found: Findings) -> Iterator[Located]:
        """The single suspects from bottom to top that move the time. Those that do not are cleared."""
        names = self._in_order((top - bottom) & searched, bottom)
        stops = [bottom, *(self.rules.with_needs({*bottom, *names[: at + 1]}) for at in range(len(names)))]
        guilt = [max(self.suspicion.get(name, 0), 0) * (name in self.notable) for name in names]
        # Half of the weight goes by suspicion, so a profile that misleads costs about one more mixture.
        weights = [0, *accumulate(1 / len(names) + each / (sum(guilt) or 1) for each in guilt)]
        waiting: list[tuple[int, int, CaseResult | None]] = [(0, len(names), None)] if names else []
        while waiting:
            start, end, result = waiting.pop()
            if end - start == 1:
                ends = stops[start], stops[end]
                result = result or self.compare([ends], False)[0]
                if self._is_followed(result):
                    yield Located(names[start], self.rules.group_of(names[start]), ends, result)
                continue
            half = (weights[start] + weights[end]) / 2
            middle = min(range(start + 1, end), key=lambda at: abs(weights[at] - half))
            parts = (start, middle), (middle, end)
            results = self.compare([(stops[a], stops[b]) for a, b in parts], False)
            for (a, b), part in zip(parts, results, strict=True):
                moved = stops[b] - stops[a]
                found.cleared = found.cleared | moved if self._is_quiet(part) else found.cleared - moved
                if self._is_followed(part) or (b - a > 1 and self.notable.intersection(names[a:b])):
                    waiting.append((a, b, part))

    def _in_order(self, names: Names, present: Names) -> list[str]:
        """One name for each group, its most suspicious, after those of the groups that it needs."""

        def rank(name: str) -> tuple[float, bool, str]:
            return -self.suspicion.get(name, 0), name not in self.loaded, name

        ordered = []
        placed = set(present)
        for name in sorted(names, key=rank):
            needed = self.rules.with_needs([name]) & names
            for each in sorted(needed, key=lambda each: (len(self.rules.with_needs([each])), rank(each))):
                if each not in placed:
                    ordered.append(each)
                    placed |= self.rules.group_of(each)
        return ordered

    def _is_quiet(self, result: CaseResult) -> bool:
        """Whether it is no slower, or at least cannot hold much of the whole."""
        is_small = (result.high or math.inf) <= (self.whole.ratio or 1) ** _SMALL_PART
        return result.verdict in ("same", "faster") or (result.verdict == "inconclusive" and is_small)

    def _is_followed(self, result: CaseResult) -> bool:
        """Whether a part has moved, or is inconclusive and may hold most of the whole."""
        size = change(result.ratio, result.verdict)
        may_hold_most = self.whole.verdict == "slower" and holds_most(result, self.whole)
        return size > 0 or size < _LARGE_GAIN or (result.verdict == "inconclusive" and may_hold_most)

    def _confirmed(self, located: Sequence[Located], top: Names) -> list[Located]:
        """Each is measured afresh with the others put back, or if it is quick there, where it was found."""
        rest = self.rules.without(top, [each.name for each in located])
        confirmed = []
        for each in located:
            for ends in dict.fromkeys([self._adding(each.name, rest), each.ends]):
                if (result := self.compare([ends], True)[0]).verdict == "slower":
                    confirmed.append(Located(each.name, each.group, ends, result))
                    break
        return confirmed

    def _partners(self, culprit: Located, searched: Names) -> list[Located]:
        """The suspects without which the culprit is far less slow, or not at all."""
        alone = self._adding(culprit.name, NOTHING)
        if alone == culprit.ends or holds_most(self.compare([alone], False)[0], culprit.result):
            return []
        if not _is_slower(self.compare([(alone[1], culprit.ends[1])], False)[0]):
            return []
        located = self._located(alone[1], culprit.ends[1], searched, Findings(self.whole))
        slower = [each for each in located if _is_slower(each.result)]
        results = self.compare([each.ends for each in slower], True)
        pairs = zip(slower, results, strict=True)
        return [Located(each.name, each.group, each.ends, r) for each, r in pairs if r.verdict == "slower"]

    def _adding(self, name: str, others: Names) -> Ends:
        """Two mixtures that have the others new, and differ only in the suspect's group."""
        new = self.rules.with_needs({*others, name})
        return self.rules.without(new, [name]), new

    def _rule_out(self, broken: BrokenMixture) -> bool:
        """Adds rules that forbid the mixture, and says whether there were any.

        The last package in a traceback is likeliest to have met another of the wrong age.
        """
        new = broken.mixture.new
        named = [name for name in broken.named if name in self.suspects]
        for name in named:
            unlike = [each for each in named if (each in new) != (name in new)][:1]
            unlike = unlike or [each for each in self.related(name) if (each in new) != (name in new)]
            for each in unlike:
                self.rules.add(*((name, each) if name in new else (each, name)))
            if unlike:
                return True
        # Without a lead, the list is no longer cut at this place.
        ordered = self._in_order(self.suspects, NOTHING)
        last = [each for each in ordered if each in new][-1:]
        following = [each for each in ordered if each not in new][:1]
        if last and following:
            self.rules.add(*last, *following)
        return bool(last and following)


def _is_slower(result: CaseResult) -> bool:
    return (result.ratio or 1) > 1 and result.verdict != "same"
