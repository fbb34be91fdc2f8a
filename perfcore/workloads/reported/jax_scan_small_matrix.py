"""A scan whose state is a 3 by 3 matrix of float64.

Report: https://github.com/jax-ml/jax/issues/36799
Package: jax
Fast: 0.4.31
Slow: 0.4.33
Cause: XLA's new CPU runtime dispatches each small kernel of the loop's body separately, where the old one
    compiled the whole loop into one function.
Remedy: Set XLA_FLAGS=--xla_cpu_use_thunk_runtime=false.
"""

from typing import Any, Callable, Tuple

import jax
import numpy as np

TRANSITIONS = np.random.RandomState(0).uniform(-0.4, 0.4, (2000, 3, 3))
NOISE = np.eye(3)
SENSOR = np.array([1.0, 0.5, 0.25])


def advance(covariance: Any, transition: Any) -> Tuple[Any, Any]:
    """Advance a Kalman filter's covariance by one step. Also return the observation's variance."""
    predicted = transition @ covariance @ transition.T + NOISE
    cross = predicted @ SENSOR
    variance = SENSOR @ cross + 1
    return predicted - cross[:, None] * cross / variance, variance


def setup() -> Callable[[], Any]:
    jax.config.update("jax_enable_x64", True)
    variances = jax.jit(lambda transitions: jax.lax.scan(advance, NOISE, transitions)[1])
    transitions = jax.device_put(TRANSITIONS)
    return lambda: np.asarray(variances(transitions))


def expected() -> Any:
    covariance, variances = NOISE, []
    for transition in TRANSITIONS:
        covariance, variance = advance(covariance, transition)
        variances.append(variance)
    return np.array(variances)
