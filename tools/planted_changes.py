"""Checks that perfcore never skips a slowed case as "unreached", meaning that it runs no changed code.

    python -m tools.planted_changes [COUNT]    # plants 200 slowdowns by default

The slowdowns are planted in the small projects of `planted_changes.toml`.
"""

import random
import subprocess
import sys
import tempfile
import tomllib
from collections import Counter
from collections.abc import Mapping
from contextlib import chdir
from pathlib import Path

from perfcore.analyses.question import Question
from perfcore.environments.git import git
from perfcore.sides.batches import SideBatch
from perfcore.sides.resolving import resolve
from perfcore.timing.policy import SamplingPolicy
from perfcore.timing.screening import unreached_among

PROJECTS: dict[str, dict[str, dict[str, str]]] = tomllib.loads(
    Path(__file__).with_suffix(".toml").read_text()
)
SIZE = 10_000
_WORK = "def work(size): return sum(range(size))\n"
_SCRIPT = "from app import core\ndef step(): return core.step()\n"


def write_project(folder: Path, files: Mapping[str, str], size: int) -> None:
    """Write a project's files, with `size` in place of @N@, and compile any C files."""
    package = folder / "app"
    package.mkdir(exist_ok=True)
    for name, text in {"__init__.py": "", **files}.items():
        path = package / name.removesuffix(" ->").replace("@N@", str(size))
        path.unlink(missing_ok=True)
        if name.endswith(" ->"):
            path.symlink_to(text)
            continue
        preamble = _WORK if name.endswith(".py") else ""
        path.write_text(preamble + text.replace("@N@", str(size)))
        if path.suffix == ".c":
            subprocess.run(["cc", "-shared", "-fPIC", "-o", path.with_suffix(".so"), path], check=True)
    (folder / "bench.py").write_text(_SCRIPT)


def is_called_unreached(folder: Path, files: Mapping[str, str], new_size: int) -> bool:
    """Commit the project in an empty folder, change its size, and return whether its case is "unreached"."""
    write_project(folder, files, SIZE)
    git(folder, "init", "--quiet")
    git(folder, "add", "--all", "--force")
    identity = ["-c", "user.name=planted", "-c", "user.email=", "-c", "commit.gpgsign=false"]
    git(folder, *identity, "commit", "--quiet", "--message=Start")
    write_project(folder, files, new_size)
    with chdir(folder), SideBatch() as batch:
        old, new = resolve(Question(["HEAD", "project=."], "bench.py:step", with_terms="current").each_side())
        (planned,) = batch.compared(old, new, [])
        return bool(dict(unreached_among([planned], SamplingPolicy())))


def main(count: int) -> None:
    rng = random.Random(0)
    planted: Counter[str] = Counter()
    missed: Counter[str] = Counter()
    for _ in range(count):
        kind = rng.choice(list(PROJECTS))
        name, files = rng.choice(list(PROJECTS[kind].items()))
        planted[kind] += 1
        with tempfile.TemporaryDirectory() as folder:
            if is_called_unreached(Path(folder).resolve(), files, round(SIZE * rng.uniform(1.1, 1.5))):
                missed[kind] += 1
                print(f"called unreached: {kind}, {name}", flush=True)
    for kind, number in planted.items():
        print(f"{kind}: {missed[kind]} of {number} called unreached")


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 200)
