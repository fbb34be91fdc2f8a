"""A Keras layer whose `build` method runs this workload's NumPy set-up routine.

Keras turns AutoGraph off during `build`, so the routine runs as plain Python.
"""

from typing import Any

import tensorflow as tf

from perfcore.workloads.lazy_build.routine import Call, DesignJob, design
from perfcore.workloads.lazy_build.with_tensorflow import called
from perfcore.workloads.tf_versions import Tensor


class Layer(tf.keras.layers.Layer):  # type: ignore[misc]
    def __init__(self, job: DesignJob) -> None:
        super().__init__(dtype="float64")
        self.job = job

    def build(self, input_shape: Any) -> None:
        self.x = design(self.job)
        self.built = True

    def call(self, gain: Tensor) -> Tensor:
        return gain * self.x


def eager() -> Call:
    return called(Layer, trace=False)


def traced() -> Call:
    return called(Layer, trace=True)
