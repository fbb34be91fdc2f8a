"""The sentence that ends a comparison, and the command that it suggests."""

import re
import shlex
from dataclasses import replace

import pytest
from hypothesis import assume, given
from hypothesis import strategies as st

from perfcore.analyses.compare.conclusion import conclusion
from perfcore.analyses.compare.report import Comparison, SideDescription
from perfcore.analyses.question import Question
from perfcore.cli.options import fraction
from perfcore.results.cases import CaseResult
from perfcore.stats.estimates import Estimate
from perfcore.timing.policy import SamplingPolicy

QUESTION = Question(["old", "new side"], "suite.py")


def ending(*cases):
    results = [
        CaseResult(
            name=name,
            verdict=verdict,
            estimate=Estimate(ratio),
            pairs=6,
            side="new",
            budget_needed=540 * (verdict == "inconclusive"),
        )
        for name, verdict, ratio in cases
    ]
    sentence, advice = conclusion(results, QUESTION, SamplingPolicy())
    return sentence.text, shlex.split(advice.code)[1:]


@pytest.mark.parametrize(
    ("cases", "sentence", "command"),
    [
        (
            [("a", "slower", 1.17), ("b", "slower", 200), ("c", "same", 1)],
            "2 of 3 cases are slower; the worst is b, 200 times slower. The rest: 1 same.",
            ["explain", "old", "new side", "suite.py", "-b", "b$"],
        ),
        (
            [("a", "slower", 1.17)],
            "a is 17% slower on the new side.",
            ["explain", "old", "new side", "suite.py"],
        ),
        (
            [("a", "same", 1), ("b", "inconclusive", 1.1)],
            "None of the 2 cases is shown to be slower (1 inconclusive, 1 same). "
            "A large slowdown is not ruled out for b.",
            ["compare", "old", "new side", "suite.py", "--budget", "9m"],
        ),
        (
            [("a", "faster", 0.9), ("b", "faster", 0.25), ("c", "inconclusive", 1.1)],
            "None of the 3 cases is shown to be slower (2 faster, 1 inconclusive). "
            "The largest gain is in b, which is 4 times faster. A large slowdown is not ruled out for c.",
            ["explain", "old", "new side", "suite.py", "-b", "b$"],
        ),
        ([("a", "failed", 1)], "a failed.", ["check", "suite.py", "-r", "new side"]),
    ],
)
def test_a_comparison_ends_with_a_sentence_and_a_command(cases, sentence, command):
    assert ending(*cases) == (sentence, command)


def test_an_interrupted_comparison_does_not_read_as_if_all_were_well():
    begun = CaseResult(name="a", verdict="inconclusive", estimate=Estimate(2480), pairs=2, final=False)
    sentence, _ = conclusion([begun, CaseResult(name="b", verdict="same")], QUESTION, SamplingPolicy())
    assert "stopped with 1 case still open. So far a looks 2,500 times slower" in sentence.text
    assert "None of" not in sentence.text


@given(st.text(st.characters(min_codepoint=32, max_codepoint=126), min_size=1))
def test_the_suggested_pattern_selects_the_case(name):
    # Dots are left unescaped, to keep the pattern readable, so a name of dots alone would match anything.
    assume(name.strip("."))
    (pattern,) = Question([]).only(name).patterns
    assert re.search(pattern, name)
    assert not re.search(pattern, f"{name}é")


@pytest.mark.parametrize(
    ("detectable", "said"),
    [
        (0.204, "noise could hide a change of up to 20%"),
        (38.0, "too noisy, or too few pairs, to tell"),
        (None, "too few pairs to tell"),
    ],
)
def test_an_inconclusive_verdict_says_why_in_plain_words(detectable, said):
    result = CaseResult(name="a", verdict="inconclusive", detectable=detectable)
    assert result.verdict_cell() == f"inconclusive: {said}"


def comparison_of(*cases):
    side = SideDescription("side", "3.11", {}, {})
    return Comparison(side, side, list(cases), QUESTION, SamplingPolicy())


SAME = CaseResult(name="a", verdict="same", estimate=Estimate(1, 0.99, 1.01), pairs=3, new_value=0.002)


@pytest.mark.parametrize(
    ("other", "status"),
    [
        ({"verdict": "inconclusive"}, 2),
        ({"verdict": "inconclusive", "estimate": Estimate(10), "pairs": 1}, 2),
        ({"verdict": "inconclusive", "estimate": Estimate(1, 0.9, 1.1), "pairs": 4}, 0),
        ({"verdict": "skipped"}, 0),
    ],
)
def test_a_case_that_the_budget_left_without_an_interval_is_never_exit_0(other, status):
    assert comparison_of(SAME, CaseResult(name="b", **other)).exit_status == status


def test_the_output_says_how_many_calls_same_covers_and_that_a_first_call_is_slower():
    first = CaseResult(name="first call", verdict="slower", estimate=Estimate(3, 2.8, 3.2))
    blocks = comparison_of(replace(SAME, watched_calls=200, first_call_result=first)).blocks()
    text = " ".join(getattr(block, "text", "") for block in blocks)
    assert "Same covers 200 calls in a row (400 ms)" in text
    assert "a is the same on both sides. But its first call is 3 times slower." in text


@pytest.mark.parametrize(
    ("text", "value", "warned"), [("0.5", 0.5, True), ("0.5%", 0.005, False), ("0.02", 0.02, False)]
)
def test_a_threshold_that_may_have_been_meant_as_a_percentage_is_warned_of(capsys, text, value, warned):
    assert fraction(text) == value
    assert ("write 0.5%" in capsys.readouterr().err) == warned
