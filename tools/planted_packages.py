"""Creates virtual environments of made-up packages in which to plant slowdowns, without running pip."""

import subprocess
import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class MadeUp:
    """A made-up package that consists of one module."""

    version: str
    code: str
    requires: Sequence[str] = ()


def work(length: int | str) -> str:
    """Return the source of a module whose function `work` takes time proportional to `length`."""
    return f"def work():\n    total = 0\n    for number in range({length}):\n        total += number & 3\n"


def environment(folder: Path, packages: Mapping[str, MadeUp]) -> Path:
    """Create a virtual environment in the folder with the packages installed, and return the folder."""
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", folder], check=True)
    (site,) = folder.glob("lib/*/site-packages")
    for name, package in packages.items():
        record = f"{name}-{package.version}.dist-info"
        needs = "".join(f"Requires-Dist: {each}\n" for each in package.requires)
        files = {
            f"{name}/__init__.py": package.code,
            f"{record}/METADATA": f"Metadata-Version: 2.1\nName: {name}\nVersion: {package.version}\n{needs}",
            f"{record}/WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
        }
        files[f"{record}/RECORD"] = "".join(f"{path},,\n" for path in (*files, f"{record}/RECORD"))
        for path, text in files.items():
            (site / path).parent.mkdir(exist_ok=True)
            (site / path).write_text(text)
    return folder


def calling(names: Sequence[str]) -> str:
    """Return the source of a script whose `step` calls `work` in each of the named packages."""
    return f"import {', '.join(names)}\n\ndef step():\n" + "".join(f"    {name}.work()\n" for name in names)
