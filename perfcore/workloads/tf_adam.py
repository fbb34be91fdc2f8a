"""The Adam optimizer in TensorFlow."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
import tensorflow as tf

from perfcore.workloads.adam import BETA1, BETA2, EPSILON
from perfcore.workloads.task import Array
from perfcore.workloads.tf_versions import Tensor, apply_adam, variable


class TrainedVariables:
    """Variables with Adam's first moments M and second moments N.

    In graph mode, `apply` and `restore` return the operations that the caller must run.
    """

    def __init__(self, values: Sequence[Array]) -> None:
        self.initial = list(values)
        self.variables = [variable(value) for value in values]
        self.M, self.N = ([variable(np.zeros_like(value)) for value in values] for _ in range(2))

    def apply(self, gradients: Sequence[Tensor], step_size: Tensor) -> list[Any]:
        """Apply one Adam update. `step_size` must already include the bias correction.

        TensorFlow's Adam operation would normally apply that correction itself. Passing 0 as its
        `beta1_power` and `beta2_power` turns that off.
        """
        constants = {
            "beta1_power": 0.0,
            "beta2_power": 0.0,
            "beta1": BETA1,
            "beta2": BETA2,
            "epsilon": EPSILON,
        }
        shared = {name: tf.constant(value) for name, value in constants.items()}
        return [
            apply_adam(var=theta.handle, m=M.handle, v=N.handle, lr=step_size, grad=gradient, **shared)
            for theta, M, N, gradient in zip(self.variables, self.M, self.N, gradients)
        ]

    def restore(self) -> list[Any]:
        zeros = [np.zeros_like(value) for value in self.initial]
        values = [*self.initial, *zeros, *zeros]
        return [each.assign(value) for each, value in zip([*self.variables, *self.M, *self.N], values)]
