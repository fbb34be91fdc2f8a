"""Standalone programs that a visitor can copy from the site to time a case.

Each program is one file, generated from the workload's source code. It needs the framework but not perfcore.
"""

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

# The names and imports that the template program.txt uses itself. It imports `os` before anything else.
_TEMPLATE_NAMES = ("os", "gc", "statistics", "timeit", "THREADS", "print_time")
_TEMPLATE_IMPORTS = {"import gc", "import statistics", "import timeit"}
_TENSORFLOW_1_START = TopLevelName("perfcore.workloads.tf_versions", "start")


@dataclass(frozen=True)
class PastedProgram:
    """The file name and source code of a program that a site visitor can copy to time a case.

    `whole` is false if the case needs other files. `text` is then an excerpt that cannot be run.
    """

    file: str
    text: str
    whole: bool = True

    def command(self, release: Release, python: str | None = None) -> str:
        """Return the `uv run` command that runs the program on a framework release.

        The command limits dependencies to the versions that existed shortly after that release came out.
        """
        options = ["--no-project", "--python", python or release.python]
        options += ["--exclude-newer", str(release.date + SHORTLY)]
        return shlex.join(["uv", "run", *options, "--with", ",".join(self._requirements(release)), self.file])

    def _requirements(self, release: Release) -> list[str]:
        requirements = [release.requirement]
        if framework := FRAMEWORKS.get(release.framework):
            requirements.append("numpy")
            if framework.binaries:
                requirements.append(f"{framework.binaries}=={release.version}")
        # Two dependencies are undeclared: early Keras 3 needs `packaging`, and torch.compile `setuptools`.
        if "keras" in release.extras and "keras" in self.text:
            requirements += ["keras", "packaging"]
        if "torch.compile(" in self.text:
            requirements.append("setuptools")
        pinned = (each for each in release.extras if "==" in each)
        return requirements + [each for each in pinned if each.partition("==")[0] in self.text]


def program_for(case: Case, releases: Sequence[Release], all_threads: bool = False) -> PastedProgram:
    """Return a program that prints the time of one call of the case, and runs on each of the releases."""
    on_tensorflow_1 = any(each.name.startswith("tensorflow-1.") for each in releases)
    return _program(case.name, on_tensorflow_1, all_threads)


def newest_release_for(case: Case) -> Release | None:
    """Return the newest framework release whose locked packages include all that the case needs."""
    needs = [need for need in (*case.mode.needs, *case.operation.needs) if not isinstance(need, Program)]
    framework = case.mode.framework or "baseline"
    releases = [each for each in catalogue().values() if each.framework == framework]
    for release in reversed(releases):
        if not any(need.unmet(release.pins()) for need in needs):
            return release
    return None


@cache
def _program(name: str, on_tensorflow_1: bool, all_threads: bool) -> PastedProgram:
    case = cases()[name]
    package = f"perfcore.workloads.{case.workload}"
    module, _, attribute = case.mode.builder.partition(".")
    builder = TopLevelName(f"{package}.{module}", attribute)
    task = TopLevelName(f"{package}.task", case.mode.task or case.operation.task)
    file = f"{case.operation.name}.py"
    description = f"{case.title.replace('`', '')}."
    imports = set(_TEMPLATE_IMPORTS)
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
    # On TensorFlow 1, eager execution has to be enabled explicitly.
    starts = [_TENSORFLOW_1_START] if on_tensorflow_1 and roots else []
    code = joined([*roots, *starts], reads=["start"], reserved=_TEMPLATE_NAMES)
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
    """Return the names of the environment variables that limit the libraries' thread counts."""
    return [name for name in process.limits(1, "cpu") if name.endswith("_THREADS") and "PERFCORE" not in name]


def _import_groups(imports: Iterable[str]) -> list[list[str]]:
    """Return the import lines in up to two groups: the standard library, then third-party packages."""
    ordered = sorted(imports, key=lambda line: (line.startswith("from"), line))
    standard = [line for line in ordered if line.split()[1].partition(".")[0] in sys.stdlib_module_names]
    third_party = [line for line in ordered if line not in standard]
    return [group for group in (standard, third_party) if group]
