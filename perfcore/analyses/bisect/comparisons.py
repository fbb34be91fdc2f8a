"""A bisection's comparisons, and its record of the versions or commits that cannot be measured."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import pairwise
from typing import Generic

from perfcore.axes.searched import Branch, SearchedAxis, UnresolvedPoint
from perfcore.environments.store import Store
from perfcore.results.cases import CaseResult
from perfcore.sides.batches import Planned, SideBatch, measure_in_batches
from perfcore.sides.side import ResolvedSide
from perfcore.stats.estimates import Estimate
from perfcore.stats.search import Point, Search, SearchState, Span, Strategy, change, inside
from perfcore.stats.stopping import confirms
from perfcore.support.errors import PerfcoreError, suppress_unless_outage
from perfcore.support.progress import say
from perfcore.timing.interleaving import seconds_to_first_result
from perfcore.timing.plans import CaseRef, PlannedComparison
from perfcore.timing.policy import SamplingPolicy
from perfcore.timing.pool import CaseError
from perfcore.timing.sampling import Results
from perfcore.worker.protocol import CaseSpec, Problem

# Used in place of a case's name to mean all cases.
EVERY = ""

# The cases to compare over each span.
Due = Mapping[Span[Point], Sequence[str]]


@dataclass(frozen=True)
class SearchedLine(Generic[Point]):
    """The state of one case's bisection along a sequence of versions or commits, its `points`.

    If the case's speed changes at a merge commit, the merged branches are searched too. `branches`
    holds those searches, keyed by the (old, new) range of commits that ends at the merge.
    """

    points: Sequence[Point]
    state: SearchState[Point]
    branches: Mapping[Span[Point], Sequence[tuple[Branch[Point], "SearchedLine[Point]"]]]

    def with_branches(self) -> Iterator["SearchedLine[Point]"]:
        yield self
        for _, line in (each for merged in self.branches.values() for each in merged):
            yield from line.with_branches()


class Comparisons(Generic[Point]):
    """The measurements that a bisection has made so far.

    A span is a pair of versions or commits. `results` holds the finished comparisons of spans, and
    `unfinished` holds the comparisons in progress. `problems` records why a case cannot run at a version or
    commit.
    """

    def __init__(
        self,
        axis: SearchedAxis[Point],
        patterns: Sequence[str],
        how: Strategy,
        threshold: float,
    ) -> None:
        self.axis = axis
        self.strategy = how
        self._patterns = patterns
        self.threshold = threshold
        self._names: list[str] = []
        # By stage and case.
        self.results: dict[tuple[str, str], dict[Span[Point], CaseResult]] = defaultdict(dict)
        self.problems = {
            (point, EVERY): Problem(why) for point in axis.points if (why := axis.why_unusable(point))
        }
        self.unfinished: dict[Span[Point], Results] = {}
        self._caveats: dict[Span[Point], str | None] = {}
        self._cases: dict[ResolvedSide, dict[str, CaseRef]] = {}

    def known(self, stage: str, name: str) -> dict[Span[Point], CaseResult]:
        """Return one case's results so far, keyed by the pair of versions or commits compared.

        `stage` is "scan" for the search itself, or "check" for the comparisons that confirm a change.
        """
        return self.results[stage, name]

    def lines(self) -> dict[str, SearchedLine[Point]]:
        """Return the state of each case's bisection, keyed by the case's name."""
        return {name: self._line(name, self.axis.points) for name in self._names or [EVERY]}

    def stops(self) -> list[Point]:
        """Return the versions or commits that the search compares in its first pass, before narrowing."""
        return self._search(EVERY, self.axis.points).stops()

    def sizes_at_the_ends(self) -> Iterator[int]:
        """Yield the installed size in bytes of the oldest version to be compared, and then of the newest.

        A version that cannot be installed is replaced by the next one inwards. The sizes are found by
        installing, because the wheel sizes on the package index leave out dependencies. Installing costs
        nothing extra, since the search needs both versions anyway.
        """
        for end in (0, -1):
            spans = list(pairwise(self.stops()))
            for span in reversed(spans) if end else spans:
                sides = self.sides(span) if self.axis.pythons(*span) else []
                with SideBatch() as batch:
                    if sides and self._is_installed(span[end], sides[end], batch):
                        yield Store().size_of(batch.prepared(sides[end]).environment)
                        break

    def unchecked(self, name: str, state: SearchState[Point]) -> list[Span[Point]]:
        """Return the (old, new) ranges in which a change in speed was found but is not yet confirmed."""
        return [span for span in state.located if span not in self.known("check", name)]

    def confirmed(self, name: str, span: Span[Point]) -> CaseResult | None:
        """Return the result that confirmed a change in speed for the case `name`, or None.

        `span` holds the old and the new version or commit. The result is that of the second comparison
        between them, which is made to check a suspected change.
        """
        result = self.known("check", name).get(span)
        return result if result and confirms(result.estimate, self.threshold) else None

    def can_measure(self, point: Point, timeout: float) -> bool:
        """Return whether a version or commit can be installed and its cases listed, recording a failure."""
        with SideBatch(timeout) as batch:
            return any(self._is_ready(point, side, batch) for side in self.sides((point, point))[:1])

    def broken(self, name: str) -> set[Point]:
        """Return the versions or commits that the search must skip for a case, because the case cannot run.

        A timeout is no reason to skip, since it may be the slowdown that the search is looking for.
        """
        keys = [key for key, problem in self.problems.items() if not problem.timed_out]
        return {point for point, case in keys if case in (EVERY, name)}

    def sides(self, span: Span[Point]) -> list[ResolvedSide]:
        """Return the sides for the two versions or commits in `span`, with their packages chosen.

        If that fails for either side, record the problem and return [].
        """
        try:
            return self.axis.resolve(*span)
        except UnresolvedPoint as error:
            self._record_problem(error.point, EVERY, Problem(str(error)))
            return []

    def measure(self, stage: str, due: Due[Point], policy: SamplingPolicy) -> None:
        """Run the comparisons that are `due`, and record each result once it is final.

        `due` says which cases to compare for each pair of versions or commits.
        """
        self.axis.build_ahead(due, policy.jobs)
        plan = partial(self._plan, stage, due, policy.timeout)
        for span, results in measure_in_batches(due, plan, policy, unfinished=self.unfinished):
            for result in results.values():
                if result.side:
                    problem = Problem(result.cause, result.verdict == "skipped", timed_out=result.timed_out)
                    self._record_problem(span[1] if result.side == "new" else span[0], result.name, problem)
                else:
                    self._record(stage, span, result)

    def _search(self, name: str, points: Sequence[Point]) -> Search[Point]:
        known = {span: change(each.ratio, each.verdict) for span, each in self.known("scan", name).items()}
        return self.axis.search(points, known, self.broken(name), self.strategy)

    def _line(self, name: str, points: Sequence[Point]) -> SearchedLine[Point]:
        state = self._search(name, points).state()
        steps = [span for span in state.located if self.confirmed(name, span)]
        merged = {(old, new): self.axis.branches([old, *inside(points, old, new), new]) for old, new in steps}
        searched = {span: [(each, self._line(name, each.points)) for each in merged[span]] for span in merged}
        return SearchedLine(points, state, searched)

    def _plan(
        self, stage: str, due: Due[Point], timeout: float, span: Span[Point], batch: SideBatch
    ) -> Planned:
        sides = [] if self.broken(EVERY).intersection(span) else self.sides(span)
        ends = list(zip(span, sides, strict=False))
        if not (ends and all(self._is_ready(point, side, batch) for point, side in ends)):
            return []
        self._caveats[span] = self.axis.caveat(*(batch.prepared(side).environment for side in sides))
        planned = []
        names = self._names if EVERY in due[span] else due[span]
        for name in names:
            old, new = (self._case(point, side, name) for point, side in ends)
            if self.broken(name).intersection(span):
                continue
            (comparison,) = batch.planned(sides[0], sides[1], {name: (old, new)})
            if any(self._times_out(point, name) for point in span):
                self._compare_with_timeout(stage, span, comparison, timeout)
            else:
                planned.append(comparison)
        return planned

    def _is_ready(self, point: Point, side: ResolvedSide, batch: SideBatch) -> bool:
        """Install a version or commit and list its cases, and return whether that worked.

        A failure is recorded.
        """
        if self._is_installed(point, side, batch) and side not in self._cases:
            self._cases[side] = {case.name: case for case in self._listed(point, side, batch)}
            self._names += [name for name in self._cases[side] if name not in self._names]
        return point not in self.broken(EVERY)

    def _is_installed(self, point: Point, side: ResolvedSide, batch: SideBatch) -> bool:
        with suppress_unless_outage() as errors:
            batch.prepared(side)
        for error in errors:
            self._record_problem(point, EVERY, Problem(str(error)))
        return not errors

    def _listed(self, point: Point, side: ResolvedSide, batch: SideBatch) -> list[CaseRef]:
        try:
            cases = batch.chosen(side, self._patterns)
        except PerfcoreError:
            # A version may lack the cases that others have.
            if not self._names:
                raise
            return []
        if not (cases or self._names):
            raise PerfcoreError(
                "None of perfcore's default cases can run on these versions. "
                "Give a script, or choose cases with -b."
            )
        if cases and (failure := cases[0].failure):
            # A slow import can be compared only once another version has shown what the cases are.
            self._record_problem(point, EVERY, failure if self._names else replace(failure, timed_out=False))
            return []
        return cases

    def _case(self, point: Point, side: ResolvedSide, name: str) -> CaseRef:
        """Return the case `name` as it is defined at the version or commit `point`.

        If the case is missing, skipped or known to fail there, record that as a problem.
        """
        like = next((cases[name] for cases in self._cases.values() if name in cases), None)
        if like and (point, EVERY) in self.problems:
            return replace(like, preload=False)
        missing = CaseRef(CaseSpec("", name), Problem("the script does not define it there", skipped=True))
        case = self._cases[side].get(name, missing)
        if case.problem:
            self._record_problem(point, name, case.problem)
        return case

    def _times_out(self, point: Point, name: str) -> bool:
        return (point, name) in self.problems or (point, EVERY) in self.problems

    def _compare_with_timeout(
        self, stage: str, span: Span[Point], comparison: PlannedComparison, timeout: float
    ) -> None:
        """Compare two versions or commits, one of which times out, by running each on its own.

        The true ratio is unknown, so a bound is recorded: the timeout divided by the time of the one
        that finished.
        """
        name = comparison.name
        seconds = list[float | None]()
        for point, target in zip(span, comparison.targets, strict=True):
            try:
                known_to_hang = stage == "scan" and self._times_out(point, name)
                seconds.append(None if known_to_hang else seconds_to_first_result(target, timeout))
            except CaseError as error:
                self._record_problem(point, name, error.problem)
                if not error.problem.timed_out:
                    return
                seconds.append(None)
        (old, new) = seconds
        limit = min(timeout, comparison.old.case.timeout or timeout)
        bound = limit / (old or new or limit)
        slower = Estimate(bound, low=bound)
        result = CaseResult(name=name, verdict="inconclusive", timed_out=True)
        if (old is None) == (new is None) or bound < 2:
            result = replace(result, reason="both are near the timeout or past it; raise --timeout")
        elif old:
            result = replace(result, verdict="slower", estimate=slower, old_value=old)
        else:
            result = replace(result, verdict="faster", estimate=slower.inverse(), new_value=new)
        self._record(stage, span, result)

    def _record(self, stage: str, span: Span[Point], result: CaseResult) -> None:
        if caveat := self._caveats.get(span):
            result = replace(result, warnings=[*result.warnings, caveat])
        self.results[stage, result.name][span] = result
        say(f"{span[0]} to {span[1]}: {result.summary()}")

    def _record_problem(self, point: Point, name: str, problem: Problem) -> None:
        if (point, name) not in self.problems:
            say(": ".join(filter(None, [str(point), name, problem.reason])))
        self.problems[point, name] = problem
