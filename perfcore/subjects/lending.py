"""Providing pytest or IPython to a side that lacks it, without changing the side's own packages."""

import os
from collections.abc import Iterator
from contextlib import contextmanager

from packaging.requirements import Requirement

from perfcore.environments.checking import satisfies
from perfcore.environments.distributions import InstalledPackages, needs
from perfcore.environments.recipe import Recipe
from perfcore.environments.store import Environment, Store


@contextmanager
def lent(side: Environment, *asked: str) -> Iterator[dict[str, str]]:
    """Install the `asked` packages that the side lacks, in a folder outside the side's environment.

    Yield the environment variable that tells a worker where the folder is. The worker puts the
    folder last on its import path, so libraries that the side already has take precedence. The
    `asked` packages are therefore installed at releases that support the side's versions of those
    libraries.
    """
    lacking = {each: name for each in asked if (name := Requirement(each).name) not in side.packages}
    if not lacking:
        yield {}
        return
    name = "-".join(lacking.values())
    python = ".".join(side.python_version.split(".")[:2])
    requirements = set(lacking)
    while True:
        with Store().use(Recipe(name, python, tuple(sorted(requirements)))) as environment:
            folder = environment.python.parent.parent / f"lib/python{python}/site-packages"
            unmet = {
                f"{needed}=={side.packages[needed]}"
                for _, needed, wanted in needs(InstalledPackages([folder]), side.python_version)
                if needed in side.packages and not satisfies(side.packages[needed], wanted)
            }
            if unmet <= requirements:
                yield {"PERFCORE_LENT": os.fspath(folder)}
                return
        requirements |= unmet
