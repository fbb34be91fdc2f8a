"""asv as a library inside `perfcore run`: a repository's configuration and its environments."""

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


class _Messages(logging.Handler):
    """Passes on asv's warnings. Its errors quote whole builds, and come again in short as exceptions."""

    def emit(self, record: logging.LogRecord) -> None:
        if record.levelno == logging.WARNING:
            warn(f"{record.getMessage()}")
        else:
            detail(record.getMessage())


@contextmanager
def repository_at(
    configuration: Path, specs: Sequence[str], patterns: Sequence[str], device: str, timeout: float | None
) -> Iterator[AsvRepository]:
    """The repository of an asv.conf.json, in the environments that `specs` name as asv's -E would."""
    log._logger = logging.getLogger("asv")
    log._logger.propagate = False
    log._logger.handlers = [_Messages()]
    log._logger.setLevel(logging.INFO)
    log.dot = lambda: None
    wraps.install_for_library()
    conf = _loaded(configuration)
    # A relative path among them is relative to where the user is.
    with chdir(configuration.parent):
        is_perfcore = environment.is_perfcore(conf)
    specs = (
        environment.expanded_specs(list(specs) or [conf.environment_type], device) if is_perfcore else specs
    )
    # asv takes every path in its configuration from the current folder.
    with chdir(configuration.parent), as_error(f"asv cannot use {configuration}"):
        if is_perfcore:
            _warn_of_edits(find_checkout())
        elif device != "cpu":
            raise PerfcoreError(
                f"--device is for perfcore's releases. Here {configuration.name} sets the environments."
            )
        for plugin in (each for each in conf.plugins if not each.endswith("perfcore.asv_plugin")):
            _load_plugin(plugin)
        if not (environments := list(get_environments(conf, list(specs) or None))):
            raise PerfcoreError(
                f"None of the environments of {configuration} can be made here. Choose another kind, as with "
                "-r virtualenv:3.12."
            )
        bench = [asv_pattern(built_in_names(patterns))] if is_perfcore else []
        project = AsvRepository(conf, environments, bench, patterns, timeout)
    with chdir(configuration.parent):
        yield project


def _loaded(configuration: Path) -> Config:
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
