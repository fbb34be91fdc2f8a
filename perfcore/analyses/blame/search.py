"""The search for the suspects that make a case slower.

A suspect is one difference between the two sides, such as a package's version. A mixture is an environment
that takes some suspects from the new side and the rest from the old. A culprit is a suspect that is confirmed
to cause a slowdown.

The suspects are sorted with the most suspicious first, but each after the suspects that it requires. Every
prefix of that list is then a valid mixture, so the list can be bisected like a range of versions. Each
culprit that is found is reverted, and the search repeats for as long as the rest is still slower.
"""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import accumulate

from perfcore.analyses.blame.comparisons import BrokenMixture, holds_most
from perfcore.results.cases import CaseResult
from perfcore.stats.implications import Implications, Names
from perfcore.stats.search import change

# Two mixtures, each given as the set of suspects that are at their new versions.
Ends = tuple[Names, Names]
# Measures pairs of mixtures: roughly, or with True precisely enough to confirm. Raises BrokenMixture.
Compare = Callable[[Sequence[Ends], bool], Sequence[CaseResult]]

NOTHING: Names = frozenset()
_MOST_BROKEN = 12
# An inconclusive group is cleared if it can be at most this fraction of the slowdown, on a log scale.
_SMALL_PART = 0.25
# A speed-up of at least this size is followed, since it may hide a slowdown.
_LARGE_GAIN = -math.log(1.1)


@dataclass(frozen=True)
class Located:
    """A difference between the sides, such as a package upgrade, that changes a case's speed.

    `result` compares the two environments in `ends`: one without the difference and one with it.
    `group` holds the differences that can only be applied or reverted together with this one.
    """

    name: str
    group: Names
    ends: Ends
    result: CaseResult


@dataclass
class Findings:
    """The results of a search for the packages that cause a slowdown, which are called `culprits`.

    `partners` maps each culprit to the packages that must also be upgraded for its slowdown to appear.
    `remainder` compares the old side with a copy of the new side in which the culprits are reverted.
    """

    remainder: CaseResult
    culprits: list[Located] = field(default_factory=list)
    partners: dict[str, list[Located]] = field(default_factory=dict)
    speed_ups: dict[str, Located] = field(default_factory=dict)
    cleared: Names = NOTHING
    gave_up: str | None = None


@dataclass
class CulpritSearch:
    """A search for the causes of one case's slowdown among `suspects`, such as upgraded packages.

    - `loaded` holds the suspects that the case loads.
    - `whole` is the result of comparing the old side with the new, with every suspect changed.
    - `suspicion` scores each suspect by how likely it is to be a cause.
    - `notable` holds the suspects to measure individually, even if changing them together with
      others made no difference to the speed.
    - `related` returns the suspects that require a given suspect or are required by it.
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
        """Run the search, and return its findings.

        If some mix of old and new packages fails to run, add a rule that forbids that mix and start again.
        """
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
                # A package can matter without being imported, as a native library does.
                searched = self.suspects
            if found.remainder.verdict != "slower":
                break
        guilty = {name for each in found.culprits for name in each.group}
        for culprit in found.culprits:
            found.partners[culprit.name] = [
                p for p in self._partners(culprit, searched) if p.name not in guilty
            ]
        guilty |= {name for each in found.partners.values() for partner in each for name in partner.group}
        if self._is_harmless(found.remainder):
            found.cleared |= top
        found.cleared -= guilty

    def _located(self, bottom: Names, top: Names, searched: Names, found: Findings) -> Iterator[Located]:
        """Bisect the package upgrades between two environments, and yield those that change the time.

        `bottom` names the packages that are already upgraded in the first environment, and `top` those
        in the second. Only the packages in `searched` are examined. Those that cause no slowdown are
        added to `found.cleared`.
        """
        names = self._in_order((top - bottom) & searched, bottom)
        stops = [bottom, *(self.rules.with_needs({*bottom, *names[: at + 1]}) for at in range(len(names)))]
        guilt = [max(self.suspicion.get(name, 0), 0) if name in self.notable else 0 for name in names]
        # Half of the weight follows the profile and half is uniform. A misleading profile then costs only
        # about one extra bisection step.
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
                if self._is_harmless(part):
                    found.cleared |= moved
                else:
                    found.cleared -= moved
                if self._is_followed(part) or (b - a > 1 and self.notable.intersection(names[a:b])):
                    waiting.append((a, b, part))

    def _in_order(self, names: Names, present: Names) -> list[str]:
        """Sort the packages in `names` for bisection, with the most likely cause of the slowdown first.

        A package always comes after the packages that it requires. Packages that must change version together
        are represented by one name. The packages in `present` are already upgraded, and are left out.
        """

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

    def _is_harmless(self, result: CaseResult) -> bool:
        """Return whether `result` shows no slowdown, or at most a small part of the one being traced."""
        is_small = (result.high or math.inf) <= (self.whole.ratio or 1) ** _SMALL_PART
        return result.verdict in ("same", "faster") or (result.verdict == "inconclusive" and is_small)

    def _is_followed(self, result: CaseResult) -> bool:
        """Return whether to keep bisecting the group of package upgrades that `result` measured.

        A group is bisected if it caused a slowdown or a large speedup. It is also bisected if `result`
        is inconclusive and the group could still account for most of the overall slowdown.
        """
        size = change(result.ratio, result.verdict)
        may_hold_most = self.whole.verdict == "slower" and holds_most(result, self.whole)
        return size > 0 or size < _LARGE_GAIN or (result.verdict == "inconclusive" and may_hold_most)

    def _confirmed(self, located: Sequence[Located], top: Names) -> list[Located]:
        """Measure again each package upgrade that bisection found, and return those that are slower.

        The test starts from the environment in which the packages in `top` are upgraded, and reverts
        all the `located` upgrades there. Each of them is then applied alone. If one shows no slowdown
        that way, it gets a second test, in the two environments where bisection first found it.
        """
        rest = self.rules.without(top, [each.name for each in located])
        confirmed = []
        for each in located:
            for ends in dict.fromkeys([self._adding(each.name, rest), each.ends]):
                if (result := self.compare([ends], True)[0]).verdict == "slower":
                    confirmed.append(Located(each.name, each.group, ends, result))
                    break
        return confirmed

    def _partners(self, culprit: Located, searched: Names) -> list[Located]:
        """Return the packages that must also be upgraded for the `culprit` package to cause its slowdown.

        The list is empty if upgrading the culprit alone causes most of that slowdown.
        """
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
        """Return two mixtures of old and new packages: one before `name` is upgraded, and one after.

        The packages in `others` are upgraded in both mixtures. However, a package whose new version
        requires the new `name` is upgraded only in the second.
        """
        new = self.rules.with_needs({*others, name})
        return self.rules.without(new, [name]), new

    def _rule_out(self, broken: BrokenMixture) -> bool:
        """Add dependency rules that forbid a broken mixture of packages, and return whether any were added.

        The rules are guessed from the error. The last package in the traceback is tried first, since it is
        the most likely to have met an incompatible version of another package.
        """
        new = broken.mixture.new
        named = [name for name in broken.named if name in self.suspects]
        for name in named:
            mismatched = [each for each in named if (each in new) != (name in new)][:1]
            mismatched = mismatched or [each for each in self.related(name) if (each in new) != (name in new)]
            for each in mismatched:
                if name in new:
                    self.rules.add(name, each)
                else:
                    self.rules.add(each, name)
            if mismatched:
                return True
        # The error names no usable suspect, so only forbid splitting the list at this position.
        ordered = self._in_order(self.suspects, NOTHING)
        last = [each for each in ordered if each in new][-1:]
        following = [each for each in ordered if each not in new][:1]
        if last and following:
            self.rules.add(*last, *following)
        return bool(last and following)


def _is_slower(result: CaseResult) -> bool:
    return (result.ratio or 1) > 1 and result.verdict != "same"
