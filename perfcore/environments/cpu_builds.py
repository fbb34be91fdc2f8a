"""Installing a framework's CPU-only build, or its CUDA build if the CPU build is unavailable."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from dataclasses import replace
from typing import TYPE_CHECKING, TypeVar

from perfcore.environments.recipe import Recipe
from perfcore.environments.uv_process import Unreachable
from perfcore.support.errors import Outage, PerfcoreError, suppress_unless_outage
from perfcore.support.progress import say_once

if TYPE_CHECKING:
    from perfcore.environments.installer import Installer, InstallPlan

_Used = TypeVar("_Used")
# The packages whose own index is unreachable. Behind a firewall, finding that out can take a minute.
_out_of_reach: set[str] = set()


class NoCpuBuild(PerfcoreError):
    """The error raised when no reachable index has the CPU build that a recipe asks for."""


def plan_for(recipe: Recipe, installer: "Installer") -> "InstallPlan":
    """Return the install plan for a recipe. Raise NoCpuBuild if it asks for a CPU build and none is found."""
    package = recipe.cpu_build
    plan = installer.plan(recipe)
    if not package or plan.pins[package].endswith("+cpu"):
        return plan
    public, _, build = plan.pins[package].partition("+")
    if build:
        # Among several builds, uv takes the last in alphabetical order, and cu128 sorts after cpu.
        with suppress_unless_outage():
            only_cpu = (*recipe.constraints, f"{package}=={public}+cpu")
            return installer.plan(replace(recipe, constraints=only_cpu))
    # Try the framework's own index, unless the user has chosen an index and so expects no other to be used.
    settings = installer.settings
    if not (settings.index or settings.no_index or package in _out_of_reach):
        # Retry only once by default. If that index is never reachable, every command waits for the attempts.
        brief = installer.with_settings(replace(settings, retries=settings.retries or "1"))
        try:
            with suppress_unless_outage():
                return brief.plan(recipe, f"--{package}-backend", "cpu")
        except Unreachable:
            _out_of_reach.add(package)
    raise NoCpuBuild(f"No CPU build of {package} is available.")


def cuda_fallback_for(recipe: Recipe) -> Recipe:
    """Return a copy of `recipe` that accepts the default (CUDA) build, for when no CPU build is found."""
    return replace(recipe, name=f"{recipe.name}-cuda", cpu_build="")


@contextmanager
def with_cuda_fallback(
    recipe: Recipe, use: Callable[[Recipe], AbstractContextManager[_Used]], holds: Callable[[Recipe], bool]
) -> Iterator[_Used]:
    """Enter `use(recipe)`, and fall back to the framework's CUDA build if its CPU build is unavailable.

    The CUDA build is stored as a separate environment, so the CPU build is tried again next time. If the CPU
    build failed only because of an outage, the CUDA build is not downloaded, but is used if it is already
    installed. `holds(recipe)` returns whether a recipe is installed.
    """
    cuda = cuda_fallback_for(recipe)
    with ExitStack() as stack:
        try:
            used = stack.enter_context(use(recipe))
        except (NoCpuBuild, Outage) as error:
            # An index that is down for a moment is no reason to download several gigabytes.
            if not recipe.cpu_build or (isinstance(error, Outage) and not holds(cuda)):
                raise
            lacking = f"no CPU build of {recipe.cpu_build} is available"
            say_once(f"{recipe.name}: {lacking}, so perfcore uses its much larger CUDA build")
            used = stack.enter_context(use(cuda))
        yield used
