"""The GPT and the ResNet in JAX, written as pure functions because JAX has no layer classes."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from perfcore.workloads import adam, jax_adam
from perfcore.workloads.jax_versions import Tensor
from perfcore.workloads.models import networks
from perfcore.workloads.models.networks import EPSILON, HEADS, NetworkInputs
from perfcore.workloads.models.task import Trainer
from perfcore.workloads.task import Step

# The running mean and variance of each batch normalization.
Running = Sequence[Any]
_MOMENTUM = 0.9


def _layer_norm(x: Tensor, weights: Iterator[Tensor]) -> Tensor:
    return jax.nn.standardize(x, epsilon=EPSILON) * next(weights) + next(weights)


def _gpt(parameters: Sequence[Tensor], running: Running, tokens: Tensor, training: bool) -> Any:
    weights = iter(parameters)
    x = next(weights)[tokens] + next(weights)
    for _ in range(networks.LAYERS):
        y = _layer_norm(x, weights)
        heads = [(y @ next(weights)).reshape(*tokens.shape, HEADS, -1) for _ in range(3)]
        attended = jax.nn.dot_product_attention(*heads, is_causal=True)
        x = x + attended.reshape(x.shape) @ next(weights)
        y = _layer_norm(x, weights)
        y = jax.nn.gelu(y @ next(weights) + next(weights))
        x = x + y @ next(weights) + next(weights)
    return _layer_norm(x, weights) @ next(weights), running


def _resnet(parameters: Sequence[Tensor], running: Running, images: Tensor, training: bool) -> Any:
    weights = iter(parameters)
    updated: list[Any] = []

    def convolution(x: Tensor, stride: int = 1) -> Tensor:
        kernel = next(weights)
        margin = len(kernel) // 2
        y = jax.lax.conv_general_dilated(
            x, kernel, (stride, stride), [(margin, margin)] * 2, dimension_numbers=("NHWC", "HWIO", "NHWC")
        )
        old = running[len(updated)]
        mean, variance = (y.mean((0, 1, 2)), y.var((0, 1, 2))) if training else old
        updated.append([_MOMENTUM * a + (1 - _MOMENTUM) * b for a, b in zip(old, (mean, variance))])
        return (y - mean) * (jax.lax.rsqrt(variance + EPSILON) * next(weights)) + next(weights)

    x = jax.nn.relu(convolution(images))
    for _, stride in networks.STAGES:
        y = convolution(jax.nn.relu(convolution(x, stride)))
        shortcut = convolution(x, stride) if stride > 1 else x
        x = jax.nn.relu(y + shortcut)
    return x.mean((1, 2)) @ next(weights) + next(weights), updated


def _network(problem: NetworkInputs) -> tuple[Any, Running]:
    """Return the network's forward function, and the initial mean and variance for each batch norm.

    The forward function returns the logits and the updated running means and variances.
    """
    channels = [weight.shape[-1] for weight in problem.weights if weight.ndim == 4]
    running = [[np.zeros(each, np.float32), np.ones(each, np.float32)] for each in channels]
    return _gpt if problem.network == "gpt" else _resnet, jax.device_put(running)


def jit_inference(problem: NetworkInputs) -> Step:
    network, running = _network(problem)
    weights, inputs = jax.device_put((problem.weights, problem.inputs))
    infer = jax.jit(lambda *arguments: network(*arguments, training=False)[0])
    return lambda: np.asarray(infer(weights, running, inputs))


def jit_training(problem: NetworkInputs) -> Trainer:
    network, running = _network(problem)
    inputs, labels = jax.device_put((problem.inputs, problem.labels))
    zeros = [np.zeros_like(each) for each in problem.weights]
    # The arrays are copied because the training step donates their buffers.
    trained = jax_adam.Trained(
        *(jax.device_put([*map(np.copy, each)]) for each in (problem.weights, zeros, zeros))
    )
    rate = 0.0
    count = 0

    def loss_of(weights: Sequence[Tensor], running: Running, inputs: Tensor, labels: Tensor) -> Any:
        logits, running = network(weights, running, inputs, training=True)
        chosen = jnp.take_along_axis(jax.nn.log_softmax(logits), labels[..., None], axis=-1)
        return -chosen.mean(), running

    @partial(jax.jit, donate_argnums=(0, 1))
    def train(old: jax_adam.Trained, running: Running, inputs: Tensor, labels: Tensor, size: float) -> Any:
        differentiated = jax.value_and_grad(loss_of, has_aux=True)
        (loss, running), gradients = differentiated(old.weights, running, inputs, labels)
        return jax_adam.stepped(old, gradients, size), running, loss

    def step() -> Any:
        nonlocal trained, running, count
        count += 1
        trained, running, loss = train(trained, running, inputs, labels, rate * adam.correction(count))
        return float(loss)

    def set_rate(new_rate: float) -> None:
        nonlocal rate
        rate = new_rate

    return Trainer(step, set_rate, lambda: [np.array(each) for each in trained.M])
