"""Cases that are skipped on certain framework releases, because a bug in the release breaks them."""

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import dataclass

from perfcore.workloads.needs import version_numbers, version_of


@dataclass(frozen=True)
class Defect:
    """A bug in a range of a package's releases.

    `first` and `last` are minor releases, and both are affected. `cases` is a regular expression that is
    searched for in a case's name.
    """

    package: str
    first: str
    last: str
    cases: str
    error: str


DEFECTS: tuple[Defect, ...] = (
    Defect(
        "torch",
        "2.5",
        "2.6",
        r"^models\.gpt_training/torch_compile/",
        "torch.compile gives a wrong gradient for the token embedding, 62% off that of eager code",
    ),
)


def known_defect(case: str, packages: Mapping[str, str]) -> str | None:
    for defect in DEFECTS:
        minor = version_numbers(version_of(defect.package, packages) or "")[:2]
        affected = version_numbers(defect.first) <= minor <= version_numbers(defect.last)
        if affected and re.search(defect.cases, case):
            return f"a defect of {defect.package} {minor[0]}.{minor[1]}: {defect.error}"
    return None
