"""The FizzBuzz loop in TensorFlow."""

from typing import Any, Callable

import numpy as np
import tensorflow as tf

from perfcore.workloads.control_flow import baselines
from perfcore.workloads.control_flow.task import MATRIX
from perfcore.workloads.task import Step
from perfcore.workloads.tf_versions import Tensor, function, saved_and_loaded, session_step


def count(n: Tensor, zero: Tensor) -> Tensor:
    """Run the FizzBuzz loop up to n, with each counter starting at `zero`.

    The loop is a `while` because XLA would compile a loop over `tf.range(n)` for one fixed n. It
    uses `tf.equal` because on TensorFlow 1.x `==` compares tensors by identity.
    """
    i = tf.constant(0)
    fizz, buzz, both = zero, zero, zero
    while i < n:
        if tf.equal(i % 6, 0):
            both += 1
        elif tf.equal(i % 3, 0):
            buzz += 1
        elif tf.equal(i % 2, 0):
            fizz += 1
        i += 1
    return tf.stack([fizz, buzz, both])


def fizzbuzz(n: Tensor) -> Tensor:
    return count(n, tf.constant(0))


def accumulate(n: Tensor) -> Tensor:
    return count(n, tf.zeros(MATRIX))


def fizzbuzz_from_raw_ops(n: Tensor) -> Tensor:
    def body(i: Tensor, fizz: Tensor, buzz: Tensor, both: Tensor) -> Any:
        def by_two() -> Any:
            return tf.cond(tf.equal(i % 2, 0), lambda: (fizz + 1, buzz, both), lambda: (fizz, buzz, both))

        def by_three() -> Any:
            return tf.cond(tf.equal(i % 3, 0), lambda: (fizz, buzz + 1, both), by_two)

        return (i + 1, *tf.cond(tf.equal(i % 6, 0), lambda: (fizz, buzz, both + 1), by_three))

    return tf.stack(tf.while_loop(lambda i, *counters: i < n, body, (tf.constant(0),) * 4)[1:])


def fizzbuzz_from_masks(n: Tensor) -> Tensor:
    i = tf.range(n)
    # For these non-negative numbers a truncating remainder equals `%`, and is several times cheaper.
    by_two = 1 - tf.bitwise.bitwise_and(i, 1)
    by_three = tf.cast(tf.equal(tf.truncatemod(i, 3), 0), tf.int32)
    both = tf.reduce_sum(by_two * by_three)
    return tf.stack([tf.reduce_sum(by_two) - both, tf.reduce_sum(by_three) - both, both])


def _step(run: Callable[[Tensor], Tensor], n: np.int32) -> Step:
    argument = tf.constant(n)
    return lambda: run(argument).numpy()


def session(n: np.int32) -> Step:
    return session_step(fizzbuzz_from_raw_ops, [n])


def eager(n: np.int32) -> Step:
    return _step(fizzbuzz, n)


def traced(n: np.int32) -> Step:
    return _step(function(fizzbuzz, [n]), n)


def raw_ops(n: np.int32) -> Step:
    return _step(function(fizzbuzz_from_raw_ops, [n], autograph=False), n)


def saved_model(n: np.int32) -> Step:
    return _step(saved_and_loaded(function(fizzbuzz, [n])), n)


def xla(n: np.int32) -> Step:
    return _step(function(fizzbuzz, [n], jit=True), n)


def saved_model_xla(n: np.int32) -> Step:
    return _step(function(saved_and_loaded(function(fizzbuzz, [n])), [n], jit=True, autograph=False), n)


def vectorized(n: np.int32) -> Step:
    return _step(function(fizzbuzz_from_masks, [n], autograph=False), n)


def traced_constant(n: np.int32, jit: bool = False) -> Step:
    """Return a function to time whose TensorFlow graph is only a constant.

    `n` is converted to a Python int, so the whole loop runs once, while the graph is traced.
    """
    length = int(n)

    def folded() -> Tensor:
        return tf.stack(baselines.fizzbuzz(range(length), 0, 0, 0))

    run = function(folded, [], jit=jit)
    return lambda: run().numpy()


def xla_constant(n: np.int32) -> Step:
    return traced_constant(n, jit=True)


def traced_matrices(n: np.int32) -> Step:
    return _step(function(accumulate, [n]), n)


def xla_matrices(n: np.int32) -> Step:
    return _step(function(accumulate, [n], jit=True), n)
