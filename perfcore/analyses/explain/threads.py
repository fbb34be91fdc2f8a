"""Time that is lost between threads: to a lock in native code, to too many threads, or to too few at work.

A thread that waits for a core counts as at work, so other programs on the machine change little.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from perfcore.analyses.explain.causes import Cause
from perfcore.analyses.explain.profiles import LOCK, POOL
from perfcore.support.units import counted, format_number
from perfcore.worker.protocol import Samples

# The least share that is worth a cause, and by what factor a number of threads has to be larger than another.
_LISTED = 0.25
_MORE = 1.2
# Busy threads that stop this often in a second are fighting over a lock. The sampler adds a third of that.
_CONTENDED = 15_000


@dataclass(frozen=True)
class Spell:
    """The `part` of a side's time in which something was above its limit, and its `average` during that."""

    part: float
    average: float

    @classmethod
    def of(cls, periods: Sequence[tuple[float, float]], limit: float) -> "Spell":
        """Each period has its seconds and its value."""
        above = [(seconds, value) for seconds, value in periods if value > limit]
        length = sum(seconds for seconds, _ in above)
        if not length:
            return cls(0, 0)
        return cls(length / sum(each[0] for each in periods), sum(a * b for a, b in above) / length)


@dataclass(frozen=True)
class ThreadUse:
    """How a side used its `cores`: how many were `at_work`, and for what part of the time all were `asleep`.

    While it was `crowded`, more threads were ready than it has cores. While it was `contended`, they stopped
    very often. For each step it starts some `workers` of a `kind`: processes, or else threads.
    """

    cores: int
    at_work: float
    asleep: float
    crowded: Spell
    contended: Spell
    workers: int
    kind: str

    @classmethod
    def of(cls, samples: Samples, steps: float, cores: int) -> "ThreadUse":
        whole = sum(period[0] for period in samples.periods) or 1
        ready = [(wall, (work + queued) / wall) for wall, work, queued, _, _ in samples.periods]
        stops = [(wall, waits / wall if work > wall else 0) for wall, work, _, _, waits in samples.periods]
        processes = round(samples.processes_started / steps)
        return cls(
            cores=cores,
            at_work=sum(wall * min(count, cores) for wall, count in ready) / whole,
            asleep=sum(max(asleep - queued, 0) for _, _, queued, asleep, _ in samples.periods) / whole,
            crowded=Spell.of(ready, _MORE * cores),
            contended=Spell.of(stops, _CONTENDED),
            workers=processes or round(samples.threads_started / steps),
            kind="processes" if processes else "threads",
        )


def with_threads(causes: list[Cause], uses: Sequence[ThreadUse], seconds: Sequence[float]) -> list[Cause]:
    """Add what happened to the threads of one side, or of the slower of two, which comes last.

    That cause overlaps the others. It comes first if it is large, since they then only show where it is.
    """
    causes = [replace(c, detail=c.detail + _on_workers(uses)) if c.where == POOL.title else c for c in causes]
    if causes and causes[0].kind == "threads":
        return causes
    found = _contention(uses, seconds) or _crowding(uses, seconds) or _fewer_cores(uses, seconds)
    if found:
        is_first = not causes or found.share > causes[0].share / 2
        causes.insert(0 if is_first else 1, replace(found, line=causes[0].line if causes else None))
    return causes


def _contention(uses: Sequence[ThreadUse], seconds: Sequence[float]) -> Cause | None:
    spells = [each.contended for each in uses]
    said = f"Its threads stop to wait for each other {format_number(spells[-1].average)} times a second"
    advice = " Compiled code that keeps taking Python's global lock does that."
    return _of_spells(LOCK.title, said, advice, spells, seconds)


def _crowding(uses: Sequence[ThreadUse], seconds: Sequence[float]) -> Cause | None:
    spells = [each.crowded for each in uses]
    said = f"{spells[-1].average:.1f} threads compete for {counted(uses[-1].cores, 'core')}"
    return _of_spells("more threads than cores", said, "", spells, seconds)


def _of_spells(
    title: str, said: str, advice: str, spells: Sequence[Spell], seconds: Sequence[float]
) -> Cause | None:
    fast, slow = spells if spells[1:] else (Spell(0, 0), spells[0])
    before, after = seconds if spells[1:] else (0, seconds[0])
    share = (after * slow.part - before * fast.part) / (after - before)
    # A side that only does more of what both do in that way has lost nothing by it.
    is_as_before = fast.part > _LISTED and _MORE * fast.average > slow.average
    if share < _LISTED or is_as_before:
        return None
    against = f", against {fast.part:.0%} on the faster side" if spells[1:] else ""
    return Cause(
        "threads", title, min(share, 1), f"{said} during {slow.part:.0%} of the time{against}.{advice}"
    )


def _fewer_cores(uses: Sequence[ThreadUse], seconds: Sequence[float]) -> Cause | None:
    fast = uses[0]
    slow = uses[-1]
    if fast.at_work <= _MORE * max(slow.at_work, 1):
        return None
    # The time that more work or more sleep accounts for has nothing to do with the threads.
    before, after = seconds
    added = after * (slow.at_work + slow.asleep) - before * (fast.at_work + fast.asleep)
    share = 1 - added / (after - before)
    detail = f"On average {slow.at_work:.1f} of {slow.cores} cores are at work"
    detail += f", against {fast.at_work:.1f} on the faster side."
    return Cause("threads", "fewer cores at work", min(share, 1), detail) if share >= _LISTED else None


def _on_workers(uses: Sequence[ThreadUse]) -> str:
    if not uses[-1].workers:
        return ""
    other = f", and the faster side {uses[0].workers or 'none'}" if uses[1:] else ""
    started = f"{uses[-1].workers} {uses[-1].kind}" if uses[-1].workers > 1 else "one"
    return f" It starts {started} each time{other}. A pool that is kept starts them once."
