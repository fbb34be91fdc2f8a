"""Wrappers that give asv's commands perfcore's default environments, cases and machine name.

A `prepare_` function only adjusts the configuration and the parsed arguments. The other
functions also call asv's own command, which they receive as `original`.
"""

import sys
import tempfile
from argparse import Namespace
from contextlib import suppress
from pathlib import Path
from typing import Any

from asv.console import log
from asv.machine import Machine, MachineCollection

from perfcore.asv_plugin import environment, storing
from perfcore.asv_plugin.outcome import AsvFunction
from perfcore.environments.git import git_text
from perfcore.results.hardware import machine_name, registered_machines
from perfcore.results.history_files import nearest_with_results
from perfcore.samples.store import answering
from perfcore.subjects.builtin import built_in_names
from perfcore.subjects.selection import asv_pattern, names_matching
from perfcore.support.errors import PerfcoreError, require_posix
from perfcore.workloads import cases


def run(original: AsvFunction, conf: Any, arguments: Namespace) -> Any:
    """Run `asv run`, resuming if the same command was interrupted before."""
    prepare_run(conf, arguments)
    with answering(sys.argv[1:]) as storing.progress:
        return original(conf, arguments)


def profile(original: AsvFunction, conf: Any, arguments: Namespace) -> Any:
    """Run `asv profile`, with two extensions.

    The benchmark may be given as a case's name. An environment that perfcore manages may have any Python
    version, although asv normally requires the version that runs asv itself.
    """
    arguments.benchmark = _choose_one_benchmark(conf, arguments, arguments.benchmark)
    conf.perfcore_profiling = True
    try:
        return original(conf, arguments)
    except KeyError as error:
        # asv looks the profile up by the benchmark's name, without checking that one was made.
        raise PerfcoreError(
            f"There is no profile of {error}, since it failed or was skipped. The output above says why."
        ) from None


def setup(original: AsvFunction, conf: Any, arguments: Namespace) -> Any:
    """Run `asv setup` to install the environments named by -E, or else the default ones."""
    _choose_environments(conf, arguments)
    arguments.env_spec = environment.installed_specs(arguments.env_spec)
    # The result is dropped: asv returns the environments, which its caller would take for an error message.
    original(conf, arguments)


def prepare_find(conf: Any, arguments: Namespace) -> None:
    """Adjust the arguments of `asv find`, so that a perfcore case name can select the benchmark."""
    arguments.bench = _choose_one_benchmark(conf, arguments, arguments.bench)
    arguments.machine = _register_machine(arguments.machine)
    arguments.env_spec = environment.installed_specs(arguments.env_spec)


def prepare_check(conf: Any, arguments: Namespace) -> None:
    """Choose the environments in which `asv check` validates the benchmark suite.

    Every environment has the same benchmarks, so by default only the smallest one is used.
    """
    _choose_environments(conf, arguments, default="baseline")


def prepare_compare(conf: Any, arguments: Namespace) -> None:
    """Prepare `asv compare`. It defaults to this machine's results."""
    prepare_show(conf, arguments)
    if not arguments.machine and Path(conf.results_dir, own := machine_name(None)).is_dir():
        arguments.machine = own
    if environment.is_perfcore(conf):
        arguments.revision1 = _stored_revision(conf, arguments.machine, arguments.revision1)
        arguments.revision2 = _stored_revision(conf, arguments.machine, arguments.revision2)


def prepare_show(conf: Any, arguments: Namespace) -> None:
    """Expand release names such as jax-0.5 in the -E option of `asv show`, as the other commands do."""
    if environment.has_releases(conf):
        arguments.env_spec = environment.expanded_specs(arguments.env_spec)


def prepare_run(conf: Any, arguments: Namespace) -> None:
    """Choose the releases, machine and cases for `asv run` or `asv continuous`, and install the releases."""
    _choose_environments(conf, arguments)
    arguments.machine = _register_machine(arguments.machine)
    if not arguments.bench and environment.is_perfcore(conf):
        arguments.bench = [asv_pattern(built_in_names())]
    # A pattern selects the cases that it matches in perfcore, such as `small$`, as well as asv's matches.
    elif named := [name for pattern in arguments.bench for name in names_matching(pattern, list(cases()))]:
        arguments.bench = [*arguments.bench, asv_pattern(named)]
    # Only `asv continuous` has --factor.
    conf.perfcore_factor = getattr(arguments, "factor", None)
    if arguments.quick:
        log.info("--quick takes too few samples to keep: its results will not be saved")
        conf.results_dir = environment.held.enter_context(tempfile.TemporaryDirectory())
    arguments.env_spec = environment.installed_specs(arguments.env_spec)


def _stored_revision(conf: Any, machine: str | None, revision: str) -> str:
    """Return the commit whose stored results should be shown for a git revision.

    If the revision has no results, return its nearest ancestor that has some, provided that the
    code of the built-in benchmarks has not changed in between. Otherwise return `revision` itself.
    """
    stored = {path.name[:8] for path in Path(conf.results_dir).glob(f"{machine or '*'}/*-*.json")}
    # If git does not know the revision, asv's own command reports that.
    with suppress(PerfcoreError):
        rev_list = (Path(conf.repo), "rev-list", "--first-parent", "--end-of-options", revision, "--")
        changing = git_text(*rev_list, *environment.WORKLOAD_PATHS).split()
        ancestry = git_text(*rev_list).split()
        found = nearest_with_results(ancestry, lambda commit: commit[:8] in stored, changing.__contains__)
        if found and found != ancestry[0]:
            return found
    return revision


def _choose_one_benchmark(conf: Any, arguments: Namespace, pattern: str) -> str:
    """Return the benchmark pattern to give to asv, and narrow asv's -E option to one environment.

    If `pattern` matches the name of a built-in case, -E is set to a framework release that can run
    the case, and the result selects the case's `time_step` benchmark. Any other pattern is returned
    unchanged.
    """
    named = names_matching(pattern, list(cases()))
    _choose_environments(conf, arguments)
    if meant := named or [name for name in cases() if name in pattern.replace("\\", "")]:
        arguments.env_spec = environment.last_able_to_run(arguments.env_spec, meant)
    return rf".*\.time_step{asv_pattern(named)}" if named else pattern


def _choose_environments(conf: Any, arguments: Namespace, default: str = "") -> None:
    """Choose the environments in which an asv command runs, and the git branch that it uses."""
    require_posix()
    if not environment.has_releases(conf):
        arguments.env_spec = arguments.env_spec or [conf.environment_type or "virtualenv"]
        return
    arguments.env_spec = environment.expanded_specs(arguments.env_spec or [default or conf.environment_type])
    # Switching to a commit takes milliseconds, and a switch made in a subprocess would be lost.
    arguments.parallel = 1
    # In an existing environment asv has no repository, and accepts no branch.
    existing = all(spec.startswith("existing") or spec == ":same" for spec in arguments.env_spec)
    if not existing or getattr(arguments, "set_commit_hash", None):
        environment.follow_head(conf)


def _register_machine(asked: str | None) -> str:
    """Return asv's key for the machine that the results are stored under.

    If asv does not know the machine yet, it is registered with default values, without asking the user.
    """
    name = machine_name(asked)
    # asv may list the machine under the host's name, which can differ from the machine's name.
    known = next((key for key, each in registered_machines().items() if each["machine"] == name), None)
    if not known:
        MachineCollection.save(name, {**Machine.get_defaults(), "machine": name})
    return known or name
