"""A run's results are saved as each benchmark finishes, and the same command then carries on from there.

asv loads a commit's file, measures, and saves it once. One command at a time may be between those two.
"""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from asv import runner, util
from asv.console import log
from asv.results import Results

from perfcore.asv_plugin.outcome import problems
from perfcore.asv_plugin.wrapping import wrap
from perfcore.support.files import locked
from perfcore.timing.checklist import Checklist

_checklists: list[Checklist] = []
_lock = ExitStack()


@dataclass
class Record:
    """One commit in one environment, from its load to its save. `measure` fills in the rest."""

    folder: str
    damaged: bool = False
    environment: object = None
    round: int = 1
    benchmarks: dict[str, Any] = field(default_factory=dict)
    before_saving: Callable[[], None] = lambda: None


def install() -> None:
    wrap(Results, "load_data", _load_data)
    wrap(Results, "save", _save)
    wrap(runner, "log_benchmark_result", _save_finished)


@contextmanager
def resuming(checklist: Checklist) -> Iterator[None]:
    _checklists.append(checklist)
    try:
        yield
    finally:
        _checklists.pop()


def record_of(results: Any) -> Record | None:
    """None for results that are not to be stored."""
    return getattr(results, "perfcore_record", None)


def finished_before(results: Any, record: Record) -> set[str]:
    """Rounds count down, so one that is finished stands for those before it."""
    names = {
        name
        for checklist in _checklists
        for name in results.get_result_keys(record.benchmarks)
        if any(checklist.has(_item(results, record, name, each)) for each in range(1, record.round + 1))
    }
    if names:
        log.info(f"Resuming: {len(names)} of {len(record.benchmarks)} benchmarks were finished before")
    return names


def _item(results: Any, record: Record, name: str, round_number: int) -> object:
    cases = record.benchmarks[name]["params"]
    return results.params["machine"], results.commit_hash, record.environment, round_number, name, cases


def _tick(results: Any, record: Record, name: str) -> None:
    """A failure is tried again."""
    if results.errcode.get(name) == 0:
        for checklist in _checklists:
            checklist.tick(_item(results, record, name, record.round))


def _load_data(original: Callable[..., None], results: Any, folder: str) -> None:
    _lock.close()
    log.flush()
    _lock.enter_context(locked(Path(folder, results._filename).parent))
    results.perfcore_record = Record(folder)
    try:
        original(results, folder)
    except util.UserError as error:
        results.perfcore_record.damaged = True
        problems.append(f"{error} It is left alone, and nothing was measured for it.")


def _save_finished(original: Callable[..., None], results: Any, benchmark: Any, **options: Any) -> None:
    if record := record_of(results):
        record.before_saving()
        results.save(record.folder, only=[benchmark["name"]])
        _tick(results, record, benchmark["name"])
    original(results, benchmark, **options)


def _save(original: Callable[..., None], results: Any, folder: str, only: list[str] | None = None) -> None:
    record = record_of(results)
    if not (record and record.damaged):
        original(results, folder, only)
    if record and only is None:
        # Interleaved rounds are saved one by one, before any benchmark is finished.
        for name in record.benchmarks if record.round > 1 else ():
            _tick(results, record, name)
        _lock.close()
