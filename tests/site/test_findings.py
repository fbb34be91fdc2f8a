"""The Findings page, and the ratios that it quotes."""

import pytest

from perfcore.releases.catalogue import releases_of
from perfcore.results.archive import Machine
from perfcore.results.surveys import CaseOnSide, write_batch
from perfcore.site.command import site_from
from perfcore.site.findings import RatioQuery
from tests.made_up import SESSION, batch, ratio


def test_a_finding_gives_the_ratio_that_its_command_repeats_even_if_a_chain_is_narrower():
    direct = batch("1.15", "2.9", ratio(SESSION, 0.9, 1.1), pythons=("3.7", "3.11"))
    chain = [batch("1.15", "2.3", ratio(SESSION, 1.2)), batch("2.3", "2.9", ratio(SESSION, 1.1))]
    query = RatioQuery(CaseOnSide("tensorflow-1.15", SESSION), CaseOnSide("tensorflow-2.9", SESSION))
    assert query.answer(Machine("", batches=chain).links).ratio == pytest.approx(1.32)
    assert query.answer(Machine("", batches=[*chain, direct]).links).ratio == pytest.approx(0.9)


def test_findings_come_from_the_results_or_say_that_they_were_not_measured(page, site):
    page.goto((site / "findings.html").as_uri())
    claim = page.locator("li", has_text="tf.function over Python")
    assert claim.locator("h3").inner_text() == (
        "A scalar loop is 300 times slower in tf.function than in Python, on TensorFlow 2.1"
    )
    assert "jit_compile=True" in claim.inner_text()
    assert [text.split("\n")[0] for text in claim.locator("dd").all_inner_texts()] == [
        "227 ×",
        "300 ×",
        "not measured",
    ]
    assert claim.locator("pre").first.text_content() == (
        "perfcore compare 'tensorflow-2.1 mode=python' 'tensorflow-2.1 mode=tf_function' "
        "-b 'control_flow.fizzbuzz/tf_function/small$'"
    )
    assert "is about as fast with tf.init_scope as without" in page.inner_text("li h3:has-text('init_scope')")
    unmeasured = page.locator("li", has_text="Eager PyTorch over Python")
    assert unmeasured.locator("h3").inner_text().endswith("not settled")
    assert "Why:" not in unmeasured.inner_text()


@pytest.mark.parametrize(
    ("width", "title"),
    [
        (1.1, "The eager agent's training is 2.6 times slower on TensorFlow {} than on 2.2"),
        (3.2, "The eager agent's training is about as fast on TensorFlow 2.3 as on 2.2"),
    ],
)
def test_a_finding_is_titled_by_todays_ratio_unless_its_interval_is_vast(page, tmp_path, width, title):
    case = "lac.cycle/tf_eager/small"
    latest = releases_of("tensorflow")[-1].name.partition("-")[2]
    for each in [
        batch("2.2", "2.3", ratio(case, 1.01, verdict="same")),
        batch("2.3", "2.10", ratio(case, 2.5)),
        batch("2.10", latest, ratio(case, 1.01, verdict="same")),
        batch("2.2", latest, ratio(case, 2.6, width)),
    ]:
        write_batch(tmp_path / "results/releases/mine", each)
    site_from(tmp_path / "results", tmp_path / "www")
    page.goto((tmp_path / "www/findings.html").as_uri())
    finding = page.locator("li", has_text="The eager agent")
    assert finding.locator("h3").inner_text() == title.format(latest)
    assert "Since when: it got 2.5 times slower in 2.10." in finding.inner_text()
    assert finding.locator("a[href^=step-]").count() == 1
