"""The costliest source lines of functions that spend their time in their own code, not in callees."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

from perfcore.analyses.explain.contrast import MORE_OFTEN, Contrast
from perfcore.analyses.explain.sources import SourceFiles
from perfcore.analyses.explain.tree import PathTime
from perfcore.reports.model import Block, Paragraph
from perfcore.worker.protocol import Function

# A function is timed by line if its own time has at least this share of the difference.
_OWN_SHARE = 0.2
# A line is listed if it has at least this share of its function's time.
_LINE_SHARE = 0.08
_MOST_FUNCTIONS = 2
_MOST_LINES = 5


@dataclass(frozen=True)
class CostlyLine:
    """A source line on which the slower side spends much time.

    `share` is the line's fraction of the time of its `function`. The time of calls made from a line counts as
    that line's time.
    """

    function: str
    where: str
    code: str
    share: float


def with_most_own_time(path_times: Iterable[PathTime], contrast: Contrast) -> list[Function]:
    """Return the functions whose self time (time not spent in callees) grew most.

    Time in callees that have no Python source, such as C functions, counts as the caller's self
    time.
    """
    grown: dict[Function, float] = defaultdict(float)
    for timed in path_times:
        named = [each for each in timed.stack if each.line or each.file]
        if named and named[-1].line and named[-1].path:
            grown[named[-1]] += timed.slow - timed.fast
    # Skip functions that are only called more often: their lines are no slower than before.
    more_often = set()
    for function in grown:
        fast, slow = contrast.counts(function)
        if 0 < MORE_OFTEN * fast < slow:
            more_often.add(function)
    most = sorted(grown.keys() - more_often, key=lambda each: -grown[each])[:_MOST_FUNCTIONS]
    return [each for each in most if grown[each] >= _OWN_SHARE * contrast.whole]


def costly_lines(
    functions: Sequence[Function], times: Sequence[tuple[str, int, int, float]], files: SourceFiles
) -> Iterator[CostlyLine]:
    """Yield each function's costliest lines, in file order. Functions with a one-line body are skipped."""
    for function in functions:
        own = {line: seconds for *place, line, seconds in times if place == [function.path, function.line]}
        source = files[function.path].lines
        whole = sum(own.values())
        if len(own.keys() - {function.line}) <= 1:
            continue
        most = sorted(own, key=lambda line: -own[line])[:_MOST_LINES]
        for line in sorted(each for each in most if own[each] >= _LINE_SHARE * whole and each <= len(source)):
            yield CostlyLine(
                function.title, f"{function.file}:{line}", source[line - 1].strip(), own[line] / whole
            )


def line_blocks(lines: Sequence[CostlyLine], side: str) -> Iterator[Block]:
    """Yield one paragraph per function, listing its slowest lines and their percentages of the time.

    `side` is text to put after the function's name, such as " on the old side", and may be empty.
    """
    for function in dict.fromkeys(each.function for each in lines):
        own = [each for each in lines if each.function == function]
        file = own[0].where.rpartition(":")[0]
        rows = [f"{each.share:>4.0%}  {each.where.rpartition(':')[2]:>5}  {each.code}" for each in own]
        yield Paragraph(f"The time of {function}{side}, by line of {file}:", code="\n".join(rows))
