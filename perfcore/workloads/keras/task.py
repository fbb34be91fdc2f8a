"""The Keras benchmarks, which run the same code on every back end by way of a `KerasLibrary`."""

from __future__ import annotations

from typing import Any, Callable, NamedTuple

import numpy as np

from perfcore.workloads.keras import oracle
from perfcore.workloads.task import Array, Step, Task, require_close

_ROWS = 32
_WIDTHS = (8, 32, 32, 1)
_RATE = 0.05
_TOLERANCE = 1e-4


class KerasLibrary(NamedTuple):
    """The Keras module on one back end, with functions that convert arrays to its tensors and back."""

    keras: Any
    to_tensor: Callable[[Array], Any]
    to_array: Callable[[Any], Array]


Builder = Callable[[], KerasLibrary]


class PredictTask(Task):
    def __init__(self, size: str, seed: int) -> None:
        super().__init__(size, seed)
        stream = np.random.RandomState(seed)
        shapes = [shape for layer in zip(_WIDTHS, _WIDTHS[1:]) for shape in (layer, layer[1:])]
        self.weights = [stream.uniform(-0.4, 0.4, shape).astype(np.float32) for shape in shapes]
        self.x, self.y = (stream.randn(_ROWS, _WIDTHS[end]).astype(np.float32) for end in (0, -1))

    def _model(self, keras: Any) -> Any:
        hidden = [keras.layers.Dense(width, activation="relu") for width in _WIDTHS[1:-1]]
        model = keras.Sequential([keras.Input(_WIDTHS[:1]), *hidden, keras.layers.Dense(_WIDTHS[-1])])
        model.set_weights(self.weights)
        model.compile(keras.optimizers.SGD(0.0), "mse")
        return model

    def start(self, builder: Builder) -> Step:
        model = self._model(builder().keras)
        return lambda: model.predict(self.x, verbose=0)

    def check(self, answer: Any) -> float:
        expected = oracle.activations(self.weights, self.x)[-1]
        return require_close("the output", answer, expected, _TOLERANCE, floor=1)


class CallTask(PredictTask):
    def start(self, builder: Builder) -> Step:
        keras, to_tensor, to_array = builder()
        model, x = self._model(keras), to_tensor(self.x)
        return lambda: to_array(model(x, training=False))


class TrainOnBatchTask(PredictTask):
    """A task that times `train_on_batch`.

    The learning rate is 0, so that each call does all the work and returns the same loss.
    """

    def start(self, builder: Builder) -> Step:
        self.model = self._model(builder().keras)
        return lambda: self.model.train_on_batch(self.x, self.y)

    def check(self, answer: Any) -> float:
        return require_close("the loss", answer, oracle.loss(self.weights, self.x, self.y), _TOLERANCE)

    def check_training(self) -> None:
        expected = self.weights
        self.model.optimizer.learning_rate = _RATE
        for _ in range(3):
            self.model.train_on_batch(self.x, self.y)
            expected = oracle.descended(expected, self.x, self.y, _RATE)
        for found, wanted in zip(self.model.get_weights(), expected):
            require_close("the weights after three steps", found, wanted, _TOLERANCE, floor=1)
        self.model.optimizer.learning_rate = 0.0
        self.model.set_weights(self.weights)
        # Without a reset, Keras 3 would return the mean of all the losses so far.
        self.model.reset_metrics()
