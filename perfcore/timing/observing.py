"""Observing a case's first pair, from which its shortcuts are earned."""

from collections.abc import Mapping

from perfcore.stats.turns import hands_over_often, summed
from perfcore.timing.conduct import Conduct
from perfcore.timing.plans import Target
from perfcore.timing.pool import Forks
from perfcore.timing.probes import Activity
from perfcore.worker.protocol import TakeTurn, Turn

# Pinning may lengthen a case's time by this part at most.
NEGLIGIBLE_OVERLAP = 0.04
# Threads are polled for this long. Some spin for 0.1 s after the setup has used them, so there are two looks.
_LOOK_SECONDS = 0.15
_LOOKS = 2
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
    is_parallel = overlap > NEGLIGIBLE_OVERLAP * (shortest or activity.seconds)
    has_helpers = is_parallel or activity.has_helpers or bool(clocks and helpers_worked(clocks))
    return Conduct(
        width=width if is_parallel else 1,
        has_helpers=has_helpers,
        hands_over=bool(has_helpers and clocks and hands_over_often(clocks)),
        watches_clock=bool(clocks and watches_clock(clocks)),
    )


def conduct_of_steps(forks: Forks, steps: Mapping[Target, float]) -> dict[Target, Conduct]:
    """Poll each side's threads, in turn, while it makes some calls. `steps` has the seconds of one."""
    found = {}
    for _ in range(_LOOKS):
        for target, step in steps.items():
            with forks.workers[target].probe.polling() as activity:
                turn = _calls_for_a_look(forks, target, step)
            found[target] = conduct_in(activity, turn)
        if not any(each.needs_cores for each in found.values()):
            break
    return found


def helpers_worked(turn: Turn) -> bool:
    """Whether other threads or children took a part of the turn that could matter."""
    return turn.helpers > NEGLIGIBLE_OVERLAP * (turn.wall + turn.untimed)


def watches_clock(turn: Turn) -> bool:
    return turn.clock_reads > _MOST_CLOCK_READS * turn.calls + _MOST_CLOCK_READS_A_SECOND * turn.wall


def _calls_for_a_look(forks: Forks, target: Target, step: float) -> Turn:
    """Take turns until a look is full, and return their sum. A case with a setup cuts each turn short."""
    total = Turn(0, 0, 0, 0, 0)
    while (left := _LOOK_SECONDS - total.wall - total.untimed) > 0.2 * _LOOK_SECONDS:
        turn = forks.ask(target, TakeTurn(max(1, round(left / max(step, 2e-8)))))
        step = turn.wall / turn.calls
        total = summed(total, turn)
    return total
