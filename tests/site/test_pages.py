"""The site, in a real browser."""

import csv
import json
import random
import re
import threading
import urllib.request
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest

from perfcore.results.surveys import Batch, Setup, write_batch
from perfcore.site.command import site_from
from perfcore.site.rendering import quantity
from perfcore.support.units import format_seconds
from tests.made_up import SESSION, batch, ratio
from tests.site.conftest import MARKUP, PHONE, XLA

OTHER_PROJECTS = Path(__file__).parent / "other_projects"


def follow_every_link(page, start):
    """Gives the pages seen. None may be wider than the phone, or hold an element that came from a name."""
    base = start.rpartition("/")[0]
    waiting = [start]
    seen = set()
    while waiting:
        if (address := waiting.pop()) in seen:
            continue
        seen.add(address)
        assert page.goto(address).ok
        page.evaluate("document.querySelectorAll('details').forEach(each => each.open = true)")
        assert page.evaluate("document.documentElement.scrollWidth") <= PHONE, address
        assert page.locator("img:not([src='badge.svg']), script:not([src])").count() == 0
        for link, download in page.evaluate(
            "[...document.links].map(a => [a.href, a.matches('[download], [type]')])"
        ):
            assert link.startswith((base, "https://github.com/"))
            if download:
                assert urllib.request.build_opener(urllib.request.ProxyHandler({})).open(link).read()
            elif link.startswith(base):
                waiting.append(link.partition("?")[0].partition("#")[0])
    return {address.removeprefix(f"{base}/") for address in seen}


def pages_in(folder):
    return {str(path.relative_to(folder)) for path in folder.rglob("*.html")}


def test_every_page_is_reached_from_a_file_and_under_a_sub_path(page, site):
    assert follow_every_link(page, (site / "index.html").as_uri()) == pages_in(site)
    with ThreadingHTTPServer(
        ("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=site.parent)
    ) as server:
        threading.Thread(target=server.serve_forever).start()
        try:
            assert follow_every_link(
                page, f"http://127.0.0.1:{server.server_port}/fork/index.html"
            ) == pages_in(site)
        finally:
            server.shutdown()


# WCAG's contrast of each element's own text against the nearest background that is painted.
LEAST_CONTRAST = """() => {
  const light = (colour) => colour.match(/[\\d.]+/g).slice(0, 3).map((each) => each / 255)
    .map((each) => each <= 0.04045 ? each / 12.92 : ((each + 0.055) / 1.055) ** 2.4)
    .reduce((sum, each, at) => sum + each * [0.2126, 0.7152, 0.0722][at], 0.05);
  const behind = (node) => {
    const colour = getComputedStyle(node).backgroundColor;
    return colour.startsWith("rgba") ? behind(node.parentElement) : colour;
  };
  const hasText = (node) => [...node.childNodes].some((each) => each.nodeType === 3 && each.data.trim());
  return Math.min(...[...document.querySelectorAll("body *:not(script)")].filter(hasText).map((node) => {
    const ratio = light(getComputedStyle(node).color) / light(behind(node));
    return Math.max(ratio, 1 / ratio);
  }));
}"""


@pytest.mark.parametrize("scheme", ["light", "dark"])
def test_the_map_has_the_newest_first_and_a_cell_its_step_and_its_reason(page, site, scheme):
    page.emulate_media(color_scheme=scheme)
    page.goto((site / "index.html").as_uri())
    assert page.locator(".title").inner_text() == MARKUP
    assert page.locator(".map thead th").all_inner_texts()[1:] == ["2.10", "2.9", "2.3", "1.15"]
    cells = {case: page.locator(f'tr[data-case="{case}"] td') for case in (SESSION, XLA)}
    assert cells[SESSION].all_text_contents() == ["✕", "?1.04", "▲1.17", "○"]
    assert cells[XLA].all_text_contents() == ["▼.06", "▲15", "○", "–"]
    looks = "each => { const s = getComputedStyle(each); return s.background + s.outline }"
    assert len({cell.evaluate(looks) for cell in [*cells[SESSION].all(), *cells[XLA].all()]}) == 7
    reasons = page.locator(".release-map details").text_content()
    assert all(text in reasons for text in ("needs tensorflow>=2.1", MARKUP))
    assert page.evaluate(LEAST_CONTRAST) >= 4.5


def test_a_slowdown_leads_from_the_front_page_to_its_cause_remedies_and_command(page, site):
    page.goto((site / "index.html").as_uri())
    assert page.locator("#slower p").all_inner_texts() == [
        "15 times slower in TensorFlow 2.9 than in 2.3. Fixed in 2.10.",
        "On 2.9, FAST=1 makes it 2 times faster.",
    ]
    assert page.locator("#slower code").all_inner_texts() == ["FAST=1"]
    card = page.locator("#slower a").get_attribute("href")
    page.locator(f'tr[data-case="{XLA}"] a', has_text="15").press("Enter")
    page.wait_for_url(f"**/{card}")
    text = page.locator("main").text_content()
    expected = ["A scalar loop with branches (tf_xla)", "90% of the difference", MARKUP, "def xla("]
    expected += [
        "tf_vectorized is 10 times faster",
        f"perfcore explain tensorflow-2.3 tensorflow-2.9 -b '{XLA}$'",
    ]
    assert [each for each in expected if each not in text] == []


def test_the_mode_that_needs_no_rewriting_says_when_its_compiling_is_repaid(page, tmp_path):
    eager = "lac.update/tf_eager/small"
    modes = [
        ratio(eager, each, new_case=eager.replace("eager", mode))
        for mode, each in [("xla", 0.5), ("tuned", 0.1)]
    ]
    write_batch(tmp_path / "results/releases/mine", batch("2.9", "2.9", *modes))
    site_from(tmp_path / "results", tmp_path / "www")
    page.goto((tmp_path / "www/lac.html").as_uri())
    text = page.inner_text("p:has-text('Without rewriting')").replace("\xa0", " ")
    # It takes 0.1 s more at first, and wins 0.5 ms back in each call.
    assert re.fullmatch(
        r"Without rewriting, use tf_xla, at 500 µs. Its first call takes 200 ms, .* call 20[12].", text
    )


def test_a_script_writes_a_value_as_the_pages_do(page, site):
    page.goto((site / "method.html").as_uri())
    chance = random.Random(0)
    values = [
        (10 ** chance.uniform(-5, 8), unit) for unit in ("seconds", "bytes", "×", "calls") for _ in range(50)
    ]
    values = [(value, unit) for value, unit in values if unit != "seconds" or value < 10**5]
    written = page.evaluate("values => values.map(each => quantity(...each))", values)
    assert written == [quantity(*each) for each in values]


def test_changing_the_machine_keeps_the_page(page, site):
    page.goto((site / "lac.html").as_uri() + "?search=act")
    page.get_by_label("Machines").get_by_role("link", name=MARKUP).click()
    page.wait_for_url("**/machines/*/lac.html?search=act")
    page.get_by_role("link", name="History", exact=True).click()
    page.get_by_label("Machines").get_by_role("link", name="reference").click()
    page.wait_for_url("**/fork/index.html")


def test_a_workloads_page_starts_with_the_fastest_mode_and_has_its_code_and_rates(page, site):
    page.goto((site / "l2hmc.html").as_uri())
    answer = page.locator('[data-answer="l2hmc.train_step/200"]')
    expected = [
        "tf_tuned, at 100 µs",
        "10.0 times as fast as tf_eager",
        "from call 113",
        "Not measured here: tf_session",
    ]
    assert [each for each in expected if each not in answer.inner_text().replace("\xa0", " ")] == []
    assert "Without rewriting, use tf_eager, at 1\N{NO-BREAK SPACE}ms." in answer.inner_text()
    answer.get_by_role("link").first.press("Enter")
    assert "class TfTunedSampler" in page.locator("details:has(#tf_tuned) .program").inner_text()
    page.locator("summary", has_text="TensorFlow 2.9").click()
    cells = page.locator('[data-task="l2hmc.train_step/200"] tbody tr').first.locator("td").all_inner_texts()
    # 200 chains in 0.1 ms; and 0.1 s more at first, won back at 0.9 ms a call.
    assert cells[-3:] == ["2,000,000", "200\xa0ms", "113"]
    page.wait_for_selector("h2:text('Examples per second') ~ .charts svg")


def models_against_the_floor(framework, mode, multiple, width):
    floor = "models.gpt_training/matmul_floor/small"
    found = ratio(floor, multiple, width, new_case=floor.replace("matmul_floor", mode))
    setup = Setup(framework, "3.11", {})
    return Batch(setup, setup, [found], {"cpu": "Z80"}, "2026")


@pytest.mark.parametrize(("width", "is_named"), [(1.01, True), (1.5, False)])
def test_the_fastest_framework_is_named_only_if_its_share_of_the_floor_is_clearly_the_largest(
    page, tmp_path, width, is_named
):
    for each in [("jax-0.12", "jax_jit", 2), ("torch-2.16", "torch_eager", 2.5)]:
        write_batch(tmp_path / "results/releases/mine", models_against_the_floor(*each, width))
    site_from(tmp_path / "results", tmp_path / "www")
    page.goto((tmp_path / "www/models.html").as_uri())
    text = page.inner_text("main")
    assert "It reaches 50% of the rate" in text
    assert "It reaches 40% of the rate" in text
    assert ("The fastest is JAX 0.12, as jax_jit" in text) == is_named


def test_a_comparison_with_a_gpu_is_on_its_machines_front_page(page, tmp_path):
    packages = {"torch": "2.11.0"}
    sides = [Setup(name, "3.12", packages) for name in ("own-venv", "own-venv device=gpu")]
    found = [ratio("models.gpt_training/torch_eager/small", 0.05, old_seconds=0.12)]
    write_batch(
        tmp_path / "results/releases/big", Batch(*sides, found, {"cpu": "Z80", "gpu": "H100"}, "2026")
    )
    site_from(tmp_path / "results", tmp_path / "www")
    page.goto((tmp_path / "www/index.html").as_uri())
    cells = [each.replace("\xa0", " ") for each in page.locator("#gpu td").all_inner_texts()]
    assert cells[:3] == ["PyTorch 2.11.0", "120 ms", "6 ms"]
    assert cells[3].startswith("20 times faster")


def test_a_case_has_one_time_on_every_page_and_in_the_data(page, site):
    with (site / "data/times.csv").open(newline="") as stream:
        (row,) = [
            row for row in csv.DictReader(stream) if (row["case"], row["side"]) == (XLA, "tensorflow-2.9")
        ]
    shown = format_seconds(float(row["seconds"])).replace(" ", "\xa0")
    page.goto(next(site.glob("step-*")).as_uri())
    assert f"{shown} a call, on 2.9" in page.inner_text(".facts")
    page.goto((site / "control_flow.html").as_uri())
    by_mode = page.locator('[data-task="control_flow.fizzbuzz/full"] tr', has_text="tf_xla")
    by_release = (
        page.locator("details", has_text="The figures for fizzbuzz/tf_xla").locator("tbody tr").nth(1)
    )
    assert [each.locator("td").first.text_content() for each in (by_mode, by_release)] == [shown, shown]
    assert float(row["ratio"]) == pytest.approx(15)


def test_a_chart_shows_its_values_to_the_keyboard_and_the_pointer(page, site):
    page.goto((site / "control_flow.html").as_uri())
    chart = page.locator(".chart")
    readout = page.locator("output")
    page.wait_for_selector(".chart svg")
    chart.focus()
    assert readout.inner_text().startswith("2.10: 0.938 ×")
    chart.press("ArrowLeft")
    assert readout.inner_text() == "2.9: 15.0 × (14.9 × to 15.2 ×), over 2.3"
    chart.locator(".mark-symbol path").first.hover(force=True)
    assert readout.inner_text() == "2.3: 1.00 ×, over 2.3"


def test_a_chart_takes_the_width_of_the_page(page, site):
    page.goto(next(site.glob("machines/*/benchmark-*")).as_uri())
    for width in (PHONE, 1280):
        page.set_viewport_size({"width": width, "height": 800})
        page.wait_for_function(f"document.querySelector('.chart svg')?.clientWidth === {width - 32}")


@pytest.mark.parametrize(
    ("name", "statuses", "left_out"),
    [
        ("pennylane-v1", {"ok": 903}, {}),
        pytest.param(
            "conda-v2-samples", {"skipped": 37}, {"older version": 28, "removed": 6}, marks=pytest.mark.slow
        ),
        pytest.param("physipy-v2-multi-env", {}, {}, marks=pytest.mark.slow),
    ],
)
def test_other_projects_results_are_shown(page, tmp_path, name, statuses, left_out):
    assert site_from(OTHER_PROJECTS / name, tmp_path)[1] == []
    rows = json.loads((tmp_path / "data/history.json").read_text())["rows"]
    assert {status: sum(row["status"] == status for row in rows) for status in statuses} == statuses
    stale = {(row["commit"], row["environment"], row["benchmark"], row["standing"]) for row in rows}
    assert {kind: sum(row[3] == kind for row in stale) for kind in left_out} == left_out
    assert follow_every_link(page, (tmp_path / "index.html").as_uri()) == pages_in(tmp_path)
    if name.startswith("conda"):
        page.goto((tmp_path / "index.html").as_uri())
        (card,) = page.locator("#slower-now > li").all_inner_texts()
        assert "time_solve_r_essentials_r_base_conda_forge" in card
        assert "Possibly 8.7 times slower" in card
    if name.startswith("physipy"):
        page.goto(next(tmp_path.glob("*time_quantityadd*")).as_uri())
        cells = page.locator("tr", has_text="9e463baf").locator("td").all_inner_texts()
        shown = dict(zip(page.locator("thead th").all_inner_texts()[1:], cells, strict=True))
        assert {label.partition(",")[0]: text for label, text in shown.items() if text != "not run"} == {
            "numpy 1.21": "2.03 µs",
            "numpy 1.23.2": "2.84 µs",
        }
