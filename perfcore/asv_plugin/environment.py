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
# When a commit of perfcore itself is measured, only these paths are ever run.
WORKLOAD_PATHS = ("perfcore/workloads/", "perfcore/__init__.py")

# The environments in use and the temporary folders. They are kept until this command ends.
held = ExitStack()
atexit.register(held.close)


class StoreEnvironment(AsvEnvironment):  # type: ignore[misc]
    """An asv environment that uses a Python environment managed by perfcore, such as a framework release's.

    No project is installed into it. Instead, the `perfcore` package of the commit being measured is put on
    the import path.

    The constructor's `word` is the text after `perfcore:` in asv's -E option. Other environment types receive
    a Python version in that argument.
    """

    tool_name = "perfcore"
    matches_python_fallback = False

    def __init__(self, conf: Any, word: str, requirements: Any, tagged_env_vars: Any) -> None:
        self.side = _side(word)
        python = str(fixed_python(self.side))
        # `asv profile` accepts only asv's own Python version, though it can read a profile from any.
        # Claiming that version is harmless, since the command stores nothing.
        if getattr(conf, "perfcore_profiling", False):
            python = platform.python_version()
        self._checkout = Path(conf.repo).absolute()
        self._commit: str | None = None
        # A single requirement gives the graphs' legend a single entry. It is set here because asv's
        # constructor reads the attribute before it assigns it.
        self._requirements = {"release": self.side.name}
        super().__init__(conf, ".".join(python.split(".")[:2]), self._requirements, tagged_env_vars)

    @property
    def name(self) -> str:
        return self.side.name

    @property
    def installed(self) -> Environment:
        return _prepared(self.side).environment

    def launcher(self) -> Launcher:
        """Return the launcher that starts processes in this environment.

        The processes get asv's environment variables, and import `perfcore` from the commit being measured.
        """
        own = _prepared(self.side).launcher
        package = _exported(self._checkout, self._commit or "HEAD")
        variables = {**own.variables, **self._global_env_vars, **self.env_vars}
        return replace(own, variables=variables, package=package)

    def create(self) -> None:
        _prepared(self.side)

    def install_project(self, conf: Any, repo: Any, commit_hash: str) -> None:
        """Make later runs import `perfcore` from this commit. Nothing is built or installed."""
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
    """Return whether an asv configuration is for a checkout of perfcore itself."""
    return Path(conf.repo, "perfcore/asv_plugin").is_dir()


def has_releases(conf: Any) -> bool:
    """Return whether asv's -E option accepts framework releases, such as jax-0.5, with this configuration."""
    return is_perfcore(conf) or conf.environment_type == StoreEnvironment.tool_name


def can_pair(conf: Any, env: Any) -> bool:
    """Return whether `env` can run any given commit, which is needed to time two commits together.

    A `StoreEnvironment` never installs the project. It only puts a commit's `perfcore` package on
    the import path, so it qualifies only if the benchmarked project is perfcore itself.
    """
    return env.can_install_project() and (is_perfcore(conf) or not isinstance(env, StoreEnvironment))


def install_project(original: AsvFunction, env: Any, conf: Any, repo: Any, commit: str) -> None:
    """Install a commit into an environment that asv created.

    If the project is perfcore itself, the commit is not built. Its code is put on the import path instead.
    """
    if not is_perfcore(conf):
        original(env, conf, repo, commit)
        return
    python_for_workloads(env)
    env._set_commit_hash(commit)
    env._global_env_vars["ASV_PYTHONPATH"] = str(_exported(Path(conf.repo).absolute(), commit).parent)


def python_for_workloads(env: Any) -> Path:
    """Create the asv environment `env`, and return the path of its Python.

    The packages that perfcore's built-in benchmarks need are installed in it, except for frameworks
    such as PyTorch.
    """
    create(env)
    python = Path(env.find_executable("python"))
    for requirement in BuiltIn.requirements:
        if requirement.partition("==")[0] not in inspect(python).packages:
            with as_error(f"{requirement} could not be installed in {env.name}"):
                env.run(["-m", "pip", "install", requirement])
            forget_interpreters()
    return python


def python_for_virtualenv(original: AsvFunction, version: str) -> str | None:
    """Return the path of a working Python of this version, downloading one if necessary.

    If perfcore cannot provide one, the fallback is `original`, which is asv's own search of PATH.
    """
    if re.fullmatch(r"3\.\d+", version):
        with suppress(PerfcoreError):
            return str(find_python(version))
    return original(version)  # type: ignore[no-any-return]


def expanded_specs(specs: list[str], device: str = "cpu") -> list[str]:
    """Expand the values of `perfcore run -r` into values for asv's -E option, one for each environment.

    Values that name one of asv's own environment types, such as `existing`, are kept unchanged.
    """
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
    """Install the framework releases named by asv's -E options, and return the usable options.

    asv stops at the first environment that fails to install. Dropping such environments in
    advance lets it run the others.
    """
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
        raise PerfcoreError("None of the environments could be installed. The errors above say why.")
    return usable


def last_able_to_run(specs: list[str], names: list[str]) -> list[str]:
    """Return a list of only the last environment in `specs` that can run any of the named cases.

    `specs` holds the values of asv's -E option. It is returned unchanged if any value is one of
    asv's own environment types, such as virtualenv, instead of a framework release.
    """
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
    """Make asv take commits from HEAD, unless the configuration names branches.

    A named branch that exists only on the remote is replaced by `origin/NAME`. A clone in CI often has no
    local `main`.
    """
    if Path(conf.repo).is_dir():
        conf.branches = [local_or_remote(Path(conf.repo), name) if name else "HEAD" for name in conf.branches]


def _side(spec: str) -> SideSpec:
    (side,) = series_named(spec.removeprefix(_PREFIX))
    return side


@cache
def _prepared(side: SideSpec) -> PreparedSide:
    """Return the side ready to run, installing its environment if necessary.

    The environment is protected from deletion until the command ends.
    """
    prepared = held.enter_context(prepare(*resolve([side])))
    if "asv-runner" not in prepared.environment.packages:
        raise PerfcoreError(
            f"asv needs the package asv-runner in {prepared.launcher.python}, and perfcore never changes "
            f"your environment. Install {ADDITIONS[0]} there."
        )
    return prepared


@cache
def _exported(checkout: Path, commit: str) -> Path:
    """Return a temporary copy of a commit's `perfcore` folder."""
    folder = held.enter_context(tempfile.TemporaryDirectory(prefix="perfcore-"))
    return export_package(checkout, commit, Path(folder))
