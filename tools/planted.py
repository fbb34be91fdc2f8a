"""The only module of the project that `tools.accuracy` generates. Its two commits differ only in `PERCENTS`.

A step repeats a unit of work 100 + p times, where p is its entry in `PERCENTS`. So the step's time is
1 + p/100 times its time at the first commit.
"""

from __future__ import annotations

import importlib
import json
import re
from functools import lru_cache
from typing import Any, Callable

SUITE = "python"
PERCENTS = [0]
framework: Any = None if SUITE == "python" else importlib.import_module(SUITE)


def _python_units() -> list[Callable[[], Any]]:
    """Return units of pure Python work, sized so that a step takes about 3 ms."""
    numbers = [i * 7919 % 1009 for i in range(400)]
    text = " ".join(map(str, numbers[:60]))
    return [
        lambda: sum(i * i for i in numbers),
        lambda: {number: str(number) for number in numbers[:180]},
        lambda: sorted(numbers[:200], key=lambda number: -number),
        lambda: json.loads(json.dumps(re.findall(r"\d+", text))),
    ]


def _torch_units() -> list[Callable[[], Any]]:
    x = framework.ones(8, 32)
    layer = framework.nn.Linear(32, 32)
    return [lambda: framework.tanh(layer(x)).sum().item(), lambda: layer(x).sum().backward()]


def _tensorflow_units() -> list[Callable[[], Any]]:
    x = framework.ones((32, 32))
    traced = framework.function(lambda: framework.tanh(x @ x))
    return [lambda: traced().numpy(), lambda: (x @ x).numpy()]


@lru_cache(maxsize=None)
def _units() -> list[Callable[[], Any]]:
    """Return the suite's units of work, creating them on the first call.

    A `setup` function would make asv time one call at a time, which would put asv at a disadvantage.
    """
    return {"python": _python_units, "torch": _torch_units, "tensorflow": _tensorflow_units}[SUITE]()


def step(index: int, kind: int = 0) -> None:
    unit = _units()[(index + kind) % len(_units())]
    for _ in range(100 + PERCENTS[index]):
        unit()
