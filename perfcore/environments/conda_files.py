"""Reading and solving environment.yml files.

Such a file is installed as a real conda environment, because a pip index may have a different build of a
package under the same name.
"""

import re
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

from perfcore.environments.conda_forge import new_client
from perfcore.environments.requirement_files import RequirementSet, read_requirements, require_few
from perfcore.environments.versioned_paths import VersionedPath
from perfcore.support.errors import Outage, PerfcoreError
from perfcore.support.files import home, reason_for
from perfcore.support.progress import warn

if TYPE_CHECKING:
    from rattler import RepoDataRecord

SUFFIXES = (".yml", ".yaml")
# The size limit is low because the YAML parser is pure Python and slow.
_LARGEST = 1_000_000
_CONDA_FORGE = "conda-forge"


@dataclass(frozen=True)
class CondaPackages:
    """The packages of a solved conda environment, each identified by its URL and hash."""

    files: tuple[str, ...]
    records: tuple["RepoDataRecord", ...] = field(compare=False, repr=False)

    @classmethod
    def of(cls, records: Sequence["RepoDataRecord"]) -> "CondaPackages":
        files = (f"{each.url}#{(each.sha256 or each.md5 or b'').hex()}" for each in records)
        return cls(tuple(sorted(files)), tuple(records))

    def versions(self) -> dict[str, str]:
        return {record.name.normalized: str(record.version) for record in self.records}

    def install(self, prefix: Path) -> None:
        import asyncio

        import rattler

        prefix.mkdir(parents=True)
        # The cache is inside the environment, so that files are hard-linked and a kill leaves no stray cache.
        with tempfile.TemporaryDirectory(dir=prefix) as cache:
            try:
                records = list(self.records)
                client = new_client()
                asyncio.run(rattler.install(records, prefix, Path(cache), show_progress=False, client=client))
            # rattler's exceptions share no base class.
            except Exception as error:
                raise Outage(
                    f"{str(error).strip()}\nCheck the network and the free space. Then run the command again."
                ) from error


@dataclass(frozen=True)
class CondaFile:
    """The contents of an environment.yml: its channels, packages, `pip:` section and variables.

    A conda lock file is represented the same way, with its solved packages in `locked`.
    """

    file: VersionedPath
    channels: tuple[str, ...]
    specs: tuple[str, ...]
    pip: RequirementSet
    variables: tuple[tuple[str, str], ...]
    locked: CondaPackages | None = field(default=None, repr=False)

    @property
    def python(self) -> str | None:
        """The minor Python version that the file asks for, or None if it names no single version."""
        found = (re.match(r"(?:.*::)?python\s*(?:==?)?\s*(\d\.\d+)(?!.*\|)", each) for each in self.specs)
        return next((each[1] for each in found if each), None)

    def solved(self, python: str) -> CondaPackages:
        """Solve the file's packages for this Python version, which overrides any version in the file."""
        import asyncio

        import rattler
        from rattler.exceptions import SolverError

        replaced = self.python not in (None, python)
        if self.locked and replaced:
            raise PerfcoreError(
                f"{self.file} is for Python {self.python}, and not {python}. Leave out python=."
            )
        if self.locked:
            return self.locked
        specs = list(self.specs)
        if replaced:
            specs = [each for each in specs if not re.match(r"(.*::)?python\b(?![-_.])", each)]
        try:
            solving = rattler.solve(
                self.channels,
                [*specs, f"python {python}.*"],
                gateway=rattler.Gateway(cache_dir=home() / "conda-channels", client=new_client()),
                virtual_packages=rattler.VirtualPackage.detect(),
                # This is conda's default: fall back to a later channel if an earlier one has no match.
                channel_priority=rattler.ChannelPriority.Flexible,
            )
            records = tuple(asyncio.run(solving))
        except SolverError as error:
            raise PerfcoreError(
                f"{self.file} cannot be installed on Python {python}:\n{str(error).strip()[:1500]}\n"
                "Check its names, versions and channels. One that was exported on another system names that "
                "system's builds: export it with --no-builds or --from-history."
            ) from None
        except Exception as error:
            raise Outage(
                f"The channels of {self.file} could not be read: {str(error).strip()}\n"
                "Check their names, and the network."
            ) from error
        return CondaPackages.of(records)


def read_conda_file(file: VersionedPath) -> CondaFile:
    import yaml
    from rattler import MatchSpec
    from rattler.exceptions import InvalidMatchSpecError

    try:
        # BaseLoader keeps every value as a string. Otherwise 3.10 would become 3.1.
        table = yaml.load(file.read_text(_LARGEST), yaml.BaseLoader)
        if not isinstance(table, dict) or not isinstance(table.get("dependencies"), list):
            raise ValueError("it has no list of dependencies")
        require_few(len(table["dependencies"]), file)
        sections = [each for each in table["dependencies"] if _is_pip_section(each)]
        specs = _strings([each for each in table["dependencies"] if not _is_pip_section(each)])
        named = []
        for spec in specs:
            # MatchSpec raises an error if the spec is invalid.
            MatchSpec(spec)
            if channel := re.match(r"(.+)::", spec):
                named.append(channel[1])
        channels = _channels([*_strings(table.get("channels")), *named], file)
        variables = table.get("variables") or {}
        assigned = tuple(zip(variables.keys(), _strings(list(variables.values())), strict=True))
        lines = [line for each in sections[:100] for line in _strings(each["pip"])]
    except (yaml.YAMLError, InvalidMatchSpecError, ValueError, AttributeError, RecursionError) as error:
        said = " ".join(reason_for(error).split())
        raise PerfcoreError(f"{file} cannot be read as a conda environment: {said}. Correct it.") from None
    specs = [each.removeprefix("defaults::") for each in specs]
    return CondaFile(file, channels, tuple(specs), read_requirements("\n".join(lines), file), assigned)


def _is_pip_section(dependency: object) -> bool:
    return isinstance(dependency, dict) and set(dependency) == {"pip"}


def _strings(values: Any) -> list[str]:
    if values and not (isinstance(values, list) and all(isinstance(each, str) for each in values)):
        raise ValueError("a package, channel or variable is not one line of text")
    return list(values or ())


def _channels(named: list[str], file: VersionedPath) -> tuple[str, ...]:
    """Return the channels to use, with conda-forge in place of `defaults` and local paths as URLs.

    Anaconda's `defaults` has its own terms of use, so it is used only if the file gives its URL.
    """
    others = [each for each in named if each not in ("defaults", "nodefaults")]
    if ("defaults" in named or not others) and _CONDA_FORGE not in others:
        warn(f"{_CONDA_FORGE} stands in for the channel `defaults` of {file.name}, so the builds differ")
        others.append(_CONDA_FORGE)
    local = ((file.parent / each).path.as_uri() if each.startswith(("/", ".")) else each for each in others)
    return tuple(dict.fromkeys(local))
