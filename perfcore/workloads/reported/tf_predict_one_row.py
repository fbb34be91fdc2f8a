"""Keras `predict` on one row, with a small model that was never compiled.

Report: https://github.com/tensorflow/tensorflow/issues/40261
Package: tensorflow
Fast: 2.0.4
Slow: 2.1.4
Cause: An uncompiled model now takes the `tf.function` path too, which builds a dataset in every `predict`.
Remedy: Call the model itself, as `model(row)`.
"""

from typing import Any, Callable

import numpy as np
import tensorflow as tf

RANDOM = np.random.RandomState(0)
ROW = RANDOM.randn(1, 8).astype(np.float32)
WEIGHTS = RANDOM.randn(8, 4).astype(np.float32)


def setup() -> Callable[[], Any]:
    row = tf.keras.Input((8,))
    model = tf.keras.Model(row, tf.keras.layers.Dense(4, use_bias=False)(row))
    model.set_weights([WEIGHTS])
    return lambda: model.predict(ROW, verbose=0)


def expected() -> Any:
    return ROW @ WEIGHTS
