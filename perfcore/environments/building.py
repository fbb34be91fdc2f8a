"""Building a virtual environment from a recipe."""

import platform
import tempfile
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path

from perfcore.environments.checking import checked_packages
from perfcore.environments.cpu_builds import plan_for
from perfcore.environments.executable_stack import make_loadable
from perfcore.environments.installer import Installer, InstallPlan
from perfcore.environments.interpreters import find_python
from perfcore.environments.pins import ExactPin
from perfcore.environments.recipe import Recipe
from perfcore.support.errors import Outage, PerfcoreError
from perfcore.support.processes import output_of
from perfcore.support.progress import bar
from perfcore.support.units import counted, format_bytes

# Unpacked and compiled, the frameworks' wheels take two to five times their size.
_GROWTH = 3


def build(recipe: Recipe, folder: Path, make_room: Callable[[int], object]) -> tuple[str, dict[str, str]]:
    """Build the recipe's environment in `folder`. Return its full Python version and its packages.

    `make_room` is called with the estimated size in bytes before packages are installed.
    """
    bar.show(f"{recipe.name}: building its environment, on Python {recipe.python}")
    python = folder / "bin" / "python"
    if recipe.conda:
        make_room(sum(record.size or 0 for record in recipe.conda.records) * _GROWTH)
        recipe.conda.install(folder)
    else:
        make_empty(find_python(recipe.python), folder)
    # uv's cache is inside the environment, so that uv can hard-link files and a kill leaves no stray cache.
    with tempfile.TemporaryDirectory(dir=folder) as scratch:
        installer = Installer(python, Path(scratch), index=recipe.index, places=recipe.places)
        try:
            planned = _fill(recipe, installer, make_room)
        except Outage:
            raise
        except PerfcoreError as error:
            raise error.with_context("", f"\n{_remedy(recipe)}") from error
    make_loadable(folder / "lib")
    version = output_of([python, "-I", "-c", "import platform; print(platform.python_version())"], text=True)
    version.check_returncode()
    return version.stdout.strip(), checked_packages(recipe, planned, folder, version.stdout.strip())


def make_empty(python: Path, folder: Path) -> None:
    made = output_of([python, "-I", "-m", "venv", "--without-pip", folder])
    if made.returncode:
        raise Outage(
            f"{python} could not make a virtual environment: "
            f"{made.stderr.decode(errors='replace').strip()}\nCheck the free space in {folder.parent}."
        )


def _fill(recipe: Recipe, installer: Installer, make_room: Callable[[int], object]) -> dict[str, str]:
    """Install the recipe's packages, and return the versions that the environment should now have."""
    exact = {pin.name: pin.version for pin in recipe.pins}
    options = tuple(each for each in recipe.constraints if each.startswith("--"))
    plan = InstallPlan({}, 0, ())
    if recipe.requirements and not recipe.conda:
        # A package with a URL must not be looked up on an index.
        addresses = tuple(pin.requirement for pin in recipe.pins if pin.url)
        plan = plan_for(replace(recipe, constraints=recipe.constraints + addresses), installer)
    size = f", {format_bytes(plan.download)} to download" if plan.download else ""
    bar.show(f"{recipe.name}: installing {counted(len(plan.pins | exact), 'package')}{size}")
    make_room(plan.download * _GROWTH)
    tied = [
        ExactPin(name, version, index=index)
        for name, version in plan.pins.items()
        if name not in exact and (index := installer.settings.own_index_of(name))
    ]
    _install_pins([*recipe.pins, *tied], installer, options)
    exact |= {pin.name: pin.version for pin in tied}
    if recipe.conda:
        # As in conda's own pip step, the packages that conda installed can satisfy dependencies.
        installer.install_beside(recipe.requirements, recipe.constraints, recipe.exclude)
    else:
        rest = {name: version for name, version in plan.pins.items() if name not in exact}
        installer.install(replace(plan, pins=rest, options=plan.options + options))
    return plan.pins | exact


def _install_pins(pins: Sequence[ExactPin], installer: Installer, options: Sequence[str]) -> None:
    """Install these exact package versions, without their dependencies.

    If an entry names a package index, that package is installed only from that index.
    """
    by_index: dict[str, list[ExactPin]] = {}
    for pin in pins:
        by_index.setdefault(pin.index, []).append(pin)
    for index, group in by_index.items():
        lines = [pin.line for pin in group]
        # uv applies a configured index's login to every URL on the same server.
        own = replace(installer.settings, first_indexes=()).with_index(index)
        try:
            installer.with_settings(own).install_lines(lines, *options)
        except PerfcoreError as error:
            # A local folder or an extra index may shadow the right file with another of the same version.
            is_hidden = "Hash mismatch" in str(error) and all(pin.hashes or pin.url for pin in group)
            if not (is_hidden and (own.extra_indexes or own.find_links)):
                raise
            try:
                installer.with_settings(own.main_index_only()).install_lines(lines, *options)
            except PerfcoreError:
                raise error from None


def _remedy(recipe: Recipe) -> str:
    if recipe.pins:
        return "Check that the pinned files exist for this Python and machine, or set python= or index=."
    if platform.machine() != "x86_64" and not recipe.custom:
        return "The catalogue is locked for Linux on x86-64. Elsewhere, use your own environment: -r PATH."
    return "Check that the index in `pip config list` has these packages."
