"""A `tf.data` map that calls Python code through a lambda.

Report: https://github.com/tensorflow/tensorflow/issues/37488
Package: tensorflow
Fast: 1.13.2
Slow: 1.15.5
Cause: AutoGraph rewrites the lambda and the Python code that it calls, which then runs through AutoGraph's
    wrappers for every element.
Remedy: Decorate the mapped function with `tf.autograph.experimental.do_not_convert`.
"""

from typing import Any, Callable

import numpy as np
import tensorflow as tf

ROWS = np.random.RandomState(0).randn(4, 100)


def clipped_sum(row: Any, limit: float) -> Any:
    total = 0.0
    for value in row.tolist():
        total += min(abs(value), limit)
    return np.float64(total)


def setup() -> Callable[[], Any]:
    tf.compat.v1.enable_eager_execution()  # For 1.x; it does nothing once eager execution is on.

    def load(row: Any) -> Any:
        # `py_func` is `tf.numpy_function` under the name that 1.13 has too.
        return tf.compat.v1.py_func(lambda values: clipped_sum(values, 1.0), [row], tf.float64)

    batches = iter(tf.data.Dataset.from_tensor_slices(ROWS).repeat().map(load).batch(len(ROWS)))
    return lambda: next(batches).numpy()


def expected() -> Any:
    return np.minimum(np.abs(ROWS), 1.0).sum(axis=1)
