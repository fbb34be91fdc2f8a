"""Options that several commands share."""

import re
from collections.abc import Sequence
from enum import StrEnum
from typing import Annotated, Any

import typer

from perfcore.support.errors import PerfcoreError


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
        metavar="RELEASE",
        help="A release, tensorflow-all, torch-all, all, current, or the path of your own environment. "
        "May be repeated. Default: TensorFlow 1.15, 2.3 and the latest, and torch 2.13.",
    ),
]
OnDevice = Annotated[Device, typer.Option("--device", help="A GPU is measured as a series of its own.")]
WithTerms = Annotated[
    list[str] | None, typer.Option("--with", metavar="TERMS", help="Terms for every side. May be repeated.")
]
Json = Annotated[bool, typer.Option("--json", help="Print one JSON object in place of the table.")]
Markdown = Annotated[bool, typer.Option("--markdown", help="Print Markdown in place of the table.")]
Timeout = Annotated[str, typer.Option(metavar="TIME", help="For an import, a build or a call.")]
Script = Annotated[
    str | None,
    typer.Argument(
        metavar="[SCRIPT]",
        help="Your own code: FILE:function, asv benchmarks, a file with a setup(), or a whole program, "
        "whose arguments follow --.",
    ),
]
Threshold = Annotated[
    str, typer.Option(metavar="PERCENT", help="The least change to call slower or faster: 2% or 0.02.")
]
FirstCall = Annotated[bool, typer.Option("--first-call", help="Compare first calls, not warm ones.")]
Machine = Annotated[
    str | None, typer.Option(metavar="NAME", help="The name to store results under. Default: the host's.")
]


def require_one_format(as_json: bool, markdown: bool) -> None:
    if as_json and markdown:
        raise PerfcoreError("--json and --markdown each take all of standard output. Choose one.")


def seconds(option: str, text: str) -> float:
    match = re.fullmatch(r"(\d{0,6}\.?\d{1,6}) *([smh]?)", text)
    if not match or not float(match[1]):
        raise PerfcoreError(f"{option} {text} is not a length of time above 0. Write 90, 90s, 10m or 1h.")
    return float(match[1]) * {"m": 60, "h": 3600}.get(match[2], 1)


def fraction(text: str) -> float:
    """A bare number from 1 up is a percentage: nobody means a threshold of 200%."""
    match = re.fullmatch(r"(\d*\.?\d+) *(%?)", text)
    if not match:
        raise PerfcoreError(f"--threshold {text} is not a percentage. Write 2% or 0.02.")
    return float(match[1]) / (100 if match[2] or float(match[1]) >= 1 else 1)


def limits(threshold: str, budget: str | None, timeout: str) -> dict[str, Any]:
    """As the keywords of `compare` and its kin."""
    return {
        "threshold": fraction(threshold),
        "budget": None if budget is None else seconds("--budget", budget),
        "timeout": seconds("--timeout", timeout),
    }


def or_default_releases(words: Sequence[str] | None, script: str | None = None) -> Sequence[str]:
    """A script's default is the running interpreter, since the catalogue's may lack what it imports."""
    from perfcore.releases.catalogue import default_releases

    return words or ([""] if script else [release.name for release in default_releases()])
