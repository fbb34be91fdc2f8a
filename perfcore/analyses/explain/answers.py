"""Whether a case gives the same answer under a trial as without."""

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
_READING = re.compile(
    rf"(?i){_NUMBER}\s*(?:[nuµm]?s(?:ec(?:ond)?s?)?|min|\w+/s(?:ec)?|[kmg]i?b)\b"
    rf"|(?:time|took|elapsed|duration|seconds)\W{{0,4}}{_NUMBER}"
)


def answer_of_step(result: CaseResult, case: CaseRef, build: BuildResult) -> Answer:
    """From the comparison with the trial. A built-in case has met its oracle, or it would have failed."""
    if differing := [each for each in result.warnings if DIFFERENT_VALUES in each]:
        return "unchecked" if UNSTEADY_VALUES in differing[0] else "different"
    return "same" if case.task or build.value is not None else "unchecked"


def answer_of_program(base: ResolvedSide, trial: ResolvedSide, case: CaseRef, timeout: float) -> Answer:
    """From what it prints: twice without the trial, and once with it. Raises CaseError."""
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
    """Whether every line that the usual runs agree on is there, readings of a clock aside."""
    *usuals, lines = (
        {_READING.sub("", line).strip() for line in text.splitlines()} for text in (*usual, tried)
    )
    steady = set.intersection(*usuals) - {""}
    if not steady <= lines:
        return "different"
    # A line without a number is hardly an answer: it may be a library's notice, or "Done".
    return "same" if any(re.search(_NUMBER, line) for line in steady) else "unchecked"
