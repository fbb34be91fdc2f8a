"""Building into a folder that has an earlier site or the user's files, and beside asv's own application."""

import json
import shutil
from pathlib import Path

import asv
import pytest

from perfcore.asv_plugin.application import fix_navigation
from perfcore.results.archive import read_archive
from perfcore.site.building import build_site
from perfcore.site.project import Project
from tests.conftest import ROOT, contents
from tests.made_up import write_run


@pytest.fixture
def results(tmp_path):
    write_run(tmp_path / "results/desk", "aaaa", "plain", {"time_sort": [[1.0], [], "1"]})
    return tmp_path / "results"


@pytest.mark.parametrize(
    "name", ["index.html", "method.html", "commits.html", "data/history.csv", "badge.svg"]
)
def test_no_file_of_the_users_is_overwritten(perfcore, results, tmp_path, name):
    own = tmp_path / "docs" / name
    own.parent.mkdir(parents=True)
    own.write_text("my own")
    done = perfcore("site", "-o", "docs")
    assert done.status == 2
    assert name in done.err
    assert [path for path in (tmp_path / "docs").rglob("*") if path.is_file()] == [own]
    assert own.read_text() == "my own"


def test_a_later_build_refuses_a_new_name_that_the_user_has_taken_since(perfcore, results, tmp_path):
    assert perfcore("site").status == 0
    write_run(results / "other", "aaaa", "plain", {"time_sort": [[1.0], [], "1"]}, machine="other")
    own = tmp_path / "html/machines/other/index.html"
    own.parent.mkdir(parents=True)
    own.write_text("my own")
    assert perfcore("site").status == 2
    assert own.read_text() == "my own"


def test_run_refuses_the_folder_before_it_measures(clone):
    shutil.rmtree(clone.folder / "html", ignore_errors=True)
    (clone.folder / "html").mkdir()
    (clone.folder / "html/method.html").write_text("my own")
    done = clone.perfcore("run", "-r", "baseline", "-b", "fizzbuzz/python/small", "--machine", "desk")
    assert done.status == 2
    assert "method.html" in done.err
    assert not (clone.folder / "results/commits/desk").exists()


def test_publishing_takes_the_place_of_stock_asvs_front_page(results, tmp_path):
    (tmp_path / "html").mkdir()
    for name in ("index.html", "asv.js", "index.json"):
        (tmp_path / "html" / name).write_text("asv's")
    build_site(read_archive(results), Project("ours"), tmp_path / "html")
    assert "time_sort" in (tmp_path / "html/index.html").read_text()


def test_the_site_is_built_where_nothing_can_be_cached(perfcore, results, tmp_path, monkeypatch):
    (tmp_path / "home").mkdir()
    (tmp_path / "home/charts").write_text("a file in the folder's place")
    monkeypatch.setenv("PERFCORE_HOME", str(tmp_path / "home"))
    assert perfcore("site").status == 0
    assert "vegaEmbed" in (tmp_path / "html/scripts/vega.js").read_text()


def test_asvs_pages_lead_home_and_do_not_trap_back(browser, tmp_path):
    shutil.copytree(Path(asv.__file__).with_name("www"), tmp_path / "history")
    (tmp_path / "index.html").write_text('<a href="history/index.html">graphs</a>')
    fix_navigation(tmp_path / "history")
    assert not any("location.hash =" in path.read_text() for path in tmp_path.glob("history/*.js"))
    assert '<li><a href="../index.html">' in (tmp_path / "history/index.html").read_text()

    with browser.new_context() as context:
        # Without its libraries, asv redirects to a page that says so.
        context.route("https://**", lambda route: route.abort())
        page = context.new_page()
        page.goto((tmp_path / "index.html").as_uri())
        page.get_by_role("link").click()
        page.wait_for_url("**/error.html")
        assert page.get_by_role("link", name="Back to the overview").count() == 1
        page.go_back()
        assert page.url == (tmp_path / "index.html").as_uri()


def test_the_first_build_equals_the_second_and_its_graphs_are_those_of_stock_asv(clone):
    machine = clone.folder / "results/commits/reference"
    machine.mkdir(parents=True)
    shutil.copy(ROOT / "results/commits/reference/machine.json", machine)
    for path in sorted(ROOT.glob("results/commits/reference/*-tensorflow-2.22.json"))[:2]:
        commit = clone.commit()
        result = json.loads(path.read_text()) | {"commit_hash": commit}
        (machine / f"{commit[:8]}-{result['env_name']}.json").write_text(json.dumps(result))

    builds = []
    for _ in range(2):
        assert clone.asv("publish").status == 0
        builds.append({k: v for k, v in contents(clone.folder / "html").items() if "history/" not in k})
    assert builds[0] == builds[1]

    stock = {"version": 1, "repo": ".", "branches": ["trunk"], "results_dir": "results/commits"}
    (clone.folder / "stock.json").write_text(json.dumps(stock | {"html_dir": "stock"}))
    assert clone.asv("publish", "--config=stock.json").status == 0
    ours, theirs = (
        sorted((path.name, path.read_text()) for path in clone.folder.glob(f"{root}/graphs/**/*.*.json"))
        for root in ("html/history", "stock")
    )
    assert ours == theirs != []

    application = clone.folder / "html/history"
    index = json.loads((application / "index.json").read_text())
    (summary,) = application.glob("graphs/*/**/summary.json")
    rows = json.loads(summary.read_text())
    assert all(row["last_value"] is not None for row in rows)
    assert {row["name"] for row in rows} == set(index["benchmarks"]) != set()
    assert all((summary.parent / f"{name}.json").exists() for name in index["benchmarks"])
    page, _, anchor = f"{index['show_commit_url']}{commit[: index['hash_length']]}".partition("#")
    assert f'id="{anchor}"' in (application / page).read_text()
