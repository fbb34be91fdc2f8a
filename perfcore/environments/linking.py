"""Virtual environments made of symlinks to installed packages. They take almost no time or disk space."""

import os
from collections.abc import Iterable, Mapping
from pathlib import Path

from perfcore.environments.building import make_empty
from perfcore.environments.distributions import InstalledPackage, InstalledPackages

_BYTECODE = "__pycache__"


def linked_environment(
    folder: Path, python: Path, packages: Iterable[InstalledPackage], base: InstalledPackages
) -> Path:
    """Create a virtual environment of symlinks to the `packages`, and return its interpreter.

    `base` holds the packages of an existing environment. Files in that environment's package folders that
    belong to no package are symlinked too.
    """
    make_empty(python.resolve(), folder)
    (site,) = folder.glob("lib/*/site-packages")
    for package in packages:
        linked_copy(site, package.folder, package.entries, {})
        for file in (package.folder / each for each in package.files if each.startswith("../")):
            if file.parent.name == "bin" and file.is_file():
                _add_command(folder / "bin" / file.name, Path(os.path.normpath(file)))
    claimed = {entry.partition("/")[0] for package in base.values() for entry in package.entries}
    for base_folder in base.folders:
        for source in base_folder.iterdir():
            if source.name not in claimed and not os.path.lexists(site / source.name):
                _link(site / source.name, source)
    return folder / "bin" / "python"


def linked_copy(folder: Path, source: Path, entries: Iterable[str], replaced: Mapping[str, bytes]) -> None:
    """Fill `folder` with symlinks to the given `entries` of the folder `source`.

    `replaced` maps relative paths to new contents. Those files are written as real files instead of symlinks.
    """
    for entry in entries:
        _make_real_parents(folder, entry)
        _link(folder / entry, source / entry)
    for name, contents in replaced.items():
        _make_real_parents(folder, name)
        file = folder / name
        for stale in (file, *file.parent.glob(f"{_BYTECODE}/{file.stem}.*.pyc")):
            stale.unlink()
        file.write_bytes(contents)


def _make_real_parents(top: Path, name: str) -> None:
    for parent in reversed(Path(name).parents[:-1]):
        _make_real_folder(top / parent)


def _link(link: Path, source: Path) -> None:
    """Create `link` as a symlink to `source`, without overwriting anything.

    If both are existing folders, the entries of `source` are linked into `link`, recursively. Any other
    existing `link` is left as it is.
    """
    if source.name == _BYTECODE:
        return
    if not os.path.lexists(link):
        link.symlink_to(source)
        if source.suffix == ".py":
            # __pycache__ is a real folder, or Python would write one side's bytecode over the other's.
            for compiled in source.parent.glob(f"{_BYTECODE}/{source.stem}.*.pyc"):
                link.with_name(_BYTECODE).mkdir(exist_ok=True)
                (link.with_name(_BYTECODE) / compiled.name).symlink_to(compiled)
    elif link.is_dir() and source.is_dir():
        _make_real_folder(link)
        for child in source.iterdir():
            _link(link / child.name, child)


def _make_real_folder(folder: Path) -> None:
    """Create a real folder. If it is a symlink now, replace it with a folder of symlinks to its contents.

    This prevents a later write from passing through the symlink into another environment.
    """
    if not folder.is_symlink():
        folder.mkdir(exist_ok=True)
        return
    source = folder.readlink()
    folder.unlink()
    folder.mkdir(exist_ok=True)
    for child in source.iterdir():
        _link(folder / child.name, child)


def _add_command(copy: Path, source: Path) -> None:
    """Make the executable `source` available at `copy`, in a new environment's `bin` folder.

    A binary is symlinked. A script is copied and edited to run with the new environment's Python.
    """
    if os.path.lexists(copy):
        return
    with source.open("rb") as stream:
        is_script = stream.read(2) == b"#!"
    if not is_script:
        copy.symlink_to(source)
        return
    old = os.fsencode(source.with_name("python"))
    new = os.fsencode(copy.with_name("python"))
    shebang, _, rest = source.read_bytes().partition(b"\n")
    if b"python" in shebang:
        # Start through the shell, because a shebang cannot hold a long path or a path with spaces.
        shebang = b"#!/bin/sh\n'''exec' '" + new + b"' \"$0\" \"$@\"\n' '''"
    copy.write_bytes(shebang + b"\n" + rest.replace(old, new))
    copy.chmod(0o755)
