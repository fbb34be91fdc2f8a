"""Reading and writing asv's files, so that a killed process or a damaged file loses no other result."""

import json
import math
from collections.abc import Collection
from contextlib import ExitStack
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

from asv import util
from asv.console import log

from perfcore.asv_plugin.outcome import AsvFunction, problems
from perfcore.results.asv_files import read_run
from perfcore.results.masked_files import masked_environment_name, masked_listing, masked_result
from perfcore.results.notes import KEY, Notes
from perfcore.samples.store import PairStore
from perfcore.support.errors import PerfcoreError
from perfcore.support.files import locked, read_json, reason_for, write_atomically
from perfcore.support.masking import remember, shown_value

# These are stored but hidden from asv, which would start a new line in its graphs after a kernel update.
_CHANGING_HARDWARE = ("os", "ram", "num_cpu")


@dataclass
class OpenResultFile:
    """The state of the result file that receives the current measurements.

    The file counts as open from when asv loads it until asv's final save.
    """

    results: Any = None
    folder: str = ""
    damaged: bool = False
    # These are merged with the stored notes. An empty reason deletes the stored reason.
    notes: Notes | None = None
    saving_only: Collection[str] | None = None

    def save(self, benchmarks: Collection[str]) -> None:
        """Write the named benchmarks' results to the file. Other benchmarks may still be incomplete."""
        self.saving_only = benchmarks
        self.results.save(self.folder)
        self.saving_only = None


# None while the results being measured are not to be stored.
open_file: OpenResultFile | None = None
# Under `asv run`, the benchmarks that are finished. After an interruption the same command skips them.
progress: PairStore | None = None
_lock = ExitStack()
# asv's unmasked name for each environment, which may hold a secret, by the masked name.
former_names: dict[str, str] = {}


def load(original: AsvFunction, path: str, machine_name: str | None = None) -> Any:
    """Load a result file. If it is damaged, raise `UserError`, which makes asv skip the file."""
    try:
        _require_whole(Path(path), Path(path).stat().st_mtime_ns)
        results = original(path, machine_name)
    except PerfcoreError as error:
        raise util.UserError(str(error)) from None
    except (OSError, ValueError, LookupError, TypeError, AttributeError) as error:
        raise util.UserError(
            f"asv cannot read {path} ({reason_for(error)}). Restore it, or delete it."
        ) from None
    for name in _CHANGING_HARDWARE:
        results.params.pop(name, None)
    results.env_vars.update({k: shown_value(k, str(v)) for k, v in results.env_vars.items()})
    return results


def open_for_measuring(original: AsvFunction, results: Any, folder: str) -> None:
    """Load a commit's stored results, and lock their folder until asv has saved the new results."""
    global open_file
    log.flush()
    _lock.enter_context(locked(Path(folder, results._filename).parent))
    open_file = OpenResultFile(results, folder)
    try:
        original(results, folder)
    except util.UserError as error:
        open_file.damaged = True
        problems.append(f"{error} The file is unchanged, and its commit was not measured.")


def write_json(
    original: AsvFunction, path: str, data: Any, api_version: int | None = None, compact: bool = False
) -> None:
    """Write one of asv's JSON files atomically, with secrets masked.

    The files that `asv publish` generates are an exception. asv's `original` function writes those.
    """
    # Only the site's files have no version, and they are written to a draft folder.
    if api_version is None:
        original(path, data, compact=compact)
    elif "result_columns" in data:
        _write_results(Path(path), {**data, "version": api_version})
    else:
        if Path(path).name == "benchmarks.json":
            data = {name: masked_listing(each) for name, each in data.items()}
        write_atomically(Path(path), json.dumps({**data, "version": api_version}, indent=4, sort_keys=True))


def _write_results(path: Path, document: dict[str, Any]) -> None:
    """Write a result file, merged with the results that it already holds.

    Unless this is an intermediate save between benchmarks, also clear `open_file` and release the
    file lock.
    """
    global open_file
    # Commands that measure nothing, such as `asv rm`, write a file without opening it.
    file = open_file or OpenResultFile()
    if not file.damaged:
        stored = read_json(path) if path.exists() else {}
        # The versions differ when `asv update` converts a file, and then there is nothing to merge.
        if not stored or stored.get("version") == document["version"]:
            document = _merged(stored, document, file)
        write_atomically(path, json.dumps(masked_result(document)))
    if file.saving_only is None:
        open_file = None
        _lock.close()


def _merged(stored: dict[str, Any], document: dict[str, Any], file: OpenResultFile) -> dict[str, Any]:
    """Return the result `document` that asv wants to write, merged with the `stored` contents of the file.

    The merge keeps the stored hardware details, and any stored rows that must not be overwritten. It also
    adds perfcore's notes.
    """
    before = stored.get("results", {})
    rows = document["results"]
    if file.saving_only is not None:
        rows = before | {name: row for name, row in rows.items() if name in file.saving_only}
    hardware = {name: each for name, each in stored.get("params", {}).items() if name in _CHANGING_HARDWARE}
    notes = Notes.of(stored)
    if new := file.notes:
        reasons = {case: reason for case, reason in (notes.reasons | new.reasons).items() if reason}
        notes = Notes(new.python, new.packages, reasons, notes.pairings)
    return document | {
        "results": {name: _row_to_keep(before.get(name), row) for name, row in rows.items()},
        "params": hardware | document["params"],
        KEY: notes.stored(),
    }


def _row_to_keep(stored: list[Any] | None, row: list[Any]) -> list[Any]:
    """Return the row to store for a benchmark: normally the new `row`, but sometimes the `stored` one.

    The stored row is kept if it is for another version of the benchmark and the new row has no measured
    values. A row is a list that starts with the values, the parameters and the version.
    """
    measured = any(isinstance(value, int | float) and math.isfinite(value) for value in row[0] or ())
    return stored if stored and stored[2:3] != row[2:3] and not measured else row


def environment_name(
    original: AsvFunction, tool: str, python: str, requirements: Any, tagged: Any, build: bool = False
) -> str:
    """Return asv's name for an environment, with secrets masked.

    If `build` is true, asv uses only a hash of the name, so the name is returned unmasked.
    """
    name: str = original(tool, python, requirements, tagged, build)
    if build:
        return name
    variables = {key: str(value) for (_, key), value in tagged.items() if value is not None}
    remember(variables | {"REQUIREMENTS": " ".join(map(str, [*requirements, *requirements.values()]))})
    masked = masked_environment_name(name, {"env_vars": variables, "requirements": requirements})
    former_names[masked] = name
    return masked


@cache
def _require_whole(path: Path, modified: int) -> None:
    """Raise if a result file is damaged. Cached, since `asv publish` loads each file several times."""
    read_run(path)
