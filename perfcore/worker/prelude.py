"""What a side changes in its interpreter before the measured code runs."""

from __future__ import annotations

import os
import sys


def first_paths() -> list[str]:
    """The folders of a project, or of swapped packages. They come before everything else."""
    return list(filter(None, os.environ.get("PERFCORE_PATHS", "").split(os.pathsep)))


def extend_namespaces() -> None:
    """A `.pth` file may have imported a namespace, such as `google`, from the environment already."""
    for folder in first_paths()[::-1]:
        for name in os.listdir(folder):
            if hasattr(sys.modules.get(name), "__path__"):
                sys.modules[name].__path__ = [os.path.join(folder, name), *sys.modules[name].__path__]


def enter(path: str, arguments: list[str]) -> None:
    """As `python path` would from its folder. A project's working tree there must not hide its commit."""
    folder, first = os.path.dirname(path), first_paths()
    os.chdir(folder)
    sys.path[:] = [*first, folder, *(each for each in sys.path if each not in first)]
    sys.argv = [path, *arguments]


def switch() -> None:
    """A remedy that takes a line of code."""
    exec(os.environ.get("PERFCORE_PRELUDE", ""), {})


def execute(path: str, name: str) -> None:
    module = sys.modules[name] = type(sys)(name)
    module.__file__ = path
    with open(path, "rb") as source:
        code = compile(source.read(), path, "exec", dont_inherit=True)
    exec(code, vars(module))
