"""What the host may ask for. A reply that holds `skipped` or `failed` gives the reason there."""

from __future__ import annotations

import importlib
import math
import os
import random
import sys
import traceback
from contextlib import suppress
from typing import Any

from . import forms as scripts
from . import prelude, system, values
from .forms.suite import Skipped
from .metrics import time as clock
from .profiling.profiler import Profiler
from .protocol import Message

_LONGEST_REASON = 400

# The fork's one subject, once it is built; the padding that must stay allocated; and its profiler.
_subjects: list[clock.Subject] = []
_padding: list[bytes] = []
_profilers: list[Profiler] = []


def answer(request: Message) -> Message:
    try:
        return _HANDLERS[request["do"]](request)
    except Skipped as skipped:
        return {"skipped": str(skipped)}
    # A call of sys.exit in the code measured is its failure, not an order to the worker.
    except BaseException as error:
        return {"failed": _reason(error), "traceback": _traceback(error)}


def _reason(error: BaseException) -> str:
    # These are sentences for the user, and read better without the name of their class.
    kind = (
        "" if type(error).__name__ in ("WrongAnswer", "NoDevice", "Unusable") else f"{type(error).__name__}: "
    )
    text = " ".join(f"{kind}{error}".split())
    half = _LONGEST_REASON // 2
    return text if len(text) <= _LONGEST_REASON else f"{text[:half]} … {text[-half:]}"


def _traceback(error: BaseException) -> str:
    """From the first frame that is not the worker's."""
    frames = error.__traceback__
    while frames and frames.tb_frame.f_code.co_filename.startswith(os.path.dirname(__file__)):
        frames = frames.tb_next
    return "".join(traceback.format_exception(type(error), error, frames))


def _workloads() -> Any:
    try:
        return importlib.import_module("perfcore.workloads")
    except ModuleNotFoundError as error:
        if error.name != "perfcore.workloads":
            raise
        raise Skipped("this commit has no workloads") from None


def _preload(request: Message) -> Message:
    if "case" in request:
        _workloads().preload(request["case"])
    elif "script" in request:
        scripts.load(request["script"])
    return {}


def _discover(request: Message) -> Message:
    timeouts = {name: found.timeout for name, found in scripts.cases(request["script"]).items()}
    # A fork has only the thread that made it, so it would wait for ever on a pool started at import.
    return {"cases": timeouts, "can_fork": len(system.threads()) == 1 and not system.children()}


def _build(request: Message) -> Message:
    if "cores" in request:
        system.move_to(request["cores"])
        _shift_heap()
    if "script" in request and request["script"]["form"] == "program":
        return scripts.run_program(request["script"], request.get("profile", False))
    prelude.switch()
    if "script" in request:
        return _build_script(request)
    try:
        built = _workloads().build(request["case"], request["seed"], request["version"])
    except NotImplementedError as skipped:
        raise Skipped(str(skipped)) from None
    _subjects.append(clock.Subject(built.step))
    warm = built.measure("warm_call")
    return {"first_call": built.measure("first_call"), "warm_call": None if math.isnan(warm) else warm}


def _shift_heap() -> None:
    """Where objects land can be worth a few percent. Left alone, that luck would repeat in every pair."""
    chance = random.Random(os.urandom(8))
    _padding.extend(bytes(chance.randrange(1, 600)) for _ in range(chance.randrange(400)))


def _build_script(request: Message) -> Message:
    scripts.load(request["script"])
    _seed(request["seed"])
    subject = scripts.subject(request["script"], request["name"])
    _subjects.append(subject)
    step, returned = subject.step, []
    try:
        first = clock.turn(clock.Subject(lambda: returned.append(step())), 1)
    except NotImplementedError as error:
        if type(error).__name__ == "SkipNotImplemented":
            raise Skipped(str(error)) from None
        raise
    if os.environ.get("PERFCORE_DEVICE") == "gpu":
        _require_gpu()
    reply = {"first_call": first["wall"], "lazy": None, "value": None, "finish": bool(subject.finish)}
    # Looking at a value runs the user's code, and a warning is not worth a failure.
    with suppress(Exception):
        reply["lazy"] = values.laziness(returned[0])
        reply["value"] = values.summary(returned[0])
    return reply


def _seed(seed: int) -> None:
    random.seed(seed)
    if hasattr(sys.modules.get("numpy"), "random"):
        sys.modules["numpy"].random.seed(seed)
    if hasattr(sys.modules.get("torch"), "manual_seed"):
        sys.modules["torch"].manual_seed(seed)


def _require_gpu() -> None:
    torch, tensorflow = sys.modules.get("torch"), sys.modules.get("tensorflow")
    if (torch and not torch.cuda.is_available()) or (tensorflow and not tensorflow.test.is_gpu_available()):
        raise scripts.Unusable("a GPU was asked for, and the script's framework sees none")


def _move(request: Message) -> Message:
    system.move_to(request["cores"])
    return {"alone": len(system.threads()) == 1 and not system.children()}


def _turn(request: Message) -> Message:
    return clock.turn(_subjects[0], request["calls"], request.get("lead_in", 0))


def _trace(request: Message) -> Message:
    return {"turns": clock.trace(_subjects[0], request["calls"], request["turns"])}


def _finish(request: Message) -> Message:
    if _subjects[0].finish:
        _subjects[0].finish()
    return {}


def _profile(request: Message) -> Message:
    """Adds `seconds` to the profile, or without them gives it."""
    if not _profilers:
        _profilers.append(Profiler(_subjects[0], request["step"]))
    if "seconds" not in request:
        return _profilers[0].report()
    _profilers[0].advance(request["seconds"])
    return {}


def _be_watched(request: Message) -> Message:
    system.allow_tracing_by(request["host"])
    return {}


def _run_for_asv(request: Message) -> Message:
    """What asv's own `benchmark.py run` does, in this process."""
    os.chdir(request["folder"])
    importlib.import_module("asv_runner.run")._run(request["arguments"])
    return {}


_HANDLERS = {
    "preload": _preload,
    "discover": _discover,
    "build": _build,
    "move": _move,
    "turn": _turn,
    "trace": _trace,
    "finish": _finish,
    "profile": _profile,
    "be_watched": _be_watched,
    "asv": _run_for_asv,
}
