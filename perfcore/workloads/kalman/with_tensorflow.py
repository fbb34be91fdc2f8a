"""The Kalman filter in TensorFlow."""

import math
from typing import Any, Callable

import tensorflow as tf

from perfcore.workloads.kalman import scan as associative
from perfcore.workloads.kalman import series
from perfcore.workloads.kalman.task import Inputs
from perfcore.workloads.task import Step
from perfcore.workloads.tf_versions import VERSION, Tensor, function, saved_and_loaded, session_step

Likelihood = Callable[[Tensor, Tensor], Tensor]


def model(parameters: Tensor, exponential: Callable[[Tensor], Tensor]) -> Any:
    r, s, length = tf.unstack(parameters)
    rate, kappa = math.sqrt(5) / length, 5 * s / (3 * length**2)
    F = tf.convert_to_tensor([[0.0, 1.0, 0.0], [0.0, 0.0, 1.0], [-(rate**3), -3 * rate**2, -3 * rate]])
    prior = tf.convert_to_tensor([[s, 0.0, -kappa], [0.0, kappa, 0.0], [-kappa, 0.0, 25 * s / length**4]])
    return r, exponential(F), prior, tf.constant([[1.0, 0.0, 0.0]])


def series_exponential(F: Tensor) -> Tensor:
    return series.exponential(F, tf.eye(3))


def absorb(system: Any, observed: Tensor, m: Tensor, P: Tensor, L: Tensor) -> Any:
    r, A, prior, H = system
    m = A @ m
    P = tf.matmul(A @ (P - prior), A, transpose_b=True) + prior
    S = r + tf.matmul(H @ P, H, transpose_b=True)
    v = observed - H @ m
    L = L - (v * v / S + tf.math.log(2 * math.pi * S)) / 2
    K = tf.matmul(P, H, transpose_b=True) / S
    return m + K @ v, P - tf.matmul(K @ S, K, transpose_b=True), L


def log_likelihood(y: Tensor, parameters: Tensor) -> Tensor:
    system = model(parameters, tf.linalg.expm)
    m, P, L = tf.zeros((3, 1)), system[2], tf.zeros((1, 1))
    for observed in y:
        m, P, L = absorb(system, observed, m, P, L)
    return L[0, 0]


def while_loop(y: Tensor, parameters: Tensor, exponential: Any = tf.linalg.expm, **options: int) -> Tensor:
    """Return the log likelihood from an explicit `tf.while_loop`, for a graph built without AutoGraph."""
    system = model(parameters, exponential)
    start = (tf.constant(0), tf.zeros((3, 1)), system[2], tf.zeros((1, 1)))

    def body(t: Tensor, *state: Tensor) -> Any:
        # Without stop_gradient, every backward step would also build a gradient for all the observations.
        return (t + 1, *absorb(system, tf.stop_gradient(y[t]), *state))

    return tf.while_loop(lambda t, *state: t < int(y.shape[0]), body, start, **options)[-1][0, 0]


def compilable(y: Tensor, parameters: Tensor) -> Tensor:
    """Return the log likelihood in a form that XLA can differentiate.

    XLA differentiates only loops of a known length, which rules out the loop inside `tf.linalg.expm`.
    """
    return while_loop(y, parameters, series_exponential, maximum_iterations=int(y.shape[0]))


def scanned(y: Tensor, parameters: Tensor) -> Tensor:
    def log_determinant(matrix: Tensor) -> Tensor:
        return tf.math.log(tf.linalg.det(matrix))

    algebra = associative.Algebra(tf.transpose, tf.linalg.inv, log_determinant, tf.reduce_sum, tf.eye(3))
    return associative.log_likelihood(algebra, y, *model(parameters, series_exponential)[:3])


def _operation(inputs: Inputs, likelihood: Likelihood, tape: bool = True) -> Likelihood:
    def by_tape(y: Tensor, parameters: Tensor) -> Tensor:
        with tf.GradientTape() as recording:
            recording.watch(parameters)
            L = likelihood(y, parameters)
        return tf.concat([[L], recording.gradient(L, parameters)], 0)

    def by_graph(y: Tensor, parameters: Tensor) -> Tensor:
        L = likelihood(y, parameters)
        return tf.concat([[L], tf.gradients(L, parameters)[0]], 0)

    if not inputs.with_gradient:
        return likelihood
    return by_tape if tape else by_graph


def _function(inputs: Inputs, likelihood: Likelihood, **options: bool) -> Any:
    # On TensorFlow 1.13, a gradient tape cannot differentiate a loop in a graph.
    operation = _operation(inputs, likelihood, tape=VERSION >= (1, 14))
    return function(operation, [inputs.y, inputs.parameters], **options)


def _step(run: Likelihood, inputs: Inputs) -> Step:
    y, parameters = tf.constant(inputs.y), tf.constant(inputs.parameters)
    return lambda: run(y, parameters).numpy()


def session(inputs: Inputs) -> Step:
    return session_step(_operation(inputs, while_loop, tape=False), [inputs.y, inputs.parameters])


def eager(inputs: Inputs) -> Step:
    return _step(_operation(inputs, log_likelihood), inputs)


def traced(inputs: Inputs) -> Step:
    return _step(_function(inputs, log_likelihood), inputs)


def saved_model(inputs: Inputs) -> Step:
    return _step(saved_and_loaded(_function(inputs, log_likelihood)), inputs)


def xla(inputs: Inputs) -> Step:
    return _step(_function(inputs, compilable, jit=True, autograph=False), inputs)


def scan(inputs: Inputs) -> Step:
    return _step(_function(inputs, scanned, autograph=False), inputs)
