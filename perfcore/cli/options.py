"""Options that several commands share."""

from collections.abc import Sequence
from enum import StrEnum
from typing import TYPE_CHECKING, Annotated

import typer

if TYPE_CHECKING:
    from perfcore.releases.sides import Side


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
Json = Annotated[bool, typer.Option("--json", help="Print one JSON object in place of the table.")]


def chosen_sides(words: Sequence[str] | None, device: Device) -> list["Side"]:
    from perfcore.releases.catalogue import default_releases
    from perfcore.releases.sides import sides_named

    words = words or [release.name for release in default_releases()]
    return list(dict.fromkeys(side for word in words for side in sides_named(word, device.value)))
