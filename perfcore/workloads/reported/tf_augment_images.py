"""Keras layers that flip and shift a batch of small images, inside `tf.function`.

Report: https://github.com/tensorflow/tensorflow/issues/58108
Package: tensorflow
Fast: 2.3.4
Slow: 2.9.3
Since: 2.3
Cause: Keras 2.9 augments each image on its own under `tf.vectorized_map`, which falls back to while loops.
"""

from typing import Any, Callable

import numpy as np
import tensorflow as tf

# The images are symmetric and the shift has one possible value, so the random draws do not change the answer.
HALVES = np.random.RandomState(0).rand(128, 8, 4, 1).astype(np.float32)
IMAGES = np.concatenate([HALVES, HALVES[:, :, ::-1]], axis=2)


def setup() -> Callable[[], Any]:
    layers = tf.keras.layers
    if not hasattr(layers, "RandomFlip"):  # Before 2.6.
        layers = layers.experimental.preprocessing
    flip = layers.RandomFlip("horizontal")
    shift = layers.RandomTranslation((0.25, 0.25), 0.0, fill_mode="constant")
    augment = tf.function(lambda images: shift(flip(images, training=True), training=True), autograph=False)
    images = tf.constant(IMAGES)
    return lambda: augment(images).numpy()


def expected() -> Any:
    return np.concatenate([np.zeros_like(IMAGES[:, :2]), IMAGES[:, :-2]], axis=1)
