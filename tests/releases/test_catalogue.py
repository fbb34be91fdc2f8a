import re
import shutil
from datetime import date

import pytest
from hypothesis import given
from hypothesis import strategies as st
from packaging.version import Version

from perfcore.releases.catalogue import FOLDER, catalogue, read, releases_of
from perfcore.releases.locking import Wheel, listed_releases, lock_catalogue
from perfcore.support.ordering import name_order


@pytest.mark.parametrize(("framework", "first", "last_of_1"), [("tensorflow", 13, 15), ("torch", 3, 13)])
def test_no_minor_release_is_missing(framework, first, last_of_1):
    minors = [Version(release.version).release[:2] for release in releases_of(framework)]
    ones = [(1, minor) for minor in range(first, last_of_1 + 1)]
    assert minors == ones + [(2, minor) for minor in range(minors[-1][1] + 1)]


def test_jax_has_some_patches_of_0_4_and_then_every_minor_release_each_with_its_jaxlib():
    releases = releases_of("jax")
    names = [release.name for release in releases]
    patches = [name for name in names if name.startswith("jax-0.4.")]
    assert {"jax-0.4.20", "jax-0.4.31", "jax-0.4.33"} <= set(patches)
    assert names == patches + [f"jax-0.{minor}" for minor in range(5, 5 + len(names) - len(patches))]
    assert [release.pins()["jaxlib"] for release in releases] == [release.version for release in releases]


def test_every_lock_holds_its_release_numpy_and_gym_and_only_names_and_versions():
    for release in catalogue().values():
        assert release.pins()[release.distribution] == release.version
        assert {"numpy", "gym", "asv-runner"} <= set(release.pins())
        assert re.fullmatch(r"([a-z0-9-]+==[\w.]+\n)+", release.lock_path.read_text())


def test_a_lock_is_of_its_period():
    assert Version(catalogue()["tensorflow-2.3"].pins()["protobuf"]).major == 3
    assert Version(catalogue()["tensorflow-2.16"].pins()["keras"]) < Version("3.5")


@given(st.lists(st.tuples(st.integers(0, 3), st.integers(0, 30))))
def test_names_sort_by_version(numbers):
    names = [f"torch-{major}.{minor}" for major, minor in numbers]
    assert sorted(names, key=name_order) == sorted(names, key=lambda name: Version(name.partition("-")[2]))


def test_a_minor_release_is_taken_at_its_last_patch_in_its_cpu_build(tmp_path):
    day = date(2021, 1, 1)
    wheels = [
        Wheel(distribution, Version(version), python, day)
        for distribution, version, python in [
            ("tensorflow", "1.12.0", "3.6"),
            ("tensorflow-cpu", "2.9.9", "3.7"),
            ("tensorflow", "2.9.10", "3.7"),
            ("tensorflow-cpu", "2.9.10", "3.8"),
            ("tensorflow-cpu", "2.9.10", "3.10"),
        ]
    ]
    (release,) = listed_releases("tensorflow", wheels, tmp_path)
    assert release.name == "tensorflow-2.9"
    assert release.requirement == "tensorflow-cpu==2.9.10"
    assert release.python == "3.10"


def test_listed_patches_stand_for_their_minor_release_and_get_what_keras_needs(tmp_path):
    versions = ["0.4.19", "0.4.20", "0.4.21", "0.4.23", "0.13.0", "0.13.1"]
    wheels = [Wheel("jax", Version(version), "3.12", date(2024, 1, 1)) for version in versions]
    assert [(each.name, each.version, each.extras) for each in listed_releases("jax", wheels, tmp_path)] == [
        ("jax-0.4.20", "0.4.20", ("jaxlib",)),
        ("jax-0.4.23", "0.4.23", ("jaxlib", "keras")),
        ("jax-0.13", "0.13.1", ("jaxlib", "keras", "scipy")),
    ]


@pytest.mark.slow
def test_locking_finds_a_missing_release_on_the_index_and_moves_no_pin(tmp_path):
    folder = shutil.copytree(FOLDER, tmp_path / "releases")
    listing = folder / "catalogue.toml"
    listing.write_text(re.sub(r'"torch-1.4".*\n', "", listing.read_text()))
    (folder / "locks/torch-1.4.txt").unlink()
    (folder / "locks/torch-1.5.txt").write_text("torch==1.5.1\n")

    assert "torch-1.4" in [release.name for release in lock_catalogue(folder)]
    found = read(folder)
    assert found["torch-1.4"].requirement == "torch==1.4.0"
    assert found["torch-1.4"].python == "3.7"
    assert found["torch-1.4"].pins()["numpy"] == "1.18.1"
    assert found["torch-1.5"].pins() == {"torch": "1.5.1"}
