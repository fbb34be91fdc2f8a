"""Describes what to measure across commits: the cases, and the environment for each commit."""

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
    """A case that is measured at each commit of a history.

    - `slot` says where its result is stored in a commit's result file.
    - `figures` says where any extra measurements are stored, such as call counts.
    - `known` describes how to run the case. If it is None, the case is looked up by name in the
      benchmarks of each commit.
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
        """Find this case in `listed`, the cases that a side offers, and return that entry.

        An entry with no timeout is given `self.timeout`. If the case is not listed, return a
        placeholder, so that the worker can say why the case is missing.
        """
        like = case_named(self.name, listed)
        return replace(like, timeout=like.timeout or self.timeout)


@dataclass(frozen=True)
class Series:
    """A set of cases to be measured at each commit, in one environment.

    - `side_at(commit)` returns a context manager that provides the side for that commit.
    - `inputs` is a hash of everything that the results depend on, apart from the commit.
    - `is_source(path)` says whether a change to that file can affect the results.
    - `side` is the framework release on which perfcore's built-in cases run. It is None for other
      cases.
    - `only_paths`, if not empty, lists the paths that matter. A commit that changes none of them
      needs no result file of its own.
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
    """The name of an environment in which commits can be measured, and a function that sets it up.

    `open(commits)` builds the environment if necessary. It returns a context manager that provides
    the `Series` object that measures those commits.
    """

    name: str
    open: Callable[[Sequence[str]], AbstractContextManager[Series]]


class BenchmarkedRepository(ABC):
    """A repository with benchmarks.

    `results` is the folder for its stored results, and `site` is the folder for its website.
    """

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
