"""Tracked values: their units, and the verdicts of those that have no ratio."""

import pytest

from perfcore.results.cases import CaseResult
from perfcore.results.metrics import metric_of
from perfcore.timing.differences import judged_by_difference
from perfcore.timing.plans import CaseRef, skip_reason
from perfcore.timing.samples import Sample
from perfcore.timing.tallies import Tally
from perfcore.worker.protocol import CaseSpec, MetricValue


@pytest.mark.parametrize(
    ("olds", "news", "verdict", "ratio"),
    [
        ([0, 0, 0], [0, 0, 0], "same", 1),
        ([0, 0, 0], [5, 5, 5], "slower", None),
        ([5, 5, 5], [0, 0, 0], "faster", None),
        ([-100] * 3, [-120] * 3, "faster", None),
        ([-100] * 3, [-99] * 3, "same", None),
        ([0, 1, 0], [5, 5, 5], "inconclusive", None),
        ([0, 0], [5, 5], "inconclusive", None),
    ],
)
def test_values_without_a_ratio_get_a_verdict_only_if_they_repeat(olds, news, verdict, ratio):
    samples = [Sample([MetricValue(old), MetricValue(new)], []) for old, new in zip(olds, news, strict=True)]
    unmeasured = CaseResult(name="track_a", verdict="inconclusive")
    result = judged_by_difference(unmeasured, Tally(None, 1, samples), 0.02)
    assert result.verdict == verdict
    assert result.ratio == ratio
    assert result.final == (len(olds) == 3)


@pytest.mark.parametrize(
    ("unit", "value", "shown"),
    [
        ("calls", 1500, "1,500 calls"),
        ("unit", -0.25, "-0.25"),
        ("bytes", 2e6, "2 MB"),
        ("seconds", 0.002, "2 ms"),
    ],
)
def test_a_tracked_value_keeps_its_unit(unit, value, shown):
    result = CaseResult(name="a", verdict="same", old_value=value).in_metric(metric_of("track", unit))
    assert result.as_json()["unit"] == unit
    assert result.measured.format(value) == shown


def test_cases_that_measure_different_things_are_not_compared():
    def case(name, *metric):
        return CaseRef(CaseSpec("suite", name), metric=metric_of(*metric) if metric else None)

    assert "different things" in skip_reason(case("time_a"), case("mem_a", "size"))
    assert "different things" in skip_reason(case("a", "track", "ms"), case("a", "track", "s"))
    assert skip_reason(case("a", "track", "ms"), case("b", "track", "ms")) is None
