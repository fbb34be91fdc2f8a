"""What the comment says."""

import json

from hypothesis import example, given
from hypothesis import strategies as st

from perfcore.github.comment_text import comment_text
from perfcore.github.documents import JobResult, validated
from perfcore.results.cases import CaseResult
from perfcore.stats.estimates import Estimate
from tests.github.reports import Rendered, case, job_result

MARKUP = [
    "@someone",
    "#1",
    "[a](b)",
    "<img src=x>",
    "</details>",
    "<!--",
    "`",
    "``",
    "|",
    "\\",
    "\n\n",
    "\r",
    "*",
]
TEXTS = st.lists(st.sampled_from([*MARKUP, "\ud800", "\0"]) | st.text(max_size=3), max_size=8).map("".join)


def text_of(*results):
    return comment_text("", [validated(JobResult, json.dumps(each).encode()) for each in results], [])


def test_what_is_slower_comes_first_and_only_what_is_settled_is_folded():
    first_call = CaseResult(name="first call", verdict="slower", estimate=Estimate(3, 2, 4))
    one = job_result(
        case("steady"),
        case("unused", "skipped", reason="needs torch"),
        case("quick", "faster", 0.5),
        case("noisy", "inconclusive", detectable=0.08),
        case("bad", "slower", 1.1),
        case("odd", warnings=["its results differ"], first_call_result=first_call),
        title="one",
    )
    two = job_result(
        case("broken", "failed", reason="new: KeyError"), case("worst", "slower", 3), title="two"
    )
    text = text_of(one, two)
    assert text.startswith("### perfcore: 2 slower, 1 failed, 1 inconclusive, 1 faster, 2 same, 1 skipped\n")
    assert "| `two` | `worst` | 1 ms | 3 ms | 3.000 | 2.970 to 3.030 | **3 times slower** |" in text
    order = ["`worst`", "`bad`", "KeyError", "up to 8%", "results differ", "`first call` is 3 times slower"]
    places = [text.index(each) for each in (*order, "<details>", "`quick`", "`steady`", "needs torch")]
    assert places == sorted(places)


def test_more_memory_is_called_larger():
    text = text_of(job_result(case("peak", "slower", 1.2, metric="memory", old_value=1e6, new_value=1.2e6)))
    assert text.startswith("### perfcore: 1 larger\n")
    assert "| `peak` | 1 MB | 1.2 MB | 1.200 | 1.188 to 1.212 | **20% larger** |" in text


def everywhere(text):
    """A comment with this in each place that takes text."""
    part = CaseResult(name=text, verdict="slower")
    more = {
        "reason": text,
        "warnings": [text],
        "metric": "track",
        "tracked_unit": text,
        "part_results": [part],
    }
    cases = [case(text, verdict, **more) for verdict in ("slower", "failed", "same", None)]
    side = {"name": text, "undated": [text]}
    whole = job_result(title=text, comparison={"old": side, "new": side, "cases": cases})
    return Rendered(text_of(whole, job_result(title=text, job=text, legs=2, comparison=None)))


@given(TEXTS)
@example("".join(MARKUP))
@example("\\|")
def test_a_strangers_text_is_only_ever_code(text):
    plain = everywhere("x")
    shown = everywhere(f"{text}x")
    assert shown.tags == plain.tags
    assert shown.prose == plain.prose


def test_a_name_is_shown_as_it_is():
    name = "test_join[a|b-<c>_*d*]"
    assert name in Rendered(text_of(job_result(case(name)))).code


@given(st.floats(0, allow_infinity=False), st.floats(allow_nan=False, allow_infinity=False), st.data())
def test_any_valid_number_can_be_shown(ratio, value, data):
    figures = {"ratio": ratio, "low": ratio, "high": ratio, "detectable": ratio, "old_value": value}
    figures["metric"] = data.draw(st.sampled_from(["time", "memory", "track", "a later one"]))
    cases = [case("area", verdict) | figures for verdict in ("slower", "inconclusive")]
    assert text_of(job_result(*cases)).count("`area`") == 2


def test_to_fit_the_folded_cases_are_cut_first_and_no_kind_of_doubt_is_lost():
    def many(count, verdict, **more):
        return [case(f"{verdict} {n} {'é' * 100}", verdict, 2 + n, **more) for n in range(count)]

    text = text_of(job_result(*many(100, "slower"), *many(1000, "same")))
    assert len(text.encode()) < 65536
    assert text.count("times slower") == 100
    assert f"{1000 - text.count('| same |')} more did not fit" in text

    text = text_of(job_result(*many(1000, "slower", warnings=["w" * 9000]), *many(1000, "failed")))
    assert len(text.encode()) < 65536
    assert all(each in text for each in ("1,000 slower, 1,000 failed", "`slower 999", "`failed 0", "Warning"))
