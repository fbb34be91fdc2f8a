"""Python imports this as it starts, in every interpreter that is to be watched."""

from __future__ import annotations

import marshal
import os
import sys
from importlib.machinery import PathFinder

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

# The variable that holds the arguments of `start`.
ORDER = "PERFCORE_WATCH"
_HERE = os.path.dirname(os.path.abspath(__file__))


def start(what: str, log: str, arguments: object, pause_log: str = "") -> None:
    def write(record: Any) -> None:
        # Opened each time, since a child may close descriptors that it does not know. One write stays whole.
        descriptor = os.open(log, os.O_WRONLY | os.O_APPEND)
        os.write(descriptor, marshal.dumps(record))
        os.close(descriptor)

    clocks = _loaded("clocks", [os.path.dirname(os.path.dirname(_HERE))])
    _loaded(what, [_HERE]).start(write, arguments, clocks.running_clock(pause_log))


def _loaded(name: str, folders: list[str]) -> Any:
    """The module from those folders, which no import will find under that name. It is empty without one."""
    module = type(sys)(name)
    spec = PathFinder.find_spec(name, folders)
    if spec and spec.loader:
        module.__file__ = spec.origin
        spec.loader.exec_module(module)
    return module


if __name__ == "sitecustomize" and ORDER in os.environ:
    sys.path[:] = [folder for folder in sys.path if folder != _HERE]
    # The environment may have a module of this name too.
    _loaded("sitecustomize", sys.path)
    start(*marshal.loads(bytes.fromhex(os.environ[ORDER])))
