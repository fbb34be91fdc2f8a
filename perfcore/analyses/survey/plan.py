"""Which comparisons a survey makes. Nothing is installed or asked of the network, so every shard agrees."""

from collections.abc import Container, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from perfcore.axes.axis import Axis
from perfcore.results.surveys import CaseOnSide
from perfcore.sides.batches import SideBatch
from perfcore.sides.resolving import resolve
from perfcore.sides.side import SideSpec
from perfcore.subjects.selection import select_names
from perfcore.support.errors import PerfcoreError
from perfcore.timing.plans import CaseRef

# A job's cases share one risk of a wrong verdict.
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
    settle: bool = False


@dataclass(frozen=True)
class Job:
    """Cases to compare between two points of the axis, or on one point against each other.

    Without `pairs`, they are whichever the sides turn out to have. `skips` are cases that the side cannot
    run, with the reasons, which are to be recorded.
    """

    old: str
    new: str
    pairs: tuple[tuple[str, str], ...] | None = None
    skips: tuple[tuple[str, str], ...] = ()

    def __str__(self) -> str:
        return f"the cases of {self.old}" if self.old == self.new else f"{self.old} to {self.new}"

    @property
    def keys(self) -> list[Key]:
        """The keys under which the result is stored. A skip is stored as the case against itself."""
        names = [*(self.pairs or ()), *((name, name) for name, _ in self.skips)]
        return [(CaseOnSide(self.old, old), CaseOnSide(self.new, new)) for old, new in names]

    def without(self, done: Container[Key]) -> Iterator["Job"]:
        """What is left, in jobs of a limited size."""
        left = [(old.case, new.case) for old, new in self.keys if (old, new) not in done]
        for start in range(0, len(left), _MOST_IN_A_JOB):
            part = left[start : start + _MOST_IN_A_JOB]
            pairs = tuple(pair for pair in self.pairs or () if pair in part)
            yield replace(self, pairs=pairs, skips=tuple(s for s in self.skips if (s[0], s[0]) in part))


def jobs_for(axis: Axis[str], patterns: Sequence[str], modes: bool = True) -> list[Job]:
    """The jobs for cases that are known beforehand, ordered so that few environments are needed at a time."""
    pairs: dict[tuple[str, str], list[tuple[str, str]]] = {}
    skips: dict[str, tuple[tuple[str, str], ...]] = {}
    # For each case, the points that can run it, and their Pythons.
    chains: dict[str, dict[str, str | None]] = {}
    for point, side in axis.sides.items():
        release = side.environment.release
        cases = SideBatch().chosen(resolve([side])[0], patterns, foreign=True)
        runnable = [case for case in cases if not case.skipped]
        pairs[point, point] = _between_modes(runnable) if modes else []
        # Nobody wants to read that a TensorFlow release cannot run torch.
        skips[point] = tuple((c.name, c.skipped) for c in cases if c.skipped and c.has_framework)
        for case in cases:
            chain = chains.setdefault(case.name, {})
            # A mode without a framework has nothing to say about its releases.
            if case.framework and not case.skipped:
                chain[point] = release.python if release else None
    for name, chain in chains.items():
        for step in _along(axis, chain):
            pairs.setdefault(step, []).append((name, name))
    if not any(pairs.values()):
        raise PerfcoreError(
            "There is nothing to compare: that takes a framework's case on two releases, or two modes of one "
            "operation and size. `perfcore list -r RELEASE` shows what runs where."
        )
    steps = [(old, new) for new in axis.points for old in axis.points if (old, new) in pairs]
    return [Job(old, new, tuple(pairs[old, new]), skips[new] if old == new else ()) for old, new in steps]


def neighbours(sides: Mapping[str, SideSpec]) -> Iterator[tuple[str, str]]:
    """Each side after the nearest earlier one that differs in one way, so that a ratio has one cause.

    That is one with the same terms, or else with the same environment. A side that has neither, and with
    whose terms no later side goes on, follows the one before it.
    """
    points = list(sides)
    for at, new in enumerate(points[1:], 1):
        earlier = points[:at][::-1]
        side = sides[new]
        found = [each for each in earlier if _terms(sides[each]) == _terms(side)]
        found += [each for each in earlier if _environment(sides[each]) == _environment(side)]
        starts_a_series = any(_terms(sides[each]) == _terms(side) for each in points[at + 1 :])
        yield from ((old, new) for old in (found or ([] if starts_a_series else earlier))[:1])


def _terms(side: SideSpec) -> object:
    return side.settings, side.subject


def _environment(side: SideSpec) -> object:
    return side.environment, side.project


def _along(axis: Axis[str], pythons: dict[str, str | None]) -> Iterator[tuple[str, str]]:
    """Each side with its neighbour and with its anchor, the first of the unbroken run that has its Python."""
    anchors: dict[str, str] = {}
    for old, new in neighbours({point: axis.sides[point] for point in pythons}):
        yield old, new
        if pythons[old] == pythons[new] and _terms(axis.sides[old]) == _terms(axis.sides[new]):
            anchors[new] = anchors.get(old, old)
            if anchors[new] != old:
                yield anchors[new], new


def _between_modes(cases: Sequence[CaseRef]) -> list[tuple[str, str]]:
    """Each mode against one of its task: the first that needs no other program."""
    bases: dict[str, str] = {}
    for case in sorted(cases, key=lambda case: case.needs_program):
        bases.setdefault(case.task, case.name)
    return [(bases[case.task], case.name) for case in cases if case.name != bases[case.task]]


def variants(names: Sequence[str], options: SurveyOptions) -> list[tuple[str, str]]:
    """A script's chosen cases against one of its cases: the one that --relative-to names, or the first."""
    chosen = select_names(options.patterns or [""], names)
    base = _case_named(options.relative_to, names) if options.relative_to else chosen[0]
    if chosen == [base]:
        raise PerfcoreError(f"There is only the case {base}. Give the script variants, or add a side: -r.")
    return [(base, name) for name in chosen if name != base]


def _case_named(word: str, names: Sequence[str]) -> str:
    """The one case of which the word is the whole name, or else the end, or else a part."""
    for fits in (str.__eq__, str.endswith, str.__contains__):
        if len(found := [name for name in names if fits(name, word)]) == 1:
            return found[0]
    choices = ", ".join((found or names)[:20])
    raise PerfcoreError(f"--relative-to {word} does not name one case. Choose from: {choices}.")
