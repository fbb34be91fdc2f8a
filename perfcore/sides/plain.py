"""Choosing a side's Python version from only the requirements that a package index can resolve.

The side's project and other local code are not built here, because building them needs a Python
version to have been chosen already.
"""

from dataclasses import replace

from packaging.specifiers import SpecifierSet
from packaging.version import Version

from perfcore.environments.conda_files import CondaFile
from perfcore.environments.fresh_locks import tool_of
from perfcore.environments.markers import best_wheel
from perfcore.environments.projects import declared_in
from perfcore.environments.requirement_files import RequirementSet, name_of
from perfcore.releases.index import PYTHONS
from perfcore.sides.gathering import constrained, limits_in
from perfcore.sides.locked import pythons_for
from perfcore.sides.pythons import fixed_python
from perfcore.sides.side import SideSpec
from perfcore.support.errors import PerfcoreError


def plain_side(side: SideSpec) -> SideSpec:
    """Return a simplified copy of the side, which is used only to choose its Python version.

    The copy has only the requirements that an index can resolve. Its `pythons` are the versions that the
    side's lock, project and wheels allow.
    """
    wanted = side.environment
    if fixed_python(side) or not (side.project or wanted.beyond_requirements()):
        return side
    if isinstance(wanted.lock, CondaFile) and (named := wanted.lock.python):
        if Version(named) < Version("3.7"):
            raise PerfcoreError(
                f"{wanted.lock.file} is for Python {named}. Measuring needs 3.7 or later: set python=."
            )
        return side.with_environment(python=named)
    if wanted.lock:
        pythons = pythons_for(side, wanted.lock)
        # A conda environment may allow Pythons that the project, or its asv.conf.json, does not.
        allowed = side.project.declared()[1] if side.project else SpecifierSet()
        suitable = (
            each for each in pythons if f"{each}.99" in allowed and each in (wanted.pythons or pythons)
        )
        pythons = tuple(suitable) or pythons
        # A bare name refers to the lock's package. The index may have an unrelated package of that name.
        added = tuple(each for each in wanted.requirements if name_of(each) != each.lower())
        return replace(side, project=None).with_environment(requirements=added, pythons=pythons)

    folders = [each.folder for each in wanted.references if each.folder]
    if side.project:
        folders.append(side.project.files)
    declared = list(map(declared_in, folders))
    files = [each.file_name for each in wanted.references if not each.marker]
    pythons = tuple(
        python
        for python in wanted.pythons or PYTHONS
        if all(f"{python}.99" in allowed for _, allowed in declared)
        and all(best_wheel([wheel], python) for wheel in files if wheel.endswith(".whl"))
    )
    # Skip projects that set their own sources: pip's indexes may have unrelated packages of the same names.
    usual = (declared_in(folder)[0] for folder in folders if not tool_of(folder))
    needs = RequirementSet(tuple(each for needs in usual for each in needs if "@" not in each))
    direct = {each.name for each in wanted.references}
    limits = limits_in(each for each in wanted.constraints if ";" not in each)
    requirements = (
        each for each in needs.completed_by(wanted.asked).requirements if name_of(each) not in direct
    )
    return side.with_environment(
        requirements=tuple(constrained(each, limits) for each in requirements), pythons=pythons
    )
