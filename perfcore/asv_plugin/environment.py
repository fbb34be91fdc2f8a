"""asv's environment type `perfcore`, and the values of -E ("specs") that name such environments."""

import atexit
import platform
import re
import tempfile
from contextlib import ExitStack, suppress
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any

from asv import util
from asv.console import log
from asv.environment import Environment as AsvEnvironment

from perfcore.asv_plugin.builds import as_error, create
from perfcore.asv_plugin.outcome import AsvFunction, problems
from perfcore.environments.git import export_package, local_or_remote
from perfcore.environments.interpreters import find_python
from perfcore.environments.own import forget_interpreters, inspect
from perfcore.environments.store import Environment
from perfcore.releases.catalogue import ADDITIONS, default_releases
from perfcore.sides.prepared import PreparedSide, prepare
from perfcore.sides.pythons import fixed_python
from perfcore.sides.resolving import resolve
from perfcore.sides.side import SideSpec
from perfcore.sides.terms import series_named
from perfcore.subjects.builtin import BuiltIn
from perfcore.support.errors import PerfcoreError
from perfcore.timing.worker import Launcher
from perfcore.workloads import cases

_PREFIX = "perfcore:"
# Only these files of a commit of perfcore's are ever run.
WORKLOAD_PATHS = ("perfcore/workloads/", "perfcore/__init__.py")

# Leases on the store, and temporary folders. They last as long as this command does.
held = ExitStack()
atexit.register(held.close)


class StoreEnvironment(AsvEnvironment):  # type: ignore[misc]
    """A side's environment from perfcore's store, with one commit's `perfcore` on its path.

    asv passes what follows `perfcore:` in -E where other types get a Python version.
    """

    tool_name = "perfcore"
    matches_python_fallback = False

    def __init__(self, conf: Any, word: str, requirements: Any, tagged_env_vars: Any) -> None:
        self.side = _side(word)
        python = str(fixed_python(self.side))
        # `asv profile` accepts only its own Python, though it reads a profile from any, and stores nothing.
        if getattr(conf, "perfcore_profiling", False):
            python = platform.python_version()
        self._checkout = Path(conf.repo).absolute()
        self._commit: str | None = None
        # A single requirement gives the site's legend a single entry. asv reads it before it sets it.
        self._requirements = {"release": self.side.name}
        super().__init__(conf, ".".join(python.split(".")[:2]), self._requirements, tagged_env_vars)

    @property
    def name(self) -> str:
        return self.side.name

    @property
    def installed(self) -> Environment:
        return _prepared(self.side).environment

    def launcher(self) -> Launcher:
        """The side's launcher, with asv's variables and the current commit's `perfcore`."""
        own = _prepared(self.side).launcher
        package = _exported(self._checkout, self._commit or "HEAD")
        variables = {**own.variables, **self._global_env_vars, **self.env_vars}
        return replace(own, variables=variables, package=package)

    def create(self) -> None:
        _prepared(self.side)

    def install_project(self, conf: Any, repo: Any, commit_hash: str) -> None:
        """Move to a commit. Nothing is built, and the environment is not changed."""
        _exported(self._checkout, commit_hash)
        self._commit = commit_hash
        self._set_commit_hash(commit_hash)

    def checkout_project(self, repo: Any, commit_hash: str) -> None:
        self.install_project(None, repo, commit_hash)

    def run(self, args: list[str], **options: Any) -> Any:
        """Run the environment's Python with these arguments."""
        launcher = self.launcher()
        options["env"] = {**launcher.variables, "ASV_PYTHONPATH": str(launcher.package.parent)}
        return util.check_output([str(launcher.python), *args], **options)

    def _get_installed_commit_hash(self) -> str | None:
        return self._commit


def is_perfcore(conf: Any) -> bool:
    """Whether it is the configuration of a checkout of perfcore. Any other repository may use the plugin."""
    return Path(conf.repo, "perfcore/asv_plugin").is_dir()


def has_releases(conf: Any) -> bool:
    """Whether -E takes the names of perfcore's releases there."""
    return is_perfcore(conf) or conf.environment_type == StoreEnvironment.tool_name


def can_pair(conf: Any, env: Any) -> bool:
    """Whether a commit can be put into it. A release of ours takes no project but perfcore."""
    return env.can_install_project() and (is_perfcore(conf) or not isinstance(env, StoreEnvironment))


def install_project(original: AsvFunction, env: Any, conf: Any, repo: Any, commit: str) -> None:
    """In an environment of asv's making too, perfcore's own commits come in by path."""
    if not is_perfcore(conf):
        original(env, conf, repo, commit)
        return
    with_workloads(env)
    env._set_commit_hash(commit)
    env._global_env_vars["ASV_PYTHONPATH"] = str(_exported(Path(conf.repo).absolute(), commit).parent)


def with_workloads(env: Any) -> Path:
    """The interpreter of an environment of asv's making, with what the workloads need beside a framework."""
    create(env)
    python = Path(env.find_executable("python"))
    for requirement in BuiltIn.requirements:
        if requirement.partition("==")[0] not in inspect(python).packages:
            with as_error(f"{requirement} could not be installed in {env.name}"):
                env.run(["-m", "pip", "install", requirement])
            forget_interpreters()
    return python


def python_for_virtualenv(original: AsvFunction, version: str) -> str | None:
    """A Python that really runs, obtained if need be. asv takes the first name on PATH, or gives up."""
    if re.fullmatch(r"3\.\d+", version):
        with suppress(PerfcoreError):
            return str(find_python(version))
    return original(version)  # type: ignore[no-any-return]


def expanded_specs(specs: list[str], device: str = "cpu") -> list[str]:
    """Turn whatever `perfcore run -r` takes into specs. asv's own, such as `existing`, pass through."""
    types = {"", *(kind.tool_name for kind in util.iter_subclasses(AsvEnvironment))}
    expanded = []
    for spec in specs:
        if spec == StoreEnvironment.tool_name:
            expanded += expanded_specs([release.name for release in default_releases()], device)
        elif not spec.startswith(_PREFIX) and (spec.partition(":")[0] in types or spec.startswith("own-")):
            expanded.append(spec)
        else:
            expanded += [_PREFIX + side.terms for side in series_named(spec.removeprefix(_PREFIX), device)]
    return list(dict.fromkeys(expanded))


def installed_specs(specs: list[str]) -> list[str]:
    """Install each release, and leave out those that fail. asv would stop at the first."""
    usable = []
    for spec in specs:
        log.flush()
        try:
            if spec.startswith(_PREFIX):
                _prepared(_side(spec))
            usable.append(spec)
        except PerfcoreError as error:
            log.error(str(error))
            problems.append(f"{_side(spec).name} was left out, since it could not be installed.")
    if not usable:
        raise PerfcoreError("No environment is left to run in.")
    return usable


def last_able_to_run(specs: list[str], names: list[str]) -> list[str]:
    """Narrow the specs to the last that can run one of the named cases, unless asv's own are among them."""
    if not all(spec.startswith(_PREFIX) for spec in specs):
        return specs
    for side in map(_side, reversed(specs)):
        packages = resolve([side])[0].packages()
        reasons = [cases()[name].why_skipped(packages, side.settings.device) for name in names]
        if not all(reasons):
            log.info(f"Using {side.name}")
            return [_PREFIX + side.terms]
    raise PerfcoreError(f"{names[0]} is skipped on {side.name}: {reasons[0]}. Choose a release with -E.")


def follow_head(conf: Any) -> None:
    """Take commits from HEAD, unless branches are configured. A clone need not have a local `main`."""
    if Path(conf.repo).is_dir():
        conf.branches = [local_or_remote(Path(conf.repo), name) if name else "HEAD" for name in conf.branches]


def _side(spec: str) -> SideSpec:
    (side,) = series_named(spec.removeprefix(_PREFIX))
    return side


@cache
def _prepared(side: SideSpec) -> PreparedSide:
    """The side, installed if need be, and kept in the store until the command ends."""
    prepared = held.enter_context(prepare(*resolve([side])))
    if "asv-runner" not in prepared.environment.packages:
        raise PerfcoreError(
            f"asv cannot run in {prepared.launcher.python} without its runner, and perfcore never changes "
            f"your environment. Install {ADDITIONS[0]} there."
        )
    return prepared


@cache
def _exported(checkout: Path, commit: str) -> Path:
    """A temporary copy of a commit's `perfcore` folder."""
    folder = held.enter_context(tempfile.TemporaryDirectory(prefix="perfcore-"))
    return export_package(checkout, commit, Path(folder))
