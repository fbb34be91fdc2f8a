"""Starts one of the monitors in this folder, such as the stack sampler, in a new interpreter.

Python imports this module at startup if the folder is on PYTHONPATH.
"""

from __future__ import annotations

import marshal
import os
import sys
from importlib.machinery import PathFinder

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

# The environment variable that holds the encoded arguments of `start`.
WATCH_VARIABLE = "PERFCORE_WATCH"
_HERE = os.path.dirname(os.path.abspath(__file__))


def start(what: str, log: str, arguments: object, pause_log: str = "") -> None:
    def write(record: Any) -> None:
        # Reopen the log each time, since a child may close inherited descriptors. A single write is atomic.
        descriptor = os.open(log, os.O_WRONLY | os.O_APPEND)
        os.write(descriptor, marshal.dumps(record))
        os.close(descriptor)

    clocks = _load_module("clocks", [os.path.dirname(os.path.dirname(_HERE))])
    _load_module(what, [_HERE]).start(write, arguments, clocks.running_clock(pause_log))


def _load_module(name: str, folders: list[str]) -> Any:
    """Load the module `name` from `folders` without adding it to `sys.modules`.

    Return an empty module if it is not found.
    """
    module = type(sys)(name)
    spec = PathFinder.find_spec(name, folders)
    if spec and spec.loader:
        module.__file__ = spec.origin
        spec.loader.exec_module(module)
    return module


if __name__ == "sitecustomize" and WATCH_VARIABLE in os.environ:
    sys.path[:] = [folder for folder in sys.path if folder != _HERE]
    # Also run the environment's own sitecustomize module, which this one shadows.
    _load_module("sitecustomize", sys.path)
    start(*marshal.loads(bytes.fromhex(os.environ[WATCH_VARIABLE])))
