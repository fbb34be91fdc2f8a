"""A side, which is all that a measurement runs under: as the user wrote it, and as it was resolved."""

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
from perfcore.support.masking import masked_arguments, told_apart, without_secrets
from perfcore.worker.system import usable_cores

_SETTINGS = ("device", "threads", "seed")
_MOST_NAMED = 8


@dataclass(frozen=True)
class EnvironmentSpec:
    """The Python and packages that were asked for.

    `source` is a catalogue release, an interpreter of the user's own, or None for requirements alone.
    `newest` is a word such as torch-nightly. `pythons` are those that it can run on, if an index has said so.

    The fields from `references` to `places` complete a `RequirementSet`. `groups` are those that the user
    named. Resolving fills in the last two: the lock's packages for this side, and those that come in by
    path, each with its version unless it is the project.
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
        """All else that decides its packages, apart from its release, Python, date and index."""
        return tuple(
            filter(None, [self.references, self.constraints, self.pins, self.places, self.lock, self.groups])
        )

    @property
    def release(self) -> Release | None:
        return self.source if isinstance(self.source, Release) else None


@dataclass(frozen=True)
class RunSettings:
    """How a side's processes are set up. `prelude` is code that they run first.

    With `threads` at all, no library is limited. A script that was given no device `sees_any_gpu`.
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
    """A script runs as the user's shell would run it. A built-in case runs alike for everyone."""
    return RunSettings() if subject.publishable else RunSettings(threads="all", sees_any_gpu=True)


@dataclass(frozen=True)
class SideSpec:
    """A side as the user wrote it. `title` is their own words for it.

    Once it is resolved, `origins` says where its lock and any package that is not an index's came from.
    """

    environment: EnvironmentSpec
    settings: RunSettings = field(default_factory=RunSettings)
    subject: Subject = field(default_factory=BuiltIn)
    project: ProjectSpec | None = None
    title: str = field(default="", compare=False)
    origins: tuple[tuple[str, str], ...] = field(default=(), compare=False)
    # The last of its program's arguments, which args= gave it.
    own_arguments: tuple[str, ...] = field(default=(), compare=False)

    def with_environment(self, **changes: Any) -> Self:
        return replace(self, environment=replace(self.environment, **changes))

    def asking_for(self, asked: RequirementSet) -> Self:
        return self.with_environment(**vars(asked))

    def with_lock(self, lock: Lock | CondaFile) -> Self:
        """A conda environment brings requirements and variables too. The side's own win."""
        if isinstance(lock, Lock):
            return self.with_environment(lock=lock, places=lock.places + self.environment.places)
        variables = tuple((dict(lock.variables) | dict(self.settings.variables)).items())
        side = replace(self, settings=replace(self.settings, variables=variables)).with_environment(lock=lock)
        return side.asking_for(lock.pip.completed_by(self.environment.asked))

    @property
    def custom(self) -> bool:
        """Whether it needs a lock of its own."""
        wanted = self.environment
        installs_project = self.project and not isinstance(wanted.source, Path)
        return bool(wanted != EnvironmentSpec(wanted.source, pythons=wanted.pythons) or installs_project)

    @property
    def name(self) -> str:
        """The name of its series in the results. It holds no path, since results get published."""
        source = self.environment.source
        device = self.settings.device
        if isinstance(source, Path):
            folder = "".join(letter for letter in source.parent.parent.name if letter.isalnum())
            name = f"own-{folder}-{hashlib.sha256(os.fsencode(source)).hexdigest()[:6]}"
        else:
            asked = [f"project={self.project.folder.name}"] if self.project else self._packages_in_short()
            words = " ".join([*([source.name] if source else []), *asked])
            name = without_secrets(words) or self.environment.newest or "custom"
        return name if device == "cpu" else f"{name}-{device}"

    @property
    def terms(self) -> str:
        """Terms that name it, if it is a release or the user's own environment with the built-in cases."""
        release = self.environment.release
        return shlex.join(
            [release.name if release else str(self.environment.source), *self.settings_as_terms()]
        )

    @property
    def label(self) -> str:
        """Its name in a stored survey, fit to publish. An environment that has changed gets another."""
        name = self.name.removesuffix("-gpu")
        if isinstance(self.environment.source, Path):
            packages = sorted(inspect(self.environment.source).packages.items())
            name += "-" + hashlib.sha256(repr(packages).encode()).hexdigest()[:6]
        variables = [f"{k}={told_apart(k, v, with_paths=False)}" for k, v in self.settings.variables]
        return " ".join([name, *self._set(), *map(shlex.quote, variables)])

    def settings_as_terms(self) -> list[str]:
        return [*self._set(), *(f"{name}={value}" for name, value in self.settings.variables)]

    def shown_settings(self) -> dict[str, str]:
        """Its terms other than the environment, as a comparison lists them."""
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
        return shown | {k: told_apart(k, v) for k, v in self.settings.variables}

    def _packages_in_short(self) -> list[str]:
        """The packages that it names. A digest stands for whatever these few words leave out."""
        wanted = self.environment
        words = [each.name or each.file_name for each in wanted.references]
        words += [each.partition(" @ ")[0] for each in wanted.requirements]
        if len(words) <= _MOST_NAMED and not wanted.beyond_requirements():
            return words
        digest = hashlib.sha256(ascii((wanted.requirements, wanted.beyond_requirements())).encode())
        words = words if len(words) <= _MOST_NAMED else [f"{len(words)} requirements"]
        return [*([wanted.lock.file.name] if wanted.lock else []), *words, f"({digest.hexdigest()[:6]})"]

    def _set(self) -> list[str]:
        """The settings that are not the default, as terms."""
        values = {name: getattr(self.settings, name) for name in _SETTINGS}
        usual = usual_settings(self.subject)
        changed = {name: value for name, value in values.items() if value != getattr(usual, name)}
        if self.own_arguments:
            changed["args"] = self.shown_settings()["args"]
        return [f"{name}={value}" for name, value in (changed | self.subject.settings()).items()]


@dataclass(frozen=True, eq=False)
class ResolvedSide:
    """A side with every version chosen, and nothing installed yet.

    `contents` is what to install, or the user's own interpreter. `paths` come first on the import path. A
    temporary environment has a `lasting_name`, by which a later command knows its stored pairs.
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
