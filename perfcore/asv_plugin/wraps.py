"""Every function of asv that the plugin replaces. README.md says what each replacement is for."""

import inspect
import os
import select
import subprocess
import sys
from collections.abc import Callable, Iterator
from functools import cache
from multiprocessing.pool import ThreadPool
from types import SimpleNamespace
from typing import Any

import asv.environment
from asv import runner, util
from asv.benchmarks import Benchmarks
from asv.commands import asv_profiling, check, compare, continuous, find, publish, run, setup, show
from asv.environment import Environment
from asv.graph import Graph
from asv.plugins.virtualenv import Virtualenv
from asv.results import Results
from asv_runner import console

from perfcore.asv_plugin import commands, environment, publishing, storing
from perfcore.asv_plugin.outcome import AsvFunction, reporting_errors
from perfcore.support.processes import Child
from perfcore.support.suspension import SUSPENSIONS


@cache
def install() -> None:
    """Monkey-patch asv's functions with perfcore's wrappers. Calling this again does nothing."""
    # Each command is wrapped separately. The function that they share is already running when asv loads
    # a plugin, so it is too late to wrap that function.
    _wrap(run.Run, "run_from_conf_args", reporting_errors(commands.run))
    _wrap(continuous.Continuous, "run_from_conf_args", _after(commands.prepare_run))
    _wrap(find.Find, "run_from_conf_args", _after(commands.prepare_find))
    _wrap(asv_profiling.Profile, "run_from_conf_args", reporting_errors(commands.profile))
    _wrap(setup.Setup, "run_from_conf_args", reporting_errors(commands.setup))
    _wrap(check.Check, "run_from_conf_args", _after(commands.prepare_check))
    _wrap(compare.Compare, "run_from_conf_args", _after(commands.prepare_compare))
    _wrap(show.Show, "run_from_conf_args", _after(commands.prepare_show))
    _wrap(publish.Publish, "run", reporting_errors(publishing.publish))
    _wrap(Graph, "get_data", publishing.graph_data)
    _wrap(Results, "load_data", storing.open_for_measuring)
    _wrap(Environment, "install_project", environment.install_project)
    _wrap(compare, "unroll_result", _rows_with_values)
    if os.environ.get("NO_COLOR"):
        _wrap(console, "_color_text", lambda original, text, colour: text)
    if sys.platform != "win32":
        from perfcore.asv_plugin import pairing, unpaired

        _wrap(run.Run, "run", pairing.run)
        _wrap(find.Find, "run", pairing.find)
        _wrap(Benchmarks, "discover", pairing.discover)
        _wrap(run, "run_benchmarks", unpaired.run_benchmarks)
        _wrap(find, "run_benchmarks", unpaired.run_benchmarks_for_find)
        _wrap(runner, "get_spawner", unpaired.get_spawner)
        _wrap(runner, "log_benchmark_result", unpaired.save_and_log)
    install_for_library()


@cache
def install_for_library() -> None:
    """Replace only the asv functions that `perfcore run` needs. That command uses asv as a library."""
    _wrap(Results, "load", storing.load)
    _wrap(asv.environment, "get_env_name", storing.environment_name)
    _wrap(util, "write_json", storing.write_json)
    _wrap(Virtualenv, "_find_python", environment.python_for_virtualenv)
    # A pool of processes hangs when a signal reaches it in the middle of a task.
    _wrap(util, "get_multiprocessing_pool", lambda original, parallel=None: ThreadPool(1))
    if sys.platform != "win32":
        util.subprocess = SimpleNamespace(**vars(subprocess) | {"Popen": _ProcessEndingWithAsv})
        # In the main thread, asv would replace perfcore's Ctrl-Z handler with its own, and not restore it.
        _wrap(util, "is_main_thread", lambda original: False)
        util.select = SimpleNamespace(**vars(select) | {"select": _select_without_suspensions})


def _wrap(owner: Any, name: str, wrapper: AsvFunction) -> None:
    """Replace `owner.name` with a function that calls `wrapper(original, ...)`.

    If the original is a class method, `wrapper` receives it already bound to the class.
    """
    original = getattr(owner, name)

    def wrapped(*arguments: Any, **options: Any) -> Any:
        return wrapper(original, *arguments, **options)

    takes_no_instance = isinstance(inspect.getattr_static(owner, name), classmethod | staticmethod)
    setattr(owner, name, staticmethod(wrapped) if takes_no_instance else wrapped)


def _after(prepare: Callable[[Any, Any], None]) -> AsvFunction:
    """Return a wrapper for an asv command. The wrapper calls `prepare`, and then runs the command."""

    def command(original: AsvFunction, conf: Any, arguments: Any) -> Any:
        prepare(conf, arguments)
        return original(conf, arguments)

    return reporting_errors(command)


def _rows_with_values(original: AsvFunction, *arguments: Any) -> Iterator[Any]:
    """Return the rows for `asv compare`, without the cases that were skipped or not selected."""
    return (row for row in original(*arguments) if not util.is_nan(row[1]))


def _select_without_suspensions(read: Any, write: Any, other: Any, timeout: float | None = None) -> Any:
    """Call `select.select`, but do not count time spent suspended towards the timeout.

    asv uses this call to time out a subprocess that prints nothing.
    """
    start = SUSPENSIONS.clock()
    left = timeout
    while not any(ready := select.select(read, write, other, left)):
        left = start + (timeout or 0) - SUSPENSIONS.clock()
        if left <= 0:
            break
    return ready


class _ProcessEndingWithAsv:
    """A child process that ends when asv does, even if asv gets a SIGKILL.

    `pid` holds the child's process group id, because asv uses it only to signal that group.
    """

    def __init__(self, command: list[str], **options: Any) -> None:
        self._child = Child(command, **options)
        self.pid = os.getpgid(self._child.pid)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._child, name)
