"""Applying an asv.conf.json to a side: its package matrix, its variables and its build commands."""

from dataclasses import replace
from pathlib import Path

from perfcore.environments import projects
from perfcore.environments.asv_settings import AsvSettings
from perfcore.environments.git import head_of, repository_of
from perfcore.environments.installer import Installer
from perfcore.environments.requirement_files import name_of
from perfcore.releases.index import PYTHONS
from perfcore.sides.side import SideSpec
from perfcore.support.masking import remember
from perfcore.support.progress import say_once


def asv_settings_of(side: SideSpec) -> AsvSettings | None:
    """Return the asv.conf.json settings that apply to a side, or None.

    A side that runs in the user's existing environment gets None, since that environment is used as it is.
    asv's option `-E existing` behaves in the same way.
    """
    is_own = isinstance(side.environment.source, Path)
    return None if is_own else side.subject.asv_settings()


def with_asv_matrix(side: SideSpec) -> SideSpec:
    """Return the side with the packages and variables from the `matrix` in asv.conf.json added.

    Anything that the user specified for the side takes precedence.
    """
    if not (asv := asv_settings_of(side)):
        return side
    if asv.several:
        say_once(
            f"{asv.file.name} has several values for {', '.join(asv.several)}, so the first is used. "
            "Choose another with --with."
        )
    remember(dict(asv.variables))
    variables = tuple((dict(asv.variables) | dict(side.settings.variables)).items())
    side = replace(side, settings=replace(side.settings, variables=variables))
    if side.project and asv.subfolder and side.project.folder == repository_of(side.project.folder):
        side = replace(side, project=replace(side.project, folder=side.project.folder / asv.subfolder))
    wanted = side.environment
    pythons = tuple(each for each in PYTHONS if each in asv.pythons)
    if pythons and not wanted.pythons:
        side = side.with_environment(pythons=pythons)
    if wanted.lock:
        return side
    framework = wanted.release and wanted.release.framework
    others = tuple(each for each in asv.packages.requirements if name_of(each) != framework)
    side = side.asking_for(replace(asv.packages, requirements=others).completed_by(wanted.asked))
    return side.with_lock(asv.conda) if asv.conda and not wanted.release else side


def built_project(side: SideSpec, installer: Installer) -> projects.BuiltProject:
    """Build the side's project, with the build commands of its asv.conf.json if it has any."""
    assert side.project
    asv = asv_settings_of(side)
    if not (asv and asv.has_own_build):
        return projects.built(side.project.files, installer)
    # Imported late, so that the many commands which never need it start quickly.
    from perfcore.environments.asv_builds import AsvBuild

    commit = side.project.commit or head_of(side.project.folder) or ""
    return projects.built(side.project.files, installer, AsvBuild(asv, commit))
