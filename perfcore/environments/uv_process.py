"""Running uv, and distinguishing an outage from a failure that the packages caused."""

import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from subprocess import DEVNULL, PIPE

from perfcore.environments import certificates
from perfcore.support.errors import Outage, PerfcoreError
from perfcore.support.processes import Child
from perfcore.support.progress import detail
from perfcore.support.suspension import SUSPENSIONS


class Unreachable(Outage):
    """An outage in which an index did not respond at all."""


_CHECK_THE_NETWORK = "Check the network, and the index in `pip config list`."
# Each pattern is searched for in uv's output, and maps to an error type and a remedy. A 403 for a package's
# page is not an outage, because indexes hosted in a storage bucket return it for a missing package.
_OUTAGES: dict[str, tuple[type[Outage], str]] = {
    "No space left|Disk quota": (
        Outage,
        "Free some space: `perfcore releases prune --keep 0` empties the store.",
    ),
    "Read-only file system": (Outage, "Set PERFCORE_HOME and TMPDIR to folders that you can write to."),
    "invalid peer certificate": (Unreachable, certificates.REMEDY),
    "error sending request": (Unreachable, _CHECK_THE_NETWORK),
    "401 Unauthorized": (
        Outage,
        "Give the index its login: in `pip config list`, in ~/.netrc, or in your lock tool's variables.",
    ),
    "error (decoding|reading) .*body|network timeout": (Outage, _CHECK_THE_NETWORK),
    r"server error|Too Many Requests|client error \(40[378]": (Outage, _CHECK_THE_NETWORK),
}
_UNDATED = re.compile(r"warning: `?([^\s`]+)`? is missing an upload date")
_PROGRESS = ("Downloading", " Downloaded", "Installed", "Resolved", "Using Python", "Using CPy", "warning:")


class RunningInstallers:
    """The uv processes started by other threads, tracked so that an interruption can kill them at once."""

    def __init__(self) -> None:
        self._children: list[Child] = []
        self._ended = False

    def add(self, child: Child) -> None:
        self._children.append(child)
        if self._ended:
            child.kill()

    def end(self) -> None:
        """Kill the running uv processes, and any that are added later."""
        self._ended = True
        for child in self._children:
            child.kill()


def run_uv(
    arguments: Sequence[str | Path],
    variables: Mapping[str, str],
    running: RunningInstallers | None = None,
    undated: list[str] | None = None,
) -> None:
    """Run uv. If it fails, raise PerfcoreError or Outage with uv's message.

    The names of files that uv skipped for lacking an upload date are appended to `undated`.
    """
    from uv import find_uv_bin

    command = [find_uv_bin(), *arguments, "--color", "never"]
    # Nobody could answer a prompt.
    variables = {**variables, "GIT_TERMINAL_PROMPT": "0", "UV_NO_WRAP": "1"}
    lines = []
    suspensions = SUSPENSIONS.count
    with Child(command, env=variables, stdout=DEVNULL, stderr=PIPE, text=True, errors="replace") as uv:
        if running:
            running.add(uv)
        for line in uv.stderr or ():
            if undated is not None and (file := _UNDATED.match(line)):
                undated.append(file[1])
                continue
            detail(f"  {line.strip()}")
            if not line.startswith(_PROGRESS):
                lines.append(line)
    if not uv.returncode:
        return
    if SUSPENSIONS.count != suspensions:
        # Retry after a suspension: uv's timeouts count the pause, and a server may have disconnected.
        run_uv(arguments, variables, running, undated)
        return
    if uv.returncode < 0:
        raise Outage(f"uv was ended by signal {-uv.returncode}. Run the command again.")
    said = "".join(lines[-20:]).strip()
    for signs, (kind, remedy) in _OUTAGES.items():
        if re.search(signs, " ".join(said.split())):
            raise kind(f"{said}\n{remedy} Then run the command again.")
    raise PerfcoreError(said)
