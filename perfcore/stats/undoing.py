"""The search for the few changes whose undoing wins a slowdown back.

The search for packages halves a list of mixtures that leads from the old side to the new. Functions have no
such list, because a package with all of them undone seldom runs. So this one starts from the new side, and
undoes the likeliest suspects first, in groups that double in size.
"""

from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import dataclass
from typing import Generic, TypeVar

Suspect = TypeVar("Suspect", bound=Hashable)

# Parts of the slowdown: what a group must win back to be followed, and what is enough in all.
_FOLLOWED = 0.2
_ENOUGH = 0.8
# A suspect is needed in its group if that wins less than this part as much without it.
_NEARLY_AS_MUCH = 0.7
_AT_ONCE = 2


@dataclass
class UndoingSearch(Generic[Suspect]):
    """`wins` gives, for some groups, the part of the slowdown that undoing each wins back.

    That is None if it does not run. `related` gives the suspects that one may need to run. The search ends
    early unless it `may_go_on`.
    """

    wins: Callable[[Sequence[tuple[Suspect, ...]]], Sequence[float | None]]
    related: Callable[[Suspect], Sequence[Suspect]]
    may_go_on: Callable[[], bool] = lambda: True

    def run(self, likely: Sequence[Suspect], others: Sequence[Suspect] = ()) -> list[tuple[Suspect, ...]]:
        """Return groups that each win time back, and whose suspects need each other."""
        found: dict[tuple[Suspect, ...], float] = {}
        # Some win only together, so the likely ones are also tried all at once.
        waiting = [*_doubling(likely), *([tuple(likely)] if likely[1:] else []), *_doubling(others)]
        tried: set[tuple[Suspect, ...]] = set()
        while waiting and sum(found.values()) < _ENOUGH and self.may_go_on():
            guilty = {each for group in found for each in group}
            size = _AT_ONCE if tried else 1
            groups = [tuple(each for each in group if each not in guilty) for group in waiting[:size]]
            groups = [group for group in dict.fromkeys(groups) if group and group not in tried]
            del waiting[:size]
            tried.update(groups)
            for group, share in zip(groups, self.wins(groups), strict=True):
                if any(each in group for other in found for each in other):
                    waiting.append(group)
                elif share is None:
                    waiting[:0] = self._after_failing(group)
                elif share >= _FOLLOWED:
                    found |= self._narrowed(group, share)
        return list(found)

    def _after_failing(self, group: tuple[Suspect, ...]) -> list[tuple[Suspect, ...]]:
        if group[1:]:
            return _halves(group)
        related = self.related(group[0])
        return [(*group, *related)] if related else []

    def _narrowed(self, group: tuple[Suspect, ...], share: float) -> dict[tuple[Suspect, ...], float]:
        if len(group) == 1 or not self.may_go_on():
            return {group: share}
        halves = _halves(group)
        found: dict[tuple[Suspect, ...], float] = {}
        for half, part in zip(halves, self.wins(halves), strict=True):
            if part is not None and part >= _FOLLOWED:
                found |= self._narrowed(half, part)
        return found or {self._without_bystanders(group, share): share}

    def _without_bystanders(self, group: tuple[Suspect, ...], share: float) -> tuple[Suspect, ...]:
        for suspect in reversed(group):
            rest = tuple(each for each in group if each != suspect)
            if rest and self.may_go_on() and (self.wins([rest])[0] or 0) >= _NEARLY_AS_MUCH * share:
                group = rest
        return group


def _doubling(suspects: Sequence[Suspect]) -> Iterator[tuple[Suspect, ...]]:
    start = 0
    while start < len(suspects):
        yield tuple(suspects[start : 2 * start + 1])
        start = 2 * start + 1


def _halves(group: tuple[Suspect, ...]) -> list[tuple[Suspect, ...]]:
    return [group[: len(group) // 2], group[len(group) // 2 :]]
