"""Choosing the dependency groups and extras that a script needs."""

from collections.abc import Callable, Collection, Iterable, Sequence
from difflib import SequenceMatcher

from packaging.utils import canonicalize_name

from perfcore.support.errors import suppress_unless_outage

# A function that returns the names of the packages that some groups install.
Contents = Callable[[Collection[str]], Collection[str]]

# Few groups are tried, since each must be installed and an extra may be large.
_MOST_TRIED = 3


def lacking(modules: Iterable[str], packages: Iterable[str]) -> set[str]:
    """Return the modules that none of the packages appears to provide, judging by name alone."""
    names = set()
    for name in packages:
        names |= {name, name.removesuffix("-cpu"), name.removeprefix("python-"), name.removeprefix("py")}
    return {module for module in modules if canonicalize_name(module) not in names}


def groups_by_name(
    modules: Iterable[str], chosen: Sequence[str], offered: Sequence[str], contents: Contents
) -> list[str]:
    """Return the `chosen` dependency groups, plus those of `offered` needed to import `modules`.

    A module is assumed to come from the package of the same name. The search is greedy, and prefers
    few and small groups.
    """
    chosen = list(chosen)
    while missing := lacking(modules, contents(chosen)):
        options = []
        for at, group in enumerate(each for each in offered if each not in chosen):
            # Two groups may be declared to conflict.
            with suppress_unless_outage():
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
    """Return the `chosen` dependency groups, plus any `offered` groups that provide missing `modules`.

    Candidate groups are installed to see which modules they contain. This finds a module whose name
    differs from its package's, such as PIL in pillow. Only the few groups whose package names most
    resemble the missing modules are tried. `modules_of(groups, packages)` installs the packages and
    returns their modules.
    """
    chosen = list(chosen)
    have = set(contents(chosen))
    if not (missing := lacking(modules, have)):
        return chosen
    added = {group: new for group in offered if (new := _added_by(group, chosen, contents) - have)}
    if not added:
        return chosen
    missing -= set(modules_of(chosen, have))

    def similarity(group: str) -> float:
        pairs = ((module.lower(), name) for module in missing for name in added[group])
        return max((SequenceMatcher(None, *pair).ratio() for pair in pairs), default=0)

    for group in sorted(added, key=similarity, reverse=True)[:_MOST_TRIED]:
        with suppress_unless_outage():
            if missing and (given := missing.intersection(modules_of([*chosen, group], added[group]))):
                chosen.append(group)
                missing -= given
    return chosen


def _added_by(group: str, chosen: Sequence[str], contents: Contents) -> set[str]:
    with suppress_unless_outage():
        return set(contents([*chosen, group]))
    return set()
