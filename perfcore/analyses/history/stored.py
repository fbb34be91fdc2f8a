"""The stored values of one environment's history, in the order of the commit graph.

Each value was measured relative to a reference commit, called its anchor. This module also chooses anchors.
"""

import math
from collections.abc import Container, Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from itertools import chain, islice
from typing import Any

from perfcore.environments.commit_graph import CommitGraph
from perfcore.results.history_files import Entry, HistoryFiles, Slot, nearest_with_results
from perfcore.results.notes import Notes
from perfcore.results.pairings import Pairing

# A commit that differs this much from its anchor becomes the anchor for later commits, since a ratio between
# dissimilar code depends on the machine's state.
_MAX_LOG_RATIO_TO_ANCHOR = math.log(1.1)


@dataclass
class StoredHistory:
    """The result files of one environment, together with the repository's commit graph.

    `changing` holds the commits that can affect a measured value. If it is None, any commit can.
    """

    files: HistoryFiles
    graph: CommitGraph
    changing: Container[str] | None = None
    _before: dict[str, str | None] = field(default_factory=dict)
    _files_when_cached: int = -1

    def entry(self, commit: str, slot: Slot) -> Entry:
        """Return a commit's stored result for one case, or a NaN entry if there is none.

        `slot` identifies the case in the commit's result file. asv itself stores NaN for a case that
        it did not run, so callers can treat both alike.
        """
        return self.files.entry(commit, slot) or Entry(math.nan)

    def pairing(self, commit: str, slot: Slot) -> Pairing | None:
        return self.entry(commit, slot).pairing

    def can_change(self, commit: str) -> bool:
        return self.changing is None or commit in self.changing

    def between(self, old: str, new: str) -> list[str]:
        """Return the commits strictly between `old` and `new` that may affect results, oldest first."""
        return list(filter(self.can_change, self.graph.between(old, new)))

    def stored_under(self, commit: str) -> str:
        """Return the commit whose result file holds the values for `commit`.

        The answer is `commit` itself, or an ancestor with the same code.
        """
        ancestry = chain([commit], self.graph.ancestors(commit))
        return nearest_with_results(ancestry, self.files.__contains__, self.can_change) or commit

    def earlier(self, commit: str) -> Iterator[str]:
        """Yield the commit's first-parent ancestors that have a result file, the nearest first."""
        if self._files_when_cached != len(self.files):
            self._before = {}
            self._files_when_cached = len(self.files)
        while True:
            if commit not in self._before:
                stored = (each for each in self.graph.ancestors(commit) if each in self.files)
                self._before[commit] = next(stored, None)
            if not (before := self._before[commit]):
                return
            yield before
            commit = before

    def nearest(self, commit: str) -> Iterator[str]:
        """Yield the other commits that have a result file, starting with the ancestors of `commit`.

        The remaining commits follow, those closest to `commit` in the history first.
        """
        seen = {commit}
        for each in self.earlier(commit):
            seen.add(each)
            yield each
        order = self.graph.order
        others = (each for each in self.files.commits if each not in seen)
        yield from sorted(
            filter(order.__contains__, others), key=lambda each: abs(order[each] - order[commit])
        )

    def chain(self, commit: str, slot: Slot) -> list[str]:
        """Return the commit, its anchor, that anchor's anchor, and so on.

        A commit's anchor is the commit that it was measured against. All their values are derived, through
        measured ratios, from the value of the last commit in the list.
        """
        found = [commit]
        while (pairing := self.pairing(found[-1], slot)) and pairing.anchor and pairing.anchor not in found:
            found.append(pairing.anchor)
        return found

    def anchors_for(
        self, commit: str, slot: Slot, outdated: Container[str], is_script: bool = False
    ) -> list[str]:
        """Return a few reference commits ("anchors") to time `commit` against, the best first.

        `slot` identifies the benchmark. An anchor must have a stored result for it that was not derived
        from the result of `commit`, and must not be in `outdated`.

        The first choice is normally the anchor that the nearest measured commit was timed against.
        Commits of similar speed thus share one anchor, and errors do not add up from commit to commit.
        """

        def can_be_anchor(each: str) -> bool:
            has_value = self.entry(each, slot).number is not None
            return has_value and each not in outdated and commit not in self.chain(each, slot)

        paired = (each for each in self.nearest(commit) if can_be_anchor(each) and self.pairing(each, slot))
        near = list(islice(paired, 2)) or list(islice(filter(can_be_anchor, self.nearest(commit)), 2))
        if not near:
            # The last resort is a commit that is no longer on a branch, as after a rebase.
            gone = (each for each in reversed(self.files.commits) if each not in self.graph)
            return list(filter(self.graph.still_has, islice(filter(can_be_anchor, gone), 2)))
        pairing = self.pairing(near[0], slot)
        # A script's result with no recorded number of cores was measured on one thread, but the new
        # measurement uses all cores. That difference could appear as a change in speed, so the nearest commit
        # itself is then the best anchor.
        is_comparable = pairing and (pairing.cores or not is_script)
        if (
            pairing
            and is_comparable
            and pairing.anchor in self.graph
            and abs(math.log(pairing.ratio or 1)) < _MAX_LOG_RATIO_TO_ANCHOR
        ):
            near.insert(0, str(pairing.anchor))
        return list(dict.fromkeys(filter(can_be_anchor, near)))

    def add_checks(self, commit: str, slot: Slot, checks: Mapping[str, Any]) -> None:
        """Add the results of comparisons with earlier commits to one benchmark's record at `commit`.

        `slot` identifies the benchmark. In `checks`, the key "check" holds a comparison with the
        previous commit, and "drift" holds one with a much earlier commit.
        """
        with self.files.changing(commit):
            if pairing := self.pairing(commit, slot):
                self.files.write(commit, 0, {slot: Entry.of(replace(pairing, **checks))}, Notes())

    def align(self, slots: Iterable[Slot]) -> None:
        """Recompute each stored value as its measured ratio times the current value of its anchor.

        A commit's anchor is the commit that it was timed against. The anchor's value may have changed
        since then, if --redo or a parallel job of the same run measured the anchor again.
        """
        due: dict[str, dict[Slot, Entry]] = {}
        with self.files.changing(*self.files.commits):
            for slot in slots:
                for commit in self.files.commits:
                    if moved := self._aligned(commit, slot):
                        due.setdefault(commit, {})[slot] = Entry.of(moved)
            for commit, entries in due.items():
                self.files.write(commit, 0, entries, Notes())

    def _aligned(self, commit: str, slot: Slot) -> Pairing | None:
        """Return a commit's stored record with its value recomputed, or None if the value is up to date.

        The value was computed as `ratio * value of a reference commit`, where the ratio comes from
        timing the two commits together. It is out of date if the reference commit's value has changed.
        """
        moved = None
        scale = None
        for each in reversed(self.chain(commit, slot)):
            entry = self.entry(each, slot)
            pairing = entry.pairing
            is_off = pairing and pairing.ratio and scale and scale > 0 and scale != pairing.anchor_value
            moved = pairing.scaled_to(scale) if pairing and scale and is_off else None
            scale = moved.value if moved else entry.number
        return moved
