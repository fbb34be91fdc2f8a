"""A small Keras model on one batch, which shows the overhead that Keras adds to each back end."""

from perfcore.workloads.declaration import Mode, Operation
from perfcore.workloads.needs import Package

_KERAS_3 = (Package("keras", since="3"),)
_MODES = (
    Mode("tf_keras", "with_tensorflow.library", (Package("tensorflow", since="1.15"),)),
    Mode("torch_keras", "with_torch.library", _KERAS_3),
    Mode("jax_keras", "with_jax.library", _KERAS_3),
)

OPERATIONS = (
    Operation("predict", "PredictTask", "1", ("small",), _MODES, title="Keras predict on one batch"),
    Operation("call", "CallTask", "1", ("small",), _MODES, title="A direct call of a Keras model"),
    Operation("train_on_batch", "TrainOnBatchTask", "1", ("small",), _MODES, title="Keras train_on_batch"),
)
