"""Which comparisons a survey makes. Nothing is installed or asked of the network, so every shard agrees."""

from collections.abc import Container, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

from perfcore.results.modes import task_of
from perfcore.results.surveys import Node
from perfcore.sides.side import Side
from perfcore.support.errors import PerfcoreError
from perfcore.support.ordering import name_order
from perfcore.workloads.declaration import Case
from perfcore.workloads.needs import Program, version_of

# An interruption loses the batch under way, and each batch imports the frameworks anew.
_MOST_IN_A_BATCH = 16

Key = tuple[Node, Node]


@dataclass(frozen=True)
class Job:
    """Cases to compare between two sides, in text alone, so that another machine can take it.

    `sides` are terms, and `labels` their names in the results. A case paired with itself on one side
    stands for a skip, which is to be recorded.
    """

    sides: tuple[str, str]
    labels: tuple[str, str]
    pairs: tuple[tuple[str, str], ...]

    def __str__(self) -> str:
        old, new = self.labels
        return f"the modes of {old}" if old == new else f"{old} to {new}"

    @property
    def keys(self) -> list[Key]:
        return [(Node(self.labels[0], old), Node(self.labels[1], new)) for old, new in self.pairs]

    def without(self, done: Container[Key]) -> Iterator["Job"]:
        """What is left, in batches."""
        left = [pair for pair, key in zip(self.pairs, self.keys, strict=True) if key not in done]
        for start in range(0, len(left), _MOST_IN_A_BATCH):
            yield replace(self, pairs=tuple(left[start : start + _MOST_IN_A_BATCH]))


def jobs_for(sides: Sequence[Side], cases: Sequence[Case], modes: bool = True) -> list[Job]:
    """In the order of their newer side, so that the store need hold only a few environments at a time."""
    for side in sides:
        if side.mode or side.custom or side.project:
            raise PerfcoreError(
                f"A survey cannot take {side.label!r}. Its sides are releases or your own environments, and "
                "-b chooses the modes. `perfcore compare`, or a survey of a script, takes the other terms."
            )
    ordered = sorted(dict.fromkeys(sides), key=lambda side: name_order(side.name))
    packages = {side: side.packages() for side in ordered}
    runs = {
        side: [case for case in cases if not case.why_skipped(packages[side], side.device)]
        for side in ordered
    }
    pairs: dict[tuple[Side, Side], list[tuple[str, str]]] = {}
    for case in cases:
        # A mode without a framework has nothing to say about its releases.
        for old, new in _along([side for side in ordered if case.mode.framework and case in runs[side]]):
            pairs.setdefault((old, new), []).append((case.name, case.name))
    for side in ordered:
        pairs[side, side] = _between_modes(runs[side] if modes else [])
    if not any(pairs.values()):
        raise PerfcoreError(
            "There is nothing to compare: that takes a framework's case on two releases, or two modes of one "
            "operation and size. `perfcore list -r RELEASE` shows what runs where."
        )
    for side in ordered:
        # Nobody wants to read that a TensorFlow release cannot run torch.
        pairs[side, side] += [
            (case.name, case.name)
            for case in cases
            if case not in runs[side]
            and (not case.mode.framework or version_of(case.mode.framework, packages[side]))
        ]
    return [
        Job((old.terms, new.terms), (old.label, new.label), tuple(pairs[old, new]))
        for new in ordered
        for old in ordered
        if (old, new) in pairs
    ]


def _along(chain: Sequence[Side]) -> Iterator[tuple[Side, Side]]:
    """Each side with its neighbour and with its anchor, the first of the unbroken run that has its Python."""
    anchor = next(iter(chain), None)
    for old, new in pairwise(chain):
        yield old, new
        if old.catalogue_python != new.catalogue_python:
            anchor = new
        elif anchor and anchor != old:
            yield anchor, new


def _between_modes(cases: Sequence[Case]) -> list[tuple[str, str]]:
    """Each mode against one hub: a baseline that needs no other program, or else the first."""
    tasks: dict[str, list[Case]] = {}
    for case in cases:
        tasks.setdefault(task_of(case), []).append(case)
    pairs = []
    for modes in tasks.values():
        hub = min(modes, key=lambda case: any(isinstance(need, Program) for need in case.mode.needs))
        pairs += [(hub.name, case.name) for case in modes if case != hub]
    return pairs
