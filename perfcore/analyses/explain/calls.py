"""The calls that the slower side makes beyond the faster: how many, and which lines make them."""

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
# The least share of the difference for a new call.
_LISTED = 0.06
# Fewer added calls than this part of all are not worth a row.
_OF_ALL_CALLS = 0.005


@dataclass(frozen=True)
class Calls:
    """A function's calls per step."""

    function: str
    where: str
    old: float
    new: float


@dataclass(frozen=True)
class NewCall:
    """A function's calls per step by a `caller` that makes more of them, at `where`, in that `code`."""

    function: str
    caller: str
    where: str
    code: str
    old: float
    new: float

    def blocks(self) -> Iterator[Block]:
        counts = f"{format_number(self.old)} to {format_number(self.new)} calls in a step"
        text = f"{self.function}, {counts}, by {self.caller} at {self.where}"
        yield Paragraph(text, code=self.code, language="python")


def most_grown(contrast: Contrast) -> list[Calls]:
    """The functions that the slower side calls most often beyond the faster."""
    more = {
        each: slow - fast
        for each in contrast.calls
        for fast, slow in [contrast.counts(each)]
        if slow > MORE_OFTEN * fast
    }
    least = _OF_ALL_CALLS * sum(contrast.slow.calls.values())
    most = sorted((each for each in more if more[each] >= least), key=lambda each: -more[each])[:_MOST_LISTED]
    return [Calls(each.title, each.place, *contrast.calls[each]) for each in most]


def added_seconds(contrast: Contrast) -> dict[Call, float]:
    """What each caller adds to a step by calling a function more often in each of its own calls."""
    beneath = _lines_beneath(contrast)
    before = _counts_on_faster(contrast)
    added = {}
    for call, count in contrast.slow.call_counts.items():
        fast, slow = contrast.counts(call[0])
        # A function that is new makes only new calls, of which its own caller tells.
        if fast and slow and count > MORE_OFTEN * (usual := before.get(call, 0) * slow / fast):
            added[call] = sum(line.slow for line in beneath[call]) * (1 - usual / count)
    return added


def new_calls(contrast: Contrast, files: SourceFiles) -> list[NewCall]:
    """The calls that cost most of those that were added, where what they lead to has grown too."""
    beneath = _lines_beneath(contrast)
    costs = {
        call: min(seconds, growth_of(beneath[call])) for call, seconds in added_seconds(contrast).items()
    }
    most = sorted(
        (call for call in costs if costs[call] >= _LISTED * contrast.whole), key=lambda c: -costs[c]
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


def _lines_beneath(contrast: Contrast) -> dict[Call, list[PathTime]]:
    beneath: dict[Call, list[PathTime]] = defaultdict(list)
    for line in contrast.lines:
        # As in the tracer's counts, a native function between two others is passed over.
        places = [at for at, each in enumerate(line.stack) if not each.native or at == len(line.stack) - 1]
        # A new wrapper around what was called before has no part in that.
        parting = contrast.parting(line.stack)
        for call in {(line.stack[a], line.stack[b]) for a, b in pairwise(places) if b > parting}:
            beneath[call].append(line)
    return beneath


def _counts_on_faster(contrast: Contrast) -> dict[Call, float]:
    moved = contrast.moved
    counts = contrast.fast.call_counts if contrast.fast else {}
    return {(moved.get(a, a), moved.get(b, b)): count for (a, b), count in counts.items()}
