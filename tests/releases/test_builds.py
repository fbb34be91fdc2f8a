"""A side gets the build that it asked for, and one that this machine can load."""

import ctypes
import subprocess
import sys
from pathlib import Path

import pytest

from perfcore.environments import cpu_builds
from perfcore.environments.executable_stack import make_loadable
from perfcore.environments.installer import Installer, InstallPlan
from perfcore.environments.recipe import Recipe
from perfcore.environments.store import Store
from perfcore.environments.uv_process import Unreachable
from perfcore.releases.frameworks import require_gpu_builds
from perfcore.sides.terms import side_named
from perfcore.support.errors import Outage, PerfcoreError
from perfcore.support.progress import say_once
from tests.made_up_index import Index

PYTHON = f"{sys.version_info.major}.{sys.version_info.minor}"
ON_THE_CPU = Recipe("torch-9", PYTHON, ("torch==9.0",), cpu_build="torch")


@pytest.fixture
def builds(index, tmp_path):
    """An index of CPU builds, beside the main one with the CUDA build."""
    index.add("torch", "9.0")
    (made := Index(tmp_path / "builds")).add("torch", "9.0+cpu")
    return made


def installed(recipe):
    with Store().use(recipe) as environment:
        (folder,) = environment.python.parents[1].glob("lib/*/site-packages/torch-*.dist-info")
    return folder.stem.partition("-")[2]


def test_the_cuda_build_is_never_stored_under_the_key_of_the_cpu_build(index, builds, pip, capsys):
    say_once.cache_clear()
    with builds.served() as server:
        pip(index=index.url, extra_indexes=(server.url,), retries="0")
        server.errors = {"/torch/": [503] * 20}
        with pytest.raises(Outage, match="503"):
            installed(ON_THE_CPU)
        assert Store().contents() == []

        server.errors = {"/torch/": [403] * 20}
        assert installed(ON_THE_CPU) == "9.0"
        assert not Store().holds(ON_THE_CPU)
        server.errors = {"/torch/": [503] * 20}
        assert installed(ON_THE_CPU) == "9.0"
        assert capsys.readouterr().err.count("its much larger CUDA build") == 1

        server.errors = {}
        assert installed(ON_THE_CPU) == "9.0+cpu"


@pytest.mark.parametrize(
    ("failure", "raised"),
    [(Outage, Outage), (Unreachable, cpu_builds.NoCpuBuild), (PerfcoreError, cpu_builds.NoCpuBuild)],
)
def test_a_failure_of_the_frameworks_own_index_plans_no_other_build(
    pip, tmp_path, monkeypatch, failure, raised
):
    def plan(self, recipe, *options):
        if options:
            raise failure
        return InstallPlan({"torch": "9.0"}, 0, ())

    pip()
    monkeypatch.setattr(Installer, "plan", plan)
    monkeypatch.setattr(cpu_builds, "_out_of_reach", set())
    with pytest.raises(raised):
        cpu_builds.plan_for(ON_THE_CPU, Installer(Path(sys.executable), tmp_path))


def test_each_device_gets_its_build_where_both_are_on_offer(index, builds, pip, resolved):
    pip(index=index.url, find_links=(f"{builds.url}/torch",))
    assert installed(resolved("torch==9.0 device=gpu")[0].contents) == "9.0"
    with pytest.raises(PerfcoreError, match=r"torch 9.0\+cpu, which runs only on the CPU"):
        resolved("torch device=gpu")
    builds.add("torch", "9.0+cu128")
    assert resolved("torch-latest device=gpu")[0].packages() == {"torch": "9.0+cu128"}
    assert installed(ON_THE_CPU) == "9.0+cpu"


@pytest.mark.parametrize(
    ("terms", "common", "requirement"),
    [
        ("tensorflow-2.18.0", "", "tensorflow-cpu==2.18.0"),
        ("tensorflow-2.18.0 device=gpu", "", "tensorflow[and-cuda]==2.18.0"),
        ("tf-2.10.0-gpu", "", "tensorflow==2.10.0"),
        ("tensorflow-1.15.0", "device=gpu", "tensorflow-gpu==1.15.0"),
        ("jax==0.4.31", "device=gpu", "jax[cuda12]==0.4.31"),
        ("jax-0.4.25", "", "jax[cpu]==0.4.25"),
        ("jax==0.4.31", "", "jax==0.4.31"),
        ("jax-0.6.1-gpu", "", "jax[cuda12]==0.6.1"),
        ("torch==2.8.0+cu126", "device=gpu", "torch==2.8.0+cu126"),
    ],
)
def test_an_exact_version_comes_in_the_build_for_its_device(terms, common, requirement):
    assert side_named(terms, common).environment.requirements == (requirement,)


def test_a_jaxlib_that_the_side_names_is_not_overruled():
    assert side_named("jax==0.4.25 jaxlib==0.4.23").environment.requirements == (
        "jax==0.4.25",
        "jaxlib==0.4.23",
    )


@pytest.mark.parametrize(
    ("packages", "cured_by"),
    [
        ({"tensorflow-cpu": "2.18.0"}, {"tensorflow-gpu": "2.0.0"}),
        ({"tensorflow": "2.0.4"}, {"tensorflow": "2.1.0"}),
        ({"jaxlib": "0.4.31"}, {"jax-cuda12-plugin": "0.4.31"}),
    ],
)
def test_a_build_that_cannot_use_a_gpu_is_refused_for_one(packages, cured_by):
    with pytest.raises(PerfcoreError, match="only on the CPU"):
        require_gpu_builds(packages)
    require_gpu_builds(packages | cured_by)


@pytest.mark.parametrize(("glibc", "flags"), [("2.40", "RWE"), ("2.41", "RW")])
def test_a_library_asks_for_no_executable_stack_where_glibc_refuses_it(tmp_path, monkeypatch, glibc, flags):
    library = tmp_path / "libanswer.so.1"
    build = ["gcc", "-shared", "-z", "execstack", "-x", "c", "-", "-o", library]
    subprocess.run(build, input=b"int answer(void) { return 42; }", check=True)
    (tmp_path / "cut_short.so").write_bytes(library.read_bytes()[:70])
    (tmp_path / "script.so").write_text("INPUT(libanswer.so.1)")
    monkeypatch.setattr("platform.libc_ver", lambda: ("glibc", glibc))
    make_loadable(tmp_path)
    segments = subprocess.check_output(["readelf", "-lW", library], text=True).splitlines()
    assert [line.split()[-2] for line in segments if "GNU_STACK" in line] == [flags]
    if flags == "RW":
        assert ctypes.CDLL(str(library)).answer() == 42
