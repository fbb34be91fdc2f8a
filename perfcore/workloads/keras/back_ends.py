"""Keras 3 on a chosen back end."""

import importlib
import os
from typing import Callable

from perfcore.workloads.keras.task import KerasLibrary


def imported(back_end: str) -> Callable[[], KerasLibrary]:
    """Keras chooses when it is first imported, which is no part of a first call."""
    os.environ["KERAS_BACKEND"] = back_end
    keras = importlib.import_module("keras")
    return lambda: KerasLibrary(keras, keras.ops.convert_to_tensor, keras.ops.convert_to_numpy)
