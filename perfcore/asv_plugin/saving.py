"""Files are written whole or not at all, and results carry perfcore's notes."""

import json
import math
import tempfile
from collections.abc import Callable, Container
from pathlib import Path
from typing import Any

from asv import util
from asv.results import Results

from perfcore.asv_plugin.wrapping import wrap
from perfcore.environments.store import Environment
from perfcore.results.notes import KEY, Notes
from perfcore.support.files import read_json, write_whole
from perfcore.support.masking import shown_value


def install() -> None:
    wrap(Results, "save", _save_results)
    wrap(util, "write_json", _write_json)


def note(results: Any, environment: Environment, reasons: dict[str, str | None]) -> None:
    """For every later save. A reason of None withdraws the one that is stored."""
    results.perfcore_notes = environment, reasons


def _save_results(
    original: Callable[..., None], results: Any, folder: str, only: Container[str] | None = None
) -> None:
    """With `only`, the other benchmarks stay as they are stored, since they may be half measured."""
    path = Path(folder, results._filename)
    with tempfile.TemporaryDirectory() as scratch:
        original(results, scratch)
        document = read_json(Path(scratch, results._filename))
    stored = read_json(path) if path.exists() else {}
    before, rows = stored.get("results", {}), document["results"]
    if only is not None:
        rows = before | {name: row for name, row in rows.items() if name in only}
    document["results"] = {name: _kept(before.get(name), row) for name, row in rows.items()}
    document["params"] |= getattr(results, "perfcore_unsteady", {})
    document["env_vars"] = {name: shown_value(name, str(each)) for name, each in document["env_vars"].items()}
    notes = Notes.of(stored)
    if hasattr(results, "perfcore_notes"):
        environment, reasons = results.perfcore_notes
        merged = {case: reason for case, reason in (notes.reasons | reasons).items() if reason}
        notes = Notes(environment.python_version, environment.packages, merged)
    write_whole(path, json.dumps(document | {KEY: notes.stored()}))


def _kept(stored: list[Any] | None, row: list[Any]) -> list[Any]:
    """A commit from before a task changed is skipped from then on, which must not erase its times.

    A row starts with its values, its parameters and its version.
    """
    measured = any(isinstance(value, int | float) and math.isfinite(value) for value in row[0] or ())
    return stored if stored and stored[2:3] != row[2:3] and not measured else row


def _write_json(
    original: Callable[..., None], path: str, data: Any, api_version: int | None = None, compact: bool = False
) -> None:
    """What has a version is stored. The rest are graphs, which go into a draft."""
    if api_version is None:
        original(path, data, compact=compact)
    else:
        layout: dict[str, Any] = {} if compact else {"indent": 4, "sort_keys": True}
        write_whole(Path(path), json.dumps({**data, "version": api_version}, **layout))
