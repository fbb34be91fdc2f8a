"""What a measurement ran on, and the name of the folder that it is kept in."""

import os
import platform
import re
from pathlib import Path

from perfcore.support.errors import PerfcoreError

# The machine whose results are tracked. They are added to only by someone who names it.
REFERENCE = "reference"


def this_hardware() -> dict[str, str]:
    """Under asv's names for them. Nothing here identifies the host."""
    model = re.search(r"^model name\s*: (.*)$", Path("/proc/cpuinfo").read_text(), re.MULTILINE)
    memory = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")
    return {
        "cpu": " ".join(model[1].split()) if model else platform.machine(),
        "num_cpu": str(os.cpu_count()),
        "ram": f"{round(memory / 2**30)} GiB",
        "os": platform.system(),
    }


def machine_name(asked: str | None) -> str:
    if asked is None:
        host = re.sub(r"[^\w.-]", "-", platform.node()).strip(".-") or "host"
        return f"{host}-host" if host == REFERENCE else host
    if not re.fullmatch(r"\w[\w .-]*", asked):
        raise PerfcoreError(f"{asked!r} cannot name a machine's folder. Use letters, digits and hyphens.")
    return asked
