"""A virtual environment whose packages are links to those of others. It takes no time and no room to make."""

import os
from collections.abc import Iterable, Mapping
from pathlib import Path

from perfcore.environments.building import make_empty
from perfcore.environments.distributions import InstalledPackage, InstalledPackages

_BYTECODE = "__pycache__"


def linked_environment(
    folder: Path, python: Path, packages: Iterable[InstalledPackage], base: InstalledPackages
) -> Path:
    """Makes one on that interpreter, and gives its own. It also gets what no package of the `base` claims."""
    make_empty(python.resolve(), folder)
    (site,) = folder.glob("lib/*/site-packages")
    for package in packages:
        linked_copy(site, package.folder, package.entries, {})
        for file in (package.folder / each for each in package.files if each.startswith("../")):
            if file.parent.name == "bin" and file.is_file():
                _place_command(folder / "bin" / file.name, Path(os.path.normpath(file)))
    claimed = {entry.partition("/")[0] for package in base.values() for entry in package.entries}
    for source in (each for own in base.folders for each in own.iterdir() if each.name not in claimed):
        if not os.path.lexists(site / source.name):
            _place(site / source.name, source)
    return folder / "bin" / "python"


def linked_copy(folder: Path, source: Path, entries: Iterable[str], replaced: Mapping[str, bytes]) -> None:
    """Fill a folder with links to these entries of the `source`, except for the files that are `replaced`."""
    for entry in entries:
        _open_above(folder, entry)
        _place(folder / entry, source / entry)
    for name, contents in replaced.items():
        _open_above(folder, name)
        file = folder / name
        for stale in (file, *file.parent.glob(f"{_BYTECODE}/{file.stem}.*.pyc")):
            stale.unlink()
        file.write_bytes(contents)


def _open_above(top: Path, name: str) -> None:
    for parent in reversed(Path(name).parents[:-1]):
        _open(top / parent)


def _place(link: Path, source: Path) -> None:
    """Links to a file or a folder. Two folders that want one place are merged, and of two files one stays."""
    if source.name == _BYTECODE:
        return
    if not os.path.lexists(link):
        link.symlink_to(source)
        # In a folder of its own, or Python would write one side's bytecode over the other's.
        for compiled in (
            source.parent.glob(f"{_BYTECODE}/{source.stem}.*.pyc") if source.suffix == ".py" else ()
        ):
            link.with_name(_BYTECODE).mkdir(exist_ok=True)
            (link.with_name(_BYTECODE) / compiled.name).symlink_to(compiled)
    elif link.is_dir() and source.is_dir():
        _open(link)
        for child in source.iterdir():
            _place(link / child.name, child)


def _open(folder: Path) -> None:
    """Makes it a real folder, so that nothing is written through a link into another environment."""
    source = folder.readlink() if folder.is_symlink() else None
    if source:
        folder.unlink()
    folder.mkdir(exist_ok=True)
    for child in source.iterdir() if source else ():
        _place(folder / child.name, child)


def _place_command(copy: Path, source: Path) -> None:
    """A script names its interpreter, so it gets a copy that names this one."""
    if os.path.lexists(copy):
        return
    with source.open("rb") as stream:
        is_script = stream.read(2) == b"#!"
    if not is_script:
        copy.symlink_to(source)
        return
    old, new = (os.fsencode(each.with_name("python")) for each in (source, copy))
    # On a second line, the interpreter's path may be long and have spaces.
    first, _, rest = source.read_bytes().partition(b"\n")
    start = b"#!/bin/sh\n'''exec' '" + new + b"' \"$0\" \"$@\"\n' '''" if b"python" in first else first
    copy.write_bytes(start + b"\n" + rest.replace(old, new))
    copy.chmod(0o755)
