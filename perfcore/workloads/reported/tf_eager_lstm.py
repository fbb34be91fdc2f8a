"""A bidirectional Keras LSTM, called eagerly on one sequence.

Report: https://github.com/keras-team/keras/issues/18971
Package: tensorflow
Fast: 2.9.3
Slow: 2.10.1
Cause: From 2.10, each eager operation runs as a small function, and an eager LSTM runs many operations.
Remedy: Wrap the layer in `tf.function`.
"""

from typing import Any, Callable

import numpy as np
import tensorflow as tf

UNITS = 16
RANDOM = np.random.RandomState(0)
SEQUENCE = RANDOM.randn(1, 6, 8).astype(np.float32)
WEIGHTS = [RANDOM.randn(size, 4 * UNITS).astype(np.float32) / 4 for size in (8, UNITS, 8, UNITS)]


def setup() -> Callable[[], Any]:
    layer = tf.keras.layers.Bidirectional(
        tf.keras.layers.LSTM(UNITS, recurrent_activation="sigmoid", use_bias=False)
    )
    sequence = tf.constant(SEQUENCE)
    layer(sequence)
    layer.set_weights(WEIGHTS)
    return lambda: layer(sequence).numpy()


def last_output(rows: Any, kernel: Any, recurrent: Any) -> Any:
    output = cell = np.zeros(UNITS)
    for row in rows:
        gates = (row @ kernel + output @ recurrent).reshape(4, UNITS)
        admit, keep, _, emit = 1 / (1 + np.exp(-gates))
        cell = keep * cell + admit * np.tanh(gates[2])
        output = emit * np.tanh(cell)
    return output


def expected() -> Any:
    rows = SEQUENCE[0]
    return np.concatenate([last_output(rows, *WEIGHTS[:2]), last_output(rows[::-1], *WEIGHTS[2:])])[None]
