"""`tf.keras`, which is TensorFlow's own Keras up to 2.15 and Keras 3 from 2.16."""

import os

import tensorflow as tf

from perfcore.workloads.keras.task import KerasLibrary

os.environ["KERAS_BACKEND"] = "tensorflow"
# TensorFlow imports Keras on first use. Do that now, so that it is not timed as part of the first call.
_ = tf.keras.Model


def library() -> KerasLibrary:
    return KerasLibrary(tf.keras, tf.constant, lambda tensor: tensor.numpy())
