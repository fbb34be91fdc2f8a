"""Turns a bisection's comparisons into a report of its confirmed and unconfirmed changes in speed."""

import re
import shlex
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from perfcore.analyses.bisect.commit_report import CommitBisection
from perfcore.analyses.bisect.comparisons import Comparisons, SearchedLine
from perfcore.analyses.bisect.merges import merge_step
from perfcore.analyses.bisect.report import Bisection, Unmeasured
from perfcore.analyses.bisect.steps import Step
from perfcore.analyses.question import Question
from perfcore.axes.commits import CommitAxis
from perfcore.axes.searched import Branch, SearchedAxis
from perfcore.environments.git import checkout_here
from perfcore.releases.periods import undated_warning
from perfcore.results.cases import CaseResult
from perfcore.results.metrics import TIME
from perfcore.sides.pythons import fixed_python
from perfcore.stats.search import Point, Span, change, inside
from perfcore.stats.stopping import confirms
from perfcore.support.progress import run_warnings


def findings_of(compared: Comparisons[Point], question: Question, done: bool) -> Bisection:
    axis = compared.axis
    lines = compared.lines()
    problems = sorted(compared.problems)
    found = [step for name, line in lines.items() for step in _steps_along(compared, name, line)]
    scanned = {name: compared.known("scan", name) for name in lines}
    for span, results in compared.unfinished.items():
        begun = (each for each in results.values() if each.pairs and span not in scanned[each.name])
        found += [_step(compared, span, each, each.reason or "stopped") for each in begun]
    spans = sorted({span for each in scanned.values() for span in each})
    seen = {end for span in (*spans, *compared.unfinished) for end in span} | {point for point, _ in problems}
    failing = {name for point, name in problems if not compared.problems[point, name].skipped}
    measured = any(result.ratio or result.pairs for each in scanned.values() for result in each.values())
    is_whole = done and measured and all(scanned[name] for name in failing if name in scanned)
    steps = [_with_explanation(axis, question, step) for step in found if not step.reason]
    if isinstance(axis, CommitAxis):
        steps.sort(key=lambda step: axis.point_named(step.new))
    broken_ends = _broken_ends(compared)
    warnings = [*_moved_extras(compared, spans), *_undated(compared, spans)] if done else []
    warnings += warnings_beside_steps(scanned, steps)
    warnings += [
        f"{end} is an end of the range and could not be measured, so a step next to it would be missed."
        for end in broken_ends
    ]
    report_class = CommitBisection if isinstance(axis, CommitAxis) else Bisection
    return report_class(
        axis.package,
        versions=list(map(axis.full_name, axis.points)),
        steps=steps,
        doubts=[step for step in found if step.reason],
        unmeasured=[
            Unmeasured(axis.full_name(point), compared.problems[point, name].reason, name or None)
            for point, name in problems
        ],
        not_looked_at=[axis.full_name(point) for point in axis.points if point not in seen],
        warnings=list(dict.fromkeys([*run_warnings, *warnings])),
        threshold=compared.threshold,
        # With an end unmeasured, finding no slowdown does not show that the range has none.
        complete=is_whole and (not broken_ends or any(step.verdict == "slower" for step in steps)),
        has_slower_first_call=any(
            result.first_call_result and result.first_call_result.verdict == "slower"
            for results in scanned.values()
            for result in results.values()
        ),
    )


def _with_explanation(axis: SearchedAxis[Point], question: Question, step: Step) -> Step:
    """Return the step with its `perfcore explain` command. Metrics other than time get no command."""
    if step.unit != TIME.unit or not step.terms:
        return step
    question = replace(question, sides=step.terms).only(step.name)
    command = question.command("explain")
    # For the built-in workloads, commit= refers to the checkout that the command runs in.
    if isinstance(axis, CommitAxis) and not axis.common.project and checkout_here() != axis.folder:
        return replace(step, explain=f"cd {shlex.quote(str(axis.folder))} && {command}")
    return replace(step, explain=command, question=question)


def _broken_ends(compared: Comparisons[Point]) -> list[Point]:
    """Return whichever of the first and last version or commit had a case fail.

    The bisection can skip a failure in the middle of its range, but not at either end.
    """
    failed = {key[0] for key, each in compared.problems.items() if not (each.skipped or each.timed_out)}
    return [end for end in (compared.axis.points[0], compared.axis.points[-1]) if end in failed]


def warnings_beside_steps(
    scanned: Mapping[str, Mapping[Span[Point], CaseResult]], steps: Sequence[Step]
) -> list[str]:
    """Return the warnings, such as of a memory leak, from comparisons that the report leaves out.

    The report already shows the comparisons in `steps`, which are the speed changes that were
    found. Warnings that differ only in their numbers are returned once.
    """
    shown = {(step.name, step.short(step.old), step.short(step.new)) for step in steps}
    by_wording: dict[str, str] = {}
    for name, results in scanned.items():
        for (old, new), result in sorted(results.items()):
            if (name, str(old), str(new)) in shown:
                continue
            for warning in result.warnings:
                wording = name + re.sub(r"\(.*?\)|[\d.,]+ ?\w*", "", warning)
                by_wording.setdefault(wording, f"From {old} to {new}, {name}: {warning}")
    return list(by_wording.values())


def _steps_along(compared: Comparisons[Point], name: str, line: SearchedLine[Point]) -> list[Step]:
    """Return the changes in one case's speed along a sequence of versions or commits.

    Changes inside merged branches are included. So are unconfirmed changes, whose `reason` says why
    they are in doubt.
    """
    scanned = compared.known("scan", name)
    checked = compared.known("check", name)
    unchecked = compared.unchecked(name, line.state)
    found = []
    for span in line.state.located:
        result = checked.get(span, scanned[span])
        between = inside(line.points, *span)
        if compared.confirmed(name, span):
            found += _with_branches(
                compared, _step(compared, span, result, None, between), line.branches[span]
            )
        elif span in unchecked:
            found.append(_step(compared, span, result, "stopped before it could be confirmed", between))
        elif result.verdict != "same":
            found.append(_step(compared, span, result, "further pairs did not confirm the change", between))
    found += _other_doubts(compared, name, line)
    # Two merges may have brought the same commits.
    return list({(step.old, step.new): step for step in found}.values())


def _with_branches(
    compared: Comparisons[Point], step: Step, branches: Sequence[tuple[Branch[Point], SearchedLine[Point]]]
) -> list[Step]:
    """Trace `step`, a change in speed at a merge commit, to commits on the merged branches.

    Return the changes in speed that were found on those branches. The list also includes `step`
    itself, unless those changes fully explain it.
    """
    if not branches:
        return [step]
    axis = compared.axis
    broken = compared.broken(step.name)
    found = []
    is_whole = True
    for branch, line in branches:
        # The branch may have merged in commits from the main line. Drop the steps at those commits.
        own = (
            each
            for each in _steps_along(compared, step.name, line)
            if not axis.includes(branch.base, axis.point_named(each.new))
        )
        merge = [axis.full_name(branch.merge)] if branch.merged_in else []
        found += [replace(each, merged_by=[*each.merged_by, *merge]) for each in own]
        ends = branch.points[0], branch.points[-1]
        is_whole &= broken.isdisjoint(ends) and axis.includes(branch.base, ends[0])
        is_whole &= not any(each.state.due for each in line.with_branches())
    within = [each for each in found if not each.reason]
    # After its first step, --first leaves the rest of a branch unmeasured.
    is_settled = is_whole and len(within) == len(found) and not (within and compared.strategy == "first")
    # A merge's ratio already includes the ratios of the commits that it brought.
    within = [each for each in within if not any(_was_merged_by(axis, merge, each) for merge in within)]
    if at_merge := merge_step(step, within, is_settled, compared.threshold):
        found.append(at_merge)
    return found


def _was_merged_by(axis: SearchedAxis[Point], merge: Step, step: Step) -> bool:
    base, tip, commit = map(axis.point_named, (merge.old, merge.new, step.new))
    return merge.is_merge and tip != commit and axis.includes(tip, commit) and not axis.includes(base, commit)


def _other_doubts(compared: Comparisons[Point], name: str, line: SearchedLine[Point]) -> Iterator[Step]:
    """Yield the ranges of versions or commits in which the search reached no conclusion for one case.

    Each range is a `Step` whose `reason` says why, for example that the measurement was too noisy.
    A change in speed that was located but not confirmed is left to `_steps_along`.
    """
    axis = compared.axis
    state = line.state
    scanned = compared.known("scan", name)
    broken = compared.broken(name)

    def doubt(span: Span[Point], reason: str) -> Step:
        skipped = [each for each in inside(line.points, *span) if each in broken]
        return _step(compared, span, scanned[span], reason, skipped)

    for span in state.diffuse:
        if (result := scanned[span]).verdict != "inconclusive":
            reason = f"{result.change} over this range, but no single {axis.noun} accounts for it"
            yield replace(doubt(span, reason), is_drift=confirms(result.estimate, compared.threshold))
    for span in state.quiet:
        if (result := scanned[span]).verdict != "same":
            moved = change(result.ratio, result.verdict)
            reason = "--first went on to a larger change" if moved else "too noisy to rule out a change"
            yield doubt(span, result.reason or reason)
    for span in state.narrowing:
        yield doubt(span, f"stopped before it was narrowed to one {axis.noun}")
    for old, new in state.apart:
        yield Step(
            name=name,
            old=axis.full_name(old),
            new=axis.full_name(new),
            subject=axis.subject_of(new),
            verdict="skipped",
            reason="no Python suits both, so they were not compared",
        )


def _step(
    compared: Comparisons[Point],
    span: Span[Point],
    result: CaseResult,
    reason: str | None,
    gone_round: Sequence[Point] = (),
) -> Step:
    axis = compared.axis
    sides = compared.sides(span)
    old, new = (side.packages() for side in sides) if sides else ({}, {})
    # A repository's folder may be named like one of its dependencies.
    own = [] if isinstance(axis, CommitAxis) else [axis.package + suffix for suffix in ("", "-cpu", "-gpu")]
    return Step(
        **vars(replace(result, reason=reason)),
        old=axis.full_name(span[0]),
        new=axis.full_name(span[1]),
        subject=axis.subject_of(span[1]),
        python=fixed_python(sides[1].spec) if sides else None,
        terms=axis.terms(*span) if sides else [],
        gone_round=list(map(axis.full_name, gone_round)),
        also_changed={
            name: (old.get(name), new.get(name))
            for name in sorted(old | new)
            if old.get(name) != new.get(name) and name not in own
        },
    )


def _undated(compared: Comparisons[Point], spans: Sequence[Span[Point]]) -> Iterator[str]:
    if names := {name for span in spans for side in compared.sides(span) for name in side.undated}:
        yield undated_warning(sorted(names))


def _moved_extras(compared: Comparisons[Point], spans: Sequence[Span[Point]]) -> Iterator[str]:
    """Yield a warning for each --with package whose version varied during the bisection."""
    ends = (end for span in spans for end in zip(span, compared.sides(span), strict=False))
    used = [(version, side.packages()) for version, side in ends]
    for requirement in compared.axis.common.environment.requirements:
        name = canonicalize_name(Requirement(requirement).name)
        first = used[0][1].get(name) if used else None
        if moved := dict.fromkeys(f"{pins.get(name)} on {v}" for v, pins in used if pins.get(name) != first):
            yield f"{name} could not be held at {first}. It was {', '.join(moved)}."
