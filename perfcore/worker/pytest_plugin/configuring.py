"""Starts pytest with the project's configuration, minus anything that would slow or repeat a timed call."""

from __future__ import annotations

import os
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pytest
from _pytest.config import _prepareconfig

# The plugins to disable, by their registered names. Their options in `addopts` are dropped as unknown.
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
# A conftest.py may read the benchmark plugins' options. Regardless of the project's configuration, these
# values describe a run that executes the benchmarks and saves nothing.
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
    """Return a pytest configuration that selects `path` and has `plugin` registered.

    `node` is an optional node id suffix, such as `::test_a`.
    """
    # Rewritten assertions are slower than plain ones, and pytest would cache them next to the tests.
    arguments = [path, "--assert=plain", "--capture=no"]
    settings = (*_SETTINGS, f"cache_dir={tempfile.mkdtemp()}")
    arguments += [word for each in settings for word in ("-o", each)]
    arguments += [word for each in _BLOCKED_PLUGINS for word in ("-p", f"no:{each}")]
    config = _prepareconfig(arguments, [_Leniency(path), plugin])
    # Clear `basetemp`, which both sides would otherwise share and empty.
    vars(config.option).update(
        basetemp=None, doctestmodules=False, collectonly=False, verbose=-2, no_header=True
    )
    # Skip the check for unknown hooks, since a conftest.py may implement hooks of the disabled plugins.
    vars(config.pluginmanager)["check_pending"] = lambda: None
    config._do_configure()
    config.args = [path + node]
    if "[" in os.path.dirname(path):
        # pytest reads a bracket in an argument as the start of parameters, so pass the folder separately.
        object.__setattr__(config.invocation_params, "dir", Path(path).parent)
        config.args = [os.path.basename(path) + node]
    return config


class _Leniency:
    """A pytest plugin that lets a project's configuration load even if it needs missing or disabled plugins.

    It defines the benchmark plugins' options, and drops all unknown options.
    """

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
    """Change to the project's `root` if the working directory is outside it, and extend `sys.path`."""
    if os.path.commonpath([os.getcwd(), os.path.realpath(root)]) != os.path.realpath(root):
        os.chdir(root)
    # As under `python -m pytest`, but after the side's own packages.
    sys.path += [os.getcwd(), root]
