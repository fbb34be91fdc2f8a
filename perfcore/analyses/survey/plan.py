"""Planning the comparisons that `perfcore survey` runs.

Planning installs nothing and uses no network, so that every machine that runs a part (a shard)
of the survey computes the same plan.
"""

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
_MAX_JOB_SIZE = 16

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
    """A batch of comparisons in a survey, between the sides named `old` and `new`.

    If the two names are equal, different cases are compared with each other on that one side. `pairs` names
    the old and the new case of each comparison. If it is None, the cases are listed when the job runs.
    `skips` holds each case that the side cannot run, with the reason.
    """

    old: str
    new: str
    pairs: tuple[tuple[str, str], ...] | None = None
    skips: tuple[tuple[str, str], ...] = ()

    def __str__(self) -> str:
        return f"the cases of {self.old}" if self.old == self.new else f"{self.old} to {self.new}"

    @property
    def keys(self) -> list[Key]:
        """The keys under which the job's results are stored.

        Each key is (case on the old side, case on the new side). Skipped cases have keys too.
        """
        names = [*(self.pairs or ()), *((name, name) for name, _ in self.skips)]
        return [(CaseOnSide(self.old, old), CaseOnSide(self.new, new)) for old, new in names]

    def without(self, done: Container[Key]) -> Iterator["Job"]:
        """Yield the comparisons that are not `done`, split into jobs of a limited size."""
        left = [(old.case, new.case) for old, new in self.keys if (old, new) not in done]
        for start in range(0, len(left), _MAX_JOB_SIZE):
            part = left[start : start + _MAX_JOB_SIZE]
            pairs = tuple(pair for pair in self.pairs or () if pair in part)
            yield replace(self, pairs=pairs, skips=tuple(s for s in self.skips if (s[0], s[0]) in part))


def jobs_for(axis: Axis[str], patterns: Sequence[str], modes: bool = True) -> list[Job]:
    """Return the batches of comparisons that `perfcore survey` must run on the sides in `axis`.

    It must be possible to list the cases without installing anything. The batches are ordered so
    that only a few environments are needed at a time.
    """
    pairs: dict[tuple[str, str], list[tuple[str, str]]] = {}
    skips: dict[str, tuple[tuple[str, str], ...]] = {}
    # For each case, the points that can run it, and their Pythons.
    chains: dict[str, dict[str, str | None]] = {}
    for point, side in axis.sides.items():
        release = side.environment.release
        cases = SideBatch().chosen(resolve([side])[0], patterns, foreign=True)
        runnable = [case for case in cases if not case.skipped]
        pairs[point, point] = _between_modes(runnable) if modes else []
        # Cases of other frameworks are not recorded as skips: no TensorFlow release can run torch.
        skips[point] = tuple((c.name, c.skipped) for c in cases if c.skipped and c.has_framework)
        for case in cases:
            chain = chains.setdefault(case.name, {})
            # A case that uses no framework is not compared between framework releases.
            if case.framework and not case.skipped:
                chain[point] = release.python if release else None
    for name, chain in chains.items():
        for step in _pairs_along(axis, chain):
            pairs.setdefault(step, []).append((name, name))
    if not any(pairs.values()):
        raise PerfcoreError(
            "There is nothing to compare. A survey needs a framework's case on two releases, or two modes of "
            "one operation and size. `perfcore list -r RELEASE` shows the cases that a release can run."
        )
    steps = [(old, new) for new in axis.points for old in axis.points if (old, new) in pairs]
    return [Job(old, new, tuple(pairs[old, new]), skips[new] if old == new else ()) for old, new in steps]


def neighbours(sides: Mapping[str, SideSpec]) -> Iterator[tuple[str, str]]:
    """Yield the (old, new) pairs of sides to compare, choosing sides that differ in only one way.

    Each side is paired with the nearest earlier side that has the same settings, or else with the
    nearest earlier side that has the same environment. If neither exists, it is paired with the
    side just before it. That fallback is skipped if a later side has the same settings, since the
    later side will be paired with this one.
    """
    points = list(sides)
    for at, new in enumerate(points[1:], 1):
        earlier = points[:at][::-1]
        side = sides[new]
        found = [each for each in earlier if _terms(sides[each]) == _terms(side)]
        found += [each for each in earlier if _environment(sides[each]) == _environment(side)]
        starts_a_series = any(_terms(sides[each]) == _terms(side) for each in points[at + 1 :])
        if found:
            yield found[0], new
        elif not starts_a_series:
            yield earlier[0], new


def _terms(side: SideSpec) -> object:
    return side.settings, side.subject


def _environment(side: SideSpec) -> object:
    return side.environment, side.project


def _pairs_along(axis: Axis[str], pythons: dict[str, str | None]) -> Iterator[tuple[str, str]]:
    """Yield the (old, new) pairs of sides on which to compare one case.

    Neighbouring sides are compared, such as (A, B) and (B, C). If consecutive sides have the same
    Python and settings, each is also compared with the first of them, which adds (A, C).
    `pythons` maps each side that can run the case to its Python version.
    """
    anchors: dict[str, str] = {}
    for old, new in neighbours({point: axis.sides[point] for point in pythons}):
        yield old, new
        if pythons[old] == pythons[new] and _terms(axis.sides[old]) == _terms(axis.sides[new]):
            anchors[new] = anchors.get(old, old)
            if anchors[new] != old:
                yield anchors[new], new


def _between_modes(cases: Sequence[CaseRef]) -> list[tuple[str, str]]:
    """Pair each implementation (mode) of a task with the task's baseline implementation.

    The baseline is the first mode that needs no external program.
    """
    bases: dict[str, str] = {}
    for case in sorted(cases, key=lambda case: case.needs_program):
        bases.setdefault(case.task, case.name)
    return [(bases[case.task], case.name) for case in cases if case.name != bases[case.task]]


def variants(names: Sequence[str], options: SurveyOptions) -> list[tuple[str, str]]:
    """Return a (baseline, other) tuple of case names for each selected case except the baseline.

    The baseline is the case that --relative-to names, or else the first selected case.
    """
    chosen = select_names(options.patterns or [""], names)
    base = _case_named(options.relative_to, names) if options.relative_to else chosen[0]
    if chosen == [base]:
        raise PerfcoreError(
            f"There is only the case {base}, so there is nothing to compare it with. Add variants to the "
            "script, or add another side with -r."
        )
    return [(base, name) for name in chosen if name != base]


def _case_named(word: str, names: Sequence[str]) -> str:
    """Return the only case whose name equals the word, or else ends with it, or else contains it."""
    for fits in (str.__eq__, str.endswith, str.__contains__):
        found = [name for name in names if fits(name, word)]
        if len(found) == 1:
            return found[0]
    choices = ", ".join((found or names)[:20])
    raise PerfcoreError(f"--relative-to {word} must match exactly one case. Choose from: {choices}.")
