"""Which comparisons a survey makes. Nothing is installed or asked of the network, so every shard agrees."""

from collections.abc import Container, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from pathlib import Path

from perfcore.results.surveys import CaseOnSide
from perfcore.sides.axes import Axis
from perfcore.sides.batches import SideBatch
from perfcore.sides.resolving import resolve
from perfcore.support.errors import PerfcoreError
from perfcore.timing.plans import CaseRef

# An interruption loses the job under way, and its cases share one risk of a wrong verdict.
_MOST_IN_A_JOB = 16

Key = tuple[CaseOnSide, CaseOnSide]


@dataclass(frozen=True)
class SurveyOptions:
    """The options of `perfcore survey`, other than those for sampling."""

    patterns: Sequence[str] = ()
    relative_to: str | None = None
    modes: bool = True
    redo: bool = False
    machine: str | None = None
    results: Path | None = None
    shard: tuple[int, int] = (1, 1)
    scheduler: str | None = None


@dataclass(frozen=True)
class Job:
    """Cases to compare between two points of the axis, or on one.

    Without `pairs`, they are whichever the sides turn out to have. On one side, a case that is paired with
    itself stands for a skip, which is to be recorded.
    """

    old: str
    new: str
    pairs: tuple[tuple[str, str], ...] | None = None

    def __str__(self) -> str:
        return f"the cases of {self.old}" if self.old == self.new else f"{self.old} to {self.new}"

    @property
    def keys(self) -> list[Key]:
        return [(CaseOnSide(self.old, old), CaseOnSide(self.new, new)) for old, new in self.pairs or ()]

    def without(self, done: Container[Key]) -> Iterator["Job"]:
        """What is left, in jobs of a limited size."""
        left = [(old.case, new.case) for old, new in self.keys if (old, new) not in done]
        for start in range(0, len(left), _MOST_IN_A_JOB):
            yield replace(self, pairs=tuple(left[start : start + _MOST_IN_A_JOB]))


def jobs_for(axis: Axis[str], patterns: Sequence[str], modes: bool = True) -> list[Job]:
    """The jobs for cases that are known beforehand, ordered so that few environments are needed at a time."""
    sides = dict(zip(axis.points, resolve(list(axis.sides.values())), strict=True))
    cases = {point: SideBatch().chosen(side, patterns, any_framework=True) for point, side in sides.items()}
    runs = {point: [case for case in cases[point] if not case.skipped] for point in sides}
    releases = {point: side.environment.release for point, side in axis.sides.items()}
    pythons = {point: release.python if release else None for point, release in releases.items()}
    pairs = {(point, point): _between_modes(runs[point] if modes else []) for point in sides}
    # A mode without a framework has nothing to say about its releases.
    for name in (case.name for case in cases[axis.points[0]] if case.framework):
        chain = {point: pythons[point] for point in sides if any(case.name == name for case in runs[point])}
        for step in _along(chain):
            pairs.setdefault(step, []).append((name, name))
    if not any(pairs.values()):
        raise PerfcoreError(
            "There is nothing to compare: that takes a framework's case on two releases, or two modes of one "
            "operation and size. `perfcore list -r RELEASE` shows what runs where."
        )
    for point in sides:
        # Nobody wants to read that a TensorFlow release cannot run torch.
        pairs[point, point] += [(c.name, c.name) for c in cases[point] if c.skipped and c.has_framework]
    return [Job(old, new, tuple(pairs[old, new])) for new in sides for old in sides if (old, new) in pairs]


def _along(pythons: dict[str, str | None]) -> Iterator[tuple[str, str]]:
    """Each side with its neighbour and with its anchor, the first of the unbroken run that has its Python."""
    anchor = next(iter(pythons), "")
    for old, new in pairwise(pythons):
        yield old, new
        if pythons[old] != pythons[new]:
            anchor = new
        elif anchor != old:
            yield anchor, new


def _between_modes(cases: Sequence[CaseRef]) -> list[tuple[str, str]]:
    """Each mode against one of its task: the first that needs no other program."""
    bases: dict[str, str] = {}
    for case in sorted(cases, key=lambda case: case.needs_program):
        bases.setdefault(case.task, case.name)
    return [(bases[case.task], case.name) for case in cases if case.name != bases[case.task]]


def variants(names: Sequence[str], chosen: Sequence[str], relative_to: str | None) -> list[tuple[str, str]]:
    """The chosen cases against one: the first, or the one that a name, its end or a part of it picks out."""
    found, word = list(chosen[:1]), relative_to or ""
    for picks in (str.__eq__, str.endswith, str.__contains__) if word else ():
        if len(found := [name for name in names if picks(name, word)]) == 1:
            break
    if len(found) != 1:
        raise PerfcoreError(
            f"--relative-to {word} does not name one case. Choose from: {', '.join((found or names)[:20])}."
        )
    if list(chosen) == found:
        raise PerfcoreError(
            f"There is only the case {found[0]}. Give the script variants, or add a side with -r."
        )
    return [(found[0], name) for name in chosen if name != found[0]]
