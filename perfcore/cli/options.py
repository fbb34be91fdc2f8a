"""Options that several commands share."""

import os
import re
import shlex
from collections.abc import Mapping
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from perfcore.releases.frameworks import FRAMEWORKS
from perfcore.reports.model import Report
from perfcore.results.metrics import METRICS
from perfcore.support.errors import PerfcoreError
from perfcore.support.files import write_atomically
from perfcore.support.progress import say, warn
from perfcore.support.units import fraction_in

if TYPE_CHECKING:
    from perfcore.analyses.question import Question

_DEFAULTS = ", ".join(f"{name}-{minor}" for name, each in FRAMEWORKS.items() for minor in each.defaults)
_RELEASES = (
    "A side, or a group such as torch-all for every release of torch. May be repeated. With a script, the "
    f"default is the current environment. Otherwise it is {_DEFAULTS}."
)
_SCRIPT = (
    "Your own code to time. It may be a program (train.py -- ARGUMENTS), a function (FILE:function), a "
    "notebook, pytest tests, asv benchmarks, or a file whose setup() returns the function to time."
)
_OLD = (
    "The side to compare against. A...B compares revision B with its merge base with A. Default: the "
    "merge base of your branch with the default branch."
)
_NEW = "The side that may be slower. Default: the working tree."
_THRESHOLD = "The smallest change to report as slower or faster, such as 2% or 0.02."
_PROJECT_THRESHOLD = f"{_THRESHOLD} Default: the threshold in pyproject.toml, or else 2%."
_METRIC = (
    f"What to measure: {', '.join(metric.option for metric in METRICS)}. p95 is the 95th percentile of the "
    "calls."
)
_JOBS = "How many pairs of old and new processes may run at once. Default: as many as cores and memory allow."
_PLAIN = "Run one side at a time from start to finish, instead of alternating. Measuring takes longer."
_COMMAND = "As the script, use a shell command, with the side's environment active."
_MACHINE = "The name to store results under. Default: asv's name for this machine, or else the host name."
_STEPS_REPORT = "Also run `explain` on what is found, and write one report in Markdown."
_WITH = "Packages or settings to add to every side. May be repeated."
_TIMEOUT = "The longest that an import, a setup or a call may take."
_SCHEDULER = "Share the work out on the Dask cluster at this address."
_PATTERNS = "Only the cases whose name matches. May be repeated."


class Device(StrEnum):
    cpu = "cpu"
    gpu = "gpu"


Texts = list[str] | None
Patterns = Annotated[Texts, typer.Option("--bench", "-b", metavar="REGEX", help=_PATTERNS)]
Releases = Annotated[Texts, typer.Option("--release", "-r", metavar="SIDE", help=_RELEASES)]
WithTerms = Annotated[Texts, typer.Option("--with", metavar="TERMS", help=_WITH)]
Script = Annotated[str | None, typer.Argument(metavar="SCRIPT", help=_SCRIPT)]
OnDevice = Annotated[Device, typer.Option("--device", help="Where the built-in cases run.")]
Timeout = Annotated[str, typer.Option(metavar="TIME", help=_TIMEOUT)]
Threshold = Annotated[str, typer.Option(metavar="PERCENT", help=_THRESHOLD)]
MetricName = Annotated[str, typer.Option(metavar="NAME", help=_METRIC)]
FirstCall = Annotated[bool, typer.Option("--first-call", help="Short for --metric first-call.")]
Jobs = Annotated[int | None, typer.Option(min=1, metavar="N", help=_JOBS)]
Plain = Annotated[bool, typer.Option("--plain", help=_PLAIN)]
Machine = Annotated[str | None, typer.Option(metavar="NAME", help=_MACHINE)]
Shard = Annotated[str, typer.Option(metavar="K/N", help="Split the work into N parts, and do part K.")]
Scheduler = Annotated[str | None, typer.Option(metavar="ADDRESS", help=_SCHEDULER)]
Redo = Annotated[bool, typer.Option("--redo", help="Measure again what is already stored.")]
Strict = Annotated[bool, typer.Option("--strict", help="Exit 2 if any case is inconclusive.")]
StepsReport = Annotated[Path | None, typer.Option(metavar="FILE", help=_STEPS_REPORT)]
Old = Annotated[str | None, typer.Argument(metavar="OLD", help=_OLD)]
New = Annotated[str | None, typer.Argument(metavar="NEW", help=_NEW)]
ProjectThreshold = Annotated[
    str | None, typer.Option("--threshold", metavar="PERCENT", help=_PROJECT_THRESHOLD)
]
AllCases = Annotated[bool, typer.Option("--all-cases", help="Also time the cases that use no changed code.")]
Junit = Annotated[Path | None, typer.Option(metavar="FILE", help="Also write the verdicts as JUnit XML.")]
Html = Annotated[
    Path | None, typer.Option(metavar="FILE", help="Also write one web page, to send to others.")
]
# Every command that takes a script takes these in its place.
SCRIPT_OPTIONS = {
    "module": Annotated[
        Texts, typer.Option("-m", metavar="MODULE", help="As the script, use a module, like python -m.")
    ],
    "command": Annotated[Texts, typer.Option("--command", metavar="TEXT", help=_COMMAND)],
    "stmt": Annotated[
        Texts, typer.Option("--stmt", metavar="CODE", help="As the script, use a statement, like timeit.")
    ],
    "setup": Annotated[
        Texts, typer.Option("--setup", metavar="CODE", help="Untimed code that runs before --stmt.")
    ],
}


def seconds(option: str, text: str) -> float:
    match = re.fullmatch(r"(\d{0,6}\.?\d{1,6}) *([smh]?)", text)
    if not match or not float(match[1]):
        raise PerfcoreError(f"{option} {text} is not a length of time above 0. Write 90, 90s, 10m or 1h.")
    return float(match[1]) * {"m": 60, "h": 3600}.get(match[2], 1)


def fraction(text: str) -> float:
    threshold = fraction_in(text, "--threshold")
    if "%" not in text and 0.1 <= float(text) < 1:
        warn(f"--threshold {text} means {float(text) * 100:g}%. For {text} percent, write {text}%.")
    return threshold


def share(text: str) -> tuple[int, int]:
    match = re.fullmatch(r"(\d{1,6})/(\d{1,6})", text)
    if not match or not 1 <= int(match[1]) <= int(match[2]):
        raise PerfcoreError(f"--shard {text} is not a share. Write K/N with K from 1 to N, as in 2/4.")
    return int(match[1]), int(match[2])


def limits(threshold: str | None, budget: str | None, timeout: str) -> tuple[float, float | None, float]:
    """Parse the options --threshold (as a fraction), --budget and --timeout (both as seconds)."""
    allowed = None if budget is None else seconds("--budget", budget)
    return fraction(threshold or "2%"), allowed, seconds("--timeout", timeout)


def require_writable(asked: "Question", *paths: Path | None) -> None:
    """Raise an error if an output path is unusable, or would overwrite the user's code or input files.

    Commands check this first, so that they do not fail after minutes of measuring.
    """
    terms = re.split(r"""[\s='"@]""", " ".join([*asked.sides, asked.with_terms]))
    named = [*terms, *asked.arguments, str(asked.script).partition(":")[0]]
    for path in filter(None, paths):
        if path.is_dir():
            raise PerfcoreError(f"{path} is a folder. Name a file to write.")
        if not path.absolute().parent.is_dir():
            raise PerfcoreError(f"{path} cannot be written. Name a file in a folder that exists.")
        inputs = (each for each in named if os.path.isfile(each))
        if path.is_file() and (path.suffix in (".py", ".ipynb") or any(map(path.samefile, inputs))):
            raise PerfcoreError(f"{path} is your code or an input, and would be lost. Name another file.")


def write_file(path: Path, text: str) -> None:
    write_atomically(path, text)
    say(f"Wrote {path}")


def write_page(path: Path | None, report: Report, command: str) -> None:
    if path:
        from perfcore.reports.page import render_page

        write_file(path, render_page(report, f"perfcore {command}"))


def question(
    context: typer.Context, sides: Texts, script: str | None, patterns: Texts, terms: Texts
) -> "Question":
    """Collect a command's arguments into a `Question`, which describes what to measure.

    The values of -m, --command, --stmt and --setup are read from `context`.
    """
    from perfcore.analyses.question import Question
    from perfcore.subjects.standard_input import StandardInput

    script = _one_script(script, context.params)
    with_terms = " ".join(terms or ())
    return Question(sides or (), script, context.obj or (), patterns or (), with_terms, StandardInput())


def _one_script(script: str | None, given: Mapping[str, Any]) -> str | None:
    """Return the SCRIPT argument, or else the -m, --command or --stmt options as one shell-quoted string."""
    options = {"-m": "module", "--command": "command", "--stmt": "stmt", "--setup": "setup"}
    values = {option: given.get(name) or () for option, name in options.items()}
    scripts = [option for option in ("-m", "--command", "--stmt") if values[option]]
    if script:
        scripts.insert(0, script)
    if scripts[1:]:
        raise PerfcoreError(f"{' and '.join(scripts)} each say what to time. Keep one.")
    if values["--setup"] and not values["--stmt"]:
        raise PerfcoreError("--setup prepares for a statement, and there is none. Add --stmt.")
    if repeated := next((each for each in ("-m", "--command") if values[each][1:]), None):
        raise PerfcoreError(
            f"{repeated} is given twice. Keep one, or give each side its own: \"script='{repeated} ...'\"."
        )
    return (
        script
        or shlex.join(word for each in values for value in values[each] for word in (each, value))
        or None
    )
