"""Sets up and checks the benchmarks of `lac`, a reinforcement learning workload.

Each implementation supplies a function that takes the initial weights and returns an `Agent`.

The `update` and `cycle` benchmarks are timed with every learning rate at 0, so that each call
does all the work and returns the same numbers. Learning is checked separately, with the real
rates.
"""

from __future__ import annotations

import copy
from collections.abc import Sequence
from functools import lru_cache, partial
from typing import Any, Callable

import numpy as np

from perfcore.workloads.lac import floor, oracle
from perfcore.workloads.lac.agent import A, Agent, C
from perfcore.workloads.lac.inputs import RATES, Weights, first_weights, streams
from perfcore.workloads.lac.training import PARTS, Training, decayed_rates
from perfcore.workloads.task import Array, Step, Task, WrongAnswer, require_close

Builder = Callable[[Weights], Agent]

_STILL = (0.0, 0.0, 0.0)
_WARM_UP = 1000
# _CYCLE gives the environment steps and updates in a cycle. _TRAIN gives a run's warm-up steps and cycles.
_CYCLE = {"small": (5, 4), "full": (100, 80)}
_TRAIN = {"small": (20, 2), "full": (_WARM_UP, 100)}
# Rounding error grows with the number of updates. A target network's updates are so small that they lose most
# of their digits.
_TOLERANCE = {"small": 1e-4, "full": 1e-3}
_MOVE_TOLERANCES = {
    "the actor": 2e-4,
    "the critic": 2e-4,
    "the target actor": 1e-2,
    "the target critic": 1e-2,
}


@lru_cache(maxsize=None)
def warm_run(seed: int) -> oracle.ReferenceRun:
    """Return a training run of the reference implementation that has finished its warm-up steps.

    The object is cached, so copy it before running more steps.
    """
    run = oracle.ReferenceRun(seed)
    run.interact(_WARM_UP)
    return run


def moves(networks: Sequence[Sequence[Array]], first: Weights) -> list[float]:
    """Return how far each network's weights θ have moved from their initial values θ₀, as Σ|θ - θ₀|.

    The `networks` are the actor, the critic, the target actor and the target critic.
    """
    return [
        sum(float(np.abs(np.asarray(now, np.float64) - then).sum()) for now, then in zip(network, start))
        for network, start in zip(networks, [first.actor, first.critic] * 2)
    ]


def _require_results(what: str, found: Array, expected: Sequence[float], size: str) -> float:
    return require_close(what, found, expected, _TOLERANCE[size], floor=1)


class _AgentTask(Task):
    training: Training

    def __init__(self, size: str, seed: int) -> None:
        super().__init__(size, seed)
        self.weights = first_weights(seed)

    def _start_training(self, builder: Builder) -> Training:
        warm_up, cycles = _TRAIN["full"]
        self.training = Training(builder(self.weights), self.seed, warm_up + cycles * _CYCLE["full"][0])
        return self.training

    def _check_one_cycle(self) -> None:
        run = copy.deepcopy(warm_run(self.seed))
        self.training.move_to(run)
        self.training.agent.restore()
        found = self.training.cycle(*_CYCLE[self.size], RATES)
        _require_results("a cycle's results", found, run.cycle(*_CYCLE[self.size], RATES), self.size)
        self.training.agent.restore()


class ActTask(_AgentTask):
    def __init__(self, size: str, seed: int) -> None:
        super().__init__(size, seed)
        run = oracle.ReferenceRun(seed)
        self.arguments = run.observation(), streams(seed).actions.standard_normal(3)
        run.interact(1)
        self.expected = run.rows[0][A]

    def start(self, builder: Builder) -> Step:
        return partial(builder(self.weights).act, *self.arguments)

    def check(self, answer: Any) -> float:
        return _require_results("the action", answer, self.expected, self.size)


class UpdateTask(_AgentTask):
    def __init__(self, size: str, seed: int) -> None:
        super().__init__(size, seed)
        self.oracle = copy.deepcopy(warm_run(seed))
        self.expected = [self.oracle.update(RATES) for _ in range(3)]

    def start(self, builder: Builder) -> Step:
        training = self._start_training(builder)
        training.move_to(warm_run(self.seed))
        return partial(training.agent.update, next(training.batches(1)), _STILL)

    def check(self, answer: Any) -> float:
        return _require_results("an update's results", answer, self.expected[0], self.size)

    def check_training(self) -> None:
        agent = self.training.agent
        self.training.move_to(warm_run(self.seed))
        agent.restore()
        for number, expected in enumerate(self.expected, 1):
            found = agent.update(next(self.training.batches(1)), RATES)
            _require_results(f"update {number}'s results", found, expected, self.size)
        moved = moves(agent.networks(), self.weights), moves(self.oracle.networks(), self.weights)
        for (network, tolerance), found, wanted in zip(_MOVE_TOLERANCES.items(), *moved):
            require_close(f"the distance that {network} moved", found, wanted, tolerance)
        agent.restore()


class CycleTask(_AgentTask):
    def __init__(self, size: str, seed: int) -> None:
        super().__init__(size, seed)
        self.expected = copy.deepcopy(warm_run(seed)).cycle(*_CYCLE[size], _STILL)

    def start(self, builder: Builder) -> Step:
        training = self._start_training(builder)
        training.move_to(warm_run(self.seed))
        rewind = training.rewinder(warm_run(self.seed))

        def step() -> Array:
            rewind()
            return training.cycle(*_CYCLE[self.size], _STILL)

        return step

    def check(self, answer: Any) -> float:
        return _require_results("a cycle's results", answer, self.expected, self.size)

    def check_training(self) -> None:
        self._check_one_cycle()


class TrainTask(_AgentTask):
    """A task that times a whole training run.

    At the size `full`, rounding errors grow too large for a comparison with the reference result.
    The check is then only that the agent has learned to reduce its cost.
    """

    def __init__(self, size: str, seed: int) -> None:
        super().__init__(size, seed)
        self.needs_warm_up = size == "small"
        self.untrained_cost = float(np.mean([row[C] for row in warm_run(seed).rows]))
        if size == "small":
            run, (warm_up, cycles) = oracle.ReferenceRun(seed), _TRAIN[size]
            run.interact(warm_up)
            self.expected = [run.cycle(*_CYCLE[size], decayed_rates(k, cycles)) for k in range(cycles)][-1]

    def start(self, builder: Builder) -> Step:
        training = self._start_training(builder)
        rewind = training.rewinder(oracle.ReferenceRun(self.seed))
        warm_up, cycles = _TRAIN[self.size]

        def step() -> Array:
            training.agent.restore()
            rewind()
            training.interact(warm_up)
            for k in range(cycles):
                results = training.cycle(*_CYCLE[self.size], decayed_rates(k, cycles))
            self.cost = training.recent_cost()
            return results

        self.step = step
        return step

    def check(self, answer: Any) -> float:
        if self.size == "small":
            return _require_results("the last update's results", answer, self.expected, self.size)
        if not (self.cost < self.untrained_cost / 5 and np.isfinite(answer).all()):
            raise WrongAnswer(
                f"wrong answer: the agent did not learn. Its cost went from {self.untrained_cost:.3g} "
                f"to {self.cost:.3g}, not below a fifth, and its last results are {answer}"
            )
        return float("nan")

    def check_training(self) -> None:
        if self.size == "full":
            self._check_one_cycle()

    def metrics(self) -> dict[str, Callable[[], float]]:
        shares = lru_cache(maxsize=None)(lambda: self.training.shares(self.step))

        def share(part: str) -> float:
            return shares()[part]

        return {"cost": lambda: self.cost, **{f"share_{part}": partial(share, part) for part in PARTS}}


class ProductsTask(Task):
    """A task that does only the matrix products of a training update, as a lower bound on its time."""

    def __init__(self, size: str, seed: int) -> None:
        super().__init__(size, seed)
        self.factors = floor.factors(seed)

    def start(self, builder: Callable[[Any], Step]) -> Step:
        return builder(self.factors)

    def check(self, answer: Any) -> float:
        expected = [np.einsum("ik,kj->ij", *map(np.float64, pair)).ravel() for pair in self.factors]
        found = np.concatenate([product.ravel() for product in answer])
        return require_close("the products", found, np.concatenate(expected), _TOLERANCE["small"], floor=1)
