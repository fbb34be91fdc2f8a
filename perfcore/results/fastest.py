"""Finds the fastest way to run a task in each framework, such as eagerly or compiled."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from perfcore.results.maps import terms_of
from perfcore.results.modes import ModeRow, ModeTable
from perfcore.results.routes import Route, routes_from
from perfcore.results.surveys import CaseOnSide
from perfcore.workloads import cases

_TUNED_SUFFIXES = ("_vectorized", "_scan", "_tuned")
# A mode with this suffix is fast only as long as its arguments never change.
_PITFALL_SUFFIX = "_python_args"
_FLOOR_MODE = "matmul_floor"


@dataclass(frozen=True)
class FastestMode:
    """The fastest of a framework's modes (ways to run a task), such as eager or compiled.

    `rivals` are the other measured modes that are not significantly slower. `gain` is the eager mode's time
    divided by this mode's time. `untried` are the alternative modes that were not measured.
    """

    table: ModeTable
    row: ModeRow
    rivals: list[str]
    gain: Route | None
    untried: list[str]

    @property
    def share_of_floor(self) -> Route | None:
        """The time of the task's matrix multiplications divided by that of its fastest implementation.

        The multiplications are timed on their own. No implementation can take less time than they do,
        so their time is called the "floor". The value is None if no such ratio is available.
        """
        floor = next((row for row in self.table.rows if row.case.mode.name == _FLOOR_MODE), None)
        if not floor or terms_of(self.table.side):
            return None
        routes = routes_from(CaseOnSide(self.table.side, self.row.case.name), self.table.links)
        return routes.get(CaseOnSide(self.table.side, floor.case.name))

    @property
    def plain(self) -> ModeRow | None:
        """The execution mode to suggest if the fastest one needs a rewrite, such as vectorizing a loop.

        It is the fastest mode that needs no rewrite and is significantly faster than eager execution,
        or else the eager mode itself. It is None if the fastest mode needs no rewrite.
        """
        best = self.row.case
        side = self.table.side
        others = {row.case.mode.name: row for row in self.table.rows if row.case.can_replace(best)}
        eager = others.get(f"{best.mode.prefix}_eager")
        if not (eager and best.mode.name.endswith(_TUNED_SUFFIXES)):
            return None
        routes = routes_from(CaseOnSide(side, eager.case.name), self.table.links)
        faster = {node.case for node, route in routes.items() if route.below(1)}
        plain = (
            row for name, row in others.items() if not name.endswith((*_TUNED_SUFFIXES, _PITFALL_SUFFIX))
        )
        return next((row for row in plain if row.case.name in faster), eager)


def fastest_modes(table: ModeTable) -> Iterator[FastestMode]:
    """Yield the fastest execution mode, such as `jax_jit`, of each framework that has at least two.

    Some tables include a lower bound (the "floor"), which is the time of the task's matrix products
    alone. In such a table a framework's only mode is yielded too, since it can be compared with
    that bound.
    """
    has_floor = any(row.case.mode.name == _FLOOR_MODE for row in table.rows)
    for framework in dict.fromkeys(filter(None, (row.case.mode.framework for row in table.rows))):
        own = [row for row in table.rows if row.case.mode.framework == framework]
        choices = [row for row in own if any(row.case.can_replace(other.case) for other in own)]
        if len(choices) > 1 or has_floor:
            best, *others = choices or own
            routes = routes_from(CaseOnSide(table.side, best.case.name), table.links)
            over = {row.case.mode.name: routes.get(CaseOnSide(table.side, row.case.name)) for row in others}
            rivals = [name for name, route in over.items() if not (route and route.above(1))]
            possible = (each.mode.name for each in cases().values() if each.can_replace(best.case))
            untried = [name for name in possible if name not in over and name not in table.missing]
            yield FastestMode(table, best, rivals, over.get(f"{best.case.mode.prefix}_eager"), untried)


def clear_winner(found: Sequence[FastestMode]) -> FastestMode | None:
    """Return the mode that is shown to be faster than all the others, or None if there is no such mode.

    Modes of different frameworks are compared through a common baseline: the time of the task's matrix
    products alone.
    """
    shares = [(share, each) for each in found if (share := each.share_of_floor)]
    if len(shares) < max(2, len(found)):
        return None
    (best, winner), *others = sorted(shares, key=lambda pair: -pair[0].ratio)
    return winner if all(best.times(other.inverse()).above(1) for other, _ in others) else None
