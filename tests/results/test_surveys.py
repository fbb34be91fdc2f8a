"""Stored ratios, and what is derived from them."""

import json
import math
import random
from itertools import count

import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from perfcore.results.maps import maps_of
from perfcore.results.modes import break_even, mode_tables
from perfcore.results.routes import routes_from
from perfcore.results.surveys import CaseOnSide, current_links, read_batch, without_prose
from perfcore.support.errors import PerfcoreError
from tests.made_up import SESSION, batch, links_of, ratio


@pytest.mark.parametrize(
    "damage", [{"ratio": -1}, {"low": None}, {"new_seconds": "fast"}, {"verdict": "fine"}, {"high": math.inf}]
)
def test_impossible_numbers_are_refused(tmp_path, damage):
    whole = batch("1.15", "2.3", ratio(SESSION, 1.2)).as_json()
    (tmp_path / "whole.json").write_text(json.dumps(whole))
    (tmp_path / "cut.json").write_text(json.dumps(whole | {"ratios": [whole["ratios"][0] | damage]}))
    assert read_batch(tmp_path / "whole.json").ratios[0].ratio == 1.2
    with pytest.raises(PerfcoreError, match=r"cut\.json is not a whole survey file"):
        read_batch(tmp_path / "cut.json")


def test_the_newest_ratio_of_todays_task_counts():
    rows = {"2": ratio(SESSION, 2), "1": ratio(SESSION, 1), "3": ratio(SESSION, 3, version="an older task")}
    (link,) = current_links(batch("2.0", "2.1", row, date=date) for date, row in rows.items()).values()
    assert link.row.ratio == 2


@pytest.mark.parametrize("length", [1, 2, 6])
def test_a_route_holds_the_true_ratio_as_often_as_each_of_its_links(length):
    chance = random.Random(length)
    runs = 500
    held = 0
    for _ in range(runs):
        batches = []
        for at in range(length):
            # Each release doubles the time. Intervals are of 95%, and some links point backwards.
            error = chance.uniform(0.01, 0.1)
            ends = [f"2.{at}", f"2.{at + 1}"]
            found = 2 * math.exp(chance.gauss(0, error))
            way = chance.choice([1, -1])
            batches.append(batch(*ends[::way], ratio(SESSION, found**way, width=math.exp(1.96 * error))))
        routes = routes_from(CaseOnSide("tensorflow-2.0", SESSION), links_of(batches))
        route = routes[CaseOnSide(f"tensorflow-2.{length}", SESSION)]
        held += route.low <= 2**length <= route.high
    assert stats.binom.ppf(0.001, runs, 0.95) <= held <= stats.binom.ppf(0.999, runs, 0.95)


def test_a_level_comes_from_the_anchor_and_leaves_out_the_change_of_python():
    (found,) = maps_of(
        links_of(
            [
                batch("2.8", "2.9", ratio(SESSION, 2)),
                batch("2.9", "2.10", ratio(SESSION, 1.03, 1.04, verdict="same")),
                batch("2.8", "2.10", ratio(SESSION, 2)),
                batch("2.10", "2.11", ratio(SESSION, 3, old_seconds=0.5), pythons=("3.10", "3.10")),
                batch("2.8", "2.11", ratio(SESSION, 4), pythons=("3.7", "3.10")),
            ]
        )
    )
    assert [(side[11:], cell.status, cell.level.ratio) for side, cell in found.rows[SESSION].items()] == [
        ("2.8", "base", 1),
        ("2.9", "slower", 2),
        ("2.10", "same", 2),
        ("2.11", "slower", 6),
    ]


def test_the_map_goes_round_a_release_that_failed():
    failures = [ratio(SESSION, None, verdict="failed", side=side, reason="boom") for side in ("new", "old")]
    batches = [
        batch("2.0", "2.1", failures[0]),
        batch("2.1", "2.2", failures[1]),
        batch("2.0", "2.2", ratio(SESSION, 2)),
    ]
    (found,) = maps_of(links_of(batches))
    assert [(cell.status, cell.reason) for cell in found.rows[SESSION].values()] == [
        ("base", ""),
        ("failed", "boom"),
        ("slower", ""),
    ]


def test_modes_are_multiples_of_python_and_of_cpp_whatever_the_machine_did_meanwhile():
    name = "control_flow.fizzbuzz/{}/full".format
    rows = [
        ratio(name("python"), 0.01, new_case=name("cpp"), old_seconds=0.010),
        ratio(name("python"), 0.009, new_case=name("tf_xla"), old_seconds=0.017),
    ]
    (table,) = mode_tables(links_of([batch("2.22", "2.22", *rows)]))
    assert [row.case.mode.name for row in table.rows] == ["tf_xla", "cpp", "python"]
    multiples = {label: route.ratio for label, route in table.rows[0].multiples.items()}
    assert multiples == pytest.approx({"Python": 0.009, "C++": 0.9})


@given(*[st.integers(1, 300)] * 4)
def test_break_even_is_the_first_call_at_which_the_total_is_no_more(first, step, plain_first, plain_step):
    paid = (n for n in count(1) if first + (n - 1) * step <= plain_first + (n - 1) * plain_step)
    assert break_even(first, step, plain_first, plain_step) == (next(paid) if step < plain_step else None)


def test_rewording_a_workloads_prose_does_not_count_as_a_change_of_its_code(tmp_path):
    def code_in(text):
        file = tmp_path / "mode.py"
        file.write_bytes(text.encode())
        return without_prose(file)

    plain = code_in('def step():\n    return "a"\n')
    reworded = (
        '"""A mode."""\n\n# A comment.\ndef step():\n    """One.\n\n    Two.\n    """\n    return "a"\n'
    )
    assert code_in(reworded) == plain
    assert code_in(reworded.replace("\n", "\r\n")) == plain
    assert code_in('def step():\n    return "b"\n') != plain
    assert code_in("def step(:\n") != plain
