"""The reinforcement learning loop that all implementations of this workload share.

The loop picks an action, steps the environment, samples batches and updates the agent.
"""

from __future__ import annotations

from time import perf_counter
from typing import Any, Callable

import numpy as np

from perfcore.workloads.lac.agent import AFTER, WIDTH, A, Agent, C, D, Rates, S
from perfcore.workloads.lac.environment import Oscillator
from perfcore.workloads.lac.inputs import RATES, streams
from perfcore.workloads.task import Array

PARTS = ("acting", "simulating", "sampling", "updating")


def decayed_rates(cycle: int, cycles: int) -> Rates:
    f = 1 - cycle / cycles
    return RATES[0] * f, RATES[1] * f, RATES[2]


class Training:
    """A reinforcement-learning run: the agent, its environment, random generators and replay buffer.

    The buffer never discards a transition.
    """

    def __init__(self, agent: Agent, seed: int, capacity: int) -> None:
        self.agent = agent
        self.streams = streams(seed)
        self.environment = Oscillator(self.streams.resets)
        self.rows = np.zeros((capacity, WIDTH))
        self.count = 0
        self.observation = self.environment.reset()[0]

    def move_to(self, run: Any) -> None:
        """Copy the simulation state, replay buffer and random generator states from the reference `run`."""
        self.rows[: len(run.rows)] = run.rows
        self.rewinder(run)()

    def rewinder(self, run: Any) -> Callable[[], None]:
        """Take a snapshot of `run`, and return a function that resets this object to that snapshot.

        The snapshot covers the simulated environment, the length of the replay buffer and the states
        of the random generators.
        """
        states = [stream.get_state() for stream in run.streams]
        levels, t, count = run.levels.tolist(), run.t, len(run.rows)

        def rewind() -> None:
            for stream, state in zip(self.streams, states):
                stream.set_state(state)
            self.environment.levels, self.environment.t, self.count = levels, t, count
            self.observation = self.environment.observation()

        return rewind

    def interact(self, steps: int) -> None:
        for _ in range(steps):
            action = self.agent.act(self.observation, self.streams.actions.standard_normal(3))
            after, cost, terminated, truncated, _ = self.environment.step(5 * action)
            row, done = self.rows[self.count], terminated or truncated
            row[S], row[A], row[C], row[D], row[AFTER] = self.observation, action, cost, done, after
            self.count += 1
            self.observation = self.environment.reset()[0] if done else after

    def batches(self, updates: int) -> Any:
        return self.agent.batches(self.rows[: self.count], self.streams.updates, updates)

    def cycle(self, steps: int, updates: int, rates: Rates) -> Array:
        self.interact(steps)
        for batch in self.batches(updates):
            results = self.agent.update(batch, rates)
        return results

    def recent_cost(self) -> float:
        """Return the mean cost of the last 1,000 environment steps."""
        return float(self.rows[: self.count, C][-1000:].mean())

    def shares(self, work: Callable[[], object]) -> dict[str, float]:
        """Run `work`, and return the fraction of its time spent in each part of training, such as acting.

        The timers are removed afterwards, so that they add no overhead to the benchmark's timings.
        """
        seconds = {"act": 0.0, "interact": 0.0, "update": 0.0, "next": 0.0}

        def clocked(name: str, function: Callable[..., Any]) -> Callable[..., Any]:
            def timed(*arguments: Any) -> Any:
                start = perf_counter()
                result = function(*arguments)
                seconds[name] += perf_counter() - start
                return result

            return timed

        def batches(updates: int) -> Any:
            drawn, draw = Training.batches(self, updates), clocked("next", next)
            return iter(lambda: draw(drawn, None), None)

        clocks = {name: clocked(name, getattr(self.agent, name)) for name in ("act", "update")}
        vars(self.agent).update(clocks)
        vars(self).update(interact=clocked("interact", self.interact), batches=batches)
        start = perf_counter()
        try:
            work()
        finally:
            total = perf_counter() - start
            del (
                vars(self.agent)["act"],
                vars(self.agent)["update"],
                vars(self)["interact"],
                vars(self)["batches"],
            )
        spent = seconds["act"], seconds["interact"] - seconds["act"], seconds["next"], seconds["update"]
        return {part: each / total for part, each in zip(PARTS, spent)}
