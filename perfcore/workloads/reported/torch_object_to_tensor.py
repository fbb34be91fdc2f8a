"""A large Python object packed into a tensor, as all_gather_object and its relatives do before they send it.

Report: https://github.com/pytorch/pytorch/issues/65696
Package: torch
Fast: 1.8.1
Slow: 1.9.1
Since: 1.7.0
Cause: The pickled bytes go through torch.tensor, which reads a storage one element at a time.
"""

import inspect
import pickle
from typing import Any, Callable

import numpy as np
import torch.distributed.distributed_c10d as c10d

PAYLOAD = np.random.RandomState(0).rand(15000)


def setup() -> Callable[[], Any]:
    pack = c10d._object_to_tensor  # The public callers all need a process group.
    accepted = inspect.signature(pack).parameters
    options = {name: value for name, value in (("device", "cpu"), ("group", None)) if name in accepted}
    return lambda: pickle.loads(pack(PAYLOAD, **options)[0].numpy())


def expected() -> Any:
    return PAYLOAD
