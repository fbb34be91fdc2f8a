"""The interface shared by every source of cases: perfcore's own workloads and the user's scripts."""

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

# The old side's case and the new side's case, keyed by the name of their row in the report.
CasePairs = dict[str, tuple[CaseRef, CaseRef]]


class Subject(ABC):
    """A source of cases. It lists its cases, selects among them, and describes each to a worker."""

    # Whether the cases are versioned and the same for everyone, so that their results can be shared.
    publishable: ClassVar[bool] = False
    # The packages that the cases need. All but the first are left out if they cannot be installed.
    requirements: ClassVar[tuple[str, ...]] = ()

    @abstractmethod
    def cases(self, packages: Mapping[str, str], device: str, found: Discovered | None) -> list[CaseRef]:
        """Return all the cases on a side.

        If a worker had to import a script to list the cases (see `to_discover`), `found` is its reply.
        """

    @abstractmethod
    def pair(self, other: Self, old: list[CaseRef], new: list[CaseRef], patterns: Sequence[str]) -> CasePairs:
        """Match each case of the old side with the case of the new side to compare it with.

        `self` is the code that the old side benchmarks, such as a script. `other` is the new side's.
        """

    def beside(self, other: Self) -> Self:
        """Return this subject with any details that it needs from `other`, the subject of the opposite side.

        For example, a test suite records the path of the other side's suite. By default nothing changes.
        """
        return self

    def given(self, stdin: StandardInput) -> Self:
        """Return a copy whose cases get `stdin` as their input, or `self` if they never read input."""
        return self

    def input_digest(self) -> str:
        """Return a hash of the subject's standard input, or an empty string if it has none."""
        return ""

    def to_discover(self) -> CaseSpec | None:
        """Return the script that a worker must import to list the cases.

        Return None if the cases can be listed without a worker.
        """
        return None

    def known_names(self) -> list[str] | None:
        """Return the names of the cases, or None if only a worker in a side's environment can list them."""
        return None

    def select(self, names: Sequence[str], patterns: Sequence[str]) -> list[str]:
        """Return the names that the patterns match, or the default names if there are no patterns."""
        return select_names(patterns or [""], names)

    def other_modes(self, case: CaseRef, packages: Mapping[str, str], device: str) -> dict[str, CaseRef]:
        """Return the side's runnable cases that do the same work as `case` in another execution mode.

        Each key is the setting that selects the mode, such as `mode=jax_jit`.
        """
        return {}

    def describe(self, name: str) -> dict[str, Any]:
        """Return the fields that `perfcore list` shows for a case."""
        return {**dict.fromkeys(["workload", "operation", "mode", "size"]), "headline": True}

    def asv_settings(self) -> AsvSettings | None:
        """Return the settings of the asv.conf.json that these benchmarks came from, if any."""
        return None

    def settings(self) -> dict[str, str]:
        """Return this subject's configuration as the `name=value` settings that a user would give a side.

        An example is `mode=jax_jit`.
        """
        return {}

    def files(self) -> list[Path]:
        """Return the user's files that the cases come from, the main file first."""
        return []

    def folders(self) -> list[Path]:
        """Return the user's folders that the cases run from, which no run may modify."""
        return []

    def variables_in(self, environment: Environment) -> AbstractContextManager[dict[str, str]]:
        """Return a context manager that yields the extra environment variables which a worker needs."""
        return nullcontext({})

    def package(self) -> AbstractContextManager[Path]:
        """Return a context manager that yields the folder of the `perfcore` package that workers should use.

        By default this is the copy of perfcore that is running.
        """
        return nullcontext(PACKAGE)
