"""The oracles against published reference values, and against other ways to the same numbers."""

import copy
import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from perfcore.workloads.control_flow import oracle as counting
from perfcore.workloads.derivatives import Differentiable
from perfcore.workloads.kalman import oracle as kalman
from perfcore.workloads.kalman import scan, series
from perfcore.workloads.kalman.task import observations
from perfcore.workloads.l2hmc import oracle as l2hmc
from perfcore.workloads.l2hmc.task import draws_for
from perfcore.workloads.lac import oracle as lac
from perfcore.workloads.lac.agent import A, C, D
from perfcore.workloads.lac.environment import Oscillator
from perfcore.workloads.lac.inputs import RATES, first_weights, streams
from perfcore.workloads.lac.task import TrainTask, moves, warm_run
from perfcore.workloads.task import WrongAnswer, require_close

PARAMETERS = np.array([0.1, 1.0, 1.0])


@given(st.integers(0, 500))
def test_the_closed_form_counts_like_a_loop(n):
    remainders = [i % 6 for i in range(n)]
    expected = remainders.count(2) + remainders.count(4), remainders.count(3), remainders.count(0)
    assert counting.counts(n) == expected


@pytest.mark.parametrize(
    ("size", "likelihood", "derivatives"),
    [
        ("small", -333.588339779201, [216.01166, 46.04298, -151.63166]),
        ("full", -80542.582956263, [51568.99, 8936.208, -35414.04]),
    ],
)
def test_kalman_reference_values(size, likelihood, derivatives):
    y = observations(size, 0)
    assert kalman.log_likelihood(y, PARAMETERS) == pytest.approx(likelihood, rel=1e-11)
    assert kalman.derivatives(y, PARAMETERS) == pytest.approx(derivatives, rel=1e-6)


@given(st.integers(1, 70), st.floats(0.05, 2), st.floats(0.3, 3), st.floats(0.7, 4))
def test_the_recursion_and_the_scan_equal_the_dense_density_at_any_length(n, r, s, length):
    y = np.random.RandomState(n).randn(n)
    parameters = np.array([r, s, length])
    rate = math.sqrt(5) / length
    kappa = 5 * s / (3 * length**2)
    transition = series.exponential(
        np.array([[0, 1, 0], [0, 0, 1], [-(rate**3), -3 * rate**2, -3 * rate]]), np.eye(3)
    )
    prior = np.array([[s, 0, -kappa], [0, kappa, 0], [-kappa, 0, 25 * s / length**4]])
    algebra = scan.Algebra(np.transpose, np.linalg.inv, lambda m: np.linalg.slogdet(m)[1], np.sum, np.eye(3))
    dense = kalman.dense(y, parameters)
    assert kalman.recursive(y, parameters) == pytest.approx(dense, rel=1e-9)
    assert scan.log_likelihood(algebra, y, r, transition, prior) == pytest.approx(dense, rel=1e-7)


def test_lac_warm_up_reference_values():
    rows = np.array(warm_run(0).rows)
    assert rows[0, A] == pytest.approx([-0.9203485, 0.8525367, -0.5606995], rel=1e-6)
    assert (rows[:, C].sum(), rows[:, D].sum()) == pytest.approx((28234.93, 8), rel=1e-6)


def test_lac_update_reference_values():
    run = copy.deepcopy(warm_run(0))
    first, _, third = (run.update(RATES) for _ in range(3))
    assert first == pytest.approx([9504.438, 22.39254, 0.0692963, 0.1278785, 0.99, 0.99], rel=2e-6)
    assert third == pytest.approx([8009.377, 20.01006, 0.0440473, 0.1254639, 0.9901979, 0.9901977], rel=2e-6)
    moved = moves(run.networks(), first_weights(0))
    assert moved == pytest.approx([1.116244, 9.338744, 0.01162535, 0.1003951], rel=2e-6)


def test_lac_cycle_and_train_reference_values():
    cycle = copy.deepcopy(warm_run(0)).cycle(5, 4, RATES)
    assert cycle == pytest.approx([9040.462, 21.04536, 0.0659349, 0.1120364, 0.9902968, 0.9902961], rel=2e-6)
    train = TrainTask("small", 0).expected
    assert train == pytest.approx([8809.862, 46.17456, 0.2674926, 0.1429785, 0.9906799, 0.9905415], rel=2e-6)


def test_the_gym_environment_follows_the_oracle_across_episodes():
    environment = Oscillator(streams(0).resets)
    observation, _ = environment.reset()
    for row in warm_run(0).rows:
        assert observation == pytest.approx(row[:8], abs=1e-9)
        observation, cost, terminated, truncated, _ = environment.step(5 * row[A])
        assert cost == pytest.approx(row[C])
        assert (terminated or truncated) == row[D]
        if terminated or truncated:
            observation, _ = environment.reset()


def test_an_episode_is_cut_off_at_800_steps():
    environment = Oscillator(streams(0).resets)
    environment.reset()
    assert [environment.step(np.zeros(3))[3] for _ in range(800)] == [False] * 799 + [True]


@pytest.mark.slow
@pytest.mark.alone
def test_the_lac_oracle_learns():
    """numpy's threads make this many times slower if they have to share one core."""
    run = lac.ReferenceRun(0)
    run.interact(1000)
    for k in range(100):
        run.cycle(100, 80, (RATES[0] * (1 - k / 100), RATES[1] * (1 - k / 100), RATES[2]))
    assert np.array(run.rows)[-1000:, C].mean() < 28.2 / 5


@pytest.mark.parametrize(
    ("size", "expected"),
    [
        ("small", [25.3861, 0.983819, 1.92086, -653.945, -0.012203, -2.59582, 109.026]),
        ("10", [-77.5683, 0.810299, -0.573220, -220.211, 1.39120, 35.8923, -85.4809]),
        ("200", [-66.2161, 0.860487, -2.28764, -172.612, 0.620372, 20.5223, -74.0069]),
    ],
)
def test_l2hmc_reference_values(size, expected):
    draws = draws_for(size, 0)
    first, _, third = l2hmc.train(draws, [draws.noise() for _ in range(3)])
    by_epsilon, by_X_W_h, by_V_b_T = (first.derivatives[k].flat[0] for k in (32, 3, 16 + 12))
    found = [first.loss, first.acceptance.mean(), first.x[0, 0], by_epsilon, by_X_W_h, by_V_b_T, third.loss]
    assert found == pytest.approx(expected, rel=5e-5)
    assert sum(value.size for value in draws.parameters) == 541


def test_a_backward_trajectory_undoes_a_forward_one_whose_jacobian_is_j():
    draws = draws_for("10", 1)
    parameters = [Differentiable(value) for value in draws.parameters]

    def run(point, forward):
        x, v, J = l2hmc.trajectory(
            parameters, draws, Differentiable(point[None, :2]), Differentiable(point[None, 2:]), forward
        )
        return np.concatenate([x.value[0], v.value[0]]), J.value.item()

    start = np.array([0.3, -1.2, 0.7, 0.4])
    end, J = run(start, True)
    assert run(end, False) == (pytest.approx(start, abs=1e-12), pytest.approx(-J))
    jacobian = [(run(start + h, True)[0] - run(start - h, True)[0]) / 2e-6 for h in 1e-6 * np.eye(4)]
    assert np.linalg.slogdet(jacobian)[1] == pytest.approx(J, abs=1e-7)


@pytest.mark.parametrize("found", [[1.0, math.nan], [1.0, math.inf], [1.0, 2.01], [1.0], 1.0, [[1.0, 2.0]]])
def test_a_wrong_or_missing_number_is_a_wrong_answer(found):
    with pytest.raises(WrongAnswer):
        require_close("it", found, [1.0, 2.0], tolerance=1e-3)
