"""Reading a project's environment and build settings from its asv.conf.json."""

import re
import shlex
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from perfcore.environments.conda_files import CondaFile, read_conda_file
from perfcore.environments.requirement_files import RequirementSet, read_requirements
from perfcore.environments.versioned_paths import VersionedPath
from perfcore.support.errors import PerfcoreError
from perfcore.support.files import read_configuration, reason_for

Variables = tuple[tuple[str, str], ...]
_CONDA_TYPES = ("conda", "mamba", "rattler")


@dataclass(frozen=True)
class AsvSettings:
    """The environment and build settings read from an asv.conf.json `file`.

    asv's matrix may describe many environments, and only the first is used. `several` names the matrix
    entries that list more than one value. `build_commands` and `install_commands` are None where asv's
    defaults apply.
    """

    file: Path
    project: str
    subfolder: str
    pythons: tuple[str, ...]
    packages: RequirementSet
    conda: CondaFile | None
    build_variables: Variables
    variables: Variables
    several: tuple[str, ...]
    build_commands: tuple[str, ...] | None
    install_commands: tuple[str, ...] | None

    @property
    def has_environment(self) -> bool:
        return bool(self.conda or self.packages != RequirementSet())

    @property
    def has_own_build(self) -> bool:
        return bool(self.build_variables) or (self.build_commands, self.install_commands) != (None, None)

    def asv_variables(self) -> dict[str, str]:
        """Return the ASV_* environment variables that are the same for every commit."""
        return {"ASV": "true", "ASV_PROJECT": self.project, "ASV_CONF_DIR": str(self.file.parent)}


def read_asv_settings(file: Path) -> AsvSettings:
    configuration = read_configuration(file)
    try:
        return _settings(file, configuration)
    except (TypeError, AttributeError, ValueError) as error:
        raise PerfcoreError(f"{file} is not an asv configuration ({reason_for(error)}). Fix it.") from None


def _settings(file: Path, configuration: dict[str, Any]) -> AsvSettings:
    matrix = dict(configuration.get("matrix") or {})
    # The older format of the matrix lists its packages at the top level.
    parts = {kind: matrix.pop(kind, {}) for kind in ("req", "env", "env_nobuild")}
    parts["req"] = matrix | parts["req"]
    packages, for_build, for_runs = (_first_values(part) for part in parts.values())
    is_conda = configuration.get("environment_type") in _CONDA_TYPES
    for_pip = {name: each for name, each in packages.items() if name.startswith("pip+") or not is_conda}
    lines = "\n".join(
        _requirement_line(name.removeprefix("pip+"), version) for name, version in for_pip.items()
    )
    for_conda = {name: each for name, each in packages.items() if name not in for_pip}
    values = (each for part in parts.values() for each in part.items())
    return AsvSettings(
        file=file,
        project=str(configuration.get("project", "")),
        subfolder=str(configuration.get("repo_subdir") or ""),
        pythons=tuple(map(str, configuration.get("pythons") or ())),
        packages=read_requirements(lines, VersionedPath(file)),
        conda=_conda_file(file, configuration, for_conda) if is_conda else None,
        build_variables=tuple(for_build.items()),
        variables=tuple((for_build | for_runs).items()),
        several=tuple(name for name, each in values if isinstance(each, list) and len(each) > 1),
        build_commands=_commands(configuration.get("build_command")),
        install_commands=_commands(configuration.get("install_command")),
    )


def _first_values(part: Mapping[str, Any]) -> dict[str, str]:
    """Return the first value of each entry in one section of the `matrix` in an asv.conf.json.

    An entry whose value is null is left out. An empty list gives "", which for a package means any version.
    """
    first = {}
    for name, value in part.items():
        if isinstance(value, list):
            value = value[0] if value else ""
        if value is not None:
            first[name] = str(value)
    return first


def _requirement_line(name: str, version: str) -> str:
    return f"{name}=={version}" if re.match(r"\w", version) else f"{name}{version}"


def _conda_file(file: Path, configuration: dict[str, Any], packages: Mapping[str, str]) -> CondaFile | None:
    specs = tuple(
        f"{name}={each}" if re.match(r"\w", each) else name + each for name, each in packages.items()
    )
    # Anaconda's `defaults` channel has its own terms of use, so conda-forge is used instead.
    channels = [each for each in configuration.get("conda_channels") or () if each != "defaults"]
    if named := configuration.get("conda_environment_file"):
        base = read_conda_file(VersionedPath(file).parent / named)
    elif specs:
        base = CondaFile(VersionedPath(file), (), (), RequirementSet(), ())
    else:
        return None
    channels = list(dict.fromkeys([*channels, *base.channels])) or ["conda-forge"]
    return CondaFile(base.file, tuple(channels), base.specs + specs, base.pip, base.variables)


def _commands(given: str | list[str] | None) -> tuple[str, ...] | None:
    if given is None:
        return None
    commands = (given,) if isinstance(given, str) else tuple(given)
    for command in commands:
        # This raises ValueError if the command's quoting is wrong.
        shlex.split(command)
    return commands
