"""From the steps of a map to slowdowns, and to the releases that fix them."""

from dataclasses import replace
from itertools import pairwise

import pytest
from hypothesis import given
from hypothesis import strategies as st

from perfcore.results.explanations import (
    StoredCause,
    StoredCheck,
    StoredRemedy,
    read_explanations,
    write_explanation,
)
from perfcore.results.map_slowdowns import slowdowns_in
from perfcore.results.slowdowns import by_cause, read_slowdowns, write_slowdowns
from perfcore.support.errors import PerfcoreError
from tests.conftest import ROOT
from tests.made_up import SESSION, batch, explanation, links_of, ratio
from tools.slowdowns import reference_slowdowns

REPORTED = "reported.tf_predict_one_row/tf_reported/small"


def found_in(*batches, explanations=()):
    def versioned(setup):
        return replace(setup, packages={"tensorflow-cpu": setup.name.partition("-")[2] + ".4"})

    links = links_of(replace(each, old=versioned(each.old), new=versioned(each.new)) for each in batches)
    return [slowdown for _, slowdown in slowdowns_in(links, explanations)]


def along(times, case=SESSION):
    steps = enumerate(pairwise(times))
    return [batch(f"2.{at}", f"2.{at + 1}", ratio(case, new / old)) for at, (old, new) in steps]


@given(st.lists(st.sampled_from([1, 3, 9, 40]), min_size=2, max_size=8))
def test_each_rise_is_listed_until_the_first_release_that_is_as_fast_as_before(times):
    expected = [
        (f"2.{at}.4", next((f"2.{k}.4" for k in range(at, len(times)) if times[k] <= times[at - 1]), None))
        for at in range(1, len(times))
        if times[at] > times[at - 1]
    ]
    assert [(each.new, each.fixed_in) for each in found_in(*along(times))] == expected


def test_a_small_or_unsettled_step_is_no_slowdown():
    unsettled = batch("2.1", "2.2", ratio(SESSION, 3, width=4, verdict="inconclusive"))
    assert found_in(*along([1, 1.25]), unsettled) == []


@pytest.mark.parametrize(
    ("times", "state"),
    [
        ([1, 400], "No later release has been compared with 2.1.4."),
        ([1, 400, 300], "No fix is shown up to 2.2.4, which takes about 300 times as long as 2.0.4."),
        ([1, 400, 30], "Partly fixed by 2.2.4, which takes about 30 times as long as 2.0.4."),
        ([1, 400, 30, 1.5], "Mostly fixed in 2.3.4, which takes about 1.5 times as long as 2.0.4."),
        ([1, 400, 1.1], "Fixed in 2.2.4."),
    ],
)
def test_what_remains_of_a_slowdown_is_said(times, state):
    assert [each.state for each in found_in(*along(times))] == [state]


def test_an_explanation_gives_the_cause_and_the_remedy_or_withdraws_the_slowdown(tmp_path):
    write_explanation(tmp_path, explanation("2.0", "2.1", SESSION))
    (stored,) = read_explanations(tmp_path, [])
    (found,) = found_in(*along([1, 2]), explanations=[stored])
    assert found.cause == "90% of the difference is in compiled code, where the profiler names: Add."
    assert found.remedy == "On 2.1.4, `FAST=1` makes it 2 times faster."
    assert found_in(*along([1, 2]), explanations=[replace(stored, verdict="same")]) == []


@pytest.mark.parametrize(
    ("remedies", "cause", "remedy"),
    [
        ({"mode=tf_xla": 0.01}, "90%", "100 times faster. `tf_xla`: Compiled by XLA"),
        (
            {"mode=tf_xla": 0.01, "TF_RUN_EAGER_OP_AS_FUNCTION=0": 0.55},
            "wraps each eager",
            "=0` makes it 1.8",
        ),
        ({"threads=2": 0.5, "TF_RUN_EAGER_OP_AS_FUNCTION=0": 0.8}, "90%", "=0` makes it 25% faster"),
    ],
)
def test_a_switch_comes_before_a_mode_and_names_the_cause_if_it_wins_most_back(remedies, cause, remedy):
    rows = [StoredRemedy(change, value, value, value, "same") for change, value in remedies.items()]
    stored = replace(explanation("2.0", "2.1", SESSION), remedies=rows)
    (found,) = found_in(*along([1, 2]), explanations=[stored])
    assert cause in found.cause, found
    assert remedy in found.remedy, found


@pytest.mark.parametrize(
    ("kind", "where", "said"),
    [
        ("dependency", "keras", "comes with the newer keras, and not with the framework itself."),
        ("python", "step > grad", "is in the Python code of `step > grad`, at torch/optim/sgd.py:75."),
        ("native", "step > take", "is in compiled code under `step > take`, at torch/optim/sgd.py:75."),
        ("collection", "garbage collection", "is in garbage collection."),
    ],
)
def test_each_kind_of_cause_is_said_in_a_sentence(kind, where, said):
    cause = StoredCause(kind, where, 1.1, "1 ms to 2 ms a step; torch/optim/sgd.py:75; beneath it: grad")
    found = replace(explanation("2.0", "2.1", SESSION), causes=[cause], operators=[])
    assert found.cause == f"100% of the difference {said}"


def test_growing_memory_is_not_given_as_the_cause_of_lost_time():
    stored = explanation("2.0", "2.1", SESSION)
    growing = StoredCause("memory", "memory grows on the old side", 0.0, "It grows by 2 kB a step.")
    assert replace(stored, causes=[growing]).cause is None
    assert replace(stored, causes=[growing, *stored.causes]).cause == stored.cause


def test_lost_parallelism_is_said_before_the_place_where_the_time_shows():
    stored = explanation("2.0", "2.1", SESSION)
    lost = StoredCause("threads", "fewer cores at work", 0.7, "1.2 of 2 cores are at work.")
    cause = replace(stored, causes=[*stored.causes, lost]).cause
    assert cause == "70% of the difference comes from fewer cores at work. 1.2 of 2 cores are at work."


def test_a_remedy_is_kept_for_the_later_releases_on_which_it_helps():
    checks = [
        StoredCheck("tensorflow-2.2", "FAST=1", "faster", 0.8, 0.7, 0.9),
        StoredCheck("tensorflow-2.3", "FAST=1", "faster", 0.97, 0.96, 0.98),
        StoredCheck("tensorflow-2.4", "OTHER=1", "faster", 0.5, 0.4, 0.6),
    ]
    stored = replace(explanation("2.0", "2.1", SESSION), checks=checks)
    (found,) = found_in(*along([1, 2, 2, 2, 2]), explanations=[stored])
    assert found.later_remedies == {"2.2.4": "On 2.2.4, `FAST=1` makes it 25% faster.", "2.3.4": None}


def test_a_step_that_a_dependency_causes_has_that_packages_versions():
    keras = {"2.0": "3.0.2", "2.1": "3.1.1", "2.2": "3.1.1", "2.3": "3.4.0"}

    def with_keras(setup):
        version = setup.name.partition("-")[2]
        return replace(setup, packages={"tensorflow": version, "keras": keras[version]})

    steps = [
        replace(each, old=with_keras(each.old), new=with_keras(each.new)) for each in along([1, 2, 2, 1])
    ]
    cause = StoredCause("dependency", "dm-tree, keras", 0.95, "")
    stored = replace(explanation("2.0", "2.1", SESSION), causes=[cause])
    ((_, found),) = slowdowns_in(links_of(steps), [stored])
    assert found.package == "keras"
    assert found.old == "3.0.2"
    assert found.new == "3.1.1"
    assert found.fixed_in == "3.4.0"
    assert found.framework == "tensorflow"


def test_a_step_with_all_threads_is_listed_only_if_one_thread_lacks_it():
    def with_all_threads(each):
        old, new = (replace(setup, name=f"{setup.name} threads=all") for setup in (each.old, each.new))
        return replace(each, old=old, new=new)

    steps = [*along([1, 2, 2]), *map(with_all_threads, along([1, 2, 4]))]
    found = [(slowdown.sides[1], slowdown.threads) for _, slowdown in slowdowns_in(links_of(steps))]
    assert found == [("tensorflow-2.1", "1"), ("tensorflow-2.2 threads=all", "all")]


def test_cases_that_one_switch_wins_back_are_one_slowdown():
    names = [SESSION, "kalman.filter/tf_eager/small", "kalman.filter/tf_xla/small"]
    stored = [explanation("2.0", "2.1", name) for name in names]
    stored[2] = replace(stored[2], remedies=[StoredRemedy("FAST=1", 0.9, 0.85, 0.95, "same")])
    found = found_in(*(step for name in names for step in along([1, 2], name)), explanations=stored)
    assert sorted(sorted(each.name for each in group) for group in by_cause(found)) == [
        sorted(names[:2]),
        names[2:],
    ]


def test_a_ratio_that_passes_over_the_slow_release_blames_no_later_one():
    against_the_anchor = batch("2.0", "2.2", ratio(SESSION, 3))
    assert [each.new for each in found_in(*along([1, 3]), against_the_anchor)] == ["2.1.4"]


def test_a_fix_has_to_be_established():
    (found,) = found_in(*along([1, 2]), batch("2.1", "2.2", ratio(SESSION, 0.5, 3, verdict="inconclusive")))
    assert found.fixed_in is None
    assert found.state == "Probably gone by 2.2.4, which takes about 1 times as long as 2.0.4."


def test_a_slowdown_ends_with_the_release_that_cannot_run_its_case():
    skip = ratio(SESSION, None, verdict="skipped", reason="removed", side="new")
    (found,) = found_in(*along([1, 2]), batch("2.2", "2.2", skip))
    assert found.fixed_in is None
    assert found.gone_in == "2.2"
    assert found.last_measured == "2.1.4"


def test_a_report_is_given_only_for_the_step_that_it_is_about():
    reported, other = found_in(*along([1, 20, 60], REPORTED))
    assert reported.report[-5:] == "40261"
    assert "model(row)" in reported.remedy
    assert other.title == reported.title
    assert other.report is None
    assert other.cause is None
    assert other.remedy is None


def test_the_list_is_read_as_it_was_written_unless_its_format_is_later(tmp_path):
    found = found_in(*along([1, 2, 1]))
    path = tmp_path / "slowdowns.json"
    write_slowdowns(found, path)
    assert read_slowdowns(path) == found
    path.write_text(path.read_text().replace('"format": 1', '"format": 2'))
    with pytest.raises(PerfcoreError, match="later perfcore"):
        read_slowdowns(path)


@pytest.mark.skipif(not (ROOT / "results/releases/reference").exists(), reason="there is no reference data")
def test_what_ships_is_what_the_reference_data_shows():
    assert read_slowdowns() == reference_slowdowns(), "Run `python -m tools.slowdowns write`."
