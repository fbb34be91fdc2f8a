"""Keeping several sides installed at once, so that their comparisons can be measured together.

A case is then set up once for each side, instead of once for each comparison that uses the side.
"""

from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack
from functools import partial
from typing import Any, TypeVar

import psutil

from perfcore.environments.store import Store
from perfcore.sides.changes import changes_between
from perfcore.sides.prepared import PreparedSide, prepare
from perfcore.sides.protection import written_files_message, written_in
from perfcore.sides.side import ResolvedSide
from perfcore.subjects.subject import CasePairs
from perfcore.support import containers
from perfcore.support.errors import PerfcoreError
from perfcore.support.progress import say
from perfcore.timing.plans import CaseRef, Changes, PlannedComparison, skip_reason
from perfcore.timing.policy import SamplingPolicy
from perfcore.timing.pool import IMPORT_SECONDS, WorkerPool
from perfcore.timing.sampling import Results
from perfcore.timing.screening import measure_reached
from perfcore.worker.protocol import Discovered, Problem

# With more sides in a batch, the first side and the last would take their turns too far apart.
_MOST_SIDES = 8
# The bytes of memory per side: a framework's interpreter and its fork, with room to spare.
_MEMORY_EACH = 2e9

Planned = list[PlannedComparison]
# The written files that have already been reported to the user.
_reported_files: set[str] = set()
_Item = TypeVar("_Item")


class SideBatch(ExitStack):
    """A context manager that installs sides on first use and keeps them prepared until it exits.

    `pool` keeps the worker processes that listed the cases, so that the same processes can be used for
    measuring.
    """

    def __init__(self, timeout: float = IMPORT_SECONDS, plain: bool = False) -> None:
        super().__init__()
        self._timeout = timeout
        self._plain = plain
        self.pool = WorkerPool()
        self._prepared: dict[ResolvedSide, PreparedSide] = {}
        self._found: dict[ResolvedSide, Discovered | Problem] = {}
        self._by_name: dict[ResolvedSide, dict[str, CaseRef]] = {}
        self._changes: dict[tuple[ResolvedSide, ResolvedSide], Changes | None] = {}

    def __exit__(self, *error: Any) -> None:
        # The workers go first, since they use the sides' folders.
        self.callback(self._report_written_files)
        self.callback(self.pool.close)
        super().__exit__(*error)

    def written(self) -> set[str]:
        """Return the files that the benchmarks have written so far in their copies of the user's folders.

        This context manager normally reports such files on exit, but it omits those returned here.
        """
        written = {path for side in self._prepared.values() for path in written_in(side.scratch)}
        _reported_files.update(written)
        return written

    def _report_written_files(self) -> None:
        reported_before = set(_reported_files)
        if unreported := self.written() - reported_before:
            say(written_files_message(unreported))

    def prepared(self, side: ResolvedSide) -> PreparedSide:
        if side not in self._prepared:
            self._prepared[side] = self.enter_context(prepare(side))
        return self._prepared[side]

    def cases(self, *sides: ResolvedSide) -> list[list[CaseRef]]:
        """Return all the cases of each side.

        A script that cannot be imported yields a single case, which carries the error.
        """
        unknown = (side for side in sides if side not in self._found)
        scripts = {side: script for side in unknown if (script := side.spec.subject.to_discover())}
        launchers = {self.prepared(side).launcher: script for side, script in scripts.items()}
        self._found |= zip(scripts, self.pool.discover(launchers, self._timeout, self._plain), strict=True)
        return list(map(self._cases_of, sides))

    def cases_by_name(self, side: ResolvedSide) -> dict[str, CaseRef]:
        if side not in self._by_name:
            self._by_name[side] = {case.name: case for case in self.cases(side)[0]}
        return self._by_name[side]

    def _cases_of(self, side: ResolvedSide) -> list[CaseRef]:
        subject = side.spec.subject
        found = self._found.get(side)
        if not isinstance(found, Problem):
            return subject.cases(side.packages(), side.spec.settings.device, found)
        script = subject.to_discover()
        assert script
        return [CaseRef(script, found)]

    def chosen(self, side: ResolvedSide, patterns: Sequence[str], foreign: bool = False) -> list[CaseRef]:
        """Return the cases that the patterns select, or the default cases if there are no patterns.

        Default cases that need a framework which the side lacks are included only if `foreign` is true.
        """
        (cases,) = self.cases(side)
        if cases[0].failure:
            return cases
        names = set(side.spec.subject.select([case.name for case in cases], patterns))
        return [case for case in cases if case.name in names and (patterns or foreign or case.has_framework)]

    def compared(self, old: ResolvedSide, new: ResolvedSide, patterns: Sequence[str]) -> Planned:
        """Match the selected cases of two sides, and return the comparisons to run.

        Raise PerfcoreError if every case would be skipped.
        """
        olds, news = self.cases(old, new)
        if olds[0].failure or news[0].failure:
            failed = olds[0] if olds[0].failure else news[0]
            return self.planned(old, new, {failed.name: (olds[0], news[0])})
        pairs = old.spec.subject.pair(new.spec.subject, olds, news, patterns)
        reasons = {skip_reason(*pair) or "" for pair in pairs.values()}
        if all(reasons):
            why = "; ".join(sorted(reasons)) or "neither side has their framework"
            raise PerfcoreError(f"Every case is skipped ({why}). `perfcore list -r SIDE` shows what runs.")
        return self.planned(old, new, pairs)

    def planned(self, old: ResolvedSide, new: ResolvedSide, pairs: CasePairs) -> Planned:
        changes = partial(self.changes, old, new)
        return [
            PlannedComparison(
                name, self.prepared(old).target(first), self.prepared(new).target(second), changes
            )
            for name, (first, second) in pairs.items()
        ]

    def changes(self, old: ResolvedSide, new: ResolvedSide) -> Changes | None:
        if (old, new) not in self._changes:
            loaded = [getattr(self._found.get(side), "files", ()) for side in (old, new)]
            self._changes[old, new] = changes_between(self.prepared(old), self.prepared(new), loaded)
        return self._changes[old, new]

    @property
    def is_empty(self) -> bool:
        return not self._prepared

    def has_room(self) -> bool:
        """Return whether there is enough memory and disk space to add two more sides to this batch."""
        store = Store()
        used = {each.environment.python: each.environment for each in self._prepared.values()}
        sizes = list(map(store.size_of, used.values()))
        memory = min(psutil.virtual_memory().total, containers.memory_left())
        most = min(_MOST_SIDES, memory / _MEMORY_EACH - 1)
        fits = sum(sizes) + 2 * max(sizes, default=0) <= store.budget
        return self.is_empty or (fits and len(self._prepared) < most)


def measure_in_batches(
    items: Iterable[_Item],
    plan: Callable[[_Item, SideBatch], Planned],
    policy: SamplingPolicy,
    alone: Callable[[_Item], bool] = lambda item: False,
    unfinished: dict[_Item, Results] | None = None,
    share_sides: Callable[[_Item, _Item], bool] = lambda first, second: False,
) -> Iterator[tuple[_Item, Results]]:
    """Run the comparisons of each item, and yield (item, results) as soon as the item's results are final.

    An item is any value for which `plan(item, batch)` returns comparisons. Items are measured together in
    batches, each as large as memory and the disk budget allow. If `alone(item)` is true, the item is measured
    by itself after the rest of its batch. If the caller passes a dict as `unfinished`, it is kept filled with
    the partial results of the items in progress.

    An item joins even a full batch if `share_sides` is true of it and of an item in that batch. It then needs
    little more room, whereas a later batch would have to start the same sides again.
    """
    waiting = deque(items)
    so_far = {} if unfinished is None else unfinished
    while waiting:
        with SideBatch(policy.timeout, policy.plain) as batch:
            together: dict[_Item, Planned] = {}
            afterwards: list[dict[_Item, Planned]] = []
            while waiting:
                shares = any(share_sides(each, waiting[0]) for each in together)
                if not (alone(waiting[0]) or shares or batch.has_room()):
                    break
                item = waiting.popleft()
                if alone(item):
                    afterwards.append({item: plan(item, batch)})
                else:
                    together[item] = plan(item, batch)
                if not together:
                    break
            for run in (together, *afterwards):
                for results in measure_reached(list(run.values()), policy, batch.pool):
                    for item, comparisons in run.items():
                        so_far[item] = {each: results[each] for each in comparisons}
                    finished = [item for item in run if all(each.final for each in so_far[item].values())]
                    for item in finished:
                        del run[item]
                        yield item, so_far.pop(item)
