"""Runs two whole programs in short alternating turns, so that both see the same machine conditions.

A program is stopped outside its turns. It reads its total stopped time from a file, and subtracts that time
from its clocks. See `perfcore.worker.clocks.running_clock`.
"""

import random
import time
from collections import deque
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from perfcore.support.scratch import scratch_folder
from perfcore.support.suspension import SUSPENSIONS
from perfcore.timing.plans import Target
from perfcore.timing.pool import Forks
from perfcore.timing.worker import Worker
from perfcore.worker.protocol import BuildCase, BuildResult

# Long compared with the time to refill the caches, and for threads to settle on their cores.
_TURN_SECONDS = 0.08
# A shorter program would get too few turns, and is cheap to repeat anyway.
LEAST_SECONDS = 1.0


class _Runner:
    """A controller that keeps a worker's forked process paused, and lets it run in short time slices.

    Creating the controller pauses the process. The total paused time is written to the file `log`,
    so that the process can subtract it from its timings.
    """

    def __init__(self, worker: Worker, log: Path) -> None:
        self._worker = worker
        self._log = log
        self._stopped_in_all = 0
        self._stopped_at = 0
        log.write_bytes(bytes(8))
        self._stop()

    def take_turn(self, seconds: float) -> bool:
        """Let the program run for `seconds`, and return whether it is still unfinished."""
        self.resume()
        is_busy = self._worker.is_busy_after(seconds)
        if is_busy:
            self._stop()
        return is_busy

    def resume(self) -> None:
        if self._stopped_at:
            with self._log.open("r+b", buffering=0) as log:
                self._stopped_in_all += time.perf_counter_ns() - self._stopped_at
                log.write(self._stopped_in_all.to_bytes(8, "little"))
            self._stopped_at = 0
            self._worker.pause(False)

    def _stop(self) -> None:
        self._worker.pause(True)
        self._stopped_at = time.perf_counter_ns()


def run_in_turns(
    forks: Forks, requests: Mapping[Target, BuildCase], timeout: float, chance: random.Random
) -> dict[Target, BuildResult]:
    """Run each side's program to its end in alternating time slices, and return the results.

    `timeout` is per program. Raise CaseError if a program fails.
    """
    timeout *= len(requests)
    deadline = SUSPENSIONS.clock() + timeout
    with scratch_folder() as folder:
        runners = []
        try:
            for number, (target, request) in enumerate(requests.items()):
                log = folder / str(number)
                runners.append(_Runner(forks.workers[target], log))
                forks.workers[target].send(replace(request, pause_log=str(log)))
            waiting = deque(runners)
            while len(waiting) > 1 and SUSPENSIONS.clock() < deadline:
                runner = waiting.popleft()
                # A fixed length could synchronise with a periodic cost.
                if runner.take_turn(_TURN_SECONDS * chance.uniform(0.7, 1.4)):
                    waiting.append(runner)
                SUSPENSIONS.check()
        finally:
            for runner in runners:
                runner.resume()
        return forks.replies_to(requests, timeout)
