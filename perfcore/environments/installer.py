"""Resolving and installing packages with uv, under the user's pip settings."""

import json
import os
import re
import tomllib
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import date
from functools import cached_property
from pathlib import Path
from typing import Any

from perfcore.environments.pip_settings import PipSettings, read_pip_settings
from perfcore.environments.places import Places
from perfcore.environments.recipe import Recipe
from perfcore.environments.requirement_files import format_pins, name_of, parse_pins, requirement_in
from perfcore.environments.uv_process import RunningInstallers, run_uv
from perfcore.support.errors import Outage, PerfcoreError, suppress_unless_outage

# The lines of a requirements file.
Lines = Iterable[str]
ONLY_WHEELS = ("--only-binary", ":all:")

# Of the user's UV_* variables, keep only the connection settings. The others could change a pin.
_KEPT_VARIABLE = re.compile(
    r"(?!UV_).*|UV_(.*_(USERNAME|PASSWORD)|HTTP_.*|SYSTEM_CERTS|NATIVE_TLS|KEYRING_PROVIDER|CREDENTIALS_DIR)"
)
_checked_indexes: set[str] = set()


@dataclass(frozen=True)
class Chosen:
    """A version that uv chose from an index. `uploaded` is None if its files have no upload date."""

    version: str
    uploaded: date | None
    compiled: bool


@dataclass(frozen=True)
class Selection:
    """The result of resolving requirements: either the chosen packages or an `error`.

    `undated_files` names the files that uv skipped because the index gives no upload date for them.
    """

    packages: dict[str, Chosen]
    error: PerfcoreError | None
    undated_files: list[str]


@dataclass(frozen=True)
class InstallPlan:
    """The versions to install, their download size in bytes as far as known, and extra options for uv."""

    pins: dict[str, str]
    download: int
    options: tuple[str, ...]


@dataclass(frozen=True)
class Installer:
    """A wrapper that runs uv for one interpreter.

    uv's cache is kept in the temporary folder `scratch`, because a permanent cache would grow outside
    perfcore's disk budget.
    """

    python: Path
    scratch: Path
    # These replace pip's settings if given. The `places` are added to them, and `index` replaces their
    # indexes.
    own_settings: PipSettings | None = None
    index: str | None = None
    places: Places = field(default_factory=Places)
    # A Python version to resolve for, in place of the interpreter's own.
    target: str | None = None
    running: RunningInstallers | None = None

    @cached_property
    def settings(self) -> PipSettings:
        """The effective index settings. They are read lazily, because asking pip takes half a second."""
        return self.places.added_to(self.own_settings or read_pip_settings(), self.index)

    def with_settings(self, settings: PipSettings) -> "Installer":
        return replace(self, own_settings=settings, index=None, places=Places())

    def lock(
        self,
        requirements: Lines,
        *,
        asof: date | None = None,
        keep: Mapping[str, str] | None = None,
        constraints: Lines = (),
        exclude: Lines = (),
    ) -> dict[str, str]:
        """Resolve the requirements to an exact version of each package, optionally as of a date.

        The versions in `keep` change only where a requirement forces them to.
        """
        requirements = list(requirements)
        if not requirements:
            return {}
        kept = keep or {}
        command = self._compile_command(requirements, constraints, exclude, asof)

        def locked_by(installer: Installer) -> dict[str, str]:
            output = self._file("pins.txt", [format_pins(kept)])
            installer._uv(*command, "--quiet", "--no-annotate", "-o", output)
            return parse_pins(output.read_text(encoding="utf-8"))

        def count_moved(pins: dict[str, str]) -> int:
            return sum(pins.get(name, pin).split("+")[0] != pin.split("+")[0] for name, pin in kept.items())

        found = locked_by(self)
        # If a local wheel for another Python shadows a kept version, uv silently takes the newest instead.
        if count_moved(found) and (main := self._main_first()):
            with suppress_unless_outage():
                return min(found, locked_by(main), key=count_moved)
        return found

    def plan(self, recipe: Recipe, *options: str) -> InstallPlan:
        command = self._compile_command(recipe.requirements, recipe.constraints, recipe.exclude)
        packages = self._packages(*command, "--quiet", *options)
        pins = {package["name"]: package["version"] for package in packages}
        return InstallPlan(pins, sum(map(_download_size, packages)), options)

    def select(
        self,
        requirements: Lines,
        *options: str,
        asof: date | None = None,
        constraints: Lines = (),
        exclude: Lines = (),
    ) -> Selection:
        """Resolve the requirements, and return the packages that come from an index.

        A failure to resolve is returned in the result's `error`. Only an Outage is raised.
        """
        command = self._compile_command(requirements, constraints, exclude, asof)
        undated = list[str]()
        packages = []
        with suppress_unless_outage() as errors:
            packages = self._packages(*command, *options, undated=undated)
        from_indexes = (each for each in packages if each.keys() & {"wheels", "sdist"})
        chosen = {each["name"]: _chosen(each) for each in from_indexes}
        return Selection(chosen, errors[0] if errors else None, undated)

    def published(self, requirements: Sequence[str], asof: date | None, wheels: bool) -> list[date]:
        """Return the upload dates of the versions that the requirements resolve to, where dates are known."""
        if not requirements:
            return []
        options = ONLY_WHEELS if wheels else ()
        found = self.select(requirements, "--no-deps", *options, asof=asof)
        if found.error:
            raise found.error
        return [each.uploaded for each in found.packages.values() if each.uploaded]

    def install(self, plan: InstallPlan) -> None:
        # With `==`, 2.13.0 would also match a local build such as 2.13.0+cpu.
        pins = self._file("install.txt", [f"{name}==={version}" for name, version in plan.pins.items()])
        # Without bytecode, the first case to import a module would be charged for compiling it.
        self._uv("install", "--no-deps", "--compile-bytecode", *plan.options, "-r", pins)

    def install_lines(self, lines: Lines, *options: str) -> None:
        """Install these requirement lines without their dependencies, and check any hashes that they give."""
        lines = list(lines)
        self._require_logins([each for each in lines if "--hash" not in each])
        self._uv("install", "--no-deps", "--compile-bytecode", *options, "-r", self._file("exact.txt", lines))

    def install_beside(self, requirements: Sequence[str], constraints: Lines, exclude: Lines) -> None:
        """Install requirements with their dependencies, keeping installed packages that already fit."""
        if not requirements:
            return
        self._require_logins(requirements)
        self._uv(
            "install",
            "--compile-bytecode",
            *("-c", self._file("limits.txt", constraints)),
            *("--excludes", self._file("out.txt", exclude)),
            *("-r", self._file("in.txt", requirements)),
        )

    def described(self, requirements: Lines) -> list[dict[str, Any]]:
        """Resolve the requirements without their dependencies, and return their pylock.toml entries."""
        return self._packages(*self._compile_command(requirements), "--no-deps")

    def build_into(self, folder: Path, source: Path) -> None:
        """Build the project at `source` in isolation, and install it into `folder` without dependencies."""
        self._uv("install", "--no-deps", "--compile-bytecode", "--target", folder, source)

    def _require_logins(self, requirements: Sequence[str]) -> None:
        """Raise an Outage if one of several configured indexes rejects its login.

        uv would silently skip that index, and might install someone else's package of the same name from
        another.
        """
        settings = self.settings
        if settings.no_index or not settings.extra_indexes:
            return
        names = (each.name for each in map(requirement_in, requirements) if each and not each.url)
        name = next(names, None)
        if not name:
            return
        for index in filter(None, [settings.index, *settings.extra_indexes]):
            if index.startswith("http") and index not in _checked_indexes:
                self.with_settings(settings.with_index(index)).select([name], "--no-deps", *ONLY_WHEELS)
                _checked_indexes.add(index)

    def _packages(self, *command: str | Path, undated: list[str] | None = None) -> list[dict[str, Any]]:
        """Run a `uv pip compile` command, and return the pylock.toml entries of the packages it chose."""
        output = self.scratch / "pylock.toml"
        output.unlink(missing_ok=True)
        self._uv(*command, "-o", output, undated=undated)
        return list(tomllib.loads(output.read_text(encoding="utf-8")).get("packages", []))

    def _compile_command(
        self, requirements: Lines, constraints: Lines = (), exclude: Lines = (), asof: date | None = None
    ) -> list[str | Path]:
        """Return the arguments with which uv resolves these requirements."""
        requirements = list(requirements)
        self._require_logins(requirements)
        command: list[str | Path] = ["compile", "--no-header", *self._input_files(requirements)]
        command += ["--constraints", self._file("constraints.txt", constraints)]
        command += ["--excludes", self._file("excludes.txt", exclude)]
        if asof:
            command += ["--exclude-newer", f"{asof}T23:59:59Z"]
        if self.target:
            command += ["--python-version", self.target]
        return command

    def _file(self, name: str, lines: Lines) -> Path:
        path = self.scratch / name
        path.write_text("\n".join(lines), encoding="utf-8")
        return path

    def _input_files(self, requirements: Sequence[str]) -> list[Path]:
        """Write the requirements to input files for uv, and return their paths.

        A package that must come from one particular index is written to a pyproject.toml, because uv's other
        input formats cannot name an index per package.
        """
        parsed = zip(requirements, map(requirement_in, requirements), strict=True)
        named = {text: name_of(text) for text, each in parsed if each and not each.url}
        tied = {name: index for name in named.values() if (index := self.settings.own_index_of(name))}
        plain = self._file("requirements.in", [each for each in requirements if named.get(each) not in tied])
        if not tied:
            return [plain]
        indexes = list(dict.fromkeys(tied.values()))
        needs = json.dumps([text for text, name in named.items() if name in tied])
        lines = ["[project]", 'name = "perfcore-side"', 'version = "0"', f"dependencies = {needs}"]
        lines.append("[tool.uv.sources]")
        lines += [f'{name} = {{ index = "own-{indexes.index(index)}" }}' for name, index in tied.items()]
        for number, index in enumerate(indexes):
            lines += ["[[tool.uv.index]]", f'name = "own-{number}"', f"url = {json.dumps(index)}"]
            lines.append("explicit = true")
        return [plain, self._file("pyproject.toml", lines)]

    def _uv(self, *arguments: str | Path, undated: list[str] | None = None) -> None:
        """Run `uv pip`. If it fails, raise PerfcoreError with uv's message.

        The names of files that uv skipped for lacking an upload date are appended to `undated`.
        """
        settings = self.settings
        command: list[str | Path] = ["pip", *arguments, "--python", self.python]
        command += ["--no-config", "--cache-dir", self.scratch / "cache"]
        if settings.no_index:
            command.append("--no-index")
        inherited = {name: value for name, value in os.environ.items() if _KEPT_VARIABLE.fullmatch(name)}
        try:
            run_uv(command, inherited | settings.uv_variables(), self.running, undated)
        except Outage:
            raise
        except PerfcoreError as error:
            # uv takes all of a version's files from one source, so a local wheel for one Python shadows the
            # wheels for all others. Retry with the main index first.
            main = self._main_first()
            if not (main and re.search(r"has no\s+(usable\s+)?wheels", str(error))):
                raise
            if ONLY_WHEELS[0] in arguments:
                # This run only tests whether a Python fits, and naming the main index costs a slow import.
                main = main.with_settings(settings.main_index_only())
            main._uv(*arguments, undated=undated)

    def _main_first(self) -> "Installer | None":
        """Return a copy of this installer that tries the main index before the extra indexes.

        Return None if the order would not change. The extra indexes are kept, because otherwise a
        private package's name could resolve to someone else's package on the main index.
        """
        settings = self.settings
        if settings.main_first or settings.no_index or not settings.extra_indexes:
            return None
        return self.with_settings(replace(settings, main_first=True))


def _chosen(package: dict[str, Any]) -> Chosen:
    wheels = package.get("wheels", [])
    times = [file["upload-time"] for file in wheels or [package["sdist"]] if "upload-time" in file]
    addresses = (file.get("name") or file.get("url") or file["path"] for file in wheels)
    compiled = any("-none-" not in address.rpartition("/")[2] for address in addresses)
    return Chosen(package["version"], min(times).date() if times else None, compiled)


def _download_size(package: dict[str, Any]) -> int:
    """Return the bytes to download for a package, or 0 if it has a local file.

    uv lists only the files that fit this machine, and gives a local file no HTTP URL.
    """
    files = package.get("wheels") or [package.get("sdist", {})]
    if any(not file.get("url", "").startswith("http") for file in files):
        return 0
    return int(max(file.get("size", 0) for file in files))
