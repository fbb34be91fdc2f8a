"""Options that several commands share."""

from collections.abc import Sequence
from enum import StrEnum
from typing import Annotated

import typer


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


def or_default_releases(words: Sequence[str] | None) -> Sequence[str]:
    from perfcore.releases.catalogue import default_releases

    return words or [release.name for release in default_releases()]
