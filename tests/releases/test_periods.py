"""Which versions a side gets from indexes that date all, some or none of their files."""

from datetime import date

import pytest
from hypothesis import given
from hypothesis import strategies as st
from packaging.version import Version

from perfcore.releases.index import IndexFile, parse_filename
from tests.made_up_index import Index


@pytest.fixture
def dated(index):
    index.add("lib", "1.0", requires=["dep"], day="2024-01-01")
    index.add("dep", "1.0", day="2023-06-01")
    index.add("dep", "2.0", day="2025-01-01")
    return index


@pytest.fixture
def undated(tmp_path):
    return Index(tmp_path / "undated")


@pytest.mark.parametrize("terms", ["lib==1.0", "lib<2", "lib==1.0 asof=2024-01-01"])
def test_an_index_without_dates_resolves_and_says_what_could_not_be_dated(index, resolved, terms):
    index.add("lib", "1.0", requires=["dep"])
    index.add("dep", "1.0", requires=["deeper"])
    index.add("deeper", "1.0")
    index.add("deeper", "2.0")
    with index.served(as_json=True) as server:
        (side,) = resolved(f"{terms} index={server.url}")
    assert side.packages() == {"lib": "1.0", "dep": "1.0", "deeper": "2.0"}
    assert side.undated == ("deeper", "dep")


@pytest.mark.slow
def test_it_is_said_on_every_run_and_in_the_report(perfcore, index, tmp_path):
    for version in ("1.0", "2.0"):
        index.add("lib", version, requires=["dep"], day="2024-01-01")
    index.add("dep", "1.0")
    (tmp_path / "use.py").write_text("def step(): pass")
    options = ["--with", f"index={index.url}", "--threshold=100%", "--json"]
    done = perfcore("compare", "lib==1.0", "lib==2.0", "use.py:step", *options)
    assert done.status == 0
    assert done.json["old"]["undated"] == ["dep"]
    assert done.json["new"]["undated"] == ["dep"]
    assert done.err.count("warning: dep could not be dated") == 1
    assert not (tmp_path / "home/resolutions").exists()


def test_nothing_is_said_where_every_version_was_named(index, resolved):
    index.add("lib", "1.0", requires=["dep"])
    index.add("dep", "1.0")
    assert resolved("lib==1.0 dep==1.0")[0].undated == ()


def test_a_nightly_resolves_on_an_index_like_pytorchs(index, resolved):
    """It dates torch alone, has only local builds, and forbids what it lacks."""
    for day in (1, 2):
        index.add("torch", f"2.9.0.dev2025080{day}+cpu", requires=["sympy"], day=f"2025-08-0{day}")
    index.add("torch", "2.9.0.dev20250803+cpu", requires=["sympy"])
    index.add("sympy", "1.14", requires=["mpmath"])
    index.add("mpmath", "1.3")
    with index.served(missing=403) as server:
        sides = [
            resolved(f"torch-nightly index={server.url} {terms}")[0] for terms in ("", "asof=2025-08-01")
        ]
    assert [side.packages()["torch"] for side in sides] == ["2.9.0.dev20250803+cpu", "2.9.0.dev20250801+cpu"]
    assert [side.undated for side in sides] == [("mpmath", "sympy")] * 2


def test_a_nightly_of_jax_comes_with_the_jaxlib_of_its_day(index, resolved):
    for name, versions in {
        "jax": ["0.9.0.dev20250801", "0.9.0.dev20250802"],
        "jaxlib": ["0.8.0", "0.9.0.dev20250801"],
    }.items():
        for version in versions:
            index.add(name, version, requires=["jaxlib>=0.8"] * (name == "jax"), day="2025-08-01")
    assert resolved("jax-nightly")[0].packages() == dict.fromkeys(["jax", "jaxlib"], "0.9.0.dev20250801")


@pytest.mark.parametrize("place", ["extra_indexes", "find_links"])
def test_a_copy_without_a_date_has_that_of_its_version(dated, undated, pip, resolved, place):
    undated.add("lib", "1.0", requires=["dep"])
    undated.add("dep", "2.0")
    places = (undated.url,) if place == "extra_indexes" else (f"{undated.url}/lib", f"{undated.url}/dep")
    pip(index=dated.url, **{place: places})
    (side,) = resolved("lib==1.0")
    assert side.packages() == {"lib": "1.0", "dep": "1.0"}
    assert side.undated == ()


def test_a_private_package_does_not_give_way_to_a_dated_one_of_its_name(dated, undated, pip, resolved):
    undated.add("dep", "1.5")
    undated.add("private", "1.0")
    dated.add("lib", "1.1", requires=["dep", "private"], day="2024-02-01")
    pip(index=dated.url, extra_indexes=(undated.url,))
    (side,) = resolved("lib<2")
    assert side.packages() == {"lib": "1.1", "dep": "1.5", "private": "1.0"}
    assert side.undated == ("dep", "private")


def test_a_requirement_without_a_date_is_not_held_to_anothers_period(dated, undated, pip, resolved):
    undated.add("private", "1.0", requires=["recent"])
    dated.add("recent", "1.0", day="2025-06-01")
    pip(index=dated.url, extra_indexes=(undated.url,))
    (side,) = resolved("lib==1.0 private==1.0")
    assert side.packages()["dep"] == "1.0"
    assert side.undated == ("recent",)


def test_a_wheel_for_another_python_costs_no_package_its_extra_index(dated, undated, pip, resolved):
    undated.add("dep", "1.0", tag="cp27-cp27mu-manylinux1_x86_64")
    undated.add("lib", "1.5")
    pip(index=dated.url, extra_indexes=(undated.url,))
    assert resolved("dep==1.0 lib")[0].packages() == {"dep": "1.0", "lib": "1.5"}


@pytest.mark.slow
def test_a_source_archive_that_is_older_than_any_setuptools_for_uv_resolves(resolved):
    (side,) = resolved("tabulate==0.8.3")
    assert side.contents.python == "3.7"
    assert side.packages() == {"setuptools": "40.7.1", "tabulate": "0.8.3"}


@given(st.integers(0, 10**9) | st.dates(date(2000, 1, 1)).map(lambda day: int(f"{day:%Y%m%d}")))
def test_a_nightly_is_dated_by_its_version_and_no_other_version_is(number):
    made = IndexFile(Version(f"1.0.dev{number}"), frozenset()).made
    assert made is None or f"{made.year}{made:%m%d}" == str(number)


@given(st.text("ab1.-_+é!"), st.sampled_from([".whl", "-py3-none-any.whl", "-1.0.tar.gz", ""]))
def test_any_name_of_a_file_is_read_or_passed_over(stem, end):
    parsed = parse_filename(stem + end)
    assert parsed is None or isinstance(parsed[1], Version)


def test_a_dependency_that_has_no_file_of_the_period_gets_its_oldest(index, resolved, capsys):
    index.add("old", "1.0", requires=["lost"], day="2019-01-01")
    index.add("old", "2.0", requires=["lost"], day="2019-03-01")
    for version, day in (("1.4", "2022-01-01"), ("1.5", "2023-01-01")):
        index.add("lost", version, day=day)
    assert [side.packages()["lost"] for side in resolved("old==1.0", "old==2.0")] == ["1.4", "1.4"]
    assert "no file of lost" in capsys.readouterr().err


def test_sides_of_an_earlier_time_share_the_setuptools_of_that_time(index, resolved):
    for version, day in (("1.0", "2019-01-01"), ("2.0", "2021-01-01"), ("3.0", "2025-01-01")):
        index.add("old", version, day=day)
        index.add("setuptools", version, day=day)
    assert [side.packages()["setuptools"] for side in resolved("old==1.0", "old==2.0")] == ["1.0", "1.0"]
    assert resolved("old==3.0")[0].packages() == {"old": "3.0"}
