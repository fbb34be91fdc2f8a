"""What differs on machines that these tests do not run on, as far as it can be imitated."""

import shutil
from types import SimpleNamespace

import pytest

from perfcore.environments.store import Store
from perfcore.releases.catalogue import catalogue
from perfcore.results.hardware import this_hardware
from perfcore.sides.resolving import resolve
from perfcore.sides.terms import side_named
from perfcore.support.errors import Outage
from tests.made_up_index import Index
from tests.made_up_projects import write


def test_a_python_without_a_clock_for_threads_can_measure(perfcore, tmp_path):
    files = {
        "site/sitecustomize.py": "import time\ndel time.thread_time",
        "b.py": "def step(): sum(range(99))",
    }
    done = perfcore("check", "b.py:step", "-r", f"PYTHONPATH={write(tmp_path, files) / 'site'}")
    assert done.status == 0, done.text


def test_an_arm_machine_gets_the_tensorflow_that_is_built_for_it(monkeypatch):
    monkeypatch.setattr("platform.machine", lambda: "aarch64")
    recipe = catalogue()["tensorflow-2.18"].recipe()
    assert recipe.requirements[0].partition("==")[0] == "tensorflow"
    assert recipe.exclude == ()
    assert side_named("tensorflow-2.18.0").environment.requirements == ("tensorflow==2.18.0",)


def test_an_arm_processor_is_named(monkeypatch, tmp_path):
    lscpu = (
        write(tmp_path, {"lscpu": "#!/bin/sh\necho 'Vendor ID:  ARM'; echo 'Model name:  Neoverse-N1'"})
        / "lscpu"
    )
    lscpu.chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setattr("perfcore.results.hardware.processor_description", lambda: "CPU part\t: 0xd0c\n")
    assert this_hardware()["cpu"] == "Neoverse-N1"


def test_nothing_is_downloaded_to_a_disk_that_has_no_room_for_it(monkeypatch, tmp_path):
    index = Index(tmp_path / "index")
    index.add("lib", "1.0", day="2025-01-01")
    monkeypatch.setenv("PERFCORE_HOME", str(tmp_path / "home"))
    monkeypatch.setattr(shutil, "disk_usage", lambda path: SimpleNamespace(free=100))
    script = write(tmp_path, {"b.py": "def step(): pass"}) / "b.py:step"
    with index.served(as_json=True) as server:
        (side,) = resolve([side_named(f"lib==1.0 python=3.11 index={server.url}", "", str(script))])
        with pytest.raises(Outage, match="has 100 B free"), Store().use(side.contents):
            pass
