"""Tables that compare the speed of ways to run one task ("modes"), such as eager and compiled.

The times come from `perfcore survey`, and each table is for one side.
"""

import math
import statistics
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from perfcore.results.grid import BASELINES, example_rate
from perfcore.results.maps import has_comparison, times_of
from perfcore.results.routes import Route, routes_from
from perfcore.results.surveys import Link
from perfcore.workloads import cases
from perfcore.workloads.declaration import Case


@dataclass(frozen=True)
class ModeRow:
    """One execution mode's row in a table that compares the modes of a task.

    `multiples` maps each baseline's label to this mode's time divided by the baseline's time. `break_even` is
    the number of calls that this mode needs to catch up with its framework's eager mode in total time. It
    exceeds 1 if the first call is slow, as with compilation.
    """

    case: Case
    seconds: float
    first_call: float | None
    multiples: dict[str, Route]
    break_even: int | None

    @property
    def examples_per_second(self) -> float | None:
        return example_rate(self.case, self.seconds)


@dataclass(frozen=True)
class ModeTable:
    """The times of one task on one side in each execution mode, such as `jax_jit`, fastest first.

    `missing` says, for each mode that has no time, why it has none.
    """

    side: str
    task: str
    rows: list[ModeRow]
    missing: dict[str, str]
    links: Sequence[Link]


def mode_tables(links: Iterable[Link]) -> list[ModeTable]:
    groups: dict[tuple[str, str], list[Link]] = {}
    for link in links:
        if link.old.side == link.new.side:
            groups.setdefault((link.old.side, cases()[link.old.case].task_name), []).append(link)
    return [_table(side, task, group) for (side, task), group in groups.items() if has_comparison(group)]


def break_even(first_call: float, step: float, plain_first_call: float, plain_step: float) -> int | None:
    """Return how many calls a mode needs to make up for a slow first call, such as one that compiles.

    After that many calls, including the first, the mode's total time is at most that of the eager ("plain")
    mode. `step` and `plain_step` are the two modes' times for each call after the first. Return None if
    `step` is not less than `plain_step`.
    """
    if step >= plain_step:
        return None
    return 1 + max(0, math.ceil((first_call - plain_first_call) / (plain_step - step)))


def _table(side: str, task: str, links: Sequence[Link]) -> ModeTable:
    nodes = sorted({node for link in links if link.row.ratio for node in (link.old, link.new)})
    routes = {node: routes_from(node, links) for node in nodes}
    # The times are derived from the paired ratios, so that a change in the machine's speed cannot reorder
    # the modes.
    seconds = {
        node: statistics.geometric_mean(
            time / route.ratio for other, route in routes[node].items() for time in times_of(other, links)
        )
        for node in nodes
    }
    first_calls = {
        node: statistics.median(times) for node in nodes if (times := times_of(node, links, first_call=True))
    }
    by_mode = {cases()[node.case].mode.name: node for node in nodes}
    nodes.sort(key=seconds.__getitem__)
    baselines = {label: by_mode[mode] for mode, label in BASELINES.items() if mode in by_mode}
    if nodes and not baselines:
        baselines = {cases()[nodes[0].case].mode.name: nodes[0]}

    rows = []
    for node in nodes:
        case = cases()[node.case]
        multiples = {label: routes[base][node] for label, base in baselines.items() if node in routes[base]}
        eager = by_mode.get(f"{case.mode.name.partition('_')[0]}_eager")
        calls = None
        has_first_calls = eager in first_calls and node in first_calls
        if eager and has_first_calls and node in routes[eager] and routes[eager][node].below(1):
            calls = break_even(first_calls[node], seconds[node], first_calls[eager], seconds[eager])
        rows.append(ModeRow(case, seconds[node], first_calls.get(node), multiples, calls))
    missing = {
        cases()[link.failing_end.case].mode.name: f"{link.row.verdict}: {link.row.reason}"
        for link in links
        if link.failing_end not in nodes and link.row.reason
    }
    return ModeTable(side, task, rows, missing, links)
