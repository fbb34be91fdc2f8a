"""An environment of three genes that repress each other in a ring.

The agent's goal is to make the level of the first protein follow a sine wave.
"""

from __future__ import annotations

import math
from typing import Any

import gym
import numpy as np

from perfcore.workloads.task import Array


class Oscillator(gym.Env):  # type: ignore[misc]
    """A three-gene oscillator, whose `step` returns a cost in place of a reward.

    Resets draw from `stream`, because gym's own random generator differs between releases.
    """

    def __init__(self, stream: np.random.RandomState) -> None:
        self.action_space = gym.spaces.Box(-5.0, 5.0, (3,), np.float64)
        self.observation_space = gym.spaces.Box(-100.0, 100.0, (8,), np.float64)
        self.stream = stream
        # The mRNA levels m1, m2, m3 and protein levels p1, p2, p3. For six numbers, Python floats are faster
        # than NumPy.
        self.levels = [0.0] * 6
        self.t = 0

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[Array, dict[str, Any]]:
        if seed is not None:
            self.stream.seed([seed, 1])
        self.levels, self.t = self.stream.uniform(0, 1, 6).tolist(), 0
        return self.observation(), {}

    def step(self, action: Array) -> tuple[Array, float, bool, bool, dict[str, Any]]:
        m1, m2, m3, p1, p2, p3 = self.levels
        u1, u2, u3 = action.tolist()
        self.levels = [
            max(0.0, m1 + 1.6 / (1 + p3 * p3) - 0.16 * m1 + u1),
            max(0.0, m2 + 1.6 / (1 + p1 * p1) - 0.16 * m2 + u2),
            max(0.0, m3 + 1.6 / (1 + p2 * p2) - 0.16 * m3 + u3),
            max(0.0, p1 + 0.16 * m1 - 0.06 * p1),
            max(0.0, p2 + 0.16 * m2 - 0.06 * p2),
            max(0.0, p3 + 0.16 * m3 - 0.06 * p3),
        ]
        self.t += 1
        observation = self.observation()
        cost = observation.item(7) ** 2
        return observation, cost, cost > 100, self.t == 800, {}

    def observation(self) -> Array:
        reference = 8 + 7 * math.sin(2 * math.pi * self.t / 200)
        return np.array([*self.levels, reference, self.levels[3] - reference])
