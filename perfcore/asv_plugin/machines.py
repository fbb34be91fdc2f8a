"""This machine's entry in asv's list, made without asking questions."""

import re
from pathlib import Path

from asv import util
from asv.machine import Machine, MachineCollection

from perfcore.errors import PerfcoreError

# The machine whose results are tracked. They are overwritten only by someone who names it.
_REFERENCE = "reference"


def registered(asked: str | None) -> str:
    """The name to measure under."""
    if asked is not None and not re.fullmatch(r"\w[\w .-]*", asked):
        raise PerfcoreError(f"{asked!r} cannot name a machine's folder. Use letters, digits and hyphens.")
    if known := _known(asked):
        return known
    name: str = asked or Machine.get_unique_machine_name()
    MachineCollection.save(name, {**Machine.get_defaults(), "machine": name})
    return name


def own_with_results(results_dir: str) -> str | None:
    name = _known(None)
    return name if name and Path(results_dir, name).is_dir() else None


def _known(asked: str | None) -> str | None:
    """With no entry for the host's name, asv falls back on the only entry that it has."""
    try:
        name: str = MachineCollection.load(asked or Machine.get_unique_machine_name())["machine"]
    except util.UserError:
        return None
    return None if name == _REFERENCE and not asked else name
