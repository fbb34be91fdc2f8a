"""Fills in each commit's benchmark values, by reusing stored values or by measuring.

A value is reused from a commit with the same code. Otherwise the commit is timed against a
reference commit, called its anchor.
"""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import lru_cache
from itertools import islice

from perfcore.analyses.history.changes import can_differ
from perfcore.analyses.history.recording import Outcome, record
from perfcore.analyses.history.series import HistoryCase, Series
from perfcore.analyses.history.sides import CommitPair, CommitSides
from perfcore.analyses.history.stored import StoredHistory
from perfcore.results.cases import CaseResult
from perfcore.results.history_files import Entry
from perfcore.samples.contents import digest
from perfcore.support.progress import detail
from perfcore.timing.policy import SamplingPolicy

# With their anchor, this many commits fit into one batch.
_COMMITS_PER_BATCH = 6
# This many of the nearest results are searched for a value that can be reused.
_REUSE_CANDIDATES = 8

# The cases that still need a value, by commit.
Due = dict[str, list[HistoryCase]]


@dataclass
class SeriesRun:
    """Measures a series of commits in one environment. The time budget in `policy` is per case.

    With `redo`, each commit is measured afresh, instead of keeping its stored result or copying
    another commit's. A stored result for which `is_kept` returns true is never measured again.
    """

    series: Series
    history: StoredHistory
    sides: CommitSides
    policy: SamplingPolicy
    redo: bool = False
    is_kept: Callable[[Entry], bool] = lambda entry: False
    outcomes: dict[tuple[str, HistoryCase], Outcome] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self._failed_anchors: set[tuple[str, HistoryCase]] = set()
        self._outdated: dict[HistoryCase, set[str]] = defaultdict(set)
        self._has_other_code = lru_cache(1000)(self._can_differ)
        # The previous commit, for each commit whose change does not reach a case.
        self._same_as: dict[tuple[str, HistoryCase], str] = {}

    def measure(self, wanted: Mapping[str, Sequence[HistoryCase]]) -> Iterator[list[str]]:
        """Measure the wanted cases, and yield the commits in small groups as they finish, oldest first."""
        commits = self.history.graph.in_order(wanted)
        lacking = {
            commit: [c for c in wanted[commit] if not self._is_current(commit, c)] for commit in commits
        }
        for commit, cases in lacking.items():
            for case in cases:
                self._outdated[case].add(commit)
        due: Due = {}
        for commit in commits:
            if lacking[commit] and not self.history.files.fault_of(commit):
                due |= self._reuse_values({commit: lacking[commit]})
            if due and (len(due) >= _COMMITS_PER_BATCH or commit == commits[-1]):
                self._finish(due)
                yield list(due)
                due = {}

    def _finish(self, due: Due) -> None:
        if self.policy.skips_unreached and not (self.redo or self.policy.plain):
            self._screen(due)
        while due := self._reuse_values(due):
            pairs = list(self._next_pairs(due))
            alone = [pair for pair in pairs if pair.old == pair.new]
            # A history's first value only sets its scale, so one pair is enough.
            policy = replace(self.policy, budget=0, assured_pairs=1) if alone else self.policy
            self.store_pairs(alone or pairs, policy)

    def _screen(self, due: Due) -> None:
        """Find the cases that run none of the code that a commit changed, and record them in `_same_as`.

        These cases can reuse the previous commit's value instead of being measured.
        """
        pairs = []
        for commit, cases in due.items():
            earlier = (
                each
                for each in self.history.graph.ancestors(commit)
                if each in due or each in self.history.files
            )
            if not (before := next(earlier, None)):
                continue
            known = [case for case in cases if case in due.get(before, ()) or self._is_complete(before, case)]
            if self._has_other_code(before, commit):
                pairs += [CommitPair(before, commit, case) for case in known]
            else:
                self._same_as |= {(commit, case): before for case in known}
        self._same_as |= {
            (each.new, each.case): each.old for each in self.sides.unreached(pairs, self.policy)
        }

    def store_pairs(self, pairs: Sequence[CommitPair], policy: SamplingPolicy) -> None:
        """Run each (old commit, new commit) comparison in `pairs`, and store the new commit's result."""
        for results in self.sides.compared(pairs, policy):
            outcomes = [self._outcome(pair, result) for pair, result in results.items()]
            self._store([outcome for outcome in outcomes if outcome])

    def _next_pairs(self, due: Due) -> Iterator[CommitPair]:
        """Yield the pairs of commits to compare in the next batch.

        A commit waits for a later batch if it may need the result of an earlier commit in this batch,
        either to be timed against that commit or to reuse its result.
        """
        planned: dict[HistoryCase, CommitPair] = {}
        for commit, cases in due.items():
            for case in cases:
                anchor = self._anchor(commit, case)
                before = planned.get(case)
                if before and not (case.known and case.known.problem):
                    is_independent = anchor and (self.redo or self._differs(before.new, commit, case))
                    if not is_independent:
                        continue
                planned[case] = CommitPair(anchor or commit, commit, case)
                yield planned[case]

    def _anchor(self, commit: str, case: HistoryCase) -> str | None:
        if case.known and case.known.problem:
            return None
        anchors = self.history.anchors_for(commit, case.slot, self._outdated[case], not case.known)
        return next((each for each in anchors if (each, case) not in self._failed_anchors), None)

    def _outcome(self, pair: CommitPair, result: CaseResult) -> Outcome | None:
        """Convert the result of comparing two commits into an outcome to store for the new commit.

        Return None if the case could not run on the old commit, which served as the reference. That failure
        is remembered, so that the next attempt uses another reference commit.
        """
        anchor = pair.old if pair.old != pair.new else None
        if result.traceback:
            detail(result.traceback)
        if anchor and result.side == "old":
            self._failed_anchors.add((anchor, pair.case))
            return None
        return Outcome(pair.new, pair.case, self._inputs(pair.case), result, anchor)

    def _store(self, outcomes: Sequence[Outcome]) -> None:
        record(self.history, outcomes, self.sides.installed, self.series.words)
        for each in outcomes:
            self.outcomes[each.commit, each.case] = each
            self._outdated[each.case].discard(each.commit)
            if self.redo and self.policy.store and each.status == "measured":
                self.policy.store.mark(self._progress_key(each.commit, each.case))

    def _is_current(self, commit: str, case: HistoryCase) -> bool:
        stored = self.history.files.entry(commit, case.slot)
        if (commit, case) in self.outcomes or (stored and self.is_kept(stored)):
            return True
        store = self.policy.store
        if self.redo and not (store and store.was_marked(self._progress_key(commit, case))):
            return False
        if not self._is_complete(commit, case):
            return False
        # A value with no anchor in the middle of a history, as after a rebase or a merge of folders, is
        # measured again to join it to the earlier values.
        entry = self.history.entry(commit, case.slot)
        if entry.number is None or (entry.pairing and entry.pairing.anchor):
            return True
        before = (each for each in self.history.earlier(commit) if self.history.entry(each, case.slot).number)
        paired = next((each for each in before if self.history.pairing(each, case.slot)), None)
        return not paired or commit in self.history.chain(paired, case.slot)

    def _is_complete(self, commit: str, case: HistoryCase) -> bool:
        """Return whether a commit's stored result for a case is complete and up to date.

        The result may be a value or a skip. It must have been recorded with the current settings and
        benchmark version. Any extra values that the case reports (`case.figures`) must be stored too.
        """
        pairing = self.history.pairing(commit, case.slot)
        has_figures = all(self.history.files.entry(commit, slot) for slot in case.figures)
        return bool(pairing and pairing.inputs == self._inputs(case) and has_figures)

    def _reuse_values(self, due: Due) -> Due:
        """Store the values that can be copied from other commits, and return what is left to measure.

        `due` and the result both map a commit to the cases that need a value at that commit.
        """
        left: Due = {}
        for commit, cases in due.items():
            open_cases = [case for case in cases if commit in self._outdated[case]]
            sources = {} if self.redo else {case: self._reusable_from(commit, case) for case in open_cases}
            reused = [
                Outcome(commit, case, self._inputs(case), source=source)
                for case, source in sources.items()
                if source
            ]
            self._store(reused)
            if rest := [case for case in open_cases if not sources.get(case)]:
                left[commit] = rest
        return left

    def _reusable_from(self, commit: str, case: HistoryCase) -> str | None:
        """Return a measured commit whose value `commit` can reuse, or None.

        The two commits must differ in nothing that the case uses.
        """
        for other in islice(self.history.nearest(commit), _REUSE_CANDIDATES):
            if not self._is_complete(other, case) or commit in self.history.chain(other, case.slot):
                continue
            if not self._differs(other, commit, case):
                return other
        return None

    def _differs(self, old: str, new: str, case: HistoryCase) -> bool:
        while self._has_other_code(old, new):
            if (new, case) not in self._same_as:
                return True
            new = self._same_as[new, case]
        return False

    def _can_differ(self, old: str, new: str) -> bool:
        return can_differ(self.history.graph.files(old), self.history.graph.files(new), self.series.is_source)

    def _inputs(self, case: HistoryCase) -> str:
        return digest((self.series.inputs, case.slot.version, case.known and case.known.skipped))[:8]

    def _progress_key(self, commit: str, case: HistoryCase) -> object:
        return self.series.header.name, commit, case.slot.key
