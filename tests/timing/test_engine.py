"""Interleaving, stopping and budgets, on a simulated machine whose true ratios are known."""

from itertools import groupby

import pytest

from perfcore.results.metrics import FIRST_CALL
from perfcore.samples.store import answering
from tests.fake_worker import FakeStep, Noise, SimulatedMachine

MS = FakeStep(0.001)
NOISY = Noise(turn=0.03, fork=0.01, interpreter=0.01)
# So wide that it takes minutes to settle.
UNEVEN = FakeStep(0.001, noise=Noise(interpreter=0.15))


def turns_by_pair(machine):
    """The timed turns between one build and the next."""
    stretches = groupby(machine.events, lambda event: event.action == "build")
    return [[each for each in events if each.action == "turn"] for built, events in stretches if not built]


def test_without_noise_the_ratio_and_both_times_are_exact():
    (result,) = SimulatedMachine().compare({"case": (MS, FakeStep(0.0015, first_call=0.3))})
    assert result.verdict == "slower"
    assert result.pairs == 5
    assert result.ratio == pytest.approx(1.5)
    assert result.old_seconds == pytest.approx(0.001)
    assert result.new_seconds == pytest.approx(0.0015)
    assert result.old_first_call == pytest.approx(0.001)
    assert result.new_first_call == pytest.approx(0.3)


@pytest.mark.parametrize("has_threads", [False, True], ids=["one thread", "paused between turns"])
@pytest.mark.parametrize(("old", "new"), [(0.00025, 0.0015), (0.0007, 0.00077), (0.003, 0.0045)])
def test_the_cold_start_of_each_turn_does_not_pull_the_ratio_towards_1(old, new, has_threads):
    steps = [FakeStep(seconds, has_threads=has_threads, cold=0.0005) for seconds in (old, new)]
    (result,) = SimulatedMachine().compare({"case": steps})
    assert result.old_seconds == pytest.approx(old, rel=0.06)
    assert result.ratio - 1 == pytest.approx(new / old - 1, rel=0.07)


def test_each_order_of_turns_is_followed_by_its_reverse_and_both_sides_make_equal_calls():
    machine = SimulatedMachine(NOISY)
    machine.compare({"case": (FakeStep(0.0001), FakeStep(0.0003))})
    openings = set()
    for turns in turns_by_pair(machine):
        for start in range(0, len(turns), 4):
            first, second, third, fourth = turns[start : start + 4]
            openings.add(first.side + second.side + third.side + fourth.side)
            assert first.calls == second.calls
            assert third.calls == fourth.calls
    assert openings == {"abba", "baab"}


def test_a_machine_that_slows_down_steadily_gives_no_ratio_of_its_own():
    (result,) = SimulatedMachine(slowness=lambda now: 1 + now).compare({"case": (MS, MS)})
    assert result.verdict == "same"
    assert result.ratio == pytest.approx(1, abs=0.001)


def test_each_pair_of_a_case_has_fresh_interpreters_which_the_cases_share_and_all_are_stopped():
    machine = SimulatedMachine()
    results = machine.compare(dict.fromkeys("xyz", (MS, MS)))
    builds = [event for event in machine.events if event.action == "build"]
    assert [result.pairs for result in results] == [5] * 3
    assert len({(build.interpreter, build.case) for build in builds}) == len(builds) == 2 * 3 * 5
    assert len(machine.workers) == 2 * 5
    assert machine.most_alive == 2
    assert not any(worker.alive for worker in machine.workers)


def test_three_sides_take_their_turns_together_and_each_is_built_once_for_both_ratios():
    machine = SimulatedMachine()
    results = machine.compare({"case": (MS, FakeStep(0.002), FakeStep(0.0005))})
    assert [result.ratio for result in results] == pytest.approx([2, 0.25])
    assert sum(event.action == "build" for event in machine.events) == 3 * 5


def test_a_side_with_threads_is_paused_while_the_other_has_its_turn():
    machine = SimulatedMachine()
    machine.compare({"case": (MS, FakeStep(0.001, has_threads=True))})
    running = set()
    for event in machine.events:
        if event.action in ("build", "resume"):
            running.add(event.side)
        elif event.action == "pause":
            running.discard(event.side)
        elif event.action == "turn":
            assert running == {event.side}


@pytest.mark.parametrize("seconds", [0.00005, 0.002, 0.012])
def test_a_cost_that_one_call_in_200_pays_is_counted(seconds):
    rare = FakeStep(seconds, period=200, spike=200 * seconds)
    (result,) = SimulatedMachine(NOISY).compare({"case": (FakeStep(seconds), rare)})
    assert result.verdict == "slower"
    assert result.ratio == pytest.approx(2, rel=0.05)
    assert result.low <= 2 <= result.high


def test_first_calls_are_compared_on_request_and_take_no_turns():
    machine = SimulatedMachine()
    steps = FakeStep(0.001, first_call=0.1), FakeStep(0.001, first_call=0.4)
    (result,) = machine.compare({"case": steps}, metric=FIRST_CALL)
    assert result.verdict == "slower"
    assert result.ratio == pytest.approx(4)
    assert {event.action for event in machine.events} == {"build"}


def test_a_settled_case_stops_and_the_other_gets_the_rest_of_the_budget():
    machine = SimulatedMachine()
    clear, open_ = machine.compare({"clear": (MS, MS), "open": (MS, UNEVEN)}, budget=8, assured_pairs=0)
    assert clear.verdict == "same"
    assert clear.pairs == 5
    assert open_.verdict == "inconclusive"
    assert open_.pairs > 6
    assert open_.detectable == pytest.approx(open_.high / open_.ratio - 1)
    assert 7.7 < machine.now < 8.15


@pytest.mark.parametrize(("assured", "pairs"), [(3, [3, 3]), (0, [1, 0])])
def test_assured_pairs_are_taken_past_the_budget_and_no_others(assured, pairs):
    machine = SimulatedMachine(import_seconds=10)
    results = machine.compare(dict.fromkeys("xy", (MS, MS)), budget=5, assured_pairs=assured)
    assert [result.pairs for result in results] == pairs


def test_a_slow_case_cannot_starve_a_quick_one():
    slow = FakeStep(1, noise=UNEVEN.noise)
    slow, quick = SimulatedMachine().compare({"slow": (slow, slow), "quick": (MS, UNEVEN)}, budget=60)
    assert quick.pairs > 5 * slow.pairs >= 30


@pytest.mark.parametrize(
    ("step", "verdict", "reason", "timed_out"),
    [
        (FakeStep(0.001, fails="boom"), "failed", "new: boom", False),
        (FakeStep(0.001, skips="needs torch"), "skipped", "new: needs torch", False),
        (FakeStep(0.001, first_call=99), "failed", "new: no answer within 7 s", True),
    ],
)
def test_a_problem_ends_only_the_comparisons_of_its_case_and_side(step, verdict, reason, timed_out):
    results = SimulatedMachine().compare({"bad": (MS, MS, step), "good": (MS, MS, MS)}, timeout=7)
    assert [result.verdict for result in results] == ["same", verdict, "same", "same"]
    assert results[1].reason == reason
    assert results[1].side == "new"
    assert results[1].timed_out == timed_out


def test_a_case_that_no_affordable_budget_settles_is_given_up_and_asks_for_none():
    wild = FakeStep(0.2, noise=Noise(fork=1))
    machine = SimulatedMachine(import_seconds=20)
    (result,) = machine.compare({"case": (wild, wild)}, budget=1700)
    assert "no affordable budget would settle it" in result.reason
    assert result.budget_needed is None
    assert machine.now < 1200


def test_a_large_slowdown_is_said_as_soon_as_it_is_known():
    snapshots = SimulatedMachine(NOISY).snapshots({"case": (MS, FakeStep(0.5))})
    verdicts = {result.pairs: result.verdict for (result,) in snapshots}
    assert verdicts[2] == "inconclusive"
    assert verdicts[3] == "slower"
    assert max(verdicts) <= 6


@pytest.mark.parametrize(
    ("step", "together"),
    [
        (FakeStep(0.02), True),
        (FakeStep(0.001), False),
        (FakeStep(0.02, sleeps=0.002), False),
        (FakeStep(0.02, watches_clock=True), False),
        (FakeStep(0.02, hand_overs=100), False),
    ],
    ids=["long", "short", "sleeps", "spins on the clock", "hands work between threads"],
)
def test_only_long_steps_that_compute_share_the_core(step, together):
    machine = SimulatedMachine()
    (result,) = machine.compare({"case": (FakeStep(step.seconds), step)})
    assert turns_by_pair(machine)[-1][-1].together == together
    assert result.ratio == pytest.approx(1 + step.sleeps / step.seconds)


@pytest.mark.parametrize(
    ("options", "jobs", "most"),
    [({"cores": 4}, None, 4), ({"cores": 4}, 2, 2), ({"cores": 4, "memory": 9e9}, None, 2)],
)
def test_pairs_run_side_by_side_as_far_as_cores_jobs_and_memory_allow(options, jobs, most):
    steps = dict.fromkeys("abcdefgh", [FakeStep(0.02, memory=1e9)] * 2)
    one = SimulatedMachine()
    many = SimulatedMachine(**options | {"memory": options.get("memory", 1e11)})
    one.compare(steps)
    assert {result.verdict for result in many.compare(steps, jobs=jobs)} == {"same"}
    assert many.now < 1.4 * one.now / most
    assert many.most_alive >= 2 * most
    assert not any(worker.alive for worker in many.workers)


@pytest.mark.parametrize(
    ("noise", "import_seconds", "reason"),
    [
        (Noise(turn=0.25), 0.1, "it varies from call to call"),
        (Noise(interpreter=0.07), 0.1, "it varies from one process to the next"),
        (NOISY, 4, "it is slow to start"),
    ],
)
def test_an_open_case_says_why_and_its_budget_settles_it(
    tmp_path, monkeypatch, noise, import_seconds, reason
):
    monkeypatch.setenv("PERFCORE_HOME", str(tmp_path))

    def run(seed, budget):
        machine = SimulatedMachine(noise, import_seconds, seed=seed)
        steps = {f"{reason} {seed % 100}": [FakeStep(0.005)] * 2}
        with answering(budget) as store:
            return machine.compare(steps, store=store, budget=budget, assured_pairs=0)[0]

    first = [run(seed, 6) for seed in range(6)]
    assert sum(each.verdict_cell().startswith(f"inconclusive: {reason}") for each in first) >= 5
    second = [run(100 + seed, each.budget_needed or 6) for seed, each in enumerate(first)]
    assert sum(each.verdict == "same" for each in second) >= 5


@pytest.mark.parametrize(
    ("new", "warnings"),
    [
        (FakeStep(0.001, memory=1.4e7), []),
        (FakeStep(0.001, memory=2e8), ["on the new side it takes far more memory (200 MB against 10 MB)"]),
        (FakeStep(0.001, leaks=230e3), ["on the new side its memory grows by about 230 kB with every call"]),
    ],
)
def test_a_comparison_of_time_warns_of_memory(new, warnings):
    (result,) = SimulatedMachine().compare({"case": (MS, new)})
    assert [each.partition(". ")[0] for each in result.warnings] == warnings


def test_a_busy_thread_is_counted_though_a_short_turn_would_end_before_it_ran():
    (result,) = SimulatedMachine().compare({"case": (FakeStep(1e-4), FakeStep(1e-4, busy_thread=True))})
    assert result.verdict == "slower"
    assert result.ratio == pytest.approx(2, rel=0.05)


@pytest.mark.parametrize(
    ("old", "new", "ratio", "warning"),
    [
        ((1e-7, 0.02), (1e-7, 0.06), 3, "3 times slower on the new side, and later calls do far less work"),
        ((1e-3, 1e-3), (1e-4, 0.05), 50, "changes its input, is cached, or compiles"),
        ((0.15, 0.2), (0.15, 0.4), 2, "2 times slower on the new side. The verdict is about later calls"),
        ((1e-7, 0.02), (1e-7, 0.02), None, "later calls do far less work than the first"),
        ((0.01, 0.01), (0.03, 0.03), None, None),
        ((1e-3, 0.5), (2e-3, 0.5), None, None),
    ],
    ids=[
        "cached",
        "sorts in place",
        "slower to start",
        "cached alike",
        "slower throughout",
        "compiles alike",
    ],
)
def test_first_calls_that_later_calls_hide_get_a_result_and_a_warning(old, new, ratio, warning):
    (result,) = SimulatedMachine(NOISY).compare({"case": (FakeStep(*old), FakeStep(*new))})
    first = result.first_call_result
    assert (first and first.ratio) == (ratio and pytest.approx(ratio, rel=0.05))
    assert len(result.warnings) == (1 if warning else 0)
    if warning:
        assert warning in result.warnings[0]


@pytest.mark.parametrize("step", [5e-5, 0.002, 0.02])
def test_same_comes_only_after_enough_calls_to_meet_a_cost_of_one_in_200(step):
    steps = FakeStep(step), FakeStep(step, period=200, spike=400 * step)
    (rare,), (same,) = (SimulatedMachine(NOISY).compare({"case": (steps[0], new)}) for new in steps[::-1])
    assert rare.verdict == "slower"
    assert rare.ratio == pytest.approx(3, rel=0.1)
    assert same.verdict == "same"
    assert same.watched_calls >= 200
