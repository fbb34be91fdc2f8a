"""The defaults of asv's commands here: which releases, which cases, which machine."""

import os
import sys
import tempfile
from argparse import Namespace
from collections.abc import Callable
from pathlib import Path
from typing import Any

from asv import environment as asv_environment
from asv import util
from asv.commands.asv_profiling import Profile
from asv.commands.check import Check
from asv.commands.compare import Compare
from asv.commands.continuous import Continuous
from asv.commands.find import Find
from asv.commands.publish import Publish
from asv.commands.run import Run
from asv.commands.setup import Setup
from asv.commands.show import Show
from asv.console import log

from perfcore.asv_plugin import machines, recording
from perfcore.asv_plugin.environment import StoreEnvironment, held
from perfcore.asv_plugin.outcome import problems, status_of
from perfcore.asv_plugin.wrapping import wrap
from perfcore.environments.git import local_or_remote
from perfcore.releases.catalogue import default_releases
from perfcore.sides.side import Side
from perfcore.sides.terms import series_named
from perfcore.subjects.selection import asv_pattern, headline_cases, names_matching
from perfcore.support.errors import PerfcoreError, require_linux
from perfcore.timing.checklist import Checklist
from perfcore.workloads import cases

_PREFIX = f"{StoreEnvironment.tool_name}:"


def install() -> None:
    wrap(Run, "run_from_conf_args", _resumed)
    for command, prepare in {
        Run: _for_many_cases,
        Continuous: _for_many_cases,
        Find: _for_find,
        Profile: _for_profile,
        Setup: _choose_environments,
        Check: _for_check,
        Compare: _for_compare,
        Show: _expand_environments,
        Publish: _follow_head,
    }.items():
        wrap(command, "run_from_conf_args", _prepared(prepare))
    wrap(Setup, "perform_setup", _set_up_each)
    # `asv profile` insists on the host's Python, though a profile from any other reads just as well.
    wrap(util, "env_py_is_sys_version", lambda original, python: True)


def _prepared(prepare: Callable[[Any, Namespace], None]) -> Callable[..., Any]:
    def run(original: Callable[..., Any], conf: Any, arguments: Namespace, **options: Any) -> Any:
        def command() -> Any:
            prepare(conf, arguments)
            return original(conf, arguments, **options)

        return status_of(command, Path(conf.repo))

    return run


def _resumed(original: Callable[..., Any], conf: Any, arguments: Namespace, **options: Any) -> Any:
    shared = os.environ.get(Checklist.VARIABLE)
    checklist = Checklist(shared or (os.getcwd(), sys.argv[1:]))
    with recording.resuming(checklist):
        status = original(conf, arguments, **options)
    if not shared:
        checklist.close()
    return status


def _set_up_each(original: Callable[..., Any], environments: list[Any], parallel: int = -1) -> None:
    """A release that cannot be installed is taken out of the run. In asv, it would end the run."""
    log.flush()
    for environment in list(environments):
        try:
            environment.create()
        except PerfcoreError as error:
            log.error(str(error))
            problems.append(f"Not measured, for want of an environment: {environment.name}")
            environments.remove(environment)


def _for_many_cases(conf: Any, arguments: Namespace) -> None:
    _choose_environments(conf, arguments)
    arguments.machine = machines.registered(arguments.machine)
    if not arguments.bench:
        arguments.bench = [asv_pattern([case.name for case in headline_cases()])]
    # A pattern means here what it means to perfcore, `small$` included, besides what it means to asv.
    elif named := [name for pattern in arguments.bench for name in names_matching(pattern, list(cases()))]:
        arguments.bench = [*arguments.bench, asv_pattern(named)]
    if arguments.quick:
        log.info("--quick takes too few samples to keep: its results will not be saved")
        conf.results_dir = held.enter_context(tempfile.TemporaryDirectory())


def _for_find(conf: Any, arguments: Namespace) -> None:
    arguments.bench = _for_one_benchmark(conf, arguments, arguments.bench)
    arguments.machine = machines.registered(arguments.machine)


def _for_profile(conf: Any, arguments: Namespace) -> None:
    arguments.benchmark = _for_one_benchmark(conf, arguments, arguments.benchmark)


def _for_one_benchmark(conf: Any, arguments: Namespace, pattern: str) -> str:
    """These commands use one environment and one benchmark. A case's name stands for its `time_step`."""
    named = names_matching(pattern, list(cases()))
    meant = named or [name for name in cases() if name in pattern.replace("\\", "")]
    _choose_environments(conf, arguments)
    words = [spec.removeprefix(_PREFIX) for spec in arguments.env_spec if spec.startswith(_PREFIX)]
    if meant and len(words) == len(arguments.env_spec):
        sides = [side for word in words for side in series_named(word)]
        reasons = {
            side: [cases()[name].why_skipped(side.packages(), side.device) for name in meant]
            for side in sides
        }
        able = [side for side in sides if not all(reasons[side])]
        if not able:
            raise PerfcoreError(
                f"{meant[0]} is skipped on {sides[0].name}: {reasons[sides[0]][0]}. Choose a release with -E."
            )
        arguments.env_spec = [_PREFIX + able[-1].word]
        log.info(f"Using {able[-1].name}")
    return rf".*\.time_step{asv_pattern(named)}" if named else pattern


def _for_check(conf: Any, arguments: Namespace) -> None:
    """The suite is the same everywhere, so the smallest environment will do."""
    arguments.env_spec = arguments.env_spec or ["baseline"]
    _choose_environments(conf, arguments)


def _for_compare(conf: Any, arguments: Namespace) -> None:
    _expand_environments(conf, arguments)
    arguments.machine = arguments.machine or machines.own_with_results(conf.results_dir)


def _choose_environments(conf: Any, arguments: Namespace) -> None:
    require_linux()
    arguments.env_spec = arguments.env_spec or [Side(release).word for release in default_releases()]
    _expand_environments(conf, arguments)
    # Moving to a commit takes milliseconds, and would be forgotten in another process.
    arguments.parallel = 1
    # In an existing environment asv has no repository, and accepts no branch.
    existing = all(spec.startswith("existing") or spec == ":same" for spec in arguments.env_spec)
    if not existing or getattr(arguments, "set_commit_hash", None):
        _follow_head(conf, arguments)


def _expand_environments(conf: Any, arguments: Namespace) -> None:
    """-E takes whatever `perfcore run -r` does, besides asv's own `existing` and `type:python`."""
    types = {kind.tool_name for kind in util.iter_subclasses(asv_environment.Environment)}
    specs = []
    for spec in arguments.env_spec:
        if spec == StoreEnvironment.tool_name:
            specs += [_PREFIX + release.name for release in default_releases()]
        elif not spec.startswith(_PREFIX) and (
            spec.partition(":")[0] in {"", *types} or spec.startswith("own-")
        ):
            specs.append(spec)
        else:
            specs += [_PREFIX + side.word for side in series_named(spec.removeprefix(_PREFIX))]
    arguments.env_spec = list(dict.fromkeys(specs))


def _follow_head(conf: Any, arguments: Namespace) -> None:
    """Unless the configuration names branches. A clone need not have a local `main`, nor be on it."""
    if conf.branches == [None]:
        conf.branches = ["HEAD"]
    else:
        conf.branches = [local_or_remote(Path(conf.repo), name or "HEAD") for name in conf.branches]
