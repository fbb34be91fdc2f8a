"""Adam as TensorFlow 1 has it: θ ← θ - rate · correction(j) · M / (√N + ε) in update j = 1, 2, ..."""

from typing import Any

BETA1, BETA2, EPSILON = 0.9, 0.999, 1e-8


def correction(j: Any) -> Any:
    return (1 - BETA2**j) ** 0.5 / (1 - BETA1**j)
