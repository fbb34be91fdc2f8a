"""What the host may ask for. A reply that holds `skipped` or `failed` gives the reason there."""

from __future__ import annotations

import importlib
import os
import traceback
from typing import Any

from .channel import Message

_LONGEST_REASON = 400


class Skipped(Exception):
    pass


def answer(request: Message) -> Message:
    try:
        return _HANDLERS[request["do"]](request)
    except Skipped as skipped:
        return {"skipped": str(skipped)}
    # A call of sys.exit in the code measured is its failure, not an order to the worker.
    except BaseException as error:
        return {"failed": _reason(error), "traceback": traceback.format_exc()}


def _reason(error: BaseException) -> str:
    # The oracle's verdict reads better without the name of its class.
    kind = "" if type(error).__name__ in ("WrongAnswer", "NoDevice") else f"{type(error).__name__}: "
    text = " ".join(f"{kind}{error}".split())
    half = _LONGEST_REASON // 2
    return text if len(text) <= _LONGEST_REASON else f"{text[:half]} … {text[-half:]}"


def _workloads() -> Any:
    try:
        return importlib.import_module("perfcore.workloads")
    except ModuleNotFoundError as error:
        if error.name != "perfcore.workloads":
            raise
        raise Skipped("this commit has no workloads") from None


def _preload(request: Message) -> Message:
    _workloads().preload(request["case"])
    return {}


def _build(request: Message) -> Message:
    try:
        _workloads().build(request["case"], request["seed"], request["version"])
    except NotImplementedError as skipped:
        raise Skipped(str(skipped)) from None
    return {}


def _run_for_asv(request: Message) -> Message:
    """What asv's own `benchmark.py run` does, in this process."""
    os.chdir(request["folder"])
    importlib.import_module("asv_runner.run")._run(request["arguments"])
    return {}


_HANDLERS = {"preload": _preload, "build": _build, "asv": _run_for_asv}
