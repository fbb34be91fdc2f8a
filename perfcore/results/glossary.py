"""What the modes, the sizes and some switches are, in words. The sentences are in glossary.toml."""

import tomllib
from functools import cache
from pathlib import Path


@cache
def glossary() -> dict[str, dict[str, str]]:
    return tomllib.loads(Path(__file__).with_suffix(".toml").read_text(encoding="utf-8"))


def meaning_of(workload: str, mode: str) -> str:
    """How a mode runs this workload, or nothing if the name is no mode's. Code is between backticks."""
    modes = glossary()["modes"]
    return modes.get(f"{workload}/{mode}", modes.get(mode, ""))
