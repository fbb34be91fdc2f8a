"""Rules for which packages must be upgraded together, such as "upgrading A requires B"."""

from collections import defaultdict
from collections.abc import Iterable, Mapping

Names = frozenset[str]


class Implications:
    """A set of rules of the form "if A is upgraded, B must be upgraded too"."""

    def __init__(self, rules: Iterable[tuple[str, str]] = ()) -> None:
        self._needs: dict[str, set[str]] = defaultdict(set)
        self._needed_by: dict[str, set[str]] = defaultdict(set)
        for rule in rules:
            self.add(*rule)

    def add(self, name: str, needed: str) -> None:
        self._needs[name].add(needed)
        self._needed_by[needed].add(name)

    def with_needs(self, names: Iterable[str]) -> Names:
        """Return the packages in `names`, plus every package that must be upgraded with them."""
        return _reached(names, self._needs)

    def without(self, new: Names, names: Iterable[str]) -> Names:
        """Return the packages that can stay upgraded when those in `names` are rolled back.

        `new` is the set of packages that are currently upgraded.
        """
        return new - _reached(names, self._needed_by)

    def group_of(self, name: str) -> Names:
        """Return `name`, plus every name that can only be upgraded or rolled back together with it."""
        return _reached([name], self._needs) & _reached([name], self._needed_by)


def _reached(names: Iterable[str], edges: Mapping[str, set[str]]) -> Names:
    waiting = list(names)
    found = set(waiting)
    while waiting:
        further = edges.get(waiting.pop(), set()) - found
        found |= further
        waiting += further
    return frozenset(found)
