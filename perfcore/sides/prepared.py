"""A side with its environment installed, ready to start workers."""

import os
import re
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import dataclass, replace
from pathlib import Path

from perfcore.environments.git import edited_since, head_of
from perfcore.environments.own import inspect
from perfcore.environments.store import Environment, Store
from perfcore.releases.frameworks import FRAMEWORKS
from perfcore.results.hardware import gpu_name
from perfcore.samples.contents import digest
from perfcore.sides.protection import protected_folders
from perfcore.sides.side import ResolvedSide
from perfcore.support.errors import PerfcoreError
from perfcore.support.files import home
from perfcore.support.masking import remember
from perfcore.support.scratch import scratch_folder, scratch_root
from perfcore.timing.plans import CaseRef, Target
from perfcore.timing.worker import Launcher

_THREAD_VARIABLES = ("OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS", "PERFCORE_THREADS")
# A measured program may itself run perfcore. The inner workers must not inherit the outer worker's folders.
_WORKER_VARIABLES = ("PERFCORE_PROTECTED", "PERFCORE_OBSERVED", "PERFCORE_MIRROR", "PERFCORE_MARKS")
# These variables differ between two terminals or two logins, and do not change how code runs.
_TERMINAL_VARIABLES = re.compile(
    r"_|OLDPWD|SHLVL|COLUMNS|LINES|NO_COLOR|DISPLAY|WINDOWID|STY|PERFCORE_VERBOSE"
    r"|(SSH|XDG_SESSION|TERM|TMUX|DBUS|VSCODE|GNOME_TERMINAL|ITERM|KONSOLE|GITHUB|MAKE).*"
)


@dataclass(frozen=True)
class PreparedSide:
    """A resolved side with its installed environment, its worker launcher and a scratch folder."""

    side: ResolvedSide
    environment: Environment
    launcher: Launcher
    scratch: Path

    def target(self, case: CaseRef) -> Target:
        return Target(self.launcher, case)


@contextmanager
def prepare(side: ResolvedSide) -> Iterator[PreparedSide]:
    """Install the side if necessary, and keep its environment in place until the block ends."""
    settings = side.spec.settings
    remember(dict(settings.variables))
    with (
        _installed(side) as environment,
        side.spec.subject.package() as package,
        side.spec.subject.variables_in(environment) as own,
        scratch_folder() as scratch,
    ):
        if "ASV" in own and (project := side.spec.project):
            own["ASV_COMMIT"] = project.commit or head_of(project.folder) or ""
            own["ASV_BUILD_DIR"] = str(project.folder)
        variables = _variables(side, environment) | own | dict(settings.variables)
        variables |= _import_path(side, variables) | {"PERFCORE_SCRATCH": str(scratch)}
        on_gpu = settings.device == "gpu"
        launcher = Launcher(
            environment.python, variables, package, settings.thread_count, on_gpu, settings.seed
        )
        launcher = replace(launcher, identity=_identity(side, environment), folders=_folders(side, package))
        launcher = replace(launcher, python_version=environment.python_version)
        if (project := side.spec.project) and project.commit:
            launcher = replace(launcher, edited=edited_since(project.folder, project.commit))
        whole = replace(environment, packages=environment.packages | side.packages_by_path())
        yield PreparedSide(side, whole, launcher, scratch)


def _identity(side: ResolvedSide, environment: Environment) -> str:
    """Return a hash of the side's environment, settings and variables, for use in cache keys.

    The hash does not cover the contents of the user's folders, which `_folders` lists.
    """
    subject = side.spec.subject
    variables = [each for each in _inherited(side).items() if not _TERMINAL_VARIABLES.fullmatch(each[0])]
    packages = sorted(environment.packages.items())
    installed = side.lasting_name or environment.python, environment.python_version, packages
    code = side.paths, subject.settings(), subject.files()[:1], subject.input_digest()
    return digest((installed, code, side.spec.settings, side.spec.settings.thread_count, sorted(variables)))


def _folders(side: ResolvedSide, package: Path) -> list[Path]:
    """Return the folders whose files may affect the side's timings.

    The list is empty if the side runs the built-in benchmarks as of a given commit of perfcore,
    because the files of a commit cannot change.
    """
    subject = side.spec.subject
    if subject.publishable:
        is_export = package.is_relative_to(scratch_root().path)
        return [] if is_export else [package / "workloads"]
    project = [side.spec.project.folder] if side.spec.project else []
    return list(dict.fromkeys([Path.cwd(), *subject.folders(), *project]))


def _installed(side: ResolvedSide) -> AbstractContextManager[Environment]:
    if isinstance(side.contents, Path):
        return nullcontext(inspect(side.contents))
    # Check for a GPU first, since a GPU build is a download of several gigabytes.
    if side.spec.settings.device == "gpu" and not gpu_name():
        raise PerfcoreError(
            f"{side.spec.display_name} needs a GPU, and nvidia-smi finds none on this machine. "
            "Leave out the device, or for a GPU of another make give the path of your own environment."
        )
    return Store().use(side.contents)


def _variables(side: ResolvedSide, environment: Environment) -> dict[str, str]:
    """Return the environment variables for the side's worker processes.

    Variables that the user wrote as part of the side, in the form NAME=value, are not included.
    """
    settings = side.spec.settings
    variables = _inherited(side) | _limits(side)
    # Put a built project's commands first. Otherwise both sides would run the ones on the user's PATH.
    commands = [str(path / "bin") for path in side.paths if any(path.glob("*.dist-info"))]
    variables |= {
        "PATH": os.pathsep.join([*commands, str(environment.python.parent), *os.get_exec_path()]),
        "PERFCORE_DEVICE": settings.device,
        "PERFCORE_HOME": str(home()),
        "PERFCORE_SEED": str(settings.seed),
        "PERFCORE_PATHS": os.pathsep.join(map(str, side.paths)),
        "PERFCORE_PRELUDE": settings.prelude,
    }
    if not side.spec.subject.publishable:
        variables["PERFCORE_PROTECTED"] = "\n".join(map(str, protected_folders(side)))
    return variables


def _import_path(side: ResolvedSide, variables: dict[str, str]) -> dict[str, str]:
    paths = filter(None, [*map(str, side.paths), variables.get("PYTHONPATH")])
    return {"PYTHONPATH": os.pathsep.join(paths)} if side.paths else {}


def _inherited(side: ResolvedSide) -> dict[str, str]:
    """Return the user's environment variables that the side's workers inherit.

    Built-in cases do not inherit variables that change Python's behaviour, such as PYTHONPATH.
    """
    dropped = set(_WORKER_VARIABLES)
    if side.spec.subject.publishable:
        dropped |= {"PYTHONPATH", "PYTHONHOME", "PYTHONHASHSEED", "ASV_PYTHONPATH"}
    elif not isinstance(side.contents, Path):
        # PYTHONHOME would point the store's Python at another Python's standard library.
        dropped.add("PYTHONHOME")
    if side.spec.project:
        # A new copy of the project has no bytecode, and would otherwise be compiled in every run.
        # No bytecode is written to the user's folders.
        dropped.add("PYTHONDONTWRITEBYTECODE")
    return {name: value for name, value in os.environ.items() if name not in dropped}


def _limits(side: ResolvedSide) -> dict[str, str]:
    """Return the environment variables that set a side's thread count and hide GPUs from a CPU side."""
    settings = side.spec.settings
    limits: dict[str, str] = {}
    threads = list(_THREAD_VARIABLES)
    for framework in FRAMEWORKS.values():
        limits |= {name: value for name, value in framework.usual_variables.items() if name not in os.environ}
        # On a GPU, these would leave JAX's compiler one thread, and kernel tuning would take minutes.
        if settings.device == "cpu" or not side.spec.subject.publishable:
            threads += framework.thread_variables
        if settings.device == "cpu" and not settings.sees_any_gpu:
            limits |= {"CUDA_VISIBLE_DEVICES": "-1", **framework.cpu_variables}
    # A built-in case would otherwise limit itself to one thread.
    if settings.threads != "all" or side.spec.subject.publishable:
        limits |= dict.fromkeys(threads, str(settings.thread_count))
    return limits
