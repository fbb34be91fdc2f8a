"""Building a project by the commands of its asv.conf.json.

They run in a temporary environment that sees the packages of the matrix, which stay as they are in the store.
The project's own files are then taken out of it, like those of any other build.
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
from perfcore.support.files import why
from perfcore.support.masking import without_private
from perfcore.support.processes import output_of

_USUAL_BUILD = ("python -m pip wheel --no-deps -w {build_cache_dir} {build_dir}",)
_USUAL_INSTALL = ("in-dir={env_dir} python -m pip install --no-deps {wheel_file}",)
# asv puts these into every environment.
_TOOLS = ("pip", "wheel", "setuptools")
_LINES_QUOTED = 12


@dataclass(frozen=True)
class AsvBuild:
    """The build of one commit, or of the working tree on top of it."""

    settings: AsvSettings
    # It is left out of the text by which builds of one kind are known.
    commit: str = field(repr=False)

    def __call__(self, folder: Path, source: Path, installer: Installer) -> list[str]:
        """Put the project's files into `folder`. Return the names of what its install command has added."""
        with Store().use(self._matrix(installer)) as matrix:
            work = folder.parent.parent
            site = _layered_on(matrix.python, work / "env", str(installer.target))
            places = {"build_dir": source, "env_dir": work / "env", "build_cache_dir": work / "wheels"}
            places["build_cache_dir"].mkdir()
            variables = self._variables(places, matrix.python)
            own = self.settings
            for command in _USUAL_BUILD if own.build_commands is None else own.build_commands:
                _run(command, variables, source)
            before = set(_installed_in(site))
            if wheels := sorted(places["build_cache_dir"].glob("*.whl")):
                variables["ASV_WHEEL_FILE"] = str(wheels[0])
            for command in _USUAL_INSTALL if own.install_commands is None else own.install_commands:
                _run(command, variables, work / "env")
        installed = _installed_in(site)
        local = [
            name for name, each in installed.items() if '"file:' in (each.read_text("direct_url.json") or "")
        ]
        name = next((each for each in (canonicalize_name(own.project), *local) if each in installed), None)
        if not name:
            raise PerfcoreError(f"The commands in {own.file} have installed no package of the project.")
        _copy_files(installed[name], site, folder)
        return sorted(installed.keys() - before - {name})

    def _matrix(self, installer: Installer) -> Recipe:
        packages = self.settings.packages
        conda = self.settings.conda
        addresses = (f"{each.name} @ {each.url}" if each.name else each.url for each in packages.references)
        described = installer.described(addresses) if packages.references else []
        named = (
            f"{each['name']} @ {it.url}" for each, it in zip(described, packages.references, strict=False)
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


def _layered_on(python: Path, folder: Path, version: str) -> Path:
    """Make an environment that also imports from another's packages, and return its own folder for them."""
    make_empty(python, folder)
    site = f"lib/python{version}/site-packages"
    (folder / site / "matrix.pth").write_text(
        f"import site; site.addsitedir({str(python.parents[1] / site)!r})"
    )
    # The other environment's `pip` would install into that one.
    for name in ("pip", "pip3"):
        (folder / "bin" / name).write_text('#!/bin/sh\nexec python -m pip "$@"\n')
        (folder / "bin" / name).chmod(0o755)
    return folder / site


def _run(command: str, variables: dict[str, str], folder: Path) -> None:
    """Run one of asv's commands, which may start with variables, `in-dir=` and `return-code=`."""
    values = {name[4:].lower(): value for name, value in variables.items() if name.startswith("ASV_")}
    try:
        words = [word.format_map(values) for word in shlex.split(command)]
    except (KeyError, ValueError, IndexError) as error:
        raise PerfcoreError(f"`{command}` has no value for {error}.") from None
    first = {}
    while words and (assigned := re.fullmatch(r"([\w-]+)=(.*)", words[0])):
        first[assigned[1]] = assigned[2]
        del words[0]
    statuses = first.pop("return-code", "0").split(",")
    folder = folder / first.pop("in-dir", ".")
    # An editable install would lead to the copy of the source, which is deleted.
    words = [word for word in words if word not in ("-e", "--editable") or "install" not in words]
    try:
        done = output_of(words, cwd=folder, env=variables | first, stdin=DEVNULL, errors="replace")
    except (OSError, ValueError, IndexError) as error:
        raise PerfcoreError(f"{command!r} could not be started: {why(error)}.") from None
    if "any" not in statuses and str(done.returncode) not in statuses:
        lines = (done.stderr.strip() or done.stdout).splitlines()[-_LINES_QUOTED:]
        raise PerfcoreError("\n  ".join([f"`{command}` failed.", *map(without_private, lines)]))


def _installed_in(site: Path) -> dict[str, Distribution]:
    return {canonicalize_name(each.name): each for each in distributions(path=[str(site)])}


def _copy_files(package: Distribution, site: Path, folder: Path) -> None:
    """Copy them in the layout of `pip install --target`, which has the commands in `bin`."""
    for file in package.files or ():
        is_command = file.parts[0] == ".." and file.parent.name == "bin"
        if (is_command or file.parts[0] != "..") and (site / file).is_file():
            target = folder / "bin" / file.name if is_command else folder / file
            target.parent.mkdir(parents=True, exist_ok=True)
            shutil.copy2(site / file, target)
