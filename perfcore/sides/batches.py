"""Batches: sides that are prepared together, so that a case is built once for each and not for each pair."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack
from typing import TypeVar

import psutil

from perfcore.environments.store import Store
from perfcore.results.cases import CaseResult
from perfcore.sides.prepared import PreparedSide, prepare
from perfcore.sides.side import ResolvedSide
from perfcore.subjects.subject import CasePairs
from perfcore.support.errors import PerfcoreError
from perfcore.support.progress import bar
from perfcore.timing.plans import CaseRef, PlannedComparison, skip_reason
from perfcore.timing.policy import SamplingPolicy
from perfcore.timing.pool import IMPORT_SECONDS, discover
from perfcore.timing.sampling import measure
from perfcore.worker.protocol import Problem

# With more, the first side and the last would take their turns too far apart.
_MOST_SIDES = 8
# For a framework's interpreter and its fork, with room to spare.
_MEMORY_EACH = 2e9

_Item = TypeVar("_Item")


class SideBatch(ExitStack):
    """Sides that stay prepared until its block ends. Each is installed only once something needs it."""

    def __init__(self, timeout: float = IMPORT_SECONDS) -> None:
        super().__init__()
        self._timeout = timeout
        self._prepared: dict[ResolvedSide, PreparedSide] = {}

    def prepared(self, side: ResolvedSide) -> PreparedSide:
        if side not in self._prepared:
            self._prepared[side] = self.enter_context(prepare(side))
        return self._prepared[side]

    def cases(self, *sides: ResolvedSide) -> list[list[CaseRef]]:
        """All the cases of each side. A script that cannot be imported has one, which carries the problem."""
        scripts = {side: script for side in sides if (script := side.spec.subject.to_discover())}
        asked = {self.prepared(side).launcher: script for side, script in scripts.items()}
        with bar:
            for script in list(asked.values())[:1]:
                bar.show(f"Importing {script.name}")
            found = dict(zip(scripts, discover(asked, self._timeout), strict=True))
        return [
            [CaseRef(scripts[side], answer)]
            if isinstance(answer := found.get(side), Problem)
            else side.spec.subject.cases(side.packages(), side.spec.settings.device, answer)
            for side in sides
        ]

    def chosen(
        self, side: ResolvedSide, patterns: Sequence[str], any_framework: bool = False
    ) -> list[CaseRef]:
        """The cases that the patterns select. Without any, those of a framework that it lacks are left out."""
        (cases,) = self.cases(side)
        if any(case.failed for case in cases):
            return cases
        names = set(side.spec.subject.select([case.name for case in cases], patterns))
        return [
            case for case in cases if case.name in names and (patterns or any_framework or case.has_framework)
        ]

    def compared(
        self, old: ResolvedSide, new: ResolvedSide, patterns: Sequence[str]
    ) -> list[PlannedComparison]:
        """What there is to compare between two sides."""
        olds, news = self.cases(old, new)
        if failed := next((case for case in olds + news if case.failed), None):
            return self.planned(old, new, {failed.name: (olds[0], news[0])})
        pairs = old.spec.subject.pair(new.spec.subject, olds, news, patterns)
        reasons = {skip_reason(*pair) or "" for pair in pairs.values()}
        if all(reasons):
            why = "; ".join(sorted(reasons)) or "neither side has their framework"
            raise PerfcoreError(f"Every case is skipped ({why}). `perfcore list -r SIDE` shows what runs.")
        return self.planned(old, new, pairs)

    def planned(self, old: ResolvedSide, new: ResolvedSide, pairs: CasePairs) -> list[PlannedComparison]:
        return [
            PlannedComparison(name, self.prepared(old).target(first), self.prepared(new).target(second))
            for name, (first, second) in pairs.items()
        ]

    def has_room(self) -> bool:
        """Whether two more sides would fit in memory and in the store's budget."""
        store, used = Store(), {each.environment.python for each in self._prepared.values()}
        sizes = [entry.size for entry in store.contents() if entry.environment.python in used]
        most = min(_MOST_SIDES, psutil.virtual_memory().total / _MEMORY_EACH - 1)
        fits = sum(sizes) + 2 * max(sizes, default=0) <= store.budget
        return not self._prepared or (fits and len(self._prepared) < most)


def measure_in_batches(
    items: Iterable[_Item],
    plan: Callable[[_Item, SideBatch], Sequence[PlannedComparison]],
    policy: SamplingPolicy,
    alone: Callable[[_Item], bool] = lambda item: False,
) -> Iterator[tuple[_Item, list[CaseResult]]]:
    """Yields each item with its results, as soon as they are final.

    `plan` gives an item's comparisons. As many items as fit are measured together. One that is to be `alone`
    comes after them, while their sides are still prepared.
    """
    waiting = deque(items)
    while waiting:
        with SideBatch(policy.timeout) as batch:
            runs: list[dict[_Item, Sequence[PlannedComparison]]] = [{}]
            while waiting and (runs == [{}] or (runs[0] and (alone(waiting[0]) or batch.has_room()))):
                item = waiting.popleft()
                runs += [{}] * alone(item)
                runs[-1 if alone(item) else 0][item] = plan(item, batch)
            for run in runs:
                for results in measure(list(run.values()), policy):
                    for item in [item for item in run if all(results[each].final for each in run[item])]:
                        yield item, [results[each] for each in run.pop(item)]
