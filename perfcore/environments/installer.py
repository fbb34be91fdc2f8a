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
from perfcore.support.errors import Outage, PerfcoreError, unless_outage

# The lines of a requirements file.
Lines = Iterable[str]
ONLY_WHEELS = ("--only-binary", ":all:")

# Of the user's own uv variables only those about connections stay, since others could move a pin.
_KEPT_VARIABLE = re.compile(
    r"(?!UV_).*|UV_(.*_(USERNAME|PASSWORD)|HTTP_.*|SYSTEM_CERTS|NATIVE_TLS|KEYRING_PROVIDER|CREDENTIALS_DIR)"
)
_logins_checked: set[str] = set()


@dataclass(frozen=True)
class Chosen:
    """A version that uv chose from an index. `uploaded` is None where its files have no date."""

    version: str
    uploaded: date | None
    compiled: bool


@dataclass(frozen=True)
class Selection:
    """The packages that uv chose, or else its `error`; and the files that it left out for having no date."""

    packages: dict[str, Chosen]
    error: PerfcoreError | None
    undated_files: list[str]


@dataclass(frozen=True)
class InstallPlan:
    """What an install will hold, and the bytes that it will download, as far as the index says."""

    pins: dict[str, str]
    download: int
    options: tuple[str, ...]


@dataclass(frozen=True)
class Installer:
    """uv for one interpreter. Its cache is in `scratch`, so that nothing grows outside the disk budget."""

    python: Path
    scratch: Path
    # By default they are pip's, with the `places` added, or with this `index` alone if there is one.
    own_settings: PipSettings | None = None
    index: str | None = None
    places: Places = field(default_factory=Places)
    # A Python version to resolve for, in place of the interpreter's own.
    target: str | None = None
    running: RunningInstallers | None = None

    @cached_property
    def settings(self) -> PipSettings:
        """They are read only if needed, since pip takes half a second to give them."""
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
        """Pins as of a date. Those in `keep` move only where a requirement forces them to."""
        if not (requirements := list(requirements)):
            return {}
        kept = keep or {}
        command = self._compile_command(requirements, constraints, exclude, asof)

        def locked_by(installer: Installer) -> dict[str, str]:
            output = self._file("pins.txt", [format_pins(kept)])
            installer._uv(*command, "--quiet", "--no-annotate", "-o", output)
            return parse_pins(output.read_text(encoding="utf-8"))

        def moved(pins: dict[str, str]) -> int:
            return sum(pins.get(name, pin).split("+")[0] != pin.split("+")[0] for name, pin in kept.items())

        found = locked_by(self)
        # Where a local wheel for another Python hides a pin's own, uv silently takes the newest version.
        if moved(found) and (main := self._main_first()):
            with unless_outage():
                return min(found, locked_by(main), key=moved)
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
        """What these requirements choose from the indexes. Only an outage is raised."""
        command = self._compile_command(requirements, constraints, exclude, asof)
        undated = list[str]()
        packages = []
        with unless_outage() as errors:
            packages = self._packages(*command, *options, undated=undated)
        from_indexes = (each for each in packages if each.keys() & {"wheels", "sdist"})
        chosen = {each["name"]: _chosen(each) for each in from_indexes}
        return Selection(chosen, errors[0] if errors else None, undated)

    def published(self, requirements: Sequence[str], asof: date | None, wheels: bool) -> list[date]:
        """When the versions that these requirements choose came out, as far as their files say."""
        if not requirements:
            return []
        found = self.select(requirements, "--no-deps", *(ONLY_WHEELS if wheels else ()), asof=asof)
        if found.error:
            raise found.error
        return [each.uploaded for each in found.packages.values() if each.uploaded]

    def install(self, plan: InstallPlan) -> None:
        # With two signs, 2.13.0 would also match another build, such as 2.13.0+cpu.
        pins = self._file("install.txt", [f"{name}==={version}" for name, version in plan.pins.items()])
        # Without bytecode, the first case to import a module would be charged for compiling it.
        self._uv("install", "--no-deps", "--compile-bytecode", *plan.options, "-r", pins)

    def install_lines(self, lines: Lines, *options: str) -> None:
        """Installs just what the lines name, and checks any hashes that they give."""
        lines = list(lines)
        self._require_logins([each for each in lines if "--hash" not in each])
        self._uv("install", "--no-deps", "--compile-bytecode", *options, "-r", self._file("exact.txt", lines))

    def install_beside(self, requirements: Sequence[str], constraints: Lines, exclude: Lines) -> None:
        """Installs requirements with their dependencies, keeping what is there already wherever it fits."""
        if requirements:
            self._require_logins(requirements)
            limits = [
                "-c",
                self._file("limits.txt", constraints),
                "--excludes",
                self._file("out.txt", exclude),
            ]
            self._uv(
                "install", "--compile-bytecode", *map(str, limits), "-r", self._file("in.txt", requirements)
            )

    def described(self, requirements: Lines) -> list[dict[str, Any]]:
        """What these requirements name, without its dependencies, as a pylock.toml describes it."""
        return self._packages(*self._compile_command(requirements), "--no-deps")

    def build_into(self, folder: Path, source: Path) -> None:
        """Builds a project in isolation, and installs its own files without its dependencies."""
        self._uv("install", "--no-deps", "--compile-bytecode", "--target", folder, source)

    def _require_logins(self, requirements: Sequence[str]) -> None:
        """Raise an Outage if one of several indexes refuses its login.

        uv would pass over it in silence, and take a stranger's package of the same name from another.
        """
        settings = self.settings
        named = (each.name for each in map(requirement_in, requirements) if each and not each.url)
        if settings.no_index or not settings.extra_indexes or not (name := next(named, None)):
            return
        for index in filter(None, [settings.index, *settings.extra_indexes]):
            if index.startswith("http") and index not in _logins_checked:
                self.with_settings(settings.with_index(index)).select([name], "--no-deps", *ONLY_WHEELS)
                _logins_checked.add(index)

    def _packages(self, *command: str | Path, undated: list[str] | None = None) -> list[dict[str, Any]]:
        """The packages that a compile command chooses, as a pylock.toml describes them."""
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
        return [
            *("compile", "--no-header"),
            *self._input_files(requirements),
            *("--constraints", self._file("constraints.txt", constraints)),
            *("--excludes", self._file("excludes.txt", exclude)),
            *(["--exclude-newer", f"{asof}T23:59:59Z"] if asof else []),
            *(["--python-version", self.target] if self.target else []),
        ]

    def _file(self, name: str, lines: Lines) -> Path:
        path = self.scratch / name
        path.write_text("\n".join(lines), encoding="utf-8")
        return path

    def _input_files(self, requirements: Sequence[str]) -> list[Path]:
        """Write the requirements for uv. Only a project's file can tie a package to an index."""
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
        """Run `uv pip`, and raise what it says if it fails. Files without a date are added to `undated`."""
        settings = self.settings
        command: list[str | Path] = ["pip", *arguments, "--python", self.python]
        command += ["--no-config", "--cache-dir", self.scratch / "cache"]
        command += ["--no-index"] if settings.no_index else []
        inherited = {name: value for name, value in os.environ.items() if _KEPT_VARIABLE.fullmatch(name)}
        try:
            run_uv(command, inherited | settings.uv_variables(), self.running, undated)
        except Outage:
            raise
        except PerfcoreError as error:
            # uv takes a version's files from one place. So a local wheel for one Python hides all others.
            if not (re.search(r"has no\s+(usable\s+)?wheels", str(error)) and (main := self._main_first())):
                raise
            if ONLY_WHEELS[0] in arguments:
                # This only asks whether a Python suits, and naming the main index would cost a slow import.
                main = main.with_settings(settings.main_index_only())
            main._uv(*arguments, undated=undated)

    def _main_first(self) -> "Installer | None":
        """This installer with the main index before the extra ones, if that makes a difference.

        The others stay, or a private package would come from the main index, where it may be a stranger's.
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
    """A package's bytes to download. uv lists only files that fit, and gives a local one no address."""
    files = package.get("wheels") or [package.get("sdist", {})]
    if any(not file.get("url", "").startswith("http") for file in files):
        return 0
    return int(max(file.get("size", 0) for file in files))
