"""The files that `perfcore site` writes, checked without a browser."""

import csv
import json
import math
import shutil
from pathlib import Path
from xml.etree import ElementTree

import pytest
from hypothesis import given
from hypothesis import strategies as st

from perfcore.site.charts import thinned
from perfcore.site.command import site_from
from perfcore.site.rendering import three_digits
from tests.made_up import write_run
from tests.site.conftest import ADDRESS, MARKUP


def test_the_feed_leads_to_each_slowdowns_page(site):
    feed = ElementTree.parse(site / "slowdowns.xml")
    assert feed.findtext("{*}title") == f"{MARKUP}: known slowdowns"
    links = [each.get("href") for each in feed.findall("{*}entry/{*}link")]
    assert links == [ADDRESS + path.name for path in site.glob("step-*")] != []


@given(st.floats(1e-9, 1e9))
def test_a_ratio_is_written_with_three_digits(value):
    text = three_digits(value)
    assert float(text.replace(",", "")) == float(f"{value:.3g}")
    assert len(text.replace(".", "").lstrip("0")) == 3 or ("," in text and "." not in text)


@pytest.mark.parametrize(
    ("stored", "shown"), [("25273536512", "23.5 GiB"), ("3793548", "3.62 GiB"), ("8GB", "8GB")]
)
def test_a_machines_memory_has_a_unit(tmp_path, stored, shown):
    write_run(tmp_path / "results/desk", "aaaa", "plain", {}, params={"machine": "desk", "ram": stored})
    site_from(tmp_path / "results", tmp_path / "www")
    assert f"<td>{shown}</td>" in (tmp_path / "www/method.html").read_text()


def test_the_data_is_strict_json_and_no_cell_is_a_formula(site):
    rows = json.loads((site / "data/history.json").read_text(), parse_constant=pytest.fail)["rows"]
    assert [row["status"] for row in rows[:5]] == ["ok", "ok", "failed", "skipped", "infinite"]
    assert rows[1]["benchmark"] == MARKUP
    for name in ("history", "survey"):
        with (site / f"data/{name}.csv").open(newline="") as stream:
            assert not any(cell.startswith("=") for row in csv.reader(stream) for cell in row)


def test_a_long_page_is_split(tmp_path):
    failures = {f"suite.time_{'x' * 80}": [None, [list(map(str, range(2500)))], "1"]}
    for environment in "abcd":
        write_run(tmp_path / "results/desk", "aaaa", environment, failures)
    site_from(tmp_path / "results", tmp_path / "html")
    assert (tmp_path / "html/latest.2.html").exists()
    assert max(path.stat().st_size for path in tmp_path.glob("html/*.html")) < 1_000_000


def test_a_damaged_file_is_named_the_rest_is_published_and_only_our_old_pages_go(perfcore, tmp_path):
    for machine in ("desk", "gone"):
        write_run(tmp_path / "results" / machine, "aaaa", "plain", {"time_sort": [[1.0], [], "1"]}, machine)
    assert perfcore("site").status == 0
    shutil.rmtree(tmp_path / "results/gone")
    (tmp_path / "html/CNAME").touch()
    (tmp_path / "results/desk/cut.json").write_text("{")
    done = perfcore("site", "results", "--json")
    assert done.status == 2
    assert "cut.json is not a whole asv result" in done.err
    assert "time_sort" in Path(done.json["site"]).read_text()
    assert [(tmp_path / "html" / name).exists() for name in ("machines", "CNAME")] == [False, True]


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        (["nowhere"], "no results in nowhere"),
        (["-o", "results/html"], "inside the results"),
        (["-o", "."], "did not build"),
    ],
)
def test_bad_folders_are_refused(perfcore, tmp_path, arguments, said):
    (tmp_path / "index.html").write_text("someone's own")
    done = perfcore("site", *arguments)
    assert done.status == 2
    assert said in done.err


@pytest.mark.slow
def test_a_renamed_clone_publishes_only_its_own_under_its_own_title(clone):
    clone.edit("asv.conf.json", '"project": "perfcore"', '"project": "ours"')
    assert clone.asv("publish").status == 0
    assert "No results yet" in (clone.folder / "html/index.html").read_text()
    assert (
        clone.perfcore("run", "-r", "baseline", "-b", "fizzbuzz/python/small", "--machine", "desk").status
        == 0
    )
    assert "<title>Overview · ours</title>" in (clone.folder / "html/index.html").read_text()
    rows = json.loads((clone.folder / "html/data/history.json").read_text())["rows"]
    assert {row["machine"] for row in rows} == {"desk"}


@given(st.integers(1, 3000), st.randoms(use_true_random=False), st.integers(0, 3000))
def test_a_thinned_line_keeps_its_ends_and_any_spike(length, chance, spike):
    phase = chance.random()
    numbers = {place: 9 if place == spike else math.sin(place + phase) for place in range(length)}
    kept = thinned(numbers)
    assert len(kept) <= 240
    assert {0, length - 1, max(numbers, key=numbers.get)} <= set(kept) <= set(numbers)
