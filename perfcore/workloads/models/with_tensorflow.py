"""The transformer and the convolutional network in Keras layers, trained with `tf.GradientTape`."""

from __future__ import annotations

import os
from functools import partial
from typing import Any

import tensorflow as tf

from perfcore.workloads import adam
from perfcore.workloads.models import networks
from perfcore.workloads.models.networks import EPSILON, HEADS, WIDTH, NetworkInputs
from perfcore.workloads.models.task import Trainer
from perfcore.workloads.task import Step
from perfcore.workloads.tf_versions import Tensor, function

os.environ["KERAS_BACKEND"] = "tensorflow"
# TensorFlow imports Keras on first use. Do that now, so that it is not timed as part of the first call.
layers = tf.keras.layers


class Layers:
    """A callable that applies Keras layers and lists their weights in the order of application.

    A Keras model's own list is sorted by depth instead.
    """

    def __init__(self) -> None:
        self.weights: list[Any] = []

    def __call__(self, layer: Any, *inputs: Tensor, **options: Any) -> Tensor:
        output = layer(*inputs, **options)
        self.weights += layer.trainable_weights
        return output


class PositionEmbedding(layers.Layer):  # type: ignore[name-defined, misc]
    def build(self, shape: Any) -> None:
        self.table = self.add_weight(name="table", shape=shape[1:])

    def call(self, x: Tensor) -> Tensor:
        return x + self.table


def _gpt(tokens: Tensor, apply: Layers) -> Tensor:
    gelu = partial(tf.keras.activations.gelu, approximate=True)
    x = apply(layers.Embedding(networks.VOCABULARY, WIDTH), tokens)
    x = apply(PositionEmbedding(), x)
    for _ in range(networks.LAYERS):
        y = apply(layers.LayerNormalization(epsilon=EPSILON), x)
        attention = layers.MultiHeadAttention(HEADS, WIDTH // HEADS, use_bias=False)
        x = x + apply(attention, y, y, use_causal_mask=True)
        y = apply(layers.LayerNormalization(epsilon=EPSILON), x)
        y = apply(layers.Dense(4 * WIDTH, activation=gelu), y)
        x = x + apply(layers.Dense(WIDTH), y)
    x = apply(layers.LayerNormalization(epsilon=EPSILON), x)
    return apply(layers.Dense(networks.VOCABULARY, use_bias=False), x)


def _resnet(images: Tensor, apply: Layers) -> Tensor:
    def convolution(x: Tensor, size: int, channels: int, stride: int = 1) -> Tensor:
        padding = "same"
        # With a stride, "same" would pad only the bottom and right of the image.
        if stride > 1 and size > 1:
            x = layers.ZeroPadding2D(size // 2)(x)
            padding = "valid"
        x = apply(layers.Conv2D(channels, size, stride, padding, use_bias=False), x)
        return apply(layers.BatchNormalization(epsilon=EPSILON), x)

    x = layers.ReLU()(convolution(images, 3, networks.STEM))
    for channels, stride in networks.STAGES:
        y = layers.ReLU()(convolution(x, 3, channels, stride))
        y = convolution(y, 3, channels)
        shortcut = convolution(x, 1, channels, stride) if stride > 1 else x
        x = layers.ReLU()(y + shortcut)
    return apply(layers.Dense(networks.CLASSES), layers.GlobalAveragePooling2D()(x))


def _model_and_weights(problem: NetworkInputs) -> tuple[Any, list[Any]]:
    network = _gpt if problem.network == "gpt" else _resnet
    inputs = tf.keras.Input(problem.inputs.shape[1:], dtype=problem.inputs.dtype.name)
    apply = Layers()
    model = tf.keras.Model(inputs, network(inputs, apply))
    for variable, weight in zip(apply.weights, problem.weights):
        variable.assign(weight.reshape(variable.shape))
    return model, apply.weights


def traced_inference(problem: NetworkInputs, jit: bool = False) -> Step:
    model, _ = _model_and_weights(problem)
    inputs = tf.constant(problem.inputs)

    def infer(batch: Tensor) -> Tensor:
        return model(batch, training=False)

    traced = function(infer, [inputs], jit)
    return lambda: traced(inputs).numpy()


def traced_training(problem: NetworkInputs, jit: bool = False) -> Trainer:
    model, weights = _model_and_weights(problem)
    arguments = [tf.constant(problem.inputs), tf.constant(problem.labels)]
    cross_entropy = tf.keras.losses.SparseCategoricalCrossentropy(from_logits=True)
    optimizer = tf.keras.optimizers.Adam(0.0, epsilon=adam.EPSILON)
    optimizer.build(weights)

    def train(batch: Tensor, labels: Tensor) -> Tensor:
        with tf.GradientTape() as tape:
            loss = cross_entropy(labels, model(batch, training=True))
        optimizer.apply_gradients(zip(tape.gradient(loss, weights), weights))
        return loss

    traced = function(train, arguments, jit)
    return Trainer(
        step=lambda: traced(*arguments).numpy(),
        set_rate=optimizer.learning_rate.assign,
        first_moments=lambda: [each.numpy() for each in optimizer._momentums],
    )


def xla_inference(problem: NetworkInputs) -> Step:
    return traced_inference(problem, jit=True)


def xla_training(problem: NetworkInputs) -> Trainer:
    return traced_training(problem, jit=True)
