"""A series' stored values as a history: which comes before which, and what each is anchored to."""

import math
from collections.abc import Container, Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from itertools import chain, islice
from typing import Any

from perfcore.environments.commit_graph import CommitGraph
from perfcore.results.history_files import Entry, HistoryFiles, Slot
from perfcore.results.notes import Notes
from perfcore.results.pairings import Pairing

# Past this, a commit takes over from its anchor: a ratio between unlike code depends on the machine's state.
_FAR = math.log(1.1)


@dataclass
class StoredHistory:
    """The result files of one series, along the repository's commits.

    `changing` has the only commits that can change a value, if those are known.
    """

    files: HistoryFiles
    graph: CommitGraph
    changing: Container[str] | None = None
    _before: dict[str, str | None] = field(default_factory=dict)
    _counted: int = -1

    def entry(self, commit: str, slot: Slot) -> Entry:
        """One that is lacking looks as asv stores those that were not selected."""
        return self.files.entry(commit, slot) or Entry(math.nan)

    def pairing(self, commit: str, slot: Slot) -> Pairing | None:
        return self.entry(commit, slot).pairing

    def can_change(self, commit: str) -> bool:
        return self.changing is None or commit in self.changing

    def between(self, old: str, new: str) -> list[str]:
        """Return the commits after `old` and before `new` that can change a value, the oldest first."""
        return list(filter(self.can_change, self.graph.between(old, new)))

    def stored_under(self, commit: str) -> str:
        """Return the commit whose file has this one's values: itself, or an ancestor with the same code."""
        for each in chain([commit], self.graph.ancestors(commit)):
            if each in self.files:
                return each
            if self.can_change(each):
                break
        return commit

    def earlier(self, commit: str) -> Iterator[str]:
        """Return the commit's ancestors along first parents that have a file, the nearest first."""
        if self._counted != len(self.files):
            self._before, self._counted = {}, len(self.files)
        while True:
            if commit not in self._before:
                stored = (each for each in self.graph.ancestors(commit) if each in self.files)
                self._before[commit] = next(stored, None)
            if not (before := self._before[commit]):
                return
            yield (commit := before)

    def nearest(self, commit: str) -> Iterator[str]:
        """The other commits that have a file: its ancestors, and then the rest by their distance from it."""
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
        """The commit, its anchor, that one's anchor, and so on. The last gives them all their scale."""
        found = [commit]
        while (pairing := self.pairing(found[-1], slot)) and pairing.anchor and pairing.anchor not in found:
            found.append(pairing.anchor)
        return found

    def anchors_for(
        self, commit: str, slot: Slot, outdated: Container[str], is_script: bool = False
    ) -> list[str]:
        """The few commits that it could be paired with, the best first. None is `outdated` or rests on it.

        The best is the anchor of the nearest result, so that a history without a step keeps one anchor,
        and no error adds up. But a script's result that lacks its cores was measured on one thread, and its
        ratio to its anchor may be another on all of them. That result is itself the anchor, or a step would
        show.
        """

        def serves(each: str) -> bool:
            has_value = self.entry(each, slot).number is not None
            return has_value and each not in outdated and commit not in self.chain(each, slot)

        near = list(
            islice((each for each in self.nearest(commit) if serves(each) and self.pairing(each, slot)), 2)
        )
        near = near or list(islice(filter(serves, self.nearest(commit)), 2))
        if not near:
            gone = (each for each in reversed(self.files.commits) if each not in self.graph and serves(each))
            return list(filter(self.graph.still_has, islice(gone, 2)))
        pairing = self.pairing(near[0], slot)
        is_comparable = pairing and (pairing.cores or not is_script)
        if (
            pairing
            and is_comparable
            and pairing.anchor in self.graph
            and abs(math.log(pairing.ratio or 1)) < _FAR
        ):
            near.insert(0, str(pairing.anchor))
        return list(dict.fromkeys(filter(serves, near)))

    def add_checks(self, commit: str, slot: Slot, checks: Mapping[str, Any]) -> None:
        """Store a `check`, a `drift` or both beside the commit's value."""
        with self.files.changing(commit):
            if pairing := self.pairing(commit, slot):
                self.files.write(commit, 0, {slot: Entry.of(replace(pairing, **checks))}, Notes())

    def align(self, slots: Iterable[Slot]) -> None:
        """Puts each value on its anchor's scale, which --redo or another shard may have changed."""
        due: dict[str, dict[Slot, Entry]] = {}
        with self.files.changing(*self.files.commits):
            for slot in slots:
                for commit in self.files.commits:
                    if moved := self._aligned(commit, slot):
                        due.setdefault(commit, {})[slot] = Entry.of(moved)
            for commit, entries in due.items():
                self.files.write(commit, 0, entries, Notes())

    def _aligned(self, commit: str, slot: Slot) -> Pairing | None:
        """Return the commit's pairing on its anchor's scale, or None if that is the stored one."""
        moved = None
        scale = None
        for each in reversed(self.chain(commit, slot)):
            entry = self.entry(each, slot)
            pairing = entry.pairing
            is_off = pairing and pairing.ratio and scale and scale > 0 and scale != pairing.anchor_value
            moved = pairing.scaled_to(scale) if pairing and scale and is_off else None
            scale = moved.value if moved else entry.number
        return moved
