"""The search for the few changed functions that cause a slowdown, by reverting them to their old code.

The search starts from the new code, and reverts the likeliest suspects first, in groups that double in size.
Bisection is not used, because it would revert many functions at once, and a package seldom still runs after
that.
"""

from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import dataclass
from typing import Generic, TypeVar

Suspect = TypeVar("Suspect", bound=Hashable)

# A group is narrowed down if reverting it recovers this fraction of the slowdown.
_SHARE_TO_FOLLOW = 0.2
# The search ends once the groups found recover this fraction together.
_SHARE_TO_STOP = 0.8
# A suspect is dropped from a group if the rest still recover this fraction of what the group does.
_SHARE_TO_KEEP = 0.7
_GROUPS_AT_ONCE = 2


@dataclass
class UndoingSearch(Generic[Suspect]):
    """A search for the code changes that cause a slowdown, by reverting groups of suspected changes.

    - `wins` takes a list of groups. For each group, it returns the fraction of the slowdown that disappears
      when the group is reverted, or None if the code then fails to run.
    - `related` takes a suspect, and returns the other suspects that may have to be reverted with it.
    - `may_go_on` returns False to end the search early.
    """

    wins: Callable[[Sequence[tuple[Suspect, ...]]], Sequence[float | None]]
    related: Callable[[Suspect], Sequence[Suspect]]
    may_go_on: Callable[[], bool] = lambda: True

    def run(self, likely: Sequence[Suspect], others: Sequence[Suspect] = ()) -> list[tuple[Suspect, ...]]:
        """Return the groups of code changes that reduce the slowdown when they are reverted.

        The changes in `likely` are tried before the `others`. A change is dropped from its group if
        reverting only the rest of the group works about as well.
        """
        found: dict[tuple[Suspect, ...], float] = {}
        waiting = list(_doubling(likely))
        # Some suspects recover time only together, so the likely ones are also tried all at once.
        if len(likely) > 1:
            waiting.append(tuple(likely))
        waiting += _doubling(others)
        tried: set[tuple[Suspect, ...]] = set()
        while waiting and sum(found.values()) < _SHARE_TO_STOP and self.may_go_on():
            identified = {each for group in found for each in group}
            size = _GROUPS_AT_ONCE if tried else 1
            groups = [tuple(each for each in group if each not in identified) for group in waiting[:size]]
            groups = [group for group in dict.fromkeys(groups) if group and group not in tried]
            del waiting[:size]
            tried.update(groups)
            for group, share in zip(groups, self.wins(groups), strict=True):
                if any(each in group for other in found for each in other):
                    waiting.append(group)
                elif share is None:
                    waiting[:0] = self._after_failing(group)
                elif share >= _SHARE_TO_FOLLOW:
                    found |= self._narrowed(group, share)
        return list(found)

    def _after_failing(self, group: tuple[Suspect, ...]) -> list[tuple[Suspect, ...]]:
        """Return the groups of changes to try next when the code fails to run with `group` reverted."""
        if len(group) > 1:
            return _halves(group)
        related = self.related(group[0])
        return [(*group, *related)] if related else []

    def _narrowed(self, group: tuple[Suspect, ...], share: float) -> dict[tuple[Suspect, ...], float]:
        if len(group) == 1 or not self.may_go_on():
            return {group: share}
        halves = _halves(group)
        found: dict[tuple[Suspect, ...], float] = {}
        for half, part in zip(halves, self.wins(halves), strict=True):
            if part is not None and part >= _SHARE_TO_FOLLOW:
                found |= self._narrowed(half, part)
        return found or {self._without_needless(group, share): share}

    def _without_needless(self, group: tuple[Suspect, ...], share: float) -> tuple[Suspect, ...]:
        for suspect in reversed(group):
            rest = tuple(each for each in group if each != suspect)
            if rest and self.may_go_on() and (self.wins([rest])[0] or 0) >= _SHARE_TO_KEEP * share:
                group = rest
        return group


def _doubling(suspects: Sequence[Suspect]) -> Iterator[tuple[Suspect, ...]]:
    """Yield consecutive groups of 1, 2, 4, ... suspects."""
    start = 0
    while start < len(suspects):
        yield tuple(suspects[start : 2 * start + 1])
        start = 2 * start + 1


def _halves(group: tuple[Suspect, ...]) -> list[tuple[Suspect, ...]]:
    return [group[: len(group) // 2], group[len(group) // 2 :]]
