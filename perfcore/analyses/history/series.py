"""The inputs to a history: its cases, the environments that they run in, and a side for each commit."""

import hashlib
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, field, replace
from pathlib import Path

from perfcore.results.history_files import SeriesHeader, Slot
from perfcore.results.metrics import TIME, Metric
from perfcore.sides.side import ResolvedSide, SideSpec
from perfcore.timing.plans import CaseRef, case_named


@dataclass(frozen=True)
class HistoryCase:
    """A case whose value is tracked across commits.

    `slot` is the address of the value in a commit's result file. `figures` are the addresses of extra values
    that the same measurement produces. `known` says how to run the case. If it is None, the case is looked up
    by name in each commit's own list of cases.
    """

    name: str
    slot: Slot
    figures: tuple[Slot, ...] = ()
    known: CaseRef | None = field(default=None, compare=False)
    timeout: float | None = None
    metric: Metric = TIME
    # The slots of other cases that are reported with it, such as its peak memory.
    beside: tuple[Slot, ...] = ()

    @property
    def reported(self) -> tuple[Slot, ...]:
        return *self.slots, *self.beside

    @property
    def slots(self) -> tuple[Slot, ...]:
        return self.slot, *self.figures

    def among(self, listed: Mapping[str, CaseRef]) -> CaseRef:
        """Look up this case in the cases `listed` by a side. If it has no timeout, use `self.timeout`.

        A case is returned even if the list lacks it, so that the side's worker can report why it is missing.
        """
        like = case_named(self.name, listed)
        return replace(like, timeout=like.timeout or self.timeout)


@dataclass(frozen=True)
class Series:
    """The cases whose values are tracked across commits in one environment.

    - `side_at` takes a commit, and returns a context manager that provides the side for that commit.
    - `inputs` is a hash of everything that the values depend on, apart from the commit.
    - `is_source` says whether a change to a file can affect the values.
    - `side` is set only if perfcore's built-in cases are measured, and is the framework release they run on.
    - If `only_paths` is not empty, a commit that changes none of those paths needs no result file of its own.
    - `words` are the command-line arguments that select the script and its settings.
    """

    header: SeriesHeader
    cases: Sequence[HistoryCase]
    side_at: Callable[[str], AbstractContextManager[ResolvedSide]]
    inputs: str
    is_source: Callable[[str], bool] = bool
    side: SideSpec | None = None
    only_paths: Sequence[str] = ()
    words: Sequence[str] = ()

    @property
    def slots(self) -> list[Slot]:
        return [slot for case in self.cases for slot in case.slots]


@dataclass(frozen=True)
class SeriesSource:
    """An environment in which commits can be measured, before it has been prepared.

    `open` takes the commits, and returns a context manager that provides the environment's `Series`. Opening
    may need a build.
    """

    name: str
    open: Callable[[Sequence[str]], AbstractContextManager[Series]]


class BenchmarkedRepository(ABC):
    """A repository with benchmarks, and the folders of their `results` and of its `site`."""

    repository: Path
    results: Path
    site: Path

    @abstractmethod
    def sources(self) -> list[SeriesSource]:
        """Return the environments in which the repository's commits are to be measured."""

    @abstractmethod
    def publish(self) -> list[str]:
        """Build the site, and return a message for each problem."""


def digest_of_files(files: Iterable[Path]) -> str:
    """Return a digest of the files' contents. Paths are left out, so it is the same in every clone."""
    digests = sorted(hashlib.sha256(file.read_bytes()).digest() for file in set(files) if file.is_file())
    return hashlib.sha256(b"".join(digests)).hexdigest()[:16]
