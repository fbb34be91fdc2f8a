"""`tf.keras`: TensorFlow's own Keras up to 2.15, and from 2.16 Keras 3."""

import os

import tensorflow as tf

from perfcore.workloads.keras.task import KerasLibrary

os.environ["KERAS_BACKEND"] = "tensorflow"
# TensorFlow imports it on first use, which is no part of a first call.
_ = tf.keras.Model


def library() -> KerasLibrary:
    return KerasLibrary(tf.keras, tf.constant, lambda tensor: tensor.numpy())
