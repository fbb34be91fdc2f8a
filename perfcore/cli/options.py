"""Options that several commands share."""

import re
from collections.abc import Sequence
from enum import StrEnum
from typing import Annotated, Any

import typer

from perfcore.analyses.question import Question
from perfcore.releases.catalogue import default_releases
from perfcore.subjects.scripts import script_forms
from perfcore.support.errors import PerfcoreError
from perfcore.timing.metrics import METRICS
from perfcore.timing.policy import SamplingPolicy


class Device(StrEnum):
    cpu = "cpu"
    gpu = "gpu"


Patterns = Annotated[
    list[str] | None,
    typer.Option(
        "--bench", "-b", metavar="REGEX", help="Cases whose name this is found in. May be repeated."
    ),
]
Releases = Annotated[
    list[str] | None,
    typer.Option(
        "--release",
        "-r",
        metavar="SIDE",
        help="A side, or a group such as torch-all or all. May be repeated. Default: with a script, current; "
        f"otherwise {', '.join(release.name for release in default_releases())}.",
    ),
]
OnDevice = Annotated[Device, typer.Option("--device", help="A GPU is measured as a series of its own.")]
WithTerms = Annotated[
    list[str] | None, typer.Option("--with", metavar="TERMS", help="Terms for every side. May be repeated.")
]
Timeout = Annotated[str, typer.Option(metavar="TIME", help="For an import, a build or a call.")]
Script = Annotated[
    str | None,
    typer.Argument(
        metavar="[SCRIPT]",
        help=f"Your own code: {'; '.join(form.usage for form in script_forms() if form.usage)}.",
    ),
]
Threshold = Annotated[
    str, typer.Option(metavar="PERCENT", help="The least change to call slower or faster: 2% or 0.02.")
]
FirstCall = Annotated[bool, typer.Option("--first-call", help="Compare first calls, not warm ones.")]
MetricName = Annotated[
    str,
    typer.Option(
        metavar="NAME", help=f"What to measure: {', '.join(m.name.replace('_', '-') for m in METRICS)}."
    ),
]
Machine = Annotated[
    str | None, typer.Option(metavar="NAME", help="The name to store results under. Default: the host's.")
]


def seconds(option: str, text: str) -> float:
    match = re.fullmatch(r"(\d{0,6}\.?\d{1,6}) *([smh]?)", text)
    if not match or not float(match[1]):
        raise PerfcoreError(f"{option} {text} is not a length of time above 0. Write 90, 90s, 10m or 1h.")
    return float(match[1]) * {"m": 60, "h": 3600}.get(match[2], 1)


def fraction(text: str) -> float:
    """A threshold. A bare number from 1 up is a percentage, since nobody means 200%."""
    match = re.fullmatch(r"(\d*\.?\d+) *(%?)", text)
    if not match:
        raise PerfcoreError(f"--threshold {text} is not a percentage. Write 2% or 0.02.")
    return float(match[1]) / (100 if match[2] or float(match[1]) >= 1 else 1)


def policy(
    usual: SamplingPolicy, threshold: str, budget: str | None, timeout: str, **more: Any
) -> SamplingPolicy:
    limit = None if budget is None else seconds("--budget", budget)
    return usual.asked(fraction(threshold), limit, seconds("--timeout", timeout), **more)


def question(
    context: typer.Context,
    sides: Sequence[str] | None,
    script: str | None,
    patterns: Sequence[str] | None,
    with_terms: Sequence[str] | None,
) -> Question:
    return Question(sides or (), script, context.obj or (), patterns or (), " ".join(with_terms or ()))
