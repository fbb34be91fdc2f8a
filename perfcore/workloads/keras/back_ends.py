"""Imports Keras 3 with a chosen back end."""

import importlib
import os
from typing import Callable

from perfcore.workloads.keras.task import KerasLibrary


def imported(back_end: str) -> Callable[[], KerasLibrary]:
    """Import Keras with the given back end, and return a function that makes its `KerasLibrary`.

    Keras chooses its back end when it is first imported. Importing it here, and not in the returned
    function, keeps the import out of the time of the benchmark's first call.
    """
    os.environ["KERAS_BACKEND"] = back_end
    keras = importlib.import_module("keras")
    return lambda: KerasLibrary(keras, keras.ops.convert_to_tensor, keras.ops.convert_to_numpy)
