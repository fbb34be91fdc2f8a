"""Makes a small git repository to try perfcore on: `python examples/make_project.py shapes`.

Its branch `unhashable` has three commits on top of `main`, and the second makes one function slower.
"""

import subprocess
import sys
from pathlib import Path

CONFIGURATION = """\
[project]
name = "shapes"
version = "1.0"

[build-system]
requires = ["hatchling"]
build-backend = "hatchling.build"
"""
LIBRARY = """\
def unique(items):
    seen = set()
    kept = []
    for item in items:
        if item not in seen:
            seen.add(item)
            kept.append(item)
    return kept


def area(sides):
    return sum(side * side for side in sides)
"""
BENCHMARKS = """\
import shapes


def test_unique(benchmark):
    benchmark(shapes.unique, list(range(300)))


def test_area(benchmark):
    benchmark(shapes.area, list(range(300)))
"""


def git(*arguments):
    identity = ["-c", "user.name=Example", "-c", "user.email=example@example.invalid"]
    subprocess.run(["git", *identity, *arguments], cwd=folder, check=True, stdout=subprocess.DEVNULL)


def commit(subject, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_text(text)
    git("add", "--all")
    git("commit", "--message", subject)


folder = Path(sys.argv[1])
folder.mkdir()
git("init", "--initial-branch=main")
commit(
    "Start",
    {"pyproject.toml": CONFIGURATION, "shapes/__init__.py": LIBRARY, "tests/test_speed.py": BENCHMARKS},
)
git("switch", "--quiet", "--create", "unhashable")
commit("Add a README", {"README.md": "# shapes\n"})
slower = LIBRARY.replace("set()", "[]").replace("seen.add", "seen.append")
commit("Allow unhashable items", {"shapes/__init__.py": slower})
commit("Describe the package", {"shapes/__init__.py": f"# Shapes and their areas.\n\n\n{slower}"})
