import json
import math
import shutil

import pytest
from playwright.sync_api import sync_playwright

from perfcore.results.explanations import write_explanation
from perfcore.results.surveys import write_batch
from perfcore.site.command import site_from
from tests.made_up import SESSION, batch, explanation, ratio, write_run

BROWSER = next(filter(None, map(shutil.which, ["chromium", "google-chrome", "chromium-browser"])), None)
QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic"]
XLA = "control_flow.fizzbuzz/tf_xla/full"
PYTHON = "control_flow.fizzbuzz/python/small"
TRACED = "lazy_build.build/tf_traced/small"
MARKUP = "=<img src=x onerror=alert(1)>"
PHONE = 360
ADDRESS = "https://example.org/fork/"


@pytest.fixture(scope="module")
def browser():
    if BROWSER is None:
        pytest.skip("needs Chromium or Chrome on PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=BROWSER, args=QUIET)


@pytest.fixture
def page(browser):
    """As narrow as a phone. Any console error, dialog or request to another host fails the test."""
    page = browser.new_page(viewport={"width": PHONE, "height": 700})
    troubles = []
    page.on("console", lambda message: message.type == "error" and troubles.append(message.text))
    page.on("pageerror", troubles.append)
    page.on("dialog", lambda dialog: troubles.append(dialog.message) or dialog.dismiss())
    local = ("file:", "http://127.0.0.1:")
    page.on("request", lambda request: request.url.startswith(local) or troubles.append(request.url))
    page.on("requestfailed", lambda request: "ABORTED" in request.failure or troubles.append(request.url))
    yield page
    page.close()
    assert troubles == []


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    root = tmp_path_factory.mktemp("project")
    conf = {"project": MARKUP, "results_dir": "results/commits", "project_url": "javascript:alert(1)"}
    conf["site_url"] = ADDRESS
    (root / "asv.conf.json").write_text(f"// a comment, as asv allows\n{json.dumps(conf)}")
    rates = [
        ratio(f"l2hmc.train_step/tf_eager/{size}", 0.1, new_case=f"l2hmc.train_step/tf_tuned/{size}")
        for size in (10, 200)
    ]
    for each in [
        batch("1.15", "1.15", ratio(XLA, None, verdict="skipped", reason="needs tensorflow>=2.1")),
        batch("1.15", "2.3", ratio(SESSION, 1.17)),
        batch("2.3", "2.9", ratio(SESSION, 1.04, 1.1, verdict="inconclusive"), ratio(XLA, 15)),
        batch(
            "2.9",
            "2.10",
            ratio(SESSION, None, verdict="failed", side="new", reason=MARKUP),
            ratio(XLA, 1 / 16),
        ),
        batch("2.9", "2.9", ratio(XLA, 0.1, new_case=XLA.replace("xla", "vectorized")), *rates),
        batch("2.1", "2.1", ratio(PYTHON, 300, new_case=PYTHON.replace("python", "tf_function"))),
        batch("2.14", "2.14", ratio(TRACED, 1.01, new_case=TRACED.replace("traced", "traced_init_scope"))),
    ]:
        write_batch(root / "results/releases/reference", each)
    write_explanation(root / "results/explanations/reference", explanation("2.3", "2.9", XLA, MARKUP))
    for index, commit in enumerate(["aaaa", "bbbb", "cccc", "dddd"]):
        results = {"lac.Act.time_step": [[0.002 + index // 2], [[repr(SESSION)]], "1"]}
        results[MARKUP] = [[1.5, None, math.nan, math.inf], [[repr(MARKUP), "2", "3", "4"]], "1"]
        for environment in ("tensorflow-2.3", MARKUP):
            write_run(root / "results/commits/mine", commit, environment, results, machine=MARKUP, date=index)
    assert site_from(root / "results", root / "www/fork") == (root / "www/fork/index.html", [])
    return root / "www/fork"
