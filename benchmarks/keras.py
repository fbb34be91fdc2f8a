from ._harness import Cases, case_names

_MODES = ["tf_keras", "torch_keras", "jax_keras"]


class Predict(Cases):
    """`model.predict` on one batch."""

    version = "1"
    params = case_names("keras.predict", _MODES, ["small"])


class Call(Cases):
    """The model, called directly on that batch."""

    version = "1"
    params = case_names("keras.call", _MODES, ["small"])


class TrainOnBatch(Cases):
    """One step of gradient descent on it."""

    version = "1"
    params = case_names("keras.train_on_batch", _MODES, ["small"])
