"""Observes a case's threads during its first pair, to decide whether it may be pinned to a core or paused."""

from perfcore.stats.turns import summed
from perfcore.timing.behaviour import Behaviour
from perfcore.timing.plans import Target
from perfcore.timing.pool import Forks
from perfcore.timing.probes import Activity
from perfcore.timing.rounds import calls_for
from perfcore.worker.protocol import TakeTurn, Turn

# Pinning is allowed if it lengthens a case's time by at most this fraction.
NEGLIGIBLE_OVERLAP = 0.04
# A case's threads are polled for this long.
_LOOK_SECONDS = 0.15
# The extra cost of waking a thread on another core, compared with the same core.
_HAND_OVER_SECONDS = 40e-6
# A loop that runs until a deadline reads the clock far more often than a stopwatch or a log does.
_MOST_CLOCK_READS = 20
_MOST_CLOCK_READS_A_SECOND = 1000


def behaviour_in(activity: Activity, clocks: Turn | None, shortest: float = 0) -> Behaviour:
    """Infer whether a case runs in parallel or waits, from polls of its threads and from its `clocks`.

    Parallel work and long waits are ignored if they are negligible compared with the whole run. If
    the program times sections of its own code, they must be negligible compared with the shortest
    section instead, whose duration is `shortest`.
    """
    overlap = activity.overlap_seconds
    width = activity.width
    if clocks and clocks.cpu > (1 + NEGLIGIBLE_OVERLAP) * clocks.wall:
        # Polls may miss brief bursts of parallel work. On an idle machine, the CPU time reveals them.
        overlap = max(overlap, clocks.cpu - clocks.wall)
        width = max(width, 2)
    whole = shortest or activity.seconds
    is_parallel = overlap > NEGLIGIBLE_OVERLAP * whole
    has_helpers = is_parallel or activity.has_helpers or bool(clocks and helpers_worked(clocks))
    hand_overs = clocks.waits * _HAND_OVER_SECONDS if clocks else 0
    return Behaviour(
        width=width if is_parallel else 1,
        has_helpers=has_helpers,
        hands_over=has_helpers and hand_overs > NEGLIGIBLE_OVERLAP * activity.seconds,
        watches_clock=bool(clocks and watches_clock(clocks)),
        cannot_be_stopped=not activity.ready or activity.long_waits_seconds > NEGLIGIBLE_OVERLAP * whole,
    )


def behaviour_of_calls(forks: Forks, target: Target, call_seconds: float) -> Behaviour:
    """Call the case repeatedly on one side, and return how it uses threads and child processes.

    `call_seconds` is the estimated duration of one call.
    """
    total = Turn(0, 0, 0, 0, 0)
    with forks.workers[target].probe.polling() as activity:
        # A case with a per-call setup ends its turns early, so several turns may be needed.
        while (left := _LOOK_SECONDS - total.wall - total.untimed) > 0.2 * _LOOK_SECONDS:
            turn = forks.ask(target, TakeTurn(calls_for(left, call_seconds)))
            call_seconds = turn.wall / turn.calls
            total = summed(total, turn)
    return behaviour_in(activity, total)


def helpers_worked(turn: Turn) -> bool:
    """Return whether other threads or child processes did significant work in a batch of calls."""
    return turn.helpers > NEGLIGIBLE_OVERLAP * (turn.wall + turn.untimed)


def watches_clock(turn: Turn) -> bool:
    return turn.clock_reads > _MOST_CLOCK_READS * turn.calls + _MOST_CLOCK_READS_A_SECOND * turn.wall
