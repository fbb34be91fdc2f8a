"""The extra function calls that the slower side makes: how many there are, and which lines make them."""

import textwrap
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise

from perfcore.analyses.explain.contrast import MORE_OFTEN, Contrast
from perfcore.analyses.explain.profiles import Call
from perfcore.analyses.explain.sources import SourceFiles
from perfcore.analyses.explain.tree import PathTime, growth_of
from perfcore.reports.model import Block, Paragraph
from perfcore.support.units import format_number

_MOST_LISTED = 5
# A new call is listed if it accounts for at least this share of the difference.
_MIN_SHARE = 0.06
# A function is listed if its extra calls are at least this fraction of all calls.
_MIN_FRACTION_OF_CALLS = 0.005


@dataclass(frozen=True)
class Calls:
    """The number of times that a function runs in one call of the case, on the old side and the new."""

    function: str
    where: str
    old: float
    new: float


@dataclass(frozen=True)
class NewCall:
    """A call site from which `function` is called more often on the slower side.

    `where` and `code` are the calling line in `caller`. `old` and `new` are counts per call of the case.
    """

    function: str
    caller: str
    where: str
    code: str
    old: float
    new: float

    def blocks(self) -> Iterator[Block]:
        counts = f"went from {format_number(self.old)} to {format_number(self.new)}"
        text = f"The calls of {self.function} {counts}. They are made by {self.caller} at {self.where}"
        yield Paragraph(text, code=self.code, language="python")


def most_grown(contrast: Contrast) -> list[Calls]:
    """Return the functions whose call counts grew most from the faster side to the slower."""
    more = {}
    for function in contrast.calls:
        fast, slow = contrast.counts(function)
        if slow > MORE_OFTEN * fast:
            more[function] = slow - fast
    least = _MIN_FRACTION_OF_CALLS * sum(contrast.slow.calls.values())
    most = sorted((each for each in more if more[each] >= least), key=lambda each: -more[each])[:_MOST_LISTED]
    return [Calls(each.title, each.place, *contrast.calls[each]) for each in most]


def added_seconds(contrast: Contrast) -> dict[Call, float]:
    """Return, for each (caller, callee), the seconds that the slower side spends on extra calls.

    Calls count as extra only if each run of the caller makes more of them. So a caller that merely
    runs more often adds nothing.
    """
    beneath = _times_by_call(contrast)
    before = _counts_on_faster(contrast)
    added = {}
    for call, count in contrast.slow.call_counts.items():
        fast, slow = contrast.counts(call[0])
        # Skip a caller that is itself new: its cost is reported for the function that calls it.
        if not (fast and slow):
            continue
        usual = before.get(call, 0) * slow / fast
        if count > MORE_OFTEN * usual:
            added[call] = sum(timed.slow for timed in beneath[call]) * (1 - usual / count)
    return added


def new_calls(contrast: Contrast, files: SourceFiles) -> list[NewCall]:
    """Return the calls that the slower side makes more often than the faster side, costliest first.

    A call's cost is the time of its extra executions, but no more than the measured increase in the
    total time of that call.
    """
    beneath = _times_by_call(contrast)
    costs = {
        call: min(seconds, growth_of(beneath[call])) for call, seconds in added_seconds(contrast).items()
    }
    most = sorted(
        (call for call in costs if costs[call] >= _MIN_SHARE * contrast.whole), key=lambda c: -costs[c]
    )
    before = _counts_on_faster(contrast)
    found = []
    for caller, function in most[:_MOST_LISTED]:
        line = contrast.slow.call_lines[caller, function]
        code = textwrap.dedent("\n".join(text for _, text in files[caller.path].statement_at(line)))
        counts = [before.get((caller, function), 0), contrast.slow.call_counts[caller, function]]
        old, new = counts if contrast.new_is_slower else counts[::-1]
        found.append(NewCall(function.title, caller.title, f"{caller.file}:{line}", code, old, new))
    return found


def _times_by_call(contrast: Contrast) -> dict[Call, list[PathTime]]:
    beneath: dict[Call, list[PathTime]] = defaultdict(list)
    for timed in contrast.path_times:
        # Skip a native function between two others, as the tracer's counts do.
        places = [at for at, each in enumerate(timed.stack) if not each.native or at == len(timed.stack) - 1]
        # Skip calls above the point where the sides diverge, such as a new wrapper around old work.
        divergence = contrast.divergence_index(timed.stack)
        for call in {(timed.stack[a], timed.stack[b]) for a, b in pairwise(places) if b > divergence}:
            beneath[call].append(timed)
    return beneath


def _counts_on_faster(contrast: Contrast) -> dict[Call, float]:
    moved = contrast.moved
    counts = contrast.fast.call_counts if contrast.fast else {}
    return {(moved.get(a, a), moved.get(b, b)): count for (a, b), count in counts.items()}
