"""Time that is lost because fewer cores are at work, or because more threads are ready than there are cores.

A thread that waits for a core counts as at work, so other programs on the machine change little.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from perfcore.analyses.explain.causes import Cause
from perfcore.support.units import counted, format_number
from perfcore.worker.protocol import Samples

# The least share that is worth a cause, and by what factor a number of threads has to be larger than another.
_LISTED = 0.25
_MORE = 1.2


@dataclass(frozen=True)
class ThreadUse:
    """How a side used its `cores`: the threads that were `ready` on average, and the cores `at_work`.

    All threads slept for a part of its time, and for a `crowded` part a number of them, the `crowd`,
    competed for the cores. In a step it started some `processes` and `threads`.
    """

    cores: int
    at_work: float
    asleep: float
    crowded: float
    crowd: float
    processes: float
    threads: float

    @classmethod
    def of(cls, samples: Samples, steps: float, cores: int) -> "ThreadUse":
        whole = sum(period[0] for period in samples.periods) or 1
        ready = [(wall, (work + queued) / wall) for wall, work, queued, _ in samples.periods]
        crowds = [(wall, count) for wall, count in ready if count > _MORE * cores]
        crowded = sum(wall for wall, _ in crowds)
        return cls(
            cores=cores,
            at_work=sum(wall * min(count, cores) for wall, count in ready) / whole,
            asleep=sum(max(asleep - queued, 0) for _, _, queued, asleep in samples.periods) / whole,
            crowded=crowded / whole,
            crowd=sum(wall * count for wall, count in crowds) / (crowded or 1),
            processes=samples.processes_started / steps,
            threads=samples.threads_started / steps,
        )

    def starts(self) -> str:
        """Return words for the workers that it starts in a step."""
        if self.processes >= 0.5:
            return counted(round(self.processes), "worker")
        return counted(round(self.threads), "thread") if self.threads >= 0.5 else "none"


def thread_causes(uses: Sequence[ThreadUse], seconds: Sequence[float]) -> Iterator[Cause]:
    """Yield the causes for one side, or for the slower of two, which comes last. They overlap the others."""
    slow = uses[-1]
    fast = uses[0] if uses[1:] else None
    before, after = seconds[0] if fast else 0, seconds[-1]
    crowded = (after * slow.crowded - before * (fast.crowded if fast else 0)) / (after - before)
    if crowded >= _LISTED and not (
        fast and _MORE * fast.crowd > slow.crowd and _MORE * fast.crowded > slow.crowded
    ):
        detail = f"{slow.crowd:.1f} threads compete for {counted(slow.cores, 'core')}"
        detail += f" during {slow.crowded:.0%} of the time"
        detail += f", against {fast.crowded:.0%} on the faster side." if fast else "."
        yield Cause("threads", "more threads than cores", min(crowded, 1), detail)
    elif fast and fast.at_work > _MORE * max(slow.at_work, 1):
        # The time that more work or more sleep accounts for has nothing to do with the threads.
        added = after * (slow.at_work + slow.asleep) - before * (fast.at_work + fast.asleep)
        if (share := 1 - added / (after - before)) >= _LISTED:
            cores = [format_number(round(each.at_work, 1)) for each in (slow, fast)]
            detail = f"On average {cores[0]} of {slow.cores} cores are at work"
            detail += f", against {cores[1]} on the faster side."
            yield Cause("threads", "fewer cores at work", min(share, 1), detail)


def on_starts(uses: Sequence[ThreadUse]) -> str:
    """Return a sentence on the workers that the slower side starts, which comes last."""
    if uses[-1].starts() == "none":
        return ""
    other = f", and the faster side {uses[0].starts()}" if uses[1:] else ""
    return f" It starts {uses[-1].starts()} in each step{other}. A pool that is kept would start them once."
