"""This machine's entry in asv's list, made without asking questions."""

from pathlib import Path

from asv import util
from asv.machine import Machine, MachineCollection

from perfcore.results.hardware import REFERENCE, machine_name


def registered(asked: str | None) -> str:
    """The name to measure under."""
    name = machine_name(asked)
    if known := _known(asked):
        return known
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
    return None if name == REFERENCE and not asked else name
