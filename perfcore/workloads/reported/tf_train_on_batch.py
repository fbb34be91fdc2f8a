"""Keras `train_on_batch` on a small dense network.

Report: https://github.com/tensorflow/tensorflow/issues/67033
Package: tensorflow
Fast: 2.15.1
Slow: 2.16.2
Cause: Keras 3 hands its `tf.function` a new Python generator in every call, so every call is traced again.
Remedy: Wrap `model.train_step` in one `tf.function`, and call that.
"""

from typing import Any, Callable

import numpy as np
import tensorflow as tf

RANDOM = np.random.RandomState(0)
ROWS = RANDOM.randn(32, 16).astype(np.float32)
TARGETS = RANDOM.randn(32, 1).astype(np.float32)
WEIGHTS = [RANDOM.randn(16, width).astype(np.float32) / 4 for width in (16, 1)]


def setup() -> Callable[[], Any]:
    rows = tf.keras.Input((16,))
    hidden = tf.keras.layers.Dense(16, activation="tanh", use_bias=False)(rows)
    model = tf.keras.Model(rows, tf.keras.layers.Dense(1, use_bias=False)(hidden))
    model.set_weights(WEIGHTS)
    model.compile(tf.keras.optimizers.SGD(0.0), "mse")  # A rate of 0 keeps the loss the same.
    return lambda: model.train_on_batch(ROWS, TARGETS)


def expected() -> Any:
    return np.mean((np.tanh(ROWS @ WEIGHTS[0]) @ WEIGHTS[1] - TARGETS) ** 2)
