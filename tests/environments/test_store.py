"""Real environments, filled from a folder of tiny wheels that pip's settings point to."""

import json
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from perfcore.environments.installer import Installer
from perfcore.environments.interpreters import find_python, probe
from perfcore.environments.pip_settings import parse_pip_settings
from perfcore.environments.recipe import Recipe
from perfcore.environments.store import Store, parse_size
from perfcore.support.errors import PerfcoreError
from tests.made_up_index import Index

PYTHON = f"{sys.version_info.major}.{sys.version_info.minor}"
MEGABYTE = 10**6


def recipe(name):
    return Recipe(name, PYTHON, (f"{name}==1.0",))


def names(store):
    return [stored.name for stored in store.contents()]


@pytest.fixture
def store(tmp_path, monkeypatch):
    index = Index(tmp_path / "index")
    for name in "abc":
        index.add(name, "1.0", "#" * MEGABYTE)
    monkeypatch.setenv("PERFCORE_HOME", str(tmp_path / "a home"))
    monkeypatch.setenv("PERFCORE_DISK_BUDGET", "2.5MB")
    monkeypatch.setenv("PIP_NO_INDEX", "1")
    monkeypatch.setenv("PIP_FIND_LINKS", " ".join(f"{index.url}/{name}" for name in "abc"))
    return Store()


def use(store, *wanted):
    for name in wanted:
        with store.use(recipe(name)) as environment:
            pass
    return environment


def test_an_environment_holds_its_packages_and_none_of_the_hosts(store):
    environment = use(store, "a")
    assert environment.packages == {"a": "1.0"}
    imports = [
        subprocess.run([environment.python, "-I", "-c", f"import {name}"]).returncode
        for name in ("a", "pytest")
    ]
    assert imports == [0, 1]


def test_the_least_recently_used_environment_is_dropped(store):
    use(store, "a", "b", "a", "c")
    assert names(store) == ["a", "c"]


def test_an_environment_in_use_is_never_dropped(store):
    with store.use(recipe("a")):
        use(store, "b", "c")
        assert names(store) == ["a", "c"]
        assert [stored.name for stored in store.prune(0)] == ["c"]
    assert [stored.name for stored in store.prune(0)] == ["a"]


def test_two_users_at_once_build_it_once(store, capsys):
    with ThreadPoolExecutor() as pool:
        first, second = pool.map(lambda _: use(Store(), "a"), range(2))
    assert first == second
    assert capsys.readouterr().err.count("a: ready") == 1


def test_a_failed_install_names_the_cause_and_leaves_nothing(store):
    with pytest.raises(PerfcoreError, match=r"(?s)absent could not be installed.*pip config list"):
        use(store, "absent")
    assert list((store.root / "environments").iterdir()) == []


def test_an_interrupted_build_is_made_again(store):
    folder = use(store, "a").python.parents[1]
    (folder / "perfcore-environment.json").unlink()
    assert names(store) == []
    assert use(store, "a").packages == {"a": "1.0"}


def test_an_environment_that_has_lost_a_file_is_made_again(store, capsys):
    module = next(use(store, "a").python.parents[1].glob("lib/*/site-packages/a/__init__.py"))
    module.unlink()
    use(store, "a")
    assert module.exists()
    assert "some files of its environment are gone" in capsys.readouterr().err


def test_a_record_of_format_1_without_a_count_of_files_is_used(store):
    folder = store.root / "environments" / recipe("a").key
    (folder / "bin").mkdir(parents=True)
    (folder / "bin/python").symlink_to(sys.executable)
    record = {"format": 1, "name": "a", "python": "3.11.7", "packages": {"a": "0.9"}, "bytes": 5}
    (folder / "perfcore-environment.json").write_text(json.dumps(record))
    assert use(store, "a").packages == {"a": "0.9"}


def test_a_cpu_build_of_torch_is_preferred_and_leaves_cuda_out(store, tmp_path, monkeypatch):
    index = Index(tmp_path / "index")
    index.add("torch", "9.0", requires=["b"])
    index.add("torch", "9.0+cpu")
    monkeypatch.setenv("PIP_FIND_LINKS", f"{index.url}/torch", prepend=" ")
    with store.use(
        Recipe("torch", PYTHON, ("torch==9.0",), ("torch==9.0", "b==1.0"), cpu_build="torch")
    ) as made:
        assert made.packages == {"torch": "9.0+cpu"}


@pytest.mark.slow
def test_a_missing_python_is_obtained_though_a_shim_claims_to_be_it(tmp_path, monkeypatch):
    shim = tmp_path / "python3.7"
    shim.write_text("#!/bin/sh\nexit 127\n")
    shim.chmod(0o755)
    for name in ("PATH", "PYENV_ROOT", "PERFCORE_HOME"):
        monkeypatch.setenv(name, str(tmp_path))
    python = find_python("3.7")
    assert python.is_relative_to(tmp_path / "pythons")
    assert probe(python, "3.7")


def test_later_sections_of_pips_settings_win():
    listing = os.linesep.join(
        [":env:.cert='/a.pem'", "global.cert='/b.pem'", "global.index-url='x'", "install.index-url='y'"]
    )
    variables = parse_pip_settings(listing).uv_variables()
    assert variables["SSL_CERT_FILE"] == "/a.pem"
    assert variables["UV_DEFAULT_INDEX"] == "y"


@given(st.integers(0, 10**4), st.sampled_from([("kB", 10**3), (" MB", 10**6), ("g", 10**9), ("GiB", 2**30)]))
def test_sizes_are_read_with_their_units(number, unit):
    assert parse_size(f"{number}{unit[0]}") == number * unit[1]


@pytest.mark.parametrize("text", ["20", "-1GB", "lots", ""])
def test_a_size_without_a_unit_is_refused(text):
    with pytest.raises(PerfcoreError, match="20GB"):
        parse_size(text)


def test_a_local_wheel_for_another_python_does_not_hide_the_indexs(tmp_path, monkeypatch):
    index = Index(tmp_path / "index")
    links = Index(tmp_path / "links")
    index.add("lib", "1.0")
    links.add("lib", "1.0", tag="cp27-cp27mu-manylinux1_x86_64")
    monkeypatch.setenv("PERFCORE_HOME", str(tmp_path / "home"))
    monkeypatch.setenv("PIP_INDEX_URL", index.url)
    monkeypatch.setenv("PIP_EXTRA_INDEX_URL", links.url)
    assert use(Store(), "lib").packages == {"lib": "1.0"}

    index.add("lib", "2.0")
    installer = Installer(Path(sys.executable), tmp_path)
    assert installer.lock(["lib"], keep={"lib": "1.0"}) == {"lib": "1.0"}


@pytest.mark.parametrize(
    ("installed", "said"),
    [({"a": "1.0", "b": "1.0"}, "b was not asked for"), ({"b": "1.0"}, "a is missing, not 1.0")],
)
def test_an_install_that_differs_from_its_recipe_is_refused_and_not_kept(store, monkeypatch, installed, said):
    install = Installer.install
    monkeypatch.setattr(Installer, "install", lambda self, plan: install(self, replace(plan, pins=installed)))
    with pytest.raises(PerfcoreError, match=f"not what was asked for: .*{said}"):
        use(store, "a")
    assert names(store) == []
