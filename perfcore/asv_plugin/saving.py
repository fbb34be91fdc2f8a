"""Result files are written whole or not at all, and carry perfcore's notes."""

import json
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

from asv.benchmarks import Benchmarks
from asv.machine import Machine
from asv.results import Results

from perfcore.asv_plugin.wrapping import wrap
from perfcore.errors import PerfcoreError
from perfcore.files import write_whole
from perfcore.releases.store import Environment
from perfcore.results.notes import KEY, Notes


def install() -> None:
    wrap(Results, "save", _save_results)
    wrap(Machine, "save", _save_machine)
    wrap(Benchmarks, "save", _save_benchmarks)


def note(results: Any, environment: Environment, reasons: dict[str, str | None]) -> None:
    """For the next save. A reason of None withdraws the one that is stored."""
    results.perfcore_notes = environment, reasons


def _save_results(original: Callable[..., None], results: Any, folder: str) -> None:
    path = Path(folder, results._filename)
    with tempfile.TemporaryDirectory() as scratch:
        original(results, scratch)
        document = json.loads(Path(scratch, results._filename).read_text(encoding="utf-8"))
    notes = Notes.of(json.loads(path.read_text(encoding="utf-8")) if path.exists() else {})
    if hasattr(results, "perfcore_notes"):
        environment, reasons = results.perfcore_notes
        merged = {case: reason for case, reason in (notes.reasons | reasons).items() if reason}
        notes = Notes(environment.python_version, environment.packages, merged)
    _write(path, json.dumps(document | {KEY: notes.stored()}))


def _save_machine(original: Callable[..., None], machine: Any, folder: str) -> None:
    document = vars(machine) | {"version": Machine.api_version}
    _write(Path(folder, machine.machine, "machine.json"), json.dumps(document, indent=4, sort_keys=True))


def _save_benchmarks(original: Callable[..., None], benchmarks: Any) -> None:
    document = benchmarks._all_benchmarks | {"version": Benchmarks.api_version}
    path = Benchmarks.get_benchmark_file_path(benchmarks._conf.results_dir)
    _write(Path(path), json.dumps(document, indent=4, sort_keys=True))


def _write(path: Path, text: str) -> None:
    try:
        write_whole(path, text)
    except OSError as error:
        raise PerfcoreError(
            f"{path} could not be written ({error.strerror}), and is as it was. "
            "Free some space, or mend its permissions."
        ) from None
