"""Which shortcuts a script's case earns, on a simulated machine whose true ratios are known."""

from dataclasses import replace

import pytest

from tests.fake_worker import FakeStep, Noise, SimulatedMachine

SERIAL = FakeStep(0.02)
PARALLEL = FakeStep(0.02, width=2)
NOISY = Noise(turn=0.02, fork=0.01, interpreter=0.005)


def machine_with(**options):
    return SimulatedMachine(**{"is_script": True, "cores": 2} | options)


def test_a_step_on_one_thread_keeps_its_one_core_and_its_company():
    machine = machine_with()
    results = machine.compare(dict.fromkeys("xy", (SERIAL, FakeStep(0.03))))
    assert len(results) == 2
    for result in results:
        assert result.verdict == "slower"
        assert result.cores == 1
        assert not result.plain
    assert machine.most_jobs == 2


@pytest.mark.parametrize("steps", [(PARALLEL, SERIAL), (SERIAL, PARALLEL)], ids=["lost", "gained"])
def test_a_step_that_is_parallel_on_either_side_is_timed_on_all_cores(steps):
    (result,) = machine_with().compare({"case": steps})
    assert result.cores == 2
    assert result.ratio == pytest.approx(steps[0].width / steps[1].width)


def test_threads_that_start_only_in_a_later_call_end_the_pinning():
    late = replace(PARALLEL, wide_from=30)
    machine = machine_with()
    (result,) = machine.compare({"case": (late, late)})
    assert result.verdict == "same"
    assert result.cores == 2


@pytest.mark.parametrize(
    "steps",
    [(PARALLEL, SERIAL), (PARALLEL, PARALLEL), (SERIAL, PARALLEL)],
    ids=["lost", "unchanged", "gained"],
)
def test_a_parallel_step_that_did_not_get_its_cores_is_soon_inconclusive(steps):
    machine = machine_with(cores_taken=1)
    (result,) = machine.compare({"case": steps})
    assert result.verdict == "inconclusive"
    assert result.reason.startswith("it needs 2 cores, and other programs took")
    assert result.may_hide_a_slowdown(0.02)
    assert machine.now < 30


def test_a_slowdown_that_no_loss_of_cores_explains_is_found_on_a_busy_machine():
    (result,) = machine_with(cores_taken=1).compare({"case": (PARALLEL, replace(PARALLEL, seconds=0.2))})
    assert result.verdict == "slower"
    assert "on an idle machine the ratio may differ" in result.warnings[-1]


def test_other_programs_do_no_harm_while_enough_cores_are_free():
    (result,) = machine_with(cores=8, cores_taken=3).compare({"case": (PARALLEL, SERIAL)})
    assert result.verdict == "slower"
    assert result.ratio == pytest.approx(2)


def test_sides_that_share_something_are_never_alive_together():
    listening = replace(SERIAL, conflict="it listens on port 80")
    machine = machine_with()
    (result,) = machine.compare({"case": (listening, replace(listening, seconds=0.04))})
    assert result.plain
    assert result.ratio == pytest.approx(2)
    assert machine.most_built == 1


def test_a_failure_under_a_shortcut_is_checked_by_plain_runs_and_told_of():
    shy = replace(SERIAL, fails_in_company=True)
    (result,) = machine_with().compare({"case": (shy, shy)})
    assert result.verdict == "same"
    assert result.plain
    assert "it failed at first (the address is in use)" in result.warnings[0]


def test_a_real_failure_leaves_the_other_sides_their_shortcuts():
    good, bad = machine_with().compare({"case": (SERIAL, SERIAL, replace(SERIAL, fails="boom"))})
    assert bad.verdict == "failed"
    assert bad.reason == "new: boom"
    assert good.verdict == "same"
    assert not good.plain
    assert good.warnings == []


@pytest.mark.parametrize("is_script", [True, False])
def test_plain_runs_have_an_interpreter_each_and_alternate_their_order(is_script):
    machine = machine_with(noise=NOISY, is_script=is_script)
    (result,) = machine.compare({"case": (SERIAL, FakeStep(0.03))}, plain=True)
    builds = [event for event in machine.events if event.action == "build"]
    assert result.low < 1.5 < result.high
    assert "".join(each.side for each in builds[:4]) == "abba"
    assert len({each.interpreter for each in builds}) == len(builds)
    assert machine.most_built == 1
    assert machine.most_jobs == 1


def test_under_a_quota_fewer_pairs_run_at_once_and_a_parallel_step_gets_plain_runs():
    machine = machine_with(cores=8, quota=2.5)
    steps = dict.fromkeys("abcd", (SERIAL, SERIAL)) | {"parallel": (PARALLEL, PARALLEL)}
    *serial, parallel = machine.compare(steps)
    assert machine.most_jobs == 2
    assert {each.plain for each in serial} == {False}
    assert parallel.plain
    assert parallel.cores == 3
