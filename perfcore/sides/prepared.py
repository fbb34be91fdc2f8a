"""A side with its environment installed, ready to start workers."""

import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import dataclass, replace
from pathlib import Path

from perfcore.environments.git import edited_since
from perfcore.environments.own import inspect
from perfcore.environments.store import Environment, Store
from perfcore.releases.frameworks import FRAMEWORKS
from perfcore.sides.side import ResolvedSide
from perfcore.support.errors import PerfcoreError
from perfcore.support.files import home
from perfcore.support.processes import output_of
from perfcore.timing.plans import CaseRef, Target
from perfcore.timing.worker import Launcher

_THREAD_VARIABLES = ("OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS", "PERFCORE_THREADS")
# The host's own packages stay out of a worker's reach.
_NOT_INHERITED = ("PYTHONPATH", "PYTHONHOME", "PYTHONHASHSEED", "ASV_PYTHONPATH")


@dataclass(frozen=True)
class PreparedSide:
    """A resolved side, what is really installed for it, how its workers start, and a folder for its files."""

    side: ResolvedSide
    environment: Environment
    launcher: Launcher
    scratch: Path

    def target(self, case: CaseRef) -> Target:
        return Target(self.launcher, case)


@contextmanager
def prepare(side: ResolvedSide) -> Iterator[PreparedSide]:
    """Installs the side if need be, and keeps it in place until the block ends."""
    settings = side.spec.settings
    with (
        _installed(side) as environment,
        side.spec.subject.package() as package,
        side.spec.subject.variables_in(environment) as own,
        tempfile.TemporaryDirectory(prefix="perfcore-", ignore_cleanup_errors=True) as scratch,
    ):
        variables = _variables(side, environment) | own | {"PERFCORE_SCRATCH": scratch}
        on_gpu = settings.device == "gpu"
        launcher = Launcher(environment.python, variables, package, settings.threads, on_gpu, settings.seed)
        if (project := side.spec.project) and project.commit:
            launcher = replace(launcher, edited=edited_since(project.folder, project.commit))
        whole = replace(environment, packages=environment.packages | side.packages_by_path())
        yield PreparedSide(side, whole, launcher, Path(scratch))


def _installed(side: ResolvedSide) -> AbstractContextManager[Environment]:
    if isinstance(side.contents, Path):
        return nullcontext(inspect(side.contents))
    # Asked before the download of several gigabytes that a GPU build is.
    lister = shutil.which("nvidia-smi")
    if side.spec.settings.device == "gpu" and not (lister and b"GPU" in output_of([lister, "-L"]).stdout):
        raise PerfcoreError(
            f"{side.spec.name} needs a GPU, and nvidia-smi finds none on this machine. Leave out the device, "
            "or for a GPU of another make give the path of your own environment."
        )
    return Store().use(side.contents)


def _variables(side: ResolvedSide, environment: Environment) -> dict[str, str]:
    """The environment variables of a process that measures. The user's own have the last word."""
    settings = side.spec.settings
    assigned, first = dict(settings.variables), list(map(str, side.paths))
    if first:
        assigned["PYTHONPATH"] = os.pathsep.join(filter(None, [*first, assigned.get("PYTHONPATH")]))
    # A built project's own commands, or those of the user's shell would stand in for them on both sides.
    commands = [str(path / "bin") for path in side.paths if any(path.glob("*.dist-info"))]
    on_cpu = {name: value for each in FRAMEWORKS.values() for name, value in each.cpu_variables.items()}
    return {
        **{name: value for name, value in os.environ.items() if name not in _NOT_INHERITED},
        **dict.fromkeys(_THREAD_VARIABLES, str(settings.threads)),
        **{k: v for each in FRAMEWORKS.values() for k, v in each.variables(settings.threads).items()},
        **({"CUDA_VISIBLE_DEVICES": "-1", **on_cpu} if settings.device == "cpu" else {}),
        "PATH": os.pathsep.join([*commands, str(environment.python.parent), *os.get_exec_path()]),
        "PERFCORE_DEVICE": settings.device,
        "PERFCORE_HOME": str(home()),
        "PERFCORE_SEED": str(settings.seed),
        "PERFCORE_PATHS": os.pathsep.join(first),
        "PERFCORE_PRELUDE": settings.prelude,
        # The script and its neighbours may lie in the project's working tree.
        **({"PYTHONDONTWRITEBYTECODE": "1"} if side.spec.project else {}),
        **assigned,
    }
