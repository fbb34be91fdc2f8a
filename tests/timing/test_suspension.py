"""What a suspension does to the work under way, on a simulated machine."""

import pytest

from perfcore.support.suspension import Suspended, Suspensions
from tests.fake_worker import FakeStep, SimulatedMachine

STEPS = {"case": (FakeStep(0.001), FakeStep(0.0015))}


@pytest.mark.parametrize("cores", [1, 2])
@pytest.mark.parametrize("moments", [[0], [0.5], [0, 0.2, 0.4]])
def test_a_pair_that_was_suspended_is_discarded_and_measured_again(cores, moments):
    (undisturbed,) = SimulatedMachine(cores=cores).compare(STEPS)
    machine = SimulatedMachine(cores=cores, suspended_at=list(moments))
    (result,) = machine.compare(STEPS)
    builds = sum(event.action == "build" and event.side == "a" for event in machine.events)
    assert machine.suspensions.count == len(moments)
    assert builds >= result.pairs + len(moments)
    assert result.verdict == "slower"
    assert result.pairs >= undisturbed.pairs
    assert result.old_seconds == pytest.approx(0.001)
    assert result.new_seconds == pytest.approx(0.0015)


def test_a_discarded_pair_costs_neither_budget_nor_new_interpreters():
    # The steps are so long that the budget holds only a few pairs.
    steps = {"case": (FakeStep(1), FakeStep(1))}
    machines = [SimulatedMachine(suspended_at=moments) for moments in ([], [1, 10, 20])]
    undisturbed, suspended = (each.compare(steps, budget=30, assured_pairs=1)[0] for each in machines)
    assert machines[1].suspensions.count == 3
    assert suspended.pairs == undisturbed.pairs > 1
    assert len(machines[1].workers) == 2 * suspended.pairs


def test_work_is_repeated_until_no_suspension_falls_within_it_even_if_it_failed():
    suspensions = Suspensions()
    attempts = []

    def work():
        attempts.append(len(attempts) + 1)
        suspensions.count += len(attempts) < 3
        if len(attempts) == 2:
            raise TimeoutError
        return len(attempts)

    assert suspensions.repeat_until_unbroken(work) == 3
    with pytest.raises(ZeroDivisionError):
        suspensions.repeat_until_unbroken(lambda: 1 / 0)


def test_only_work_that_asked_to_be_unbroken_is_ended_early():
    suspensions = Suspensions()
    reached = []

    def work():
        suspensions.count += 1
        suspensions.check()
        reached.append(suspensions.count)

    with pytest.raises(Suspended), suspensions.unbroken():
        work()
    work()
    assert reached == [2]
