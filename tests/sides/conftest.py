"""Sides that are really installed, from a made-up index that stands for the one in pip's settings."""

import json
import subprocess
from contextlib import nullcontext
from types import SimpleNamespace

import pytest

from perfcore.environments.locks.poetry import poetry_recipe
from perfcore.environments.pip_settings import PipSettings
from perfcore.environments.store import Store
from perfcore.sides.prepared import prepare
from perfcore.sides.resolving import resolve
from perfcore.sides.terms import side_named
from tests.made_up_index import Index

ASK = """
import importlib, importlib.util, json, sys
found = filter(importlib.util.find_spec, sys.argv[1:])
print(json.dumps({name: importlib.import_module(name).__version__ for name in found}))
"""


@pytest.fixture(scope="session")
def public(tmp_path_factory):
    index = Index(tmp_path_factory.mktemp("public"))
    for name in ("lib", "dep", "tool", "pytest", "winonly"):
        index.add(name, "1.0", day="2020-01-01")
        index.add(name, "2.0", day="2021-01-01")
    index.add("plugin", "1.0", requires=["lib"], day="2020-01-01")
    index.add("strict", "1.0", requires=["dep>=2"], day="2021-01-01")
    index.add("pillow", "1.0", module="PIL", day="2020-01-01")
    index.add("proj", "9.0", day="2020-01-01")
    return index


@pytest.fixture(scope="session")
def poetry():
    """Poetry's own environment, from the real index, in the home that the other tests keep."""
    with Store().use(poetry_recipe()) as environment:
        yield environment


@pytest.fixture
def with_poetry(poetry, monkeypatch):
    """Has perfcore find that environment, though the made-up index lacks Poetry."""
    store = SimpleNamespace(use=lambda recipe: nullcontext(poetry))
    monkeypatch.setattr("perfcore.environments.locks.poetry.Store", lambda: store)


@pytest.fixture
def here(public, tmp_path, tmp_path_factory, monkeypatch):
    """The current folder, with a script that imports nothing."""
    folder = tmp_path / "mön dossier"
    folder.mkdir()
    (folder / "use.py").write_text("def step(): pass")
    monkeypatch.chdir(folder)
    monkeypatch.setenv("PERFCORE_HOME", str(tmp_path_factory.getbasetemp() / "home of sides"))
    settings = PipSettings(index=public.url)
    monkeypatch.setattr("perfcore.environments.installer.read_pip_settings", lambda: settings)
    return folder


@pytest.fixture
def resolved(here):
    def run(terms, script="use.py:step", common="python=3.11"):
        return resolve([side_named(terms, common, script)])[0]

    return run


@pytest.fixture
def imported(resolved):
    """The `__version__` of each of these modules that a side's interpreter finds."""

    def run(terms, *modules, **keywords):
        with prepare(resolved(terms, **keywords)) as side:
            command = [side.environment.python, "-c", ASK, *modules]
            return json.loads(subprocess.check_output(command, env=side.launcher.variables, cwd=side.scratch))

    return run
