"""The choice of the dependency groups and extras that a script needs."""

from collections.abc import Callable, Collection, Iterable, Sequence
from difflib import SequenceMatcher

from packaging.utils import canonicalize_name

from perfcore.support.errors import unless_outage

# The names of the packages that a choice of groups installs.
Contents = Callable[[Collection[str]], Collection[str]]

# Each is installed to be looked at, and an extra may be large.
_MOST_TRIED = 3


def lacking(modules: Iterable[str], packages: Iterable[str]) -> set[str]:
    """The modules that no package is named for."""
    names = set()
    for name in packages:
        names |= {name, name.removesuffix("-cpu"), name.removeprefix("python-"), name.removeprefix("py")}
    return {module for module in modules if canonicalize_name(module) not in names}


def groups_by_name(
    modules: Iterable[str], chosen: Sequence[str], offered: Sequence[str], contents: Contents
) -> list[str]:
    """The `chosen` groups, and as few and as small others as give the modules, going by their names."""
    chosen = list(chosen)
    while missing := lacking(modules, contents(chosen)):
        options = []
        for at, group in enumerate(each for each in offered if each not in chosen):
            # Two groups may be declared to conflict.
            with unless_outage():
                packages = contents([*chosen, group])
                options.append((len(lacking(missing, packages)), len(packages), at, group))
        if not options or min(options)[0] == len(missing):
            break
        chosen.append(min(options)[-1])
    return chosen


def groups_by_trial(
    modules: Iterable[str],
    chosen: Sequence[str],
    offered: Sequence[str],
    contents: Contents,
    modules_of: Callable[[Collection[str], Collection[str]], Collection[str]],
) -> list[str]:
    """The `chosen` groups, and others for the modules that are named unlike their package, as PIL is.

    `modules_of` installs some packages of a choice of groups, and gives the modules that they have.
    """
    chosen, have = list(chosen), set(contents(chosen))
    if not (missing := lacking(modules, have)):
        return chosen
    added = {group: new for group in offered if (new := _added_by(group, chosen, contents) - have)}
    if not added:
        return chosen
    missing -= set(modules_of(chosen, have))

    def likeness(group: str) -> float:
        pairs = ((module.lower(), name) for module in missing for name in added[group])
        return max((SequenceMatcher(None, *pair).ratio() for pair in pairs), default=0)

    for group in sorted(added, key=likeness, reverse=True)[:_MOST_TRIED]:
        with unless_outage():
            if missing and (given := missing.intersection(modules_of([*chosen, group], added[group]))):
                chosen.append(group)
                missing -= given
    return chosen


def _added_by(group: str, chosen: Sequence[str], contents: Contents) -> set[str]:
    with unless_outage():
        return set(contents([*chosen, group]))
    return set()
