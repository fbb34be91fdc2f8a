"""Decision trees walked a level at a time, by index_select on one-dimensional tables.

Report: https://github.com/pytorch/pytorch/issues/41057
Package: torch
Fast: 1.4.0
Slow: 1.5.1
Cause: index_select pays a high price for each element when its source has one dimension.
Remedy: Call take in place of index_select.
"""

from typing import Any, Callable

import numpy as np
import torch

TREES, DEPTH, ROWS, FEATURES = 20, 6, 500, 16
NODES = 2 ** (DEPTH + 1)  # In each tree the root is node 1, and node n has the children 2n and 2n + 1.
RANDOM = np.random.RandomState(0)
SAMPLES = RANDOM.rand(ROWS, FEATURES).astype(np.float32)
TESTED = RANDOM.randint(FEATURES, size=(TREES, NODES)).astype(np.int64)
LIMITS, VALUES = RANDOM.rand(2, TREES, NODES).astype(np.float32)


def setup() -> Callable[[], Any]:
    samples, tested, limits, values = (torch.from_numpy(a.ravel()) for a in (SAMPLES, TESTED, LIMITS, VALUES))
    tree_starts = torch.from_numpy(np.tile(np.arange(TREES) * NODES, ROWS))
    row_starts = torch.from_numpy(np.repeat(np.arange(ROWS) * FEATURES, TREES))

    def step() -> Any:
        nodes = torch.ones_like(tree_starts)
        for _ in range(DEPTH):
            at = tree_starts + nodes
            seen = samples.index_select(0, row_starts + tested.index_select(0, at))
            nodes = 2 * nodes + (seen > limits.index_select(0, at)).long()
        return values.index_select(0, tree_starts + nodes).view(ROWS, TREES).sum(1).numpy()

    return step


def expected() -> Any:
    rows, trees = np.arange(ROWS)[:, None], np.arange(TREES)
    nodes = np.ones((ROWS, TREES), np.int64)
    for _ in range(DEPTH):
        nodes = 2 * nodes + (SAMPLES[rows, TESTED[trees, nodes]] > LIMITS[trees, nodes])
    return VALUES[trees, nodes].sum(1)
