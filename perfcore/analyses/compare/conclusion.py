"""How a comparison ends: one plain sentence, and the command to try next."""

import math
from collections.abc import Iterator
from dataclasses import replace

from perfcore.analyses.question import Question
from perfcore.reports.model import Paragraph
from perfcore.results.cases import CaseResult
from perfcore.support.units import format_change, format_duration, format_percent
from perfcore.timing.metrics import TIME
from perfcore.timing.policy import SamplingPolicy

# By verdict, the cases that have it.
_Sorted = dict[str | None, list[CaseResult]]
_ALONE = {"same": "is the same on both sides", "failed": "failed", "skipped": "was skipped"}


def conclusion(cases: list[CaseResult], question: Question, policy: SamplingPolicy) -> Iterator[Paragraph]:
    having: _Sorted = {}
    for case in sorted(cases, key=lambda case: -abs(math.log(case.ratio or 1))):
        having.setdefault(case.verdict, []).append(case)
    yield Paragraph(_of_one(cases[0]) if len(cases) == 1 else _of_many(having, len(cases)), "strong")

    usual = policy.threshold == SamplingPolicy.threshold
    limits = [] if usual else ["--threshold", format_percent(policy.threshold)]
    if "failed" in having:
        side = question.sides[1 if having["failed"][0].side == "new" else 0]
        command = replace(question, sides=[]).command("check", "-r", side)
        yield Paragraph("To run that side alone, without timing it:", code=command)
    elif (changed := having.get("slower") or having.get("faster")) and policy.metric is TIME:
        about = question if len(cases) == 1 else question.only(changed[0].name)
        yield Paragraph("To see why:", code=about.command("explain", *limits))
    elif "inconclusive" in having and all(case.final for case in cases):
        limits += [] if policy.metric is TIME else ["--metric", policy.metric.option]
        longer = format_duration(max(4 * policy.budget, 60))
        yield Paragraph("To sample longer:", code=question.command("compare", *limits, "--budget", longer))
    elif any(case.pairs for case in cases):
        command = replace(question, sides=question.sides[1:]).command("explain")
        yield Paragraph("To see where the new side's time goes:", code=command)


def _of_one(case: CaseResult) -> str:
    if case.ratio and case.verdict in ("slower", "faster"):
        return f"{case.name} is {format_change(case.ratio)} on the new side."
    return f"{case.name} {_ALONE.get(str(case.verdict), 'has no verdict')}."


def _of_many(having: _Sorted, total: int) -> str:
    rest = ", ".join(f"{len(cases)} {verdict}" for verdict, cases in having.items() if verdict != "slower")
    if not (slower := having.get("slower")):
        return f"None of the {total} cases is shown to be slower ({rest})."
    worst = f"{slower[0].name}, {format_change(slower[0].ratio or 1)}"
    said = f"is slower: {worst}" if len(slower) == 1 else f"are slower; the worst is {worst}"
    return f"{len(slower)} of {total} cases {said}" + (f" (others: {rest})." if rest else ".")
