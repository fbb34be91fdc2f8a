"""How the host and a worker both read the magics that perfcore does not leave to IPython."""

from __future__ import annotations

import re

# The variable to which the end of a %time or a %%time is assigned.
ELAPSED = "_perfcore_elapsed"
# A side is never modified, since its versions are the ones to be measured.
INSTALLERS = ("pip", "conda", "mamba", "micromamba", "uv")
SHELLS = ("!", "sx", "system", "bash", "sh", "script")

_INSTALLING = re.compile(
    r"[^;&|\n]*\b(?:pip[\d.]*|conda|mamba|micromamba|uv|poetry|apt|apt-get)\b.*"
    r"\b(?:install|uninstall|add|remove|sync|update|upgrade)\b.*"
)
_OPTIONS = re.compile(r"\s*(?:(?:-[qotc]*[nrp]\s*(?:\d[\d_]*|\$\w+|\{\w+\})|-v\s+\w+|-[qotc]+)(?:\s+|$))*")


def timeit_parts(line: str, cell: str | None) -> tuple[str, str]:
    """Return the setup and the statement of a %timeit."""
    code = _OPTIONS.sub("", line, count=1).strip()
    return ("", code) if cell is None else (code, cell)


def run_only_once(line: str) -> str:
    """Return the line of a %timeit, with options that make it run its statement once."""
    code = _OPTIONS.sub("", line, count=1)
    options = line[: len(line) - len(code)]
    kept = [f"-{flag}" for flag in "qo" if re.search(rf"-[qotc]*{flag}", options)]
    return " ".join(["-n1", "-r1", *kept, *re.findall(r"-v\s+\w+", options), code])


def without_installs(commands: str) -> str:
    """Return shell commands in which each line ends where it would install or remove packages."""
    return _INSTALLING.sub(" :", commands)
