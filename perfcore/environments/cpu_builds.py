"""A framework's CPU build, and the CUDA build that stands in for it, which has a key of its own."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from dataclasses import replace
from typing import TYPE_CHECKING, TypeVar

from perfcore.environments.recipe import Recipe
from perfcore.environments.uv_process import Unreachable
from perfcore.support.errors import Outage, PerfcoreError, unless_outage
from perfcore.support.progress import say

if TYPE_CHECKING:
    from perfcore.environments.installer import Installer, InstallPlan

_Used = TypeVar("_Used")
# The packages whose own index could not be reached. Behind a firewall, finding that out can take a minute.
_out_of_reach: set[str] = set()


class NoCpuBuild(PerfcoreError):
    """No index within reach has the CPU build that a recipe wants."""


def plan_for(recipe: Recipe, installer: "Installer") -> "InstallPlan":
    """What to install. Raises NoCpuBuild in place of planning another build than the recipe's."""
    package = recipe.cpu_build
    plan = installer.plan(recipe)
    if not package or plan.pins[package].endswith("+cpu"):
        return plan
    public, _, build = plan.pins[package].partition("+")
    if build:
        # Of several builds uv takes the last in the alphabet, and cu128 comes after cpu.
        with unless_outage():
            only_cpu = (*recipe.constraints, f"{package}=={public}+cpu")
            return installer.plan(replace(recipe, constraints=only_cpu))
    # A user who has chosen an index expects no other to be asked.
    settings = installer.settings
    if not (settings.index or settings.no_index or package in _out_of_reach):
        # Where it is never within reach, every command waits for these attempts.
        brief = installer.with_settings(replace(settings, retries=settings.retries or "1"))
        try:
            with unless_outage():
                return brief.plan(recipe, f"--{package}-backend", "cpu")
        except Unreachable:
            _out_of_reach.add(package)
    raise NoCpuBuild(f"No CPU build of {package} is on offer.")


def stand_in_for(recipe: Recipe) -> Recipe:
    """The recipe with whatever build the indexes offer."""
    return replace(recipe, name=f"{recipe.name}-cuda", cpu_build="")


@contextmanager
def in_a_build_on_offer(
    recipe: Recipe, use: Callable[[Recipe], AbstractContextManager[_Used]], holds: Callable[[Recipe], bool]
) -> Iterator[_Used]:
    """Uses the recipe, or else its CUDA build. So the CPU build is asked for again the next time."""
    cuda = stand_in_for(recipe)
    with ExitStack() as stack:
        try:
            used = stack.enter_context(use(recipe))
        except (NoCpuBuild, Outage) as error:
            # An index that is down for a moment is no reason to download several gigabytes.
            if not recipe.cpu_build or (isinstance(error, Outage) and not holds(cuda)):
                raise
            lacking = f"no CPU build of {recipe.cpu_build} is on offer"
            say(f"{recipe.name}: {lacking}, so this is its much larger CUDA build")
            used = stack.enter_context(use(cuda))
        yield used
