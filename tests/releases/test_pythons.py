"""Which Python a side gets, and where it comes from."""

import sys
from pathlib import Path

import pytest
from rattler import BuildString, MatchSpec, PackageRecord

from perfcore.axes.versions import PackageAxis
from perfcore.environments import interpreters
from perfcore.sides.pythons import fixed_python, pythons_of, resolver, unlike_builds
from perfcore.sides.terms import side_named

PYTHON = f"{sys.version_info.major}.{sys.version_info.minor}"
FOR_3_11 = "cp311-cp311-manylinux1_x86_64"


@pytest.mark.parametrize(
    ("days", "beside", "code", "python"),
    [
        (["2019-01-01", "2025-01-01"], "", "", "3.7"),
        (["2024-01-01", "2025-01-01"], "", "", "3.11"),
        ([None, None], "", "", "3.11"),
        (["2019-01-01", "2020-01-01"], "compiled==1.0", "", "3.11"),
        (["2019-01-01", "2020-01-01"], "", "(size := 3)", "3.8"),
    ],
)
def test_compare_and_bisect_give_pure_python_the_same_python(
    index, tmp_path, monkeypatch, days, beside, code, python
):
    # Resolving needs no interpreter of that version unless something is to be built.
    monkeypatch.setattr("perfcore.sides.pythons.find_python", lambda version: Path(sys.executable))
    for version, day in zip(["1.0", "2.0"], days, strict=True):
        index.add("lib", version, day=day)
    index.add("compiled", "1.0", tag=FOR_3_11, day="2022-12-01")
    (script := tmp_path / "use.py").write_text(f"{code}\ndef setup(): return list")
    sides = [side_named(f"lib=={version}", beside, script) for version in ("1.0", "2.0")]
    with resolver() as installer:
        assert pythons_of(sides, installer) == [python, python]
    axis = PackageAxis("lib", ["1.0", "2.0"], False, side_named("index=" + index.url, beside, script))
    assert [fixed_python(side.spec) for side in axis.resolve(*axis.points)] == [python, python]
    assert axis.terms(*axis.points) == ["lib==1.0", "lib==2.0"]


def test_old_packages_get_no_python_that_the_scripts_project_rules_out(index, tmp_path, monkeypatch):
    monkeypatch.setattr("perfcore.sides.pythons.find_python", lambda version: Path(sys.executable))
    index.add("lib", "1.0", day="2019-01-01")
    (tmp_path / "pyproject.toml").write_text('[project]\nname = "mine"\nrequires-python = ">=3.11"')
    (script := tmp_path / "use.py").write_text("def setup(): return list")
    with resolver() as installer:
        assert pythons_of([side_named("lib==1.0", "", script)], installer) == ["3.11"]


@pytest.mark.parametrize(
    ("python", "version", "build", "matches"),
    [
        ("3.7", "3.7.12", "hf930737_100_cpython", True),
        ("3.9", "3.9.18", "1_73_pypy", False),
        ("3.13", "3.13.0", "h9ebbce0_101_cp313", True),
        ("3.14", "3.14.2", "h32b2ec7_100_cp314", True),
        ("3.14", "3.14.2", "he1279bd_0_cp314t", False),
        ("3.14", "3.14.0rc3", "h5989046_100_cp314", False),
    ],
)
def test_conda_forges_usual_final_build_is_asked_for(python, version, build, matches):
    record = PackageRecord("python", version, BuildString(build), 0, "linux-64")
    assert MatchSpec(interpreters.conda_specification(python)).matches(record) == matches


@pytest.mark.parametrize(
    "difference",
    [
        "sys.version_info = (*sys.version_info[:3], 'candidate', 1)",
        f"import platform; platform.python_version = lambda: '{PYTHON}.0rc1'",
        "sys.abiflags = 't'",
    ],
)
def test_a_release_candidate_or_an_unusual_build_is_passed_over(tmp_path, difference):
    def probed(code):
        (python := tmp_path / "python").write_text(
            f"#!{sys.executable}\nimport sys\n{code}\nexec(sys.argv[-1])"
        )
        python.chmod(0o755)
        return interpreters.probe(python, PYTHON)

    assert probed("") == Path(sys.executable).resolve()
    assert probed(difference) is None


def test_pythons_from_different_builders_are_warned_of(tmp_path, monkeypatch):
    (tmp_path / "3.14/conda-meta").mkdir(parents=True)
    monkeypatch.setenv("PYENV_ROOT", str(tmp_path))
    monkeypatch.setattr(interpreters, "find_python", lambda version: tmp_path / version / "bin/python")
    assert unlike_builds("3.12", "3.13") is None
    assert "3.13 is from pyenv and 3.14 is from conda" in unlike_builds("3.13", "3.14")


@pytest.mark.slow
@pytest.mark.parametrize("version", ["3.13", "3.14"])
def test_a_recent_python_is_obtained(tmp_path, monkeypatch, version):
    for name in ("PATH", "PYENV_ROOT", "PERFCORE_HOME"):
        monkeypatch.setenv(name, str(tmp_path))
    assert interpreters.probe(interpreters.find_python(version), version).is_relative_to(tmp_path)
