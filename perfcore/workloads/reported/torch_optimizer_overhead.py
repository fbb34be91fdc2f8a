"""Steps of SGD over parameters that have no gradient, so that only the optimizer's own overhead is timed.

Report: https://github.com/pytorch/pytorch/issues/50636
Package: torch
Fast: 1.6.0
Slow: 1.7.1
Cause: Each read of a parameter's grad goes through a Python check for __torch_function__ overrides.
"""

from typing import Any, Callable

import numpy as np
import torch

WEIGHTS = np.random.RandomState(0).randn(10, 8).astype(np.float32)


def setup() -> Callable[[], Any]:
    parameters = [torch.nn.Parameter(torch.tensor(row)) for row in WEIGHTS]
    optimizer = torch.optim.SGD(parameters, lr=0.01, momentum=0.9)

    def step() -> Any:
        for _ in range(200):
            optimizer.step()
        return torch.stack(parameters).detach().numpy()

    return step


def expected() -> Any:
    # SGD skips parameters that have no gradient, so the weights do not change.
    return WEIGHTS
