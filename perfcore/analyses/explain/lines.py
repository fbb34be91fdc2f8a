"""The lines where the time goes, in a function that spends it by itself and not in its callees."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

from perfcore.analyses.explain.contrast import MORE_OFTEN, Contrast
from perfcore.analyses.explain.sources import SourceFiles
from perfcore.analyses.explain.tree import PathTime
from perfcore.reports.model import Block, Paragraph
from perfcore.worker.protocol import Function

# The least share of the difference for a function's own time, and the least share of that for a line.
_OWN_SHARE = 0.2
_LINE_SHARE = 0.08
_MOST_FUNCTIONS = 2
_MOST_LINES = 5


@dataclass(frozen=True)
class CostlyLine:
    """A line of the slower side, and its `share` of its function's time, with that of what it calls."""

    function: str
    where: str
    code: str
    share: float


def self_heavy(lines: Iterable[PathTime], contrast: Contrast) -> list[Function]:
    """The functions whose own lines have grown most. A call that the tracer cannot see into is their own."""
    grown: dict[Function, float] = defaultdict(float)
    for line in lines:
        named = [each for each in line.stack if each.line or each.file]
        if named and named[-1].line and named[-1].path:
            grown[named[-1]] += line.slow - line.fast
    # The lines of one that is only called more often are as they were.
    more_often = {
        each for each in grown for fast, slow in [contrast.counts(each)] if 0 < MORE_OFTEN * fast < slow
    }
    most = sorted(grown.keys() - more_often, key=lambda each: -grown[each])[:_MOST_FUNCTIONS]
    return [each for each in most if grown[each] >= _OWN_SHARE * contrast.whole]


def costly_lines(
    functions: Sequence[Function], times: Sequence[tuple[str, int, int, float]], files: SourceFiles
) -> Iterator[CostlyLine]:
    """Each function's costliest lines, in their order in the file. A function of one line needs none."""
    for function in functions:
        own = {line: seconds for *place, line, seconds in times if place == [function.path, function.line]}
        source = files[function.path].lines
        whole = sum(own.values())
        most = (
            sorted(own, key=lambda line: -own[line])[:_MOST_LINES]
            if len(own.keys() - {function.line}) > 1
            else []
        )
        for line in sorted(each for each in most if own[each] >= _LINE_SHARE * whole and each <= len(source)):
            yield CostlyLine(
                function.title, f"{function.file}:{line}", source[line - 1].strip(), own[line] / whole
            )


def line_blocks(lines: Sequence[CostlyLine], side: str) -> Iterator[Block]:
    """`side` is the words that say whose lines they are, if any are needed."""
    for function in dict.fromkeys(each.function for each in lines):
        own = [(each, each.where.rpartition(":")) for each in lines if each.function == function]
        code = "\n".join(f"{each.share:>4.0%}  {place[2]:>5}  {each.code}" for each, place in own)
        yield Paragraph(f"The time of {function}{side}, by line of {own[0][1][0]}:", code=code)
