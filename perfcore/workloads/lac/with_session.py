"""The agent as a TensorFlow graph with placeholders, modelled on a program from a slowdown report.

That slowdown came from the work that `Session.run` does for each fed value. This code therefore
makes as many runs, feeds and fetches as that program: 1 run with 1 feed to choose an action,
and 2 runs with 8 feeds each to update the weights.
"""

from __future__ import annotations

from typing import Any

import numpy as np
import tensorflow as tf

from perfcore.workloads.lac.agent import Agent, Rates
from perfcore.workloads.lac.inputs import Weights
from perfcore.workloads.lac.with_tensorflow import Model, action
from perfcore.workloads.task import Array
from perfcore.workloads.tf_versions import session, v1


class TfSessionAgent(Agent):
    def __init__(self, weights: Weights) -> None:
        self.graph = tf.Graph()
        with self.graph.as_default():
            self.model = Model(weights)
            shapes = [(None, 11), (None, 3), (None,), (None,), (None, 14), (), (), ()]
            self.placeholders = [v1.placeholder(tf.float32, shape) for shape in shapes]
            now, a, c, d, later, *rates = self.placeholders
            (s, e1), (after, e2, e3) = tf.split(now, [8, 3], 1), tf.split(later, [8, 3, 3], 1)

            self.action = action(self.model.actor.variables, s, e1)
            forward = self.model.forward([s, a, c, d, after, e1, e2, e3])
            self.diagnostics = [*forward.results, *forward.diagnostics]
            gradients = tf.gradients(forward.total, self.model.variables)
            # Without this dependency, one optimizer could write weights that another's gradient still needs.
            with tf.control_dependencies(gradients):
                self.steps = [tf.group(step) for step in self.model.learn(gradients, rates)]
            self.restoring = tf.group(self.model.restore())
        self.session = session(self.graph)
        self.restore()

    def act(self, s: Array, e: Array) -> Array:
        # In TensorFlow 2.0 to 2.12, hashing a tensor takes a slow path while a graph is the default. The
        # reported slowdown appears only inside this block.
        with self.graph.as_default():
            return self.session.run(self.action, {self.placeholders[0]: np.concatenate([s, e])[None]})[0]

    def update(self, batch: Any, rates: Rates) -> Array:
        s, a, c, d, after, e1, e2, e3 = batch
        with self.graph.as_default():
            feeds = dict(
                zip(self.placeholders, [np.hstack([s, e1]), a, c, d, np.hstack([after, e2, e3]), *rates])
            )
            fetched = self.session.run(self.diagnostics, feeds)
            self.session.run(self.steps, feeds)
        return np.array(fetched[:6])

    def restore(self) -> None:
        self.session.run(self.restoring)

    def networks(self) -> list[list[Array]]:
        return list(self.session.run(self.model.networks()))
