"""The classes that describe a side: the environment, settings and code that a measurement runs under."""

import hashlib
import os
import shlex
from dataclasses import dataclass, field, replace
from datetime import date
from pathlib import Path
from typing import Any, Literal, Self

from perfcore.environments.conda_files import CondaFile
from perfcore.environments.locks import Lock
from perfcore.environments.own import inspect
from perfcore.environments.pins import ExactPin
from perfcore.environments.places import Places
from perfcore.environments.projects import ProjectSpec
from perfcore.environments.recipe import Recipe
from perfcore.environments.references import Reference
from perfcore.environments.requirement_files import RequirementSet, parse_pins
from perfcore.releases.catalogue import Release
from perfcore.subjects.builtin import WORKING_TREE, BuiltIn
from perfcore.subjects.subject import Subject
from perfcore.support.masking import distinct_masked_value, masked_arguments, without_secrets
from perfcore.worker.system import usable_cores

_SETTINGS = ("device", "threads", "seed")
_MOST_NAMED = 8
# The title of a side for which the user wrote no terms.
UNTITLED = "current"


@dataclass(frozen=True)
class EnvironmentSpec:
    """The Python and packages that the user asked for.

    `source` is a catalogue release, the path of the user's own interpreter, or None if there are only
    requirements. `newest` asks for a framework's newest build, as in torch-nightly. `pythons` lists the
    Python versions that the environment can run on, where that is known.

    `requirements`, `references`, `constraints`, `pins` and `places` mean the same as in `RequirementSet`.
    `groups` holds the dependency groups that the user named.

    Two fields are filled in when the side is resolved. `locked` holds the packages that this side takes from
    its lock. `by_path` holds the name and version of each package that is added to the import path instead of
    being installed. In `by_path`, the version of the side's own project is "".
    """

    source: Release | Path | None = None
    requirements: tuple[str, ...] = ()
    python: str | None = None
    asof: date | None = None
    index: str | None = None
    newest: str | None = None
    pythons: tuple[str, ...] | None = None
    references: tuple[Reference, ...] = ()
    constraints: tuple[str, ...] = ()
    pins: tuple[ExactPin, ...] = ()
    places: Places = field(default_factory=Places)
    lock: Lock | CondaFile | None = None
    groups: tuple[str, ...] = ()
    locked: tuple[ExactPin, ...] = ()
    by_path: tuple[tuple[str, str], ...] = field(default=(), compare=False)

    @property
    def asked(self) -> RequirementSet:
        return RequirementSet(self.requirements, self.references, self.constraints, self.pins, self.places)

    def beyond_requirements(self) -> tuple[object, ...]:
        """Return the ways in which packages were specified other than by plain pip requirements.

        These are the non-empty fields among `references`, `constraints`, `pins`, `places`, `lock` and
        `groups`.
        """
        return tuple(
            filter(None, [self.references, self.constraints, self.pins, self.places, self.lock, self.groups])
        )

    @property
    def release(self) -> Release | None:
        return self.source if isinstance(self.source, Release) else None


@dataclass(frozen=True)
class RunSettings:
    """The settings of a side's processes.

    `prelude` is code that each process runs first. `threads="all"` lets libraries use every core.
    `sees_any_gpu` leaves the machine's GPUs visible even though `device` is "cpu". It is set when the user's
    own script is run without `device=`.
    """

    device: str = "cpu"
    threads: int | Literal["all"] = 1
    seed: int = 0
    variables: tuple[tuple[str, str], ...] = ()
    prelude: str = ""
    sees_any_gpu: bool = False

    @property
    def thread_count(self) -> int:
        return len(usable_cores()) if self.threads == "all" else self.threads


def usual_settings(subject: Subject) -> RunSettings:
    """Return the default run settings for the code to be measured.

    The user's own script may use every core and GPU, as it would in a shell. A built-in case gets one CPU
    thread, so that it runs the same way for everyone.
    """
    return RunSettings() if subject.publishable else RunSettings(threads="all", sees_any_gpu=True)


@dataclass(frozen=True)
class SideSpec:
    """A side as the user wrote it, before any version is chosen.

    `title` is the user's own text for the side. `origins` is filled in when the side is resolved, and is
    shown in reports. It names the lock file, the dependency groups, and the source of each package that is
    not from an index.
    """

    environment: EnvironmentSpec
    settings: RunSettings = field(default_factory=RunSettings)
    subject: Subject = field(default_factory=BuiltIn)
    project: ProjectSpec | None = None
    title: str = field(default="", compare=False)
    origins: tuple[tuple[str, str], ...] = field(default=(), compare=False)
    # The program arguments that came from args=. They follow any that were given after --.
    own_arguments: tuple[str, ...] = field(default=(), compare=False)

    def with_environment(self, **changes: Any) -> Self:
        return replace(self, environment=replace(self.environment, **changes))

    def asking_for(self, asked: RequirementSet) -> Self:
        """Return a copy of this side with its package requirements replaced by `asked`."""
        return self.with_environment(**vars(asked))

    def with_lock(self, lock: Lock | CondaFile) -> Self:
        """Return a copy that uses a lock or a conda environment file.

        A conda file also adds pip requirements and variables. The side's own values take precedence.
        """
        if isinstance(lock, Lock):
            return self.with_environment(lock=lock, places=lock.places + self.environment.places)
        variables = tuple((dict(lock.variables) | dict(self.settings.variables)).items())
        side = replace(self, settings=replace(self.settings, variables=variables)).with_environment(lock=lock)
        return side.asking_for(lock.pip.completed_by(self.environment.asked))

    @property
    def custom(self) -> bool:
        """Whether the side needs a dependency resolver, for example because it adds requirements.

        This is false for an unmodified framework release or an existing Python environment.
        """
        wanted = self.environment
        installs_project = self.project and not isinstance(wanted.source, Path)
        return bool(wanted != EnvironmentSpec(wanted.source, pythons=wanted.pythons) or installs_project)

    @property
    def name(self) -> str:
        """The name under which the side's results are stored.

        Results may be published, so the name never contains a local file path.
        """
        source = self.environment.source
        device = self.settings.device
        if isinstance(source, Path):
            folder = "".join(letter for letter in source.parent.parent.name if letter.isalnum())
            name = f"own-{folder}-{hashlib.sha256(os.fsencode(source)).hexdigest()[:6]}"
        else:
            name = self._name_from_contents() or "custom"
        return name if device == "cpu" else f"{name}-{device}"

    @property
    def display_name(self) -> str:
        """The side's name in messages.

        If the side has no release or package to be named after, it is shown as the user typed it.
        """
        if isinstance(self.environment.source, Path) or self._name_from_contents():
            return self.name
        if self.title and self.title != UNTITLED:
            return self.title
        return f"python={self.environment.python}" if self.environment.python else self.name

    @property
    def terms(self) -> str:
        """The command-line text for this side: its release name or environment, then its settings.

        The text is incomplete if the side has a script, a project or extra packages, which it omits.
        """
        release = self.environment.release
        return shlex.join(
            [release.name if release else str(self.environment.source), *self.settings_as_terms()]
        )

    @property
    def label(self) -> str:
        """The side's name and non-default settings, as saved in result files. The text is safe to publish.

        For the user's own environment, the label includes a hash of the installed packages.
        """
        name = self.name.removesuffix("-gpu")
        if isinstance(self.environment.source, Path):
            packages = sorted(inspect(self.environment.source).packages.items())
            name += "-" + hashlib.sha256(repr(packages).encode()).hexdigest()[:6]
        variables = [
            f"{k}={distinct_masked_value(k, v, with_paths=False)}" for k, v in self.settings.variables
        ]
        return " ".join([name, *self._changed_settings(), *map(shlex.quote, variables)])

    def settings_as_terms(self) -> list[str]:
        return [*self._changed_settings(), *(f"{name}={value}" for name, value in self.settings.variables)]

    def shown_settings(self) -> dict[str, str]:
        """Return the side's settings as a comparison report lists them, with secrets masked."""
        shown = self.subject.settings() | {name: str(getattr(self.settings, name)) for name in _SETTINGS}
        if self.own_arguments:
            shown["args"] = shlex.join(masked_arguments(self.own_arguments))
        if self.project:
            shown |= {"project": self.project.folder.name, "commit": self.project.commit or WORKING_TREE}
        if shown.get("commit", WORKING_TREE) != WORKING_TREE:
            shown["commit"] = shown["commit"][:8]
        if self.environment.newest and self.environment.requirements:
            shown["newest"] = self.environment.requirements[0]
        shown |= {name: without_secrets(origin) for name, origin in self.origins}
        return shown | {k: distinct_masked_value(k, v) for k, v in self.settings.variables}

    def _name_from_contents(self) -> str:
        """Return a name made of the side's release, project or packages. It is empty if there are none."""
        release = self.environment.release
        words = [release.name] if release else []
        words += [f"project={self.project.folder.name}"] if self.project else self._packages_in_short()
        return without_secrets(" ".join(words)) or self.environment.newest or ""

    def _packages_in_short(self) -> list[str]:
        """Return a short list of words that describes the side's packages, for use in its name.

        If the words do not identify the packages fully, a short hash is appended to keep the name unique.
        """
        wanted = self.environment
        words = [each.name or each.file_name for each in wanted.references]
        words += [each.partition(" @ ")[0] for each in wanted.requirements]
        if len(words) <= _MOST_NAMED and not wanted.beyond_requirements():
            return words
        digest = hashlib.sha256(ascii((wanted.requirements, wanted.beyond_requirements())).encode())
        if len(words) > _MOST_NAMED:
            words = [f"{len(words)} requirements"]
        if wanted.lock:
            words.insert(0, wanted.lock.file.name)
        return [*words, f"({digest.hexdigest()[:6]})"]

    def _changed_settings(self) -> list[str]:
        """Return the settings that differ from the defaults, as `name=value` strings."""
        values = {name: getattr(self.settings, name) for name in _SETTINGS}
        usual = usual_settings(self.subject)
        changed = {name: value for name, value in values.items() if value != getattr(usual, name)}
        if self.own_arguments:
            changed["args"] = self.shown_settings()["args"]
        return [f"{name}={value}" for name, value in (changed | self.subject.settings()).items()]


@dataclass(frozen=True, eq=False)
class ResolvedSide:
    """A side with every version chosen, and nothing installed yet.

    `contents` is the recipe to install, or the path of the user's own interpreter. `paths` come first on the
    import path. `lasting_name` is set for a temporary environment, whose path differs in every run. It
    replaces that path in cache keys, so that a later command can find the cached measurements.
    """

    spec: SideSpec
    contents: Recipe | Path
    paths: tuple[Path, ...] = ()
    lasting_name: str = ""

    @property
    def undated(self) -> tuple[str, ...]:
        return () if isinstance(self.contents, Path) else self.contents.undated

    def packages(self) -> dict[str, str]:
        return self._installed() | self.packages_by_path()

    def packages_by_path(self) -> dict[str, str]:
        return {name: version for name, version in self.spec.environment.by_path if version}

    def _installed(self) -> dict[str, str]:
        if isinstance(self.contents, Path):
            return inspect(self.contents).packages
        if conda := self.contents.conda:
            named = parse_pins("\n".join(self.contents.requirements))
            return conda.versions() | named | {pin.name: pin.version for pin in self.contents.pins}
        return parse_pins("\n".join(self.contents.constraints))
