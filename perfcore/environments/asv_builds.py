"""Building a project with the commands in its asv.conf.json.

The commands run in a temporary environment. It can import the packages that the file's `matrix` lists, but
leaves their installation unchanged. The project's installed files are then copied out of the temporary
environment, in the same layout as any other build.
"""

import os
import re
import shlex
import shutil
from collections.abc import Mapping
from dataclasses import dataclass, field
from importlib.metadata import Distribution, distributions
from pathlib import Path
from subprocess import DEVNULL

from packaging.utils import canonicalize_name

from perfcore.environments.asv_settings import AsvSettings
from perfcore.environments.building import make_empty
from perfcore.environments.installer import Installer
from perfcore.environments.recipe import Recipe
from perfcore.environments.store import Store
from perfcore.support.errors import PerfcoreError
from perfcore.support.files import reason_for
from perfcore.support.masking import without_private
from perfcore.support.processes import output_of

_DEFAULT_BUILD = ("python -m pip wheel --no-deps -w {build_cache_dir} {build_dir}",)
_DEFAULT_INSTALL = ("in-dir={env_dir} python -m pip install --no-deps {wheel_file}",)
# asv puts these into every environment.
_TOOLS = ("pip", "wheel", "setuptools")
_LINES_QUOTED = 12


@dataclass(frozen=True)
class AsvBuild:
    """A builder that runs asv's build and install commands on a commit or on the working tree."""

    settings: AsvSettings
    # The repr identifies the kind of build in cache keys, so it must be the same for every commit.
    commit: str = field(repr=False)

    def __call__(self, folder: Path, source: Path, installer: Installer) -> list[str]:
        """Build the project into `folder`. Return the other packages that the install command added."""
        with Store().use(self._matrix(installer)) as matrix:
            work = folder.parent.parent
            site = _make_layered_environment(matrix.python, work / "env", str(installer.target))
            places = {"build_dir": source, "env_dir": work / "env", "build_cache_dir": work / "wheels"}
            places["build_cache_dir"].mkdir()
            variables = self._variables(places, matrix.python)
            build = self.settings.build_commands
            install = self.settings.install_commands
            for command in _DEFAULT_BUILD if build is None else build:
                _run(command, variables, source)
            before = set(_installed_in(site))
            if wheels := sorted(places["build_cache_dir"].glob("*.whl")):
                variables["ASV_WHEEL_FILE"] = str(wheels[0])
            for command in _DEFAULT_INSTALL if install is None else install:
                _run(command, variables, work / "env")
        installed = _installed_in(site)
        local = [
            name for name, each in installed.items() if '"file:' in (each.read_text("direct_url.json") or "")
        ]
        candidates = [canonicalize_name(self.settings.project), *local]
        name = next((each for each in candidates if each in installed), None)
        if not name:
            raise PerfcoreError(
                f"The commands in {self.settings.file} did not install the project. "
                "Check its `project` and `install_command`."
            )
        _copy_files(installed[name], site, folder)
        return sorted(installed.keys() - before - {name})

    def _matrix(self, installer: Installer) -> Recipe:
        packages = self.settings.packages
        conda = self.settings.conda
        addresses = (f"{each.name} @ {each.url}" if each.name else each.url for each in packages.references)
        described = installer.described(addresses) if packages.references else []
        named = (
            f"{package['name']} @ {reference.url}"
            for package, reference in zip(described, packages.references, strict=False)
        )
        return Recipe(
            f"the matrix of {self.settings.file.name}",
            str(installer.target),
            (*packages.requirements, *named, *_TOOLS),
            index=installer.index,
            custom=True,
            conda=conda.solved(str(installer.target)) if conda else None,
        )

    def _variables(self, places: Mapping[str, Path], matrix: Path) -> dict[str, str]:
        own = {f"ASV_{name.upper()}": str(path) for name, path in places.items()}
        own |= {"ASV_COMMIT": self.commit, "ASV_ENV_NAME": "perfcore", "ASV_ENV_TYPE": "virtualenv"}
        path = os.pathsep.join([str(places["env_dir"] / "bin"), str(matrix.parent), *os.get_exec_path()])
        own |= {"PATH": path, "PIP_USER": "false", "VIRTUAL_ENV": str(places["env_dir"])}
        inherited = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
        return inherited | self.settings.asv_variables() | dict(self.settings.build_variables) | own


def _make_layered_environment(python: Path, folder: Path, version: str) -> Path:
    """Create an environment in `folder` that can also import the packages of the environment of `python`.

    Return the new environment's site-packages folder.
    """
    make_empty(python, folder)
    site = f"lib/python{version}/site-packages"
    (folder / site / "matrix.pth").write_text(
        f"import site; site.addsitedir({str(python.parents[1] / site)!r})"
    )
    # Shadow the base environment's `pip`, which would install into the base environment.
    for name in ("pip", "pip3"):
        (folder / "bin" / name).write_text('#!/bin/sh\nexec python -m pip "$@"\n')
        (folder / "bin" / name).chmod(0o755)
    return folder / site


def _run(command: str, variables: dict[str, str], folder: Path) -> None:
    """Run one asv command, which may start with variable assignments, `in-dir=` and `return-code=`."""
    values = {name[4:].lower(): value for name, value in variables.items() if name.startswith("ASV_")}
    try:
        words = [word.format_map(values) for word in shlex.split(command)]
    except (KeyError, ValueError, IndexError) as error:
        raise PerfcoreError(f"`{command}` has a placeholder that cannot be filled in: {error}.") from None
    assignments = {}
    while words and (assigned := re.fullmatch(r"([\w-]+)=(.*)", words[0])):
        assignments[assigned[1]] = assigned[2]
        del words[0]
    statuses = assignments.pop("return-code", "0").split(",")
    folder = folder / assignments.pop("in-dir", ".")
    if "install" in words:
        # An editable install would point to the copy of the source, which is deleted afterwards.
        words = [word for word in words if word not in ("-e", "--editable")]
    try:
        done = output_of(words, cwd=folder, env=variables | assignments, stdin=DEVNULL, errors="replace")
    except (OSError, ValueError, IndexError) as error:
        raise PerfcoreError(f"{command!r} could not be started: {reason_for(error)}.") from None
    if "any" not in statuses and str(done.returncode) not in statuses:
        lines = (done.stderr.strip() or done.stdout).splitlines()[-_LINES_QUOTED:]
        raise PerfcoreError("\n  ".join([f"`{command}` failed.", *map(without_private, lines)]))


def _installed_in(site: Path) -> dict[str, Distribution]:
    return {canonicalize_name(each.name): each for each in distributions(path=[str(site)])}


def _copy_files(package: Distribution, site: Path, folder: Path) -> None:
    """Copy a package's files in the layout of `pip install --target`, with its scripts in `bin`."""
    for file in package.files or ():
        is_command = file.parts[0] == ".." and file.parent.name == "bin"
        if (is_command or file.parts[0] != "..") and (site / file).is_file():
            target = folder / "bin" / file.name if is_command else folder / file
            target.parent.mkdir(parents=True, exist_ok=True)
            shutil.copy2(site / file, target)
