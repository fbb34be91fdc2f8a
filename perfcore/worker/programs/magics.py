"""Parses the IPython magics that perfcore handles itself. The host and the worker both use this module."""

from __future__ import annotations

import re

# The variable that is assigned the elapsed time at the end of a %time or %%time.
ELAPSED = "_perfcore_elapsed"
# These magics are disabled, because installing packages would change the versions being measured.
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
    """Rewrite the arguments of a %timeit so that it runs its statement exactly once."""
    code = _OPTIONS.sub("", line, count=1)
    options = line[: len(line) - len(code)]
    kept = [f"-{flag}" for flag in "qo" if re.search(rf"-[qotc]*{flag}", options)]
    return " ".join(["-n1", "-r1", *kept, *re.findall(r"-v\s+\w+", options), code])


def without_installs(commands: str) -> str:
    """Return the shell code `commands` with commands such as `pip install` and `pip uninstall` disabled.

    Each such command is replaced with a no-op, up to the end of its line.
    """
    return _INSTALLING.sub(" :", commands)
