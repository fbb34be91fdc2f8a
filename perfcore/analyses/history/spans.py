"""Finding changes in a case's stored values, and choosing which commits to measure next."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

from perfcore.analyses.history.series import HistoryCase, Series
from perfcore.analyses.history.stored import StoredHistory
from perfcore.results.pairings import Check
from perfcore.stats.ancestry import Commit
from perfcore.stats.search import Search, SearchState, Span

# Two values differ if they are further apart than this share of their combined margins.
# That is about two standard errors.
_NOISE_SHARE = 1 / 3


@dataclass(frozen=True)
class ValueSpan:
    """A case's stored values at two commits.

    `check` is the result of timing the two commits directly against each other, if that was done.
    `is_drift` means that the value changed gradually between them, and not at any one commit.
    """

    series: str
    case: HistoryCase
    old: str
    new: str
    old_value: float
    new_value: float
    check: Check | None
    is_drift: bool = False


@dataclass(frozen=True)
class _ValueSearch(Search[Commit]):
    """A search for sudden changes ("steps") in a case's stored values across commits.

    `points` are the commits measured so far. To locate a step between two of them, the search
    proposes a commit in between to measure.
    """

    middle_of: Callable[[Commit, Commit], Commit | None]
    ends_of_drifts: Sequence[Commit]

    def stops(self) -> list[Commit]:
        return list(self.points)

    def _split(self, old: Commit, new: Commit) -> Commit | None:
        return self.middle_of(old, new)

    def _may_merge(self, old: Commit, new: Commit) -> bool:
        return old not in self.ends_of_drifts


class CaseHistory:
    """One case's stored values across commits, and a search in them for changes in speed.

    When bisecting a change, the search does not propose a commit for which `was_tried` is true.
    """

    def __init__(
        self,
        series: Series,
        history: StoredHistory,
        case: HistoryCase,
        threshold: float,
        was_tried: Callable[[str], bool] = lambda commit: True,
    ) -> None:
        self._name = series.header.name
        self._history = history
        self._case = case
        self._threshold = threshold
        self._was_tried = was_tried
        entries = {
            each: history.entry(each, case.slot) for each in history.graph.in_order(history.files.commits)
        }
        self._pairings = {commit: entry.pairing for commit, entry in entries.items() if entry.pairing}
        anchors = {each.anchor for each in self._pairings.values()}
        self._values = {
            commit: entry.number
            for commit, entry in entries.items()
            if entry.number is not None and (entry.pairing or commit in anchors)
        }
        self._states = list(map(self._searched, self._lines()))

    def spans(self) -> Iterator[ValueSpan]:
        """Yield the pairs of commits between which the case's stored result, such as its time, changes.

        A pair is left out if timing its two commits directly against each other showed no change.
        """
        for state in self._states:
            yield from map(self._span, state.located + state.narrowing)
            yield from (self._span(span, is_drift=True) for span in state.diffuse)

    def unmeasured(self) -> list[str]:
        """Return the commits to measure next, to find out at which commit the case's value changed."""
        ends = (end.hash for state in self._states for span in state.due for end in span)
        return list(dict.fromkeys(end for end in ends if end not in self._values))

    def _lines(self) -> Iterator[list[str]]:
        """Yield the measured commits as one list per branch, following first parents, oldest first.

        A side branch's list starts with the measured commit from which it forked.
        """
        seen = set()
        for tip in reversed(self._values):
            if tip in seen:
                continue
            line = [tip]
            for commit in filter(self._values.__contains__, self._history.earlier(tip)):
                line.append(commit)
                if commit in seen:
                    break
            seen.update(line)
            yield line[::-1]

    def _searched(self, line: list[str]) -> SearchState[Commit]:
        """Search the case's stored results for changes in speed along `line`, the commits of one branch.

        Nothing is measured. The returned state says which further comparisons the search needs.
        """
        points = list(map(self._history.graph.point, line))
        drifts = [each for each in points if (found := self._drift_at(each.hash)) and found.is_step]
        known: dict[Span[Commit], float] = {}
        search = _ValueSearch(points, known, (), lambda *_: ["the series'"], "all", self._middle, drifts)
        while True:
            state = search.state()
            readable = [span for span in state.due if all(end.hash in self._values for end in span)]
            if not readable:
                return state
            known.update({span: self._change(span) for span in readable})

    def _middle(self, old: Commit, new: Commit) -> Commit | None:
        check = self._span((old, new)).check
        if not (check and check.is_step):
            return None
        untried = [each for each in self._history.between(old.hash, new.hash) if not self._was_tried(each)]
        return self._history.graph.point(untried[len(untried) // 2]) if untried else None

    def _drift_at(self, commit: str) -> Check | None:
        return self._pairings[commit].drift if commit in self._pairings else None

    def _span(self, span: Span[Commit], is_drift: bool = False) -> ValueSpan:
        old = span[0].hash
        new = span[1].hash
        pairing = self._pairings.get(new)
        checks = [pairing.check, pairing.drift] if pairing else []
        check = next((each for each in checks if each and each.since == old), None)
        return ValueSpan(
            self._name, self._case, old, new, self._values[old], self._values[new], check, is_drift
        )

    def _change(self, span: Span[Commit]) -> float:
        """Return 1 if the case's speed may differ between the two commits of `span`, and 0 if not.

        A commit's stored value comes from timing it against an earlier reference commit, which may
        have a reference of its own. If the two commits' chains of references end at different commits,
        their values are not comparable, so the speed may differ.
        """
        found = self._span(span)
        if found.check:
            return float(found.check.verdict != "same")
        if found.new not in self._pairings:
            return 0
        margins = (self._pairings[end].margin for end in (found.old, found.new) if end in self._pairings)
        least = max(self._threshold, _NOISE_SHARE * math.hypot(*margins))
        smaller = min(abs(found.new_value), abs(found.old_value))
        moved = abs(found.new_value - found.old_value) > least * smaller
        scales = {self._history.chain(end, self._case.slot)[-1] for end in (found.old, found.new)}
        return float(moved or len(scales) > 1)
