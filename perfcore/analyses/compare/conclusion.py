"""Summarizes the result of `perfcore compare` in a sentence, and suggests the command to run next."""

import math
from collections.abc import Iterator
from dataclasses import replace

from perfcore.analyses.compare.growth import sentences_on_growth
from perfcore.analyses.question import Question
from perfcore.reports.model import Paragraph
from perfcore.results.cases import UNREACHED, CaseResult
from perfcore.results.metrics import MEMORY, TIME, Metric
from perfcore.stats.verdicts import SAME_WITHIN, SLOWDOWN_THAT_MATTERS
from perfcore.support.units import counted, first_few, format_duration, format_percent
from perfcore.timing.policy import SamplingPolicy
from perfcore.timing.warnings import DIFFERENT_VALUES

_ByVerdict = dict[str | None, list[CaseResult]]
_MANY_PACKAGES = 2
_OUTCOMES = {"same": "is the same on both sides", "failed": "failed", "skipped": "was skipped"}


def conclusion(
    cases: list[CaseResult], question: Question, policy: SamplingPolicy, moved_packages: int = 0
) -> Iterator[Paragraph]:
    if not cases:
        yield Paragraph("This shard has no case.", "strong")
        return
    if all(case.basis == UNREACHED for case in cases):
        which = f"none of the {len(cases)} cases" if cases[1:] else "no case"
        yield Paragraph(f"Nothing is slower: the change reaches {which}.", "strong")
        return
    by_verdict: _ByVerdict = {}
    for case in sorted(cases, key=lambda case: -abs(math.log(case.ratio or 1))):
        by_verdict.setdefault("new" if case.only_new else case.verdict, []).append(case)
    said = (
        _sentence_for_one(cases[0])
        if len(cases) == 1
        else _sentence_for_many(by_verdict, len(cases), policy.metric)
    )
    if "same" in by_verdict and policy.threshold > SAME_WITHIN:
        said += f" Same means within {format_percent(policy.threshold)} here."
    if unfinished := [case for case in cases if not case.final]:
        said = _sentence_when_stopped(said, unfinished, "slower" in by_verdict)
    further = [*sentences_on_growth(cases), *_slower_parts(cases), *_accepted_slowdowns(cases)]
    further += [*_open_doubts(cases, policy), *_differing_answers(cases)]
    yield Paragraph(" ".join([said, *further]), "strong")
    if unfinished:
        yield Paragraph("Run the same command again to go on from where it stopped.")
    else:
        yield from _next_commands(cases, by_verdict, question, policy, moved_packages)


def _next_commands(
    cases: list[CaseResult],
    by_verdict: _ByVerdict,
    question: Question,
    policy: SamplingPolicy,
    moved_packages: int,
) -> Iterator[Paragraph]:
    usual = policy.threshold == SamplingPolicy.threshold
    limits = [] if usual else ["--threshold", format_percent(policy.threshold)]
    if "failed" in by_verdict:
        side = question.sides[1 if by_verdict["failed"][0].side == "new" else 0]
        command = replace(question, sides=[]).command("check", "-r", side)
        if any("No module named" in case.cause for case in by_verdict["failed"]):
            yield Paragraph(
                "`--with NAME` adds a package to both sides, and `--with project=.` adds your own project."
            )
        yield Paragraph("To run that side alone, without timing it:", code=command)
    elif changed := [
        c for c in by_verdict.get("slower") or by_verdict.get("faster", []) if c.measured is TIME
    ]:
        about = question if len(cases) == 1 else question.only(changed[0].name)
        if "slower" in by_verdict and moved_packages >= _MANY_PACKAGES:
            yield Paragraph("To see which package:", code=about.command("blame", *limits))
        yield Paragraph("To see why:", code=about.command("explain", *limits))
    elif any(case.lacked_cores for case in cases):
        command = question.command("compare", *limits, "--with", "threads=1")
        yield Paragraph("Run it again when the machine is idle. To judge its work on one core:", code=command)
    elif any(case.budget_needed for case in cases):
        if policy.metric is not TIME:
            limits += ["--metric", policy.metric.option]
        longer = format_duration(max(case.budget_needed or 0 for case in cases))
        yield Paragraph(
            "To measure for longer, from where it stopped:",
            code=question.command("compare", *limits, "--budget", longer),
        )
    elif any(case.pairs for case in cases) and policy.metric is not MEMORY:
        command = replace(question, sides=question.sides[1:]).command("explain")
        yield Paragraph("To see where the new side's time goes:", code=command)


def _sentence_when_stopped(said: str, unfinished: list[CaseResult], has_slower: bool) -> str:
    """Return the conclusion of a comparison that was interrupted.

    `said` is the usual conclusion. It is kept only if it reports a slowdown, so that an incomplete run does
    not read as a pass.
    """
    stopped = f"It was stopped with {counted(len(unfinished), 'case')} still open."
    doubtful = [case for case in unfinished if case.verdict == "inconclusive"]
    worst = max(doubtful, key=lambda case: case.ratio or 0, default=None)
    if worst and (worst.ratio or 0) > 1 + SLOWDOWN_THAT_MATTERS:
        stopped += f" So far {worst.name} looks {worst.change}, after {counted(worst.pairs, 'pair')}."
    return f"{said} {stopped}" if has_slower else stopped


def _sentence_for_one(case: CaseResult) -> str:
    if case.only_new:
        return f"{case.name} is new, so there is nothing to compare it with."
    if case.verdict in ("slower", "faster"):
        return f"{case.name} is {case.change} on the new side."
    return f"{case.name} {_OUTCOMES.get(str(case.verdict), 'has no verdict')}."


def _slower_parts(cases: list[CaseResult]) -> Iterator[str]:
    """Yield a sentence if a case is not slower as a whole, but its first call or one of its parts is."""
    slower = [
        (case, row)
        for case in cases
        for row in filter(None, [case.first_call_result, *case.part_results])
        if row.verdict == "slower" and case.verdict != "slower"
    ]
    if not slower:
        return
    case, worst = max(slower, key=lambda each: each[1].ratio or 0)
    what = worst.name if worst is case.first_call_result else f'part "{worst.name}"'
    if len(cases) == 1:
        yield f"But its {what} is {worst.change}."
        return
    others = f", and {counted(len(slower) - 1, 'other such row')} slower" if slower[1:] else ""
    yield f"The {what} of {case.name} is {worst.change}{others}."


def _accepted_slowdowns(cases: list[CaseResult]) -> Iterator[str]:
    if accepted := [case.name for case in cases if case.accepted]:
        yield f"A commit accepts the slowdown of {first_few(accepted, 3)}."


def doubtful_cases(cases: list[CaseResult], policy: SamplingPolicy) -> list[CaseResult]:
    """Return the inconclusive cases whose confidence interval does not rule out a large slowdown."""
    return [case for case in cases if case.may_hide_a_slowdown(policy.for_case(case.name).threshold)]


def _open_doubts(cases: list[CaseResult], policy: SamplingPolicy) -> Iterator[str]:
    doubtful = [case.name for case in doubtful_cases(cases, policy) if case.final]
    if doubtful and cases[1:]:
        yield f"A large slowdown is not ruled out for {first_few(doubtful, 3)}."
    elif doubtful:
        yield "A large slowdown is not ruled out."


def _differing_answers(cases: list[CaseResult]) -> Iterator[str]:
    differing = [case.name for case in cases if any(DIFFERENT_VALUES in each for each in case.warnings)]
    if differing:
        which = f" for {first_few(differing, 3)}" if cases[1:] else ""
        yield f"The two sides give different answers{which}."


def _sentence_for_many(by_verdict: _ByVerdict, total: int, metric: Metric) -> str:
    others = {metric.word_for(verdict): cases for verdict, cases in by_verdict.items() if verdict != "slower"}
    rest = ", ".join(f"{len(cases)} {word}" for word, cases in others.items())
    more = metric.more
    if not (slower := by_verdict.get("slower")):
        sentence = f"None of the {total} cases is shown to be {more} ({rest})."
        if faster := by_verdict.get("faster"):
            best = min(faster, key=lambda case: case.ratio or 1)
            sentence += f" The largest gain is in {best.name}, which is {best.change}."
        return sentence
    worst = f"{slower[0].name}, {slower[0].change}"
    said = f"is {more}: {worst}" if len(slower) == 1 else f"are {more}; the worst is {worst}"
    return f"{len(slower)} of {total} cases {said}" + (f". The rest: {rest}." if rest else ".")
