"""The one interface to cases, whether they are perfcore's own or the user's."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path
from typing import Any, ClassVar, Self

from perfcore.environments.asv_settings import AsvSettings
from perfcore.environments.store import Environment
from perfcore.subjects.selection import select_names
from perfcore.subjects.standard_input import StandardInput
from perfcore.support.files import PACKAGE
from perfcore.timing.plans import CaseRef
from perfcore.worker.protocol import CaseSpec, Discovered

# By the name of their row: a case of the old side, and one of the new.
CasePairs = dict[str, tuple[CaseRef, CaseRef]]


class Subject(ABC):
    """A source of cases. It lists them, chooses among them, and names each to a worker."""

    # Its cases have versions and are the same for everyone, so that their results can be stored and shared.
    publishable: ClassVar[bool] = False
    # Beside the side's own requirements, its cases need these. Any after the first is left out if it must be.
    requirements: ClassVar[tuple[str, ...]] = ()

    @abstractmethod
    def cases(self, packages: Mapping[str, str], device: str, found: Discovered | None) -> list[CaseRef]:
        """All its cases on a side. `found` is the worker's answer, if `to_discover` gave a question."""

    @abstractmethod
    def pair(self, other: Self, old: list[CaseRef], new: list[CaseRef], patterns: Sequence[str]) -> CasePairs:
        """What to compare between its cases, which are the old side's, and those of the other subject."""

    def beside(self, other: Self) -> Self:
        """This subject as it is meant when it is compared with the other."""
        return self

    def given(self, stdin: StandardInput) -> Self:
        """This subject with the command's standard input, if it is one that can read any."""
        return self

    def input_digest(self) -> str:
        """What tells its standard input from another. It is empty where there is none."""
        return ""

    def to_discover(self) -> CaseSpec | None:
        """What a worker has to import before the cases can be listed."""
        return None

    def known_names(self) -> list[str] | None:
        """The names of its cases, if they are known without a side."""
        return None

    def select(self, names: Sequence[str], patterns: Sequence[str]) -> list[str]:
        """The cases that the patterns ask for, or without any the usual ones."""
        return select_names(patterns or [""], names)

    def other_modes(self, case: CaseRef, packages: Mapping[str, str], device: str) -> dict[str, CaseRef]:
        """Cases that could take this one's place on a side, by the term that chooses each."""
        return {}

    def describe(self, name: str) -> dict[str, Any]:
        """What `perfcore list` says of a case."""
        return {**dict.fromkeys(["workload", "operation", "mode", "size"]), "headline": True}

    def asv_settings(self) -> AsvSettings | None:
        """Return what the asv.conf.json that it was given by says of its environment."""
        return None

    def settings(self) -> dict[str, str]:
        """The terms of a side that belong to it."""
        return {}

    def files(self) -> list[Path]:
        """The user's files that the cases come from, the main one first."""
        return []

    def folders(self) -> list[Path]:
        """The user's folders that its cases run from, which no run may change."""
        return []

    def variables_in(self, environment: Environment) -> AbstractContextManager[dict[str, str]]:
        """The variables that lead a worker to what it needs beside the side's own packages."""
        return nullcontext({})

    def package(self) -> AbstractContextManager[Path]:
        """The `perfcore` package that a worker is to import."""
        return nullcontext(PACKAGE)
