"""A transposed matrix times a vector, which is what the backward pass of torch.mv computes.

Report: https://github.com/pytorch/pytorch/issues/44739
Package: torch
Fast: 1.5.1
Slow: 1.6.0
Cause: torch.mv copies a matrix that is not contiguous before it multiplies.
Remedy: Call torch.mm with the vector as a column.
"""

from typing import Any, Callable

import numpy as np
import torch

RANDOM = np.random.RandomState(0)
MATRIX = RANDOM.rand(1000, 1000).astype(np.float32)
VECTOR = RANDOM.rand(1000).astype(np.float32)


def setup() -> Callable[[], Any]:
    matrix, vector = torch.tensor(MATRIX), torch.tensor(VECTOR)
    return lambda: torch.mv(matrix.t(), vector).numpy()


def expected() -> Any:
    return VECTOR.astype(np.float64) @ MATRIX
