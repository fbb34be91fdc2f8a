"""An Adagrad step on a few rows of a large Keras embedding.

Report: https://github.com/keras-team/keras/issues/19992
Package: tensorflow
Fast: 2.15.1
Slow: 2.16.2
Since: 1.15
Cause: Keras 3's Adagrad has no branch for sparse gradients, so it takes the square root of the accumulator
    for the whole table, and not only for the rows that were read.
"""

from typing import Any, Callable

import numpy as np
import tensorflow as tf

RANDOM = np.random.RandomState(0)
TABLE = RANDOM.rand(50000, 32).astype(np.float32)
WORDS = RANDOM.randint(len(TABLE), size=256).astype(np.int32)


def setup() -> Callable[[], Any]:
    embedding = tf.keras.layers.Embedding(*TABLE.shape)
    words = tf.constant(WORDS)
    embedding(words)
    embedding.set_weights([TABLE])
    weights = embedding.trainable_weights
    optimizer = tf.keras.optimizers.Adagrad(0.0)  # A rate of 0 keeps the loss the same.

    def train(words: Any) -> Any:
        with tf.GradientTape() as tape:
            loss = tf.reduce_mean(tf.square(embedding(words)))
        optimizer.apply_gradients(zip(tape.gradient(loss, weights), weights))
        return loss

    traced = tf.function(train, autograph=False)
    return lambda: traced(words).numpy()


def expected() -> Any:
    return np.mean(TABLE[WORDS] ** 2)
