"""Descriptions of the built-in workloads' execution modes and problem sizes, from glossary.toml.

The file also explains some environment variables that work around slowdowns.
"""

import tomllib
from functools import cache
from pathlib import Path


@cache
def glossary() -> dict[str, dict[str, str]]:
    return tomllib.loads(Path(__file__).with_suffix(".toml").read_text(encoding="utf-8"))


def meaning_of(workload: str, mode: str) -> str:
    """Return a sentence on how the mode runs this workload, or "" for an unknown mode.

    Code in the sentence is between backticks.
    """
    modes = glossary()["modes"]
    return modes.get(f"{workload}/{mode}", modes.get(mode, ""))
