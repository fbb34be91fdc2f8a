"""Using asv as a library in `perfcore run`, to load a repository's configuration and environments."""

import logging
from collections.abc import Iterator, Sequence
from contextlib import chdir, contextmanager
from pathlib import Path

from asv import util
from asv.config import Config
from asv.console import log
from asv.environment import get_environments
from asv.plugin_manager import plugin_manager

from perfcore.asv_plugin import environment, wraps
from perfcore.asv_plugin.builds import as_error
from perfcore.asv_plugin.repository import AsvRepository
from perfcore.environments.git import find_checkout, git
from perfcore.subjects.builtin import built_in_names
from perfcore.subjects.selection import asv_pattern
from perfcore.support.errors import PerfcoreError
from perfcore.support.files import read_configuration
from perfcore.support.progress import detail, warn


class _AsvLogHandler(logging.Handler):
    """A log handler that shows asv's warnings, and shows its other messages only in verbose mode.

    Even errors are hidden by default, because they can contain a whole build log. asv also raises
    each error as an exception with a shorter message.
    """

    def emit(self, record: logging.LogRecord) -> None:
        if record.levelno == logging.WARNING:
            warn(record.getMessage())
        else:
            detail(record.getMessage())


@contextmanager
def repository_at(
    configuration: Path, specs: Sequence[str], patterns: Sequence[str], device: str, timeout: float | None
) -> Iterator[AsvRepository]:
    """Yield the repository that an asv.conf.json describes. `specs` name environments as asv's -E does.

    The current directory is the configuration's folder until the `with` block ends.
    """
    log._logger = logging.getLogger("asv")
    log._logger.propagate = False
    log._logger.handlers = [_AsvLogHandler()]
    log._logger.setLevel(logging.INFO)
    log.dot = lambda: None
    wraps.install_for_library()
    conf = _load_configuration(configuration)
    with chdir(configuration.parent):
        is_perfcore = environment.is_perfcore(conf)
    # The specs are expanded outside `chdir`, since paths in them are relative to the user's directory.
    if is_perfcore:
        specs = environment.expanded_specs(list(specs) or [conf.environment_type], device)
    # asv resolves every path in its configuration against the current directory.
    with chdir(configuration.parent), as_error(f"asv cannot use {configuration}"):
        if is_perfcore:
            _warn_of_edits(find_checkout())
        elif device != "cpu":
            raise PerfcoreError(
                f"--device applies only to perfcore's releases, and here {configuration.name} sets the "
                "environments. Leave out --device."
            )
        for plugin in conf.plugins:
            if not plugin.endswith("perfcore.asv_plugin"):
                _load_plugin(plugin)
        environments = list(get_environments(conf, list(specs) or None))
        if not environments:
            raise PerfcoreError(
                f"None of the environments of {configuration} can be created on this machine. Choose another "
                "type, such as -r virtualenv:3.12."
            )
        bench = [asv_pattern(built_in_names(patterns))] if is_perfcore else []
        project = AsvRepository(conf, environments, bench, patterns, timeout)
    with chdir(configuration.parent):
        yield project


def _load_configuration(configuration: Path) -> Config:
    settings = read_configuration(configuration)
    if settings.pop("version", None) != Config.api_version or not settings.get("repo"):
        raise PerfcoreError(
            f'{configuration} needs "version": {Config.api_version} and a "repo", such as ".".'
        )
    try:
        conf = Config.from_json(settings)
    except util.UserError as error:
        raise PerfcoreError(f"{configuration}: {error}") from None
    conf.environment_type = conf.environment_type or "virtualenv"
    return conf


def _load_plugin(name: str) -> None:
    try:
        plugin_manager.import_plugin(name)
    except ImportError as error:
        raise PerfcoreError(
            f"The asv plugin {name} cannot be loaded ({error}). Install it beside perfcore."
        ) from None


def _warn_of_edits(checkout: Path) -> None:
    if git(checkout, "status", "--porcelain", "--", "perfcore/workloads"):
        warn("perfcore/workloads has uncommitted changes, and only commits are measured.")
