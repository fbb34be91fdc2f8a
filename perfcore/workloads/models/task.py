"""Sets up and checks the benchmarks of the `models` workload.

Each implementation supplies a function that takes a `NetworkInputs`, and returns either the
function to time or a `Trainer`.

Training is timed with a learning rate of 0, so that every call does all the work and returns
the same loss.
"""

from __future__ import annotations

from typing import Any, Callable, NamedTuple

import numpy as np

from perfcore.workloads import adam
from perfcore.workloads.models import floor
from perfcore.workloads.models.answers import answers_file
from perfcore.workloads.models.networks import RATE, NetworkInputs, problem_for
from perfcore.workloads.startup.program import peak_memory
from perfcore.workloads.task import Array, Step, Task, WrongAnswer, require_close

_TOLERANCE = 1e-4
# Rounding flips the sign of a few ReLU inputs, which changes a gradient by up to this much.
_GRADIENT_TOLERANCE = 1e-2


class Trainer(NamedTuple):
    """A training step that returns the loss, and access to the state of its Adam optimizer."""

    step: Step
    set_rate: Callable[[float], object]
    first_moments: Callable[[], list[Array]]


class _NetworkTask(Task):
    network: str

    def __init__(self, size: str, seed: int) -> None:
        super().__init__(size, seed)
        self.problem = problem_for(self.network, seed)

    def metrics(self) -> dict[str, Callable[[], float]]:
        return {"peak_memory": peak_memory}


class _CheckedByOracle(_NetworkTask):
    def __init__(self, size: str, seed: int) -> None:
        super().__init__(size, seed)
        self._answers = answers_file(self.problem)

    def expected(self, name: str) -> Array:
        with np.load(self._answers) as answers:
            return answers[name]


class _Inference(_CheckedByOracle):
    def start(self, builder: Callable[[NetworkInputs], Step]) -> Step:
        return builder(self.problem)

    def check(self, answer: Any) -> float:
        return require_close("the logits", answer, self.expected("logits"), _TOLERANCE, floor=1)


class _Training(_CheckedByOracle):
    def start(self, builder: Callable[[NetworkInputs], Trainer]) -> Step:
        self.trainer = builder(self.problem)
        self._loss = self.expected("loss")
        return self.trainer.step

    def check(self, answer: Any) -> float:
        return require_close("the loss", answer, self._loss, _TOLERANCE)

    def check_training(self) -> None:
        """Check the first training step's gradients, and then update the weights once.

        The learning rate is zero except in that update. Later checks expect the updated weights' loss.
        """
        moments = self.trainer.first_moments()
        if len(moments) != len(self.problem.weights):
            raise WrongAnswer(f"wrong answer: {len(moments)} of {len(self.problem.weights)} weights learn")
        for index, moment in enumerate(moments):
            expected = self.expected(f"gradient_{index}")
            gradient = np.reshape(moment, expected.shape) / (1 - adam.BETA1)
            error = np.linalg.norm(gradient - expected) / np.linalg.norm(expected)
            if not error <= _GRADIENT_TOLERANCE:
                raise WrongAnswer(f"wrong answer: the gradient of weight {index} is off by {error:.1%}")
        self.trainer.set_rate(RATE)
        self.trainer.step()
        self.trainer.set_rate(0.0)
        self._loss = self.expected("next_loss")


class _Floor(_NetworkTask):
    # The number of products for each product of the forward pass. Training has 3: the forward product, and
    # the backward products for the input and for the weights.
    passes: int

    def start(self, builder: Callable[[Array, Array, int], Step]) -> Step:
        self.count = round(self.passes * self.problem.operations / (2 * floor.ROWS * floor.WIDTH**2))
        stream = np.random.RandomState(self.seed)
        # With small whole numbers, thousands of products add up without rounding.
        self.left = stream.randint(-3, 4, (floor.ROWS, floor.WIDTH)).astype(np.float32)
        self.right = stream.randint(-3, 4, (floor.WIDTH, floor.WIDTH)).astype(np.float32)
        return builder(self.left, self.right, self.count)

    def check(self, answer: Any) -> float:
        expected = self.count * (self.left.astype(np.float64) @ self.right)
        return require_close("the sum of the products", answer, expected, _TOLERANCE, floor=1)


class GptInference(_Inference):
    network = "gpt"


class GptTraining(_Training):
    network = "gpt"


class ResnetInference(_Inference):
    network = "resnet"


class ResnetTraining(_Training):
    network = "resnet"


class GptInferenceFloor(_Floor):
    network = "gpt"
    passes = 1


class GptTrainingFloor(_Floor):
    network = "gpt"
    passes = 3


class ResnetInferenceFloor(_Floor):
    network = "resnet"
    passes = 1


class ResnetTrainingFloor(_Floor):
    network = "resnet"
    passes = 3
