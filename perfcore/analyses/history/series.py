"""What a history is of: a suite of cases, the environments that they run in, and each commit as a side."""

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
    """A case with a history: the `slot` of its value, and those of any `figures` read in the same pairs.

    It is `known` as a side would list it, or else each side is asked.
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
        """Return this case as a side lists it.

        A side that lacks the case is asked all the same, and its worker says why.
        """
        like = case_named(self.name, listed)
        return replace(like, timeout=like.timeout or self.timeout)


@dataclass(frozen=True)
class Series:
    """The cases in one environment. `side_at` gives a commit as a side, for as long as its block lasts.

    `inputs` is a digest of all that the values depend on besides the commit. Only a file that `is_source`
    reaches a side. Where a series is a release with the built-in workloads, it has that as a `side`.
    If it has `only_paths`, a commit that changes none of them needs no result file of its own.
    For a script, `words` are the arguments that name it and its terms in a command.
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
    """An environment, by its name. `open` makes it ready for some commits, which may take a build."""

    name: str
    open: Callable[[Sequence[str]], AbstractContextManager[Series]]


class Benchmarked(ABC):
    """A repository with benchmarks, and the folders of their `results` and of its `site`."""

    repository: Path
    results: Path
    site: Path

    @abstractmethod
    def sources(self) -> list[SeriesSource]:
        """Return a source of series for each environment."""

    @abstractmethod
    def publish(self) -> list[str]:
        """Builds the site, and says what went wrong."""


def digest_of_files(files: Iterable[Path]) -> str:
    """A digest of their contents alone, so that it is the same in every clone."""
    digests = sorted(hashlib.sha256(file.read_bytes()).digest() for file in set(files) if file.is_file())
    return hashlib.sha256(b"".join(digests)).hexdigest()[:16]
