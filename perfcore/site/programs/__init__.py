"""Programs to paste: a case as one file that needs only its framework, made from the workload's own code."""

import shlex
import sys
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cache

from perfcore.releases.catalogue import SHORTLY, Release, catalogue
from perfcore.releases.frameworks import FRAMEWORKS
from perfcore.site.programs.joining import joined
from perfcore.site.programs.modules import TopLevelName
from perfcore.site.rendering import render
from perfcore.support.files import PACKAGE
from perfcore.workloads import cases, process
from perfcore.workloads.declaration import Case
from perfcore.workloads.needs import Program
from perfcore.workloads.reported import header_of

# The template imports `os` before anything else, and defines or uses the others.
_OWN_NAMES = ("os", "gc", "statistics", "timeit", "THREADS", "print_time")
_OWN_IMPORTS = {"import gc", "import statistics", "import timeit"}
_TENSORFLOW_1_START = TopLevelName("perfcore.workloads.tf_versions", "start")


@dataclass(frozen=True)
class PastedProgram:
    """A file's name and its text. One that is not `whole` needs other files, and is only the mode's code."""

    file: str
    text: str
    whole: bool = True

    def command(self, release: Release, python: str | None = None) -> str:
        """Return the command that runs it on a release, with the other packages of that release's time."""
        options = ["--no-project", "--python", python or release.python]
        options += ["--exclude-newer", str(release.date + SHORTLY)]
        return shlex.join(["uv", "run", *options, "--with", ",".join(self._requirements(release)), self.file])

    def _requirements(self, release: Release) -> list[str]:
        requirements = [release.requirement]
        if framework := FRAMEWORKS.get(release.framework):
            requirements.append("numpy")
            if framework.binaries:
                requirements.append(f"{framework.binaries}=={release.version}")
        # Early releases of Keras 3 import `packaging`, and torch.compile imports `setuptools`, undeclared.
        if "keras" in release.extras and "keras" in self.text:
            requirements += ["keras", "packaging"]
        if "torch.compile(" in self.text:
            requirements.append("setuptools")
        pinned = (each for each in release.extras if "==" in each)
        return requirements + [each for each in pinned if each.partition("==")[0] in self.text]


def program_for(case: Case, releases: Sequence[Release], all_threads: bool = False) -> PastedProgram:
    """Return a program that prints the time of one call of the case, on any of these releases."""
    return _program(case.name, any(each.name.startswith("tensorflow-1.") for each in releases), all_threads)


def newest_release_for(case: Case) -> Release | None:
    """Return the newest release that has the packages that the case needs."""
    needs = [need for need in (*case.mode.needs, *case.operation.needs) if not isinstance(need, Program)]
    own = (each for each in catalogue().values() if each.framework == (case.mode.framework or "baseline"))
    able = (each for each in reversed(list(own)) if not any(need.unmet(each.pins()) for need in needs))
    return next(able, None)


@cache
def _program(name: str, on_tensorflow_1: bool, all_threads: bool) -> PastedProgram:
    case = cases()[name]
    package = f"perfcore.workloads.{case.workload}"
    module, _, attribute = case.mode.builder.partition(".")
    builder = TopLevelName(f"{package}.{module}", attribute)
    task = TopLevelName(f"{package}.task", case.mode.task or case.operation.task)
    file = f"{case.operation.name}.py"
    description = f"{case.title.replace('`', '')}."
    imports = set(_OWN_IMPORTS)
    if case.task_name.startswith("startup.import/"):
        roots = []
        imports |= {"import subprocess", "import sys"}
    elif case.operation.file:
        roots = [builder]
        report = header_of(PACKAGE / "workloads" / case.workload / case.operation.file)["Report"]
        description += f"\n\nIt was written after the report at {report}"
    else:
        roots = [builder, task]
    if not case.operation.file:
        file = f"{case.workload}_{case.operation.name}_{case.mode.name}.py"
    # TensorFlow 1 runs eagerly only once it is told to.
    starts = [_TENSORFLOW_1_START] if on_tensorflow_1 and roots else []
    code = joined([*roots, *starts], reads=["start"], reserved=_OWN_NAMES)
    if "__file__" in code.definitions:
        return PastedProgram(file, joined([builder], (), ()).definitions + "\n", whole=False)
    text = render(
        "program.txt",
        case=case,
        description=description,
        thread_variables=[] if all_threads else _thread_variables(),
        imports=_import_groups(imports | code.imports - {"import os"}),
        definitions=code.definitions,
        builder=code.names.get(builder),
        task=code.names.get(task),
        start=code.names.get(_TENSORFLOW_1_START),
    )
    return PastedProgram(file, f"{str(text).strip()}\n")


def _thread_variables() -> list[str]:
    return [name for name in process.limits(1, "cpu") if name.endswith("_THREADS") and "PERFCORE" not in name]


def _import_groups(imports: Iterable[str]) -> list[list[str]]:
    """Return the imports of the standard library, and then any others."""
    ordered = sorted(imports, key=lambda line: (line.startswith("from"), line))
    standard = [line for line in ordered if line.split()[1].partition(".")[0] in sys.stdlib_module_names]
    return list(filter(None, [standard, [line for line in ordered if line not in standard]]))
