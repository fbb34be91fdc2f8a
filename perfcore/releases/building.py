"""Filling one virtual environment from a recipe."""

import platform
import subprocess
import tempfile
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from perfcore.errors import PerfcoreError
from perfcore.progress import say
from perfcore.releases.installer import Installer, Plan
from perfcore.releases.interpreters import find_python
from perfcore.releases.pip_settings import read_pip_settings
from perfcore.releases.recipe import Recipe
from perfcore.units import format_bytes

# Unpacked and compiled, the frameworks' wheels take two to five times their size.
_GROWTH = 3


def build(recipe: Recipe, folder: Path, make_room: Callable[[int], object]) -> tuple[str, dict[str, str]]:
    """Returns the Python's full version, and the packages installed."""
    say(f"{recipe.name}: building its environment, on Python {recipe.python}")
    python = folder / "bin" / "python"
    made = subprocess.run(
        [find_python(recipe.python), "-I", "-m", "venv", "--without-pip", folder],
        capture_output=True,
        text=True,
    )
    if made.returncode:
        raise PerfcoreError(f"Python {recipe.python} could not make a virtual environment: {made.stderr}")
    # Inside the environment, so that uv links files instead of copying, and a kill leaves no stray cache.
    with tempfile.TemporaryDirectory(dir=folder) as scratch:
        installer = Installer(python, read_pip_settings().with_index(recipe.index), Path(scratch))
        try:
            plan = _plan(recipe, installer)
            size = f", {format_bytes(plan.download)} to download" if plan.download else ""
            say(f"{recipe.name}: installing {len(plan.pins)} packages{size}")
            make_room(plan.download * _GROWTH)
            installer.install(plan)
        except PerfcoreError as error:
            raise PerfcoreError(f"{error}\n{_remedy()}") from error
    asked = [str(python), "-I", "-c", "import platform; print(platform.python_version())"]
    return subprocess.run(asked, capture_output=True, text=True, check=True).stdout.strip(), plan.pins


def _plan(recipe: Recipe, installer: Installer) -> Plan:
    wanted = (recipe.requirements, recipe.constraints, recipe.exclude)
    plan = installer.plan(*wanted)
    if not recipe.cpu_torch or plan.pins["torch"].endswith("+cpu"):
        return plan
    # A user who has chosen an index expects no other to be asked.
    if not (installer.settings.index or installer.settings.no_index):
        with suppress(PerfcoreError):
            return installer.plan(*wanted, options=["--torch-backend", "cpu"])
    say(f"{recipe.name}: no CPU build of torch is on offer, so this is the much larger CUDA build")
    return plan


def _remedy() -> str:
    if (platform.system(), platform.machine()) != ("Linux", "x86_64"):
        return "The catalogue is locked for Linux on x86-64. Elsewhere, use your own environment: -r PATH."
    return "Check the network, the free disk space, and the index in `pip config list`; then run again."
