"""Every mode against its oracle, in real environments."""

import json
import os
import re
import subprocess
from pathlib import Path

import pytest

from perfcore.workloads import build, cases

ROOT = Path(__file__).parents[2]
# Each compiles or imports for several seconds, and shares its mathematics with a case that is always run.
SLOW = "|".join(
    [
        r"(?<!fizzbuzz)/torch_compile",
        "(gradient|train_step|update|cycle|train)/jax_eager",
        "(gradient|train_step|cycle|train)/jax_jit",
        "(act|update|train)/jax_tuned",
        r"(cycle|train)/(tf_eager|tf_function|tf_xla|torch_script)",
        "cycle/tf_tuned",
        "train_step/tf_xla",
        "gradient/(torch_script|tf_saved_model|tf_xla)",
        "first_operation/(tf|torch)",
    ]
)
WORKLOADS = sorted({case.workload for case in cases().values()})
RELEASES = {
    "tensorflow-1.15": "tf_",
    "latest": "tf_",
    "torch-2.13": "torch_",
    "jax-latest": "jax_",
    "baseline": "(?!tf_|torch_|jax_)",
}


def require_ok(done):
    assert [case for case in done.json["cases"] if case["status"] == "failed"] == []
    assert done.status == 0


def with_speed(workload, release):
    """The quick tests check every workload without a framework, and one workload in each framework."""
    is_quick = release == "baseline" or workload == ("lac" if release == "tensorflow-1.15" else "kalman")
    return pytest.param(workload, release, marks=[] if is_quick else [pytest.mark.slow])


def has_modes(workload, release):
    # The models need TensorFlow 2.11 or later.
    if (workload, release) == ("models", "tensorflow-1.15"):
        return False
    own = (case.mode.name for case in cases().values() if case.workload == workload)
    return any(re.match(RELEASES[release], mode) for mode in own)


@pytest.mark.parametrize(
    ("workload", "release"), [with_speed(w, r) for w in WORKLOADS for r in RELEASES if has_modes(w, r)]
)
def test_small_cases_give_the_right_answer(perfcore, installed, workload, release):
    name, _ = installed(release)
    pattern = rf"^(?!.*({SLOW})){workload}\.\w+/{RELEASES[release]}\w*/small"
    require_ok(perfcore("check", "-r", name, "-b", pattern, "--json"))


@pytest.mark.slow
@pytest.mark.parametrize(
    ("release", "mode"),
    [
        pytest.param("latest", "tf_tuned", marks=pytest.mark.slow),
        pytest.param("jax-latest", "jax_tuned", marks=pytest.mark.slow),
        ("torch-2.13", "torch_(eager|tuned)"),
    ],
)
def test_l2hmc_takes_its_leapfrog_steps_in_order(perfcore, installed, release, mode):
    require_ok(perfcore("check", "-r", installed(release)[0], "-b", f"l2hmc.*/{mode}/10$", "--json"))


@pytest.mark.slow
@pytest.mark.parametrize("release", ["latest", "torch-2.13", "jax-latest"])
def test_cases_that_compile_slowly_give_the_right_answer(perfcore, installed, release):
    require_ok(perfcore("check", "-r", installed(release)[0], "-b", rf"({SLOW})\w*/small", "--json"))


@pytest.mark.slow
def test_the_real_sionna_block_builds_once(perfcore, installed):
    require_ok(perfcore("check", "-r", installed("tensorflow-2.14")[0], "-b", "sionna.*/small", "--json"))


@pytest.mark.slow
@pytest.mark.parametrize(
    ("release", "mode"), [("latest", "tf_tuned"), ("torch-2.13", "torch_tuned"), ("jax-latest", "jax_tuned")]
)
def test_lac_learns(perfcore, installed, release, mode):
    """The check of `train/full` is that the cost falls below a fifth of the warm-up's."""
    require_ok(perfcore("check", "-r", installed(release)[0], "-b", f"lac.train/{mode}/full", "--json"))


def inside(python, program):
    environment = os.environ | {"PYTHONPATH": str(ROOT)}
    return json.loads(subprocess.check_output([python, "-c", program], env=environment).splitlines()[-1])


@pytest.mark.slow
@pytest.mark.parametrize(
    ("release", "module", "sampler"),
    [
        ("latest", "with_tensorflow", "TfTunedSampler"),
        ("torch-2.13", "with_torch", "TorchTunedSampler"),
        ("torch-2.13", "with_torch", "TorchEagerSampler"),
        ("jax-latest", "with_jax", "JaxTunedSampler"),
    ],
)
def test_l2hmc_learns(installed, release, module, sampler):
    program = f"""
import numpy as np
from perfcore.workloads.l2hmc import {module}, inputs, task
draws = task.draws_for("200", 0)
sampler, x, losses = {module}.{sampler}(draws), draws.x, []
for _ in range(200):
    loss, _, x = sampler.step(x, *draws.noise(), inputs.RATE)
    losses.append(loss)
print([float(np.median(losses[:20])), float(np.median(losses[-20:]))])
"""
    first, last = inside(installed(release)[1], program)
    assert last < 2 * first < 0


def measured(python, name, *metrics):
    program = (
        f"from perfcore.workloads import build; b = build({name!r}); print([*map(b.measure, {metrics})])"
    )
    return inside(python, program)


@pytest.mark.slow
def test_python_numbers_as_arguments_retrace_once_a_cycle(installed):
    python = installed("latest")[1]
    assert measured(python, "lac.train/tf_function_python_args/small", "traces") == [2]
    assert measured(python, "lac.train/tf_function/small", "traces") == [0]


def test_a_compilation_in_a_jax_step_is_counted(installed):
    program = """
import jax
from perfcore.workloads.jax_versions import traces
kept = jax.jit(lambda x: x + 1)
print([traces(step) for step in [lambda: kept(1)] * 2 + [lambda: jax.jit(lambda x: x + 2)(1)] * 2])
"""
    assert inside(installed("jax-latest")[1], program) == [1, 0, 1, 1]


def test_the_shares_of_training_make_up_the_whole(installed):
    parts = [f"share_{part}" for part in ("acting", "simulating", "sampling", "updating")]
    shares = measured(installed("torch-2.13")[1], "lac.train/torch_tuned/small", *parts)
    assert min(shares) > 0
    assert 0.5 < sum(shares) <= 1


@pytest.mark.slow
def test_a_session_makes_the_reports_runs_feeds_and_fetches(installed):
    program = """
import json, tensorflow as tf
from perfcore.workloads import build
built, seen, run = build("lac.cycle/tf_session/small"), [], tf.compat.v1.Session.run
def spy(self, fetches, feeds):
    seen.append([len(feeds), len(tf.nest.flatten(fetches)), tf.compat.v1.get_default_graph() is self.graph])
    return run(self, fetches, feeds)
tf.compat.v1.Session.run = spy
built.step()
print(json.dumps(seen))
"""
    expected = [[1, 1, True]] * 5 + [[8, 13, True], [8, 4, True]] * 4
    assert inside(installed("tensorflow-1.15")[1], program) == expected


def test_python_calls_are_counted_exactly(installed):
    """The step, and the loop that it calls."""
    assert measured(installed("baseline")[1], "control_flow.fizzbuzz/python/small", "python_calls") == [2]


@pytest.mark.parametrize(
    ("name", "version", "reason"),
    [("kalman.filter/new_mode/small", "1", "no such case"), ("kalman.filter/numpy/small", "0", "version 1")],
)
def test_a_case_that_this_commit_lacks_is_skipped(name, version, reason):
    with pytest.raises(NotImplementedError, match=reason):
        build(name, 0, version)
