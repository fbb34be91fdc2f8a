"""Observing a case's first pair, from which its shortcuts are earned."""

from perfcore.stats.turns import summed
from perfcore.timing.conduct import Conduct
from perfcore.timing.plans import Target
from perfcore.timing.pool import Forks
from perfcore.timing.probes import Activity
from perfcore.worker.protocol import TakeTurn, Turn

# Pinning may lengthen a case's time by this part at most.
NEGLIGIBLE_OVERLAP = 0.04
# A step's threads are polled for this long.
_LOOK_SECONDS = 0.15
# Waking a thread on another core costs about this much more than on the same one.
_HAND_OVER_SECONDS = 40e-6
# A loop that runs until a deadline reads the clock far more often than a stopwatch or a log does.
_MOST_CLOCK_READS = 20
_MOST_CLOCK_READS_A_SECOND = 1000


def conduct_in(activity: Activity, clocks: Turn | None, shortest: float = 0) -> Conduct:
    """Return what some polled work shows. `shortest` is its shortest part that gets a verdict."""
    overlap = activity.overlap_seconds
    width = activity.width
    if clocks and clocks.cpu > (1 + NEGLIGIBLE_OVERLAP) * clocks.wall:
        # Polls may miss brief spells of parallel work, which on an idle machine the processor time shows.
        overlap = max(overlap, clocks.cpu - clocks.wall)
        width = max(width, 2)
    whole = shortest or activity.seconds
    is_parallel = overlap > NEGLIGIBLE_OVERLAP * whole
    has_helpers = is_parallel or activity.has_helpers or bool(clocks and helpers_worked(clocks))
    hand_overs = clocks.waits * _HAND_OVER_SECONDS if clocks else 0
    return Conduct(
        width=width if is_parallel else 1,
        has_helpers=has_helpers,
        hands_over=has_helpers and hand_overs > NEGLIGIBLE_OVERLAP * activity.seconds,
        watches_clock=bool(clocks and watches_clock(clocks)),
        cannot_be_stopped=not activity.ready or activity.long_waits_seconds > NEGLIGIBLE_OVERLAP * whole,
    )


def conduct_of_step(forks: Forks, target: Target, step: float) -> Conduct:
    """Poll a side's threads while it makes some calls, each of about `step` seconds."""
    total = Turn(0, 0, 0, 0, 0)
    with forks.workers[target].probe.polling() as activity:
        # A case with a setup cuts each turn short.
        while (left := _LOOK_SECONDS - total.wall - total.untimed) > 0.2 * _LOOK_SECONDS:
            turn = forks.ask(target, TakeTurn(max(1, round(left / max(step, 2e-8)))))
            step = turn.wall / turn.calls
            total = summed(total, turn)
    return conduct_in(activity, total)


def helpers_worked(turn: Turn) -> bool:
    """Whether other threads or children took a part of the turn that could matter."""
    return turn.helpers > NEGLIGIBLE_OVERLAP * (turn.wall + turn.untimed)


def watches_clock(turn: Turn) -> bool:
    return turn.clock_reads > _MOST_CLOCK_READS * turn.calls + _MOST_CLOCK_READS_A_SECOND * turn.wall
