"""Time lost to threading: contention for a lock in native code, too many threads, or too few busy cores.

A thread that waits for a core counts as working, so other programs on the machine have little effect.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from perfcore.analyses.explain.causes import Cause
from perfcore.analyses.explain.profiles import LOCK, POOL
from perfcore.support.units import counted, format_number
from perfcore.worker.protocol import Samples

# The smallest share that is reported as a cause.
_MIN_SHARE = 0.25
# One figure counts as larger than another if it exceeds it by this factor.
_CLEARLY_MORE = 1.2
# Busy threads that block this often per second are contending for a lock. The sampler causes a third of that.
_CONTENDED_WAITS = 15_000


@dataclass(frozen=True)
class Excess:
    """A summary of the periods in which a measured value, such as a thread count, was above a limit.

    `part` is those periods' fraction of the whole time. `average` is the mean value during them.
    """

    part: float
    average: float

    @classmethod
    def of(cls, periods: Sequence[tuple[float, float]], limit: float) -> "Excess":
        """Summarise the time spent above `limit`. Each period is a (seconds, value) tuple."""
        above = [(seconds, value) for seconds, value in periods if value > limit]
        length = sum(seconds for seconds, _ in above)
        if not length:
            return cls(0, 0)
        return cls(length / sum(each[0] for each in periods), sum(a * b for a, b in above) / length)


@dataclass(frozen=True)
class ThreadUse:
    """A summary of how a side used the CPU cores that it had.

    - `at_work`: the mean number of busy cores.
    - `asleep`: the fraction of the time in which all threads slept.
    - `crowded`: a summary of the periods with more runnable threads than cores.
    - `contended`: a summary of the periods in which threads blocked very often.
    - `workers`: how many processes or threads each call of the case starts.
    - `kind`: whether those workers are "processes" or "threads".
    """

    cores: int
    at_work: float
    asleep: float
    crowded: Excess
    contended: Excess
    workers: int
    kind: str

    @classmethod
    def of(cls, samples: Samples, calls: float, cores: int) -> "ThreadUse":
        whole = sum(period[0] for period in samples.periods) or 1
        ready = [(wall, (work + queued) / wall) for wall, work, queued, _, _ in samples.periods]
        stops = [(wall, waits / wall if work > wall else 0) for wall, work, _, _, waits in samples.periods]
        processes = round(samples.processes_started / calls)
        return cls(
            cores=cores,
            at_work=sum(wall * min(count, cores) for wall, count in ready) / whole,
            asleep=sum(max(asleep - queued, 0) for _, _, queued, asleep, _ in samples.periods) / whole,
            crowded=Excess.of(ready, _CLEARLY_MORE * cores),
            contended=Excess.of(stops, _CONTENDED_WAITS),
            workers=processes or round(samples.threads_started / calls),
            kind="processes" if processes else "threads",
        )


def with_threads(causes: list[Cause], uses: Sequence[ThreadUse], seconds: Sequence[float]) -> list[Cause]:
    """Return the causes of slowness, adding a threading problem such as contention if one is found.

    `uses` and `seconds` have one entry per side, the faster side first. Time lost to a threading
    problem is also counted in the other causes, which show where in the code it is lost. A large
    threading problem is therefore listed first, as the underlying cause.
    """
    causes = [
        replace(c, detail=c.detail + _workers_sentence(uses)) if c.where == POOL.title else c for c in causes
    ]
    if causes and causes[0].kind == "threads":
        return causes
    found = _contention(uses, seconds) or _crowding(uses, seconds) or _fewer_cores(uses, seconds)
    if found:
        is_first = not causes or found.share > causes[0].share / 2
        causes.insert(0 if is_first else 1, replace(found, line=causes[0].line if causes else None))
    return causes


def _contention(uses: Sequence[ThreadUse], seconds: Sequence[float]) -> Cause | None:
    excesses = [each.contended for each in uses]
    finding = f"Its threads stop to wait for each other {format_number(excesses[-1].average)} times a second"
    advice = " Compiled code that keeps taking Python's global lock does that."
    return _cause_of_excess(LOCK.title, finding, advice, excesses, seconds)


def _crowding(uses: Sequence[ThreadUse], seconds: Sequence[float]) -> Cause | None:
    excesses = [each.crowded for each in uses]
    finding = f"{excesses[-1].average:.1f} threads compete for {counted(uses[-1].cores, 'core')}"
    return _cause_of_excess("more threads than cores", finding, "", excesses, seconds)


def _cause_of_excess(
    title: str, finding: str, advice: str, excesses: Sequence[Excess], seconds: Sequence[float]
) -> Cause | None:
    fast, slow = excesses if excesses[1:] else (Excess(0, 0), excesses[0])
    before, after = seconds if excesses[1:] else (0, seconds[0])
    share = (after * slow.part - before * fast.part) / (after - before)
    # It is no cause if the faster side has the same problem, and the slower only does more such work.
    is_as_before = fast.part > _MIN_SHARE and _CLEARLY_MORE * fast.average > slow.average
    if share < _MIN_SHARE or is_as_before:
        return None
    against = f", against {fast.part:.0%} on the faster side" if excesses[1:] else ""
    return Cause(
        "threads", title, min(share, 1), f"{finding} during {slow.part:.0%} of the time{against}.{advice}"
    )


def _fewer_cores(uses: Sequence[ThreadUse], seconds: Sequence[float]) -> Cause | None:
    fast = uses[0]
    slow = uses[-1]
    if fast.at_work <= _CLEARLY_MORE * max(slow.at_work, 1):
        return None
    # Time explained by more work or more sleep is not due to the threads.
    before, after = seconds
    added = after * (slow.at_work + slow.asleep) - before * (fast.at_work + fast.asleep)
    share = 1 - added / (after - before)
    detail = f"On average {slow.at_work:.1f} of {slow.cores} cores are at work"
    detail += f", against {fast.at_work:.1f} on the faster side."
    return Cause("threads", "fewer cores at work", min(share, 1), detail) if share >= _MIN_SHARE else None


def _workers_sentence(uses: Sequence[ThreadUse]) -> str:
    if not uses[-1].workers:
        return ""
    other = f", and the faster side {uses[0].workers or 'none'}" if uses[1:] else ""
    started = f"{uses[-1].workers} {uses[-1].kind}" if uses[-1].workers > 1 else "one"
    return f" It starts {started} each time{other}. Reuse one pool to start them only once."
