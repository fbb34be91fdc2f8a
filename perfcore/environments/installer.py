"""Resolving and installing packages with uv, under the user's pip settings."""

import os
import re
import tomllib
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import date
from pathlib import Path
from subprocess import DEVNULL, PIPE
from typing import Any

from perfcore.environments import certificates
from perfcore.environments.pip_settings import PipSettings, read_pip_settings
from perfcore.environments.recipe import Recipe
from perfcore.environments.requirement_files import format_pins, parse_pins
from perfcore.support.errors import Outage, PerfcoreError, unless_outage
from perfcore.support.processes import Child
from perfcore.support.progress import detail, warn
from perfcore.support.suspension import SUSPENSIONS

# The lines of a requirements file.
Lines = Iterable[str]
ONLY_WHEELS = ("--only-binary", ":all:")


class Unreachable(Outage):
    """An index gave no answer at all."""


_CHECK_THE_NETWORK = "Check the network, and the index in `pip config list`."
# In what uv says: the kind of failure, and the remedy. A 403 for a package's page is none of them, since
# PyTorch's index and others that are kept in a bucket give it for a package that they lack.
_OUTAGES: dict[str, tuple[type[Outage], str]] = {
    "No space left|Disk quota": (
        Outage,
        "Free some space: `perfcore releases prune --keep 0` empties the store.",
    ),
    "Read-only file system": (Outage, "Set PERFCORE_HOME and TMPDIR to folders that you can write to."),
    "invalid peer certificate": (Unreachable, certificates.REMEDY),
    "error sending request": (Unreachable, _CHECK_THE_NETWORK),
    "error (decoding|reading) .*body|network timeout|server error|Too Many Requests|401 Unauthorized"
    r"|client error \(40[378]": (Outage, _CHECK_THE_NETWORK),
}
# Of the user's own uv variables only those about connections stay, since others could move a pin.
_KEPT_VARIABLE = re.compile(r"(?!UV_).*|UV_(.*_(USERNAME|PASSWORD)|HTTP_.*|SYSTEM_CERTS|NATIVE_TLS)")
_UNDATED = re.compile(r"warning: `?([^\s`]+)`? is missing an upload date")
_logins_checked: set[str] = set()
_PROGRESS = ("Downloading", " Downloaded", "Installed", "Resolved", "Using Python", "warning:")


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


class RunningInstallers:
    """The uv processes that other threads wait for, so that an interruption need not wait for them too."""

    def __init__(self) -> None:
        self._children: list[Child] = []
        self._ended = False

    def add(self, child: Child) -> None:
        self._children.append(child)
        if self._ended:
            child.kill()

    def end(self) -> None:
        """Ends those that are running, and any that start later."""
        self._ended = True
        for child in self._children:
            child.kill()


@dataclass(frozen=True)
class Installer:
    """uv for one interpreter. Its cache is in `scratch`, so that nothing grows outside the disk budget."""

    python: Path
    scratch: Path
    # By default pip's, with this `index` alone if there is one.
    own_settings: PipSettings | None = None
    index: str | None = None
    # A Python version to resolve for, in place of the interpreter's own.
    target: str | None = None
    running: RunningInstallers | None = None

    @property
    def settings(self) -> PipSettings:
        """They are read only if needed, since pip takes half a second to give them."""
        return (self.own_settings or read_pip_settings()).with_index(self.index)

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
        self._check_logins(requirements[0])
        kept, command = keep or {}, self._compile_command(requirements, constraints, exclude, asof)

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
        command, undated = self._compile_command(requirements, constraints, exclude, asof), list[str]()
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
        self._uv("install", "--no-deps", "--compile-bytecode", *options, "-r", self._file("exact.txt", lines))

    def install_beside(self, requirements: Sequence[str], constraints: Lines, exclude: Lines) -> None:
        """Installs requirements with their dependencies, keeping what is there already wherever it fits."""
        if requirements:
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

    def _check_logins(self, requirement: str) -> None:
        """Warns, once, of an index that refuses its password. Among several, uv passes over it in silence."""
        settings = self.settings
        indexes = [settings.index, *settings.extra_indexes] if settings.extra_indexes else []
        for index in indexes:
            if index and index.startswith("http") and not settings.no_index and index not in _logins_checked:
                _logins_checked.add(index)
                try:
                    replace(self, index=index).select([requirement], "--no-deps", *ONLY_WHEELS)
                except Outage as error:
                    if "401 Unauthorized" not in str(error):
                        raise
                    warn(
                        f"{index} refuses the login (401 Unauthorized), so a package of the same "
                        "name may come from another index. Check its password in `pip config list`."
                    )

    def _packages(self, *command: str | Path, undated: list[str] | None = None) -> list[dict[str, Any]]:
        """The packages that a compile command chooses, as a pylock.toml describes them."""
        output = self.scratch / "pylock.toml"
        output.unlink(missing_ok=True)
        self._uv(*command, "-o", output, undated=undated)
        return list(tomllib.loads(output.read_text(encoding="utf-8")).get("packages", []))

    def _compile_command(
        self, requirements: Lines, constraints: Lines = (), exclude: Lines = (), asof: date | None = None
    ) -> list[str | Path]:
        """The arguments with which uv resolves these requirements."""
        return [
            *("compile", "--no-header", self._file("requirements.in", requirements)),
            *("--constraints", self._file("constraints.txt", constraints)),
            *("--excludes", self._file("excludes.txt", exclude)),
            *(["--exclude-newer", f"{asof}T23:59:59Z"] if asof else []),
            *(["--python-version", self.target] if self.target else []),
        ]

    def _file(self, name: str, lines: Lines) -> Path:
        path = self.scratch / name
        path.write_text("\n".join(lines), encoding="utf-8")
        return path

    def _uv(self, *arguments: str | Path, undated: list[str] | None = None) -> None:
        """Runs `uv pip`, and raises what it says if it fails. Files without a date are added to `undated`."""
        from uv import find_uv_bin

        settings = self.settings
        command: list[str | Path] = [find_uv_bin(), "pip", *arguments, "--python", self.python]
        command += ["--no-config", "--color", "never", "--cache-dir", self.scratch / "cache"]
        command += ["--no-index"] if settings.no_index else []
        inherited = {name: value for name, value in os.environ.items() if _KEPT_VARIABLE.fullmatch(name)}
        # Nobody could answer a prompt.
        variables = inherited | settings.uv_variables() | {"GIT_TERMINAL_PROMPT": "0", "UV_NO_WRAP": "1"}
        lines, suspensions = [], SUSPENSIONS.count
        with Child(command, env=variables, stdout=DEVNULL, stderr=PIPE, text=True, errors="replace") as uv:
            if self.running:
                self.running.add(uv)
            for line in uv.stderr or ():
                if undated is not None and (file := _UNDATED.match(line)):
                    undated.append(file[1])
                    continue
                detail(f"  {line.strip()}")
                if not line.startswith(_PROGRESS):
                    lines.append(line)
        if not uv.returncode:
            return
        if SUSPENSIONS.count != suspensions:
            # uv's own timeouts count the pause, and a server may have hung up in it.
            self._uv(*arguments, undated=undated)
            return
        said = "".join(lines[-20:]).strip()
        if uv.returncode < 0:
            raise Outage(f"uv was ended by signal {-uv.returncode}. Run the command again.")
        for signs, (kind, remedy) in _OUTAGES.items():
            if re.search(signs, " ".join(said.split())):
                raise kind(f"{said}\n{remedy} Then run the command again.")
        # uv takes a version's files from one place. So a local wheel for one Python hides all others.
        if not (re.search(r"has no\s+(usable\s+)?wheels", said) and (main := self._main_first())):
            raise PerfcoreError(said)
        if ONLY_WHEELS[0] in arguments:
            # This only asks whether a Python suits, and naming the main index would cost a slow import.
            main = replace(main, own_settings=settings.main_index_only())
        main._uv(*arguments, undated=undated)

    def _main_first(self) -> "Installer | None":
        """This installer with the main index before the extra ones, if that makes a difference.

        The others stay, or a private package would come from the main index, where it may be a stranger's.
        """
        settings = self.settings
        if settings.main_first or settings.no_index or not settings.extra_indexes:
            return None
        return replace(self, own_settings=replace(settings, main_first=True), index=None)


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
