"""The threads, cores, device and cache folder that the measured process may use."""

from __future__ import annotations

import ctypes
import os
from contextlib import suppress
from pathlib import Path

_THREAD_VARIABLES = (
    "OMP_NUM_THREADS",
    "MKL_NUM_THREADS",
    "OPENBLAS_NUM_THREADS",
    "TF_NUM_INTRAOP_THREADS",
    "TF_NUM_INTEROP_THREADS",
)


class NoDevice(Exception):
    def __init__(self, framework: str) -> None:
        super().__init__(
            f"a GPU was asked for, and {framework} sees none. "
            "Check the driver with nvidia-smi, and that this is a GPU build; or leave out the device."
        )


def threads() -> int:
    return int(os.environ.get("PERFCORE_THREADS", "1"))


def device() -> str:
    return os.environ.get("PERFCORE_DEVICE", "cpu")


def cache_folder(name: str) -> Path:
    """Return the path of a named folder in perfcore's cache.

    perfcore sets PERFCORE_HOME for the processes that it starts. The default is needed only when plain asv
    runs the benchmarks in an existing environment.
    """
    default = Path(os.environ.get("XDG_CACHE_HOME") or "~/.cache", "perfcore")
    return Path(os.path.expanduser(os.environ.get("PERFCORE_HOME") or default)) / name


def limits(threads: int, device: str) -> dict[str, str]:
    """Return the environment variables that limit threads and devices. Libraries read them on import."""
    return {
        **dict.fromkeys([*_THREAD_VARIABLES, "PERFCORE_THREADS"], str(threads)),
        **({"CUDA_VISIBLE_DEVICES": "-1", "JAX_PLATFORMS": "cpu"} if device == "cpu" else {}),
        "PERFCORE_DEVICE": device,
        "TF_CPP_MIN_LOG_LEVEL": os.environ.get("TF_CPP_MIN_LOG_LEVEL", "2"),
    }


def limit_threads_and_devices() -> None:
    """Set the environment variables that limit threads and devices, unless the parent process did.

    The inherited values are kept because they may include the user's own overrides.
    """
    if "PERFCORE_THREADS" not in os.environ:
        os.environ.update(limits(threads(), device()))


def pin() -> None:
    """Pin this process to as many cores as it is allowed threads.

    TensorFlow hands work to a thread pool even with one thread, and a hand-over between two cores costs
    several times more than on one core. Without pinning, a step's time would depend on where the scheduler
    put the threads.

    On a single core, SCHED_BATCH lets a thread keep running after it wakes another, as it would with more
    cores. Without it, some Keras calls lose a race against their own threads, and wait for 10 ms at a time.
    """
    if not hasattr(os, "sched_setaffinity") or device() != "cpu":
        return
    here = ctypes.CDLL(None).sched_getcpu()
    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0), key=lambda core: core != here)[: threads()])
    if threads() == 1:
        # A sandbox may forbid this call.
        with suppress(OSError):
            os.sched_setscheduler(0, os.SCHED_BATCH, os.sched_param(0))
