"""The constants and bias correction of the Adam optimizer, in the form that TensorFlow 1 uses.

Update j = 1, 2, ... is θ ← θ - rate · correction(j) · M / (√N + ε), where M and N are the first and second
moments of the gradient.
"""

from typing import Any

BETA1, BETA2, EPSILON = 0.9, 0.999, 1e-8


def correction(j: Any) -> Any:
    """Return Adam's bias correction for update number j, counted from 1."""
    return (1 - BETA2**j) ** 0.5 / (1 - BETA1**j)
