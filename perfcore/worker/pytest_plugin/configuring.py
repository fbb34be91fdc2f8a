"""Starting pytest with the project's configuration, less whatever would change or repeat a timed call."""

from __future__ import annotations

import os
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pytest
from _pytest.config import _prepareconfig

# By the names under which they register. Their options in `addopts` are then dropped as unknown.
_BLOCKED_PLUGINS = (
    *("benchmark", "codspeed"),  # `benchmarks` stands in for them
    *("pytest_cov", "cov", "memray", "profiling", "pytest_profiling", "typeguard"),  # they slow every call
    *("xdist", "xdist.looponfail", "pytest_forked", "rerunfailures"),  # they run tests elsewhere, or again
    *("timeout", "faulthandler"),  # a test lasts for as long as it is measured
    "randomly",  # it would give each side other seeds
    "threadexception",  # it would turn an uncaught exception in a thread into a warning
    "warnings",  # it would keep every warning of every call
)
_SETTINGS = (
    *("required_plugins=", "strict=false", "strict_config=false", "strict_markers=false"),
    "tmp_path_retention_policy=none",
)
# A conftest.py may ask for the options of the benchmark plugins. Whatever the project's configuration says,
# they describe a run that is made for its benchmarks, and that stores nothing.
_FLAGS = {
    **dict.fromkeys(["--benchmark-only", "--benchmark-enable", "--codspeed"], True),
    **dict.fromkeys(["--benchmark-skip", "--benchmark-disable", "--benchmark-autosave"], False),
    **dict.fromkeys(["--benchmark-save-data", "--benchmark-disable-gc", "--benchmark-verbose"], False),
}
_WITH_VALUES = (
    *("--benchmark-json", "--benchmark-save", "--benchmark-storage", "--benchmark-cprofile"),
    *("--benchmark-min-rounds", "--benchmark-min-time", "--benchmark-max-time", "--codspeed-mode"),
)


def configured(path: str, node: str, plugin: object) -> Any:
    """pytest's configuration for a file or folder, and the rest of a node id."""
    # Rewritten assertions are slower than plain ones, and are stored beside the tests.
    arguments = [path, "--assert=plain", "--capture=no"]
    settings = (*_SETTINGS, f"cache_dir={tempfile.mkdtemp()}")
    arguments += [word for each in settings for word in ("-o", each)]
    arguments += [word for each in _BLOCKED_PLUGINS for word in ("-p", f"no:{each}")]
    config = _prepareconfig(arguments, [_Leniency(path), plugin])
    # Both sides would share one `basetemp`, and each would empty it.
    vars(config.option).update(
        basetemp=None, doctestmodules=False, collectonly=False, verbose=-2, no_header=True
    )
    # A conftest.py may have hooks for the plugins that are blocked.
    vars(config.pluginmanager)["check_pending"] = lambda: None
    config._do_configure()
    config.args = [path + node]
    if "[" in os.path.dirname(path):
        # pytest takes a bracket in an argument for the start of parameters, so the folder is given apart.
        object.__setattr__(config.invocation_params, "dir", Path(path).parent)
        config.args = [os.path.basename(path) + node]
    return config


class _Leniency:
    """Hooks that let a project's configuration do without the plugins that it expects."""

    def __init__(self, path: str) -> None:
        self._path = path

    def pytest_addoption(self, parser: Any) -> None:
        for flag, value in _FLAGS.items():
            parser.addoption(flag, action="store_const", const=value, default=value)
        for option in _WITH_VALUES:
            parser.addoption(option, type=lambda text: None)

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_load_initial_conftests(
        self, early_config: Any, parser: Any, args: list[str]
    ) -> Iterator[None]:
        _enter_project(str(early_config.rootpath))
        # The value of an unknown option, as in `--cov src`, would be taken for a path.
        vars(early_config.known_args_namespace).update(file_or_dir=[self._path], strict_config=False)
        yield
        known = [each for each in args if not each.startswith("--strict")]
        unknown = parser.parse_known_and_unknown_args(known)[1]
        args[:] = [each for each in known if each not in unknown]


def _enter_project(root: str) -> None:
    """Stays where the user stands, as pytest does, unless that is outside the project."""
    if os.path.commonpath([os.getcwd(), os.path.realpath(root)]) != os.path.realpath(root):
        os.chdir(root)
    # As under `python -m pytest`, but after the side's own packages.
    sys.path += [os.getcwd(), root]
