"""Checks that a candidate remedy for a slowdown does not change a case's result or output."""

import re
from collections.abc import Sequence
from typing import Literal

from perfcore.results.cases import CaseResult
from perfcore.sides.batches import SideBatch
from perfcore.sides.side import ResolvedSide
from perfcore.timing.cores import CORES
from perfcore.timing.plans import CaseRef
from perfcore.timing.warnings import DIFFERENT_VALUES, UNSTEADY_VALUES
from perfcore.worker.protocol import BuildResult

Answer = Literal["same", "different", "unchecked"]

_NUMBER = r"\d[\d.,:]*(?:e[-+]?\d+)?"
_MEASUREMENT = re.compile(
    rf"(?i){_NUMBER}\s*(?:[nuµm]?s(?:ec(?:ond)?s?)?|min|\w+/s(?:ec)?|[kmg]i?b)\b"
    rf"|(?:time|took|elapsed|duration|seconds)\W{{0,4}}{_NUMBER}"
)


def answer_of_call(result: CaseResult, case: CaseRef, build: BuildResult) -> Answer:
    """Return whether a candidate fix kept the case's return value: "same", "different" or "unchecked".

    `result` compares the case with and without the fix. A built-in case checks its own value
    against a reference implementation, and fails if the value is wrong. A built-in case that ran
    therefore needs no further check.
    """
    if differing := [each for each in result.warnings if DIFFERENT_VALUES in each]:
        return "unchecked" if UNSTEADY_VALUES in differing[0] else "different"
    return "same" if case.task or build.value is not None else "unchecked"


def answer_of_program(base: ResolvedSide, trial: ResolvedSide, case: CaseRef, timeout: float) -> Answer:
    """Return whether a program prints the same output on the sides `base` and `trial`.

    The program runs twice on `base`, to find the lines that do not vary, and once on `trial`.
    Raise CaseError if a run fails.
    """
    printed = []
    with SideBatch(timeout) as batch:
        for side in (base, base, trial):
            target = batch.prepared(side).target(case)
            with batch.pool.forks([target], timeout) as forks:
                forks.ask(target, target.build(CORES.available()))
                forks.tear_down(target)
                printed.append(forks.workers[target].output())
    return same_output(printed[:2], printed[2])


def same_output(usual: Sequence[str], tried: str) -> Answer:
    """Check whether a program prints the same with a possible fix (`tried`) as without it (`usual`).

    Only the lines common to all the `usual` outputs are checked, ignoring timings and memory sizes.
    Return "same" or "different", or "unchecked" if the lines match but contain no numbers.
    """
    stable = set.intersection(*map(_lines_without_measurements, usual)) - {""}
    if not stable <= _lines_without_measurements(tried):
        return "different"
    # Output without any number proves little: it may be only a library's notice, or "Done".
    return "same" if any(re.search(_NUMBER, line) for line in stable) else "unchecked"


def _lines_without_measurements(output: str) -> set[str]:
    return {_MEASUREMENT.sub("", line).strip() for line in output.splitlines()}
