from ._harness import Cases, case_names

_MODES = ["tf_keras", "torch_keras", "jax_keras"]


class Predict(Cases):
    """A call of `model.predict` on one batch, with a small Keras model."""

    version = "1"
    params = case_names("keras.predict", _MODES, ["small"])


class Call(Cases):
    """A direct call of a small Keras model on one batch."""

    version = "1"
    params = case_names("keras.call", _MODES, ["small"])


class TrainOnBatch(Cases):
    """One step of gradient descent by `model.train_on_batch`, with a small Keras model."""

    version = "1"
    params = case_names("keras.train_on_batch", _MODES, ["small"])
