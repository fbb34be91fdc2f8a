"""TensorFlow cases that run a NumPy routine, either on its own or inside the `build` method of a layer."""

from typing import Any, Callable

import numpy as np
import tensorflow as tf

from perfcore.workloads.lazy_build.routine import Call, DesignJob, design
from perfcore.workloads.tf_versions import Tensor, function, without_autograph


class Bare:
    """A callable that runs the NumPy routine `design` with no layer or `tf.init_scope` around it.

    It is a class and not a closure, because AutoGraph in TensorFlow 1.13 loses closure variables.
    """

    def __init__(self, job: DesignJob) -> None:
        self.job = job

    def __call__(self, gain: Tensor) -> Tensor:
        return gain * design(self.job)


class Scoped(Bare):
    def __call__(self, gain: Tensor) -> Tensor:
        with tf.init_scope():
            x = design(self.job)
        return gain * x


class Block:
    """A layer that initializes itself on its first call, outside any graph being traced.

    It imitates the `Block` class of the Sionna library.
    """

    def __init__(self, job: DesignJob) -> None:
        self.job = job
        self.built = False

    def build(self) -> None:
        self.x = design(self.job)

    def __call__(self, gain: Tensor) -> Tensor:
        with tf.init_scope():
            self.ensure_built()
        return gain * self.x

    def ensure_built(self) -> None:
        if not self.built:
            self.build()
            self.built = True


class TunedBlock(Block):
    """A `Block` whose `build` method is excluded from TensorFlow's AutoGraph.

    AutoGraph would otherwise rewrite the loops and calls in that method.
    """

    @without_autograph
    def build(self) -> None:
        super().build()


def called(make: Callable[[DesignJob], Callable[[Tensor], Tensor]], trace: bool) -> Call:
    """Return a function that makes a new layer for each job and calls it once.

    With `trace`, each layer is also wrapped in a new `tf.function`.
    """
    gain = tf.constant(np.ones(1))

    def call(job: DesignJob) -> Any:
        layer = make(job)

        def run(given: Tensor) -> Tensor:
            return layer(given)

        return (function(run, [gain]) if trace else run)(gain).numpy()

    return call


def init_scope() -> Call:
    return called(Scoped, trace=False)


def traced_init_scope() -> Call:
    return called(Scoped, trace=True)


def traced() -> Call:
    return called(Bare, trace=True)


def block_eager() -> Call:
    return called(Block, trace=False)


def block_traced() -> Call:
    return called(Block, trace=True)


def block_traced_no_autograph() -> Call:
    return called(TunedBlock, trace=True)
