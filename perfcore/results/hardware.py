"""Descriptions of this machine's hardware, and the name of its folder of results."""

import os
import platform
import re
import shutil
from contextlib import suppress
from pathlib import Path
from typing import Any

import psutil

from perfcore.support.errors import PerfcoreError
from perfcore.support.files import read_json
from perfcore.support.processes import output_of
from perfcore.worker.system import processor_description

# The machine whose results are tracked in git. This name is never chosen by default.
REFERENCE = "reference"


def this_hardware() -> dict[str, str]:
    """Return the processor, cores, memory and system under asv's keys. None of them identifies the host."""
    return {
        "cpu": " ".join(_processor_name().split()) or platform.machine(),
        "num_cpu": str(os.cpu_count()),
        "ram": f"{round(psutil.virtual_memory().total / 2**30)} GiB",
        "os": platform.system(),
    }


def gpu_name() -> str | None:
    """Return the model of the first NVIDIA GPU, if the machine has one."""
    if not (lister := shutil.which("nvidia-smi")):
        return None
    found = re.search(r"^GPU \d+: ([^(\n]*)", output_of([lister, "-L"], text=True).stdout, re.MULTILINE)
    return found[1].strip() if found else None


def _processor_name() -> str:
    """Return the processor's model name, which psutil does not provide.

    For an ARM processor the kernel gives only numbers, so the fallback is lscpu.
    """
    pattern = re.compile(r"^\s*model name\s*: (.*)$", re.MULTILINE | re.IGNORECASE)
    if found := pattern.search(processor_description()):
        return found[1]
    with suppress(OSError):
        if platform.system() == "Darwin":
            return str(output_of(["sysctl", "-n", "machdep.cpu.brand_string"], text=True).stdout)
        listed = output_of(["lscpu"], text=True, env=os.environ | {"LC_ALL": "C"}).stdout
        return " and ".join(dict.fromkeys(name.strip(" -") for name in pattern.findall(listed)))
    return ""


def registered_machines() -> dict[str, dict[str, Any]]:
    """Return the machines that `asv machine` has registered, by name.

    A damaged file counts as empty here, since asv reports it.
    """
    with suppress(OSError, ValueError, AttributeError, RuntimeError):
        listed = read_json(Path.home() / ".asv-machine.json").items()
        return {name: each for name, each in listed if isinstance(each, dict) and each.get("machine")}
    return {}


def machine_name(asked: str | None) -> str:
    """Return the name to store results under: `asked`, or asv's name for this machine, or the host name."""
    if asked is None:
        known = registered_machines()
        own = known.get(platform.node())
        # If the host has no entry and only one machine is registered, asv uses that machine.
        if not own and len(known) == 1:
            (own,) = known.values()
        if own and own["machine"] != REFERENCE:
            return str(own["machine"])
        host = re.sub(r"[^\w.-]", "-", platform.node()).strip(".-") or "host"
        return f"{host}-host" if host == REFERENCE else host
    if not re.fullmatch(r"\w[\w .-]*", asked):
        raise PerfcoreError(f"{asked!r} cannot name a machine's folder. Use letters, digits and hyphens.")
    return asked
