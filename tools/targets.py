"""Checks perfcore's speed targets: `python -m tools.targets [SECTION]...`.

Each ratio comes from one run. A target is met only if the ratio's whole interval meets it. A single pair
gives no interval, so it never meets a target.
"""

import statistics
import subprocess
import sys
import time
from pathlib import Path
from types import SimpleNamespace
from unittest import mock

from asv_runner.discovery import get_benchmark_from_name

from perfcore.releases.catalogue import releases_of
from perfcore.results.cases import CaseResult
from perfcore.sides.batches import SideBatch
from perfcore.sides.resolving import resolve
from perfcore.sides.terms import side_named
from perfcore.stats.estimates import Estimate
from perfcore.stats.stopping import Precision
from perfcore.support.files import PACKAGE
from perfcore.support.units import format_number, format_seconds
from perfcore.timing.policy import SamplingPolicy
from perfcore.timing.sampling import measure

ROOT = PACKAGE.parent
LATEST = releases_of("tensorflow")[-1].name
TORCH = "torch-2.13"
OLD = "tensorflow-1.15"
JAX = releases_of("jax")[-1].name


def report(what: str, target: str, found: str, met: bool) -> None:
    print(f"| {what} | {target} | {found} | {'met' if met else 'missed'} |", flush=True)


def paired(old: tuple[str, str], new: tuple[str, str], pairs: int = 3) -> CaseResult:
    """Compare any two cases as `perfcore compare` would. Each is given as a (release, case name) tuple."""
    sides = resolve([side_named(release) for release, _ in (old, new)])
    policy = SamplingPolicy(
        budget=60 if pairs > 1 else 1, assured_pairs=pairs, timeout=3600, goal=Precision(margin=0.05)
    )
    with SideBatch() as batch:
        olds, news = ({case.name: case for case in cases} for cases in batch.cases(*sides))
        planned = batch.planned(sides[0], sides[1], {new[1]: (olds[old[1]], news[new[1]])})
        *_, results = measure([planned], policy)
    (row,) = results.values()
    if not row.ratio:
        sys.exit(row.reason)
    return row


def _describe(row: CaseResult, per: int = 1) -> tuple[Estimate, str]:
    """Return the ratio divided by `per`, both as an estimate and as text for the table."""
    assert row.ratio
    assert row.old_seconds
    assert row.new_seconds
    ends = [format_number(end / per) for end in (row.low, row.high) if end]
    times = f"{format_seconds(row.new_seconds / per)} over {format_seconds(row.old_seconds)}"
    estimate = Estimate(row.ratio / per, *(end and end / per for end in (row.low, row.high)))
    return estimate, f"{format_number(row.ratio / per)} ({' to '.join(ends) or 'one pair'}): {times}"


def _label(release: str, case: str) -> str:
    return f"`{case}` on {release}"


def faster(times: float, fast: tuple[str, str], slow: tuple[str, str], pairs: int = 3) -> CaseResult:
    """Report whether `fast` is at least `times` times as fast as `slow`, and return the comparison."""
    row = paired(fast, slow, pairs)
    estimate, text = _describe(row)
    report(f"{_label(*slow)} over {_label(*fast)}", f"at least {times}", text, estimate.above(times))
    return row


def within(times: float, slow: tuple[str, str], floor: tuple[str, str], per: int = 1) -> None:
    """Report whether the time of `slow`, divided by `per`, is at most `times` times the time of `floor`."""
    estimate, text = _describe(paired(floor, slow), per)
    share = f"1/{per} of " if per > 1 else ""
    report(f"{share}{_label(*slow)} over {_label(*floor)}", f"at most {times}", text, estimate.below(times))


def fastest() -> None:
    """Check the targets for the fastest mode of each workload."""
    within(2, (JAX, "kalman.filter/jax_tuned/full"), (JAX, "kalman.filter/cpp/full"))
    within(2, (JAX, "control_flow.fizzbuzz/jax_vectorized/full"), (JAX, "control_flow.fizzbuzz/cpp/full"))
    faster(5, (JAX, "lac.cycle/jax_tuned/full"), (OLD, "lac.cycle/tf_session/full"))
    faster(12, (JAX, "l2hmc.train_step/jax_tuned/200"), (LATEST, "l2hmc.train_step/tf_function/200"))


def loops() -> None:
    fizzbuzz = "control_flow.fizzbuzz/{}/full".format
    kalman = "kalman.filter/{}/full".format
    faster(500, (LATEST, fizzbuzz("tf_xla")), (LATEST, fizzbuzz("tf_function")))
    faster(5, (LATEST, fizzbuzz("tf_xla")), (LATEST, fizzbuzz("python")))
    faster(200, (LATEST, kalman("tf_xla")), (LATEST, kalman("tf_function")))
    within(4, (LATEST, kalman("tf_xla")), (LATEST, kalman("cpp")))
    faster(20, (TORCH, kalman("torch_scan")), (TORCH, kalman("torch_eager")))


def training() -> None:
    cycle = "lac.cycle/{}/full".format
    sampler = "l2hmc.train_step/{}/200".format
    faster(2.5, (LATEST, cycle("tf_tuned")), (OLD, cycle("tf_session")))
    faster(1.5, (TORCH, cycle("torch_tuned")), (OLD, cycle("tf_session")))
    # A cycle has 80 updates. The time per update also includes the cycle's acting, simulating and sampling.
    within(1.5, (LATEST, cycle("tf_tuned")), (LATEST, "lac.update/matmul_floor/small"), per=80)
    comparison = faster(5, (LATEST, sampler("tf_tuned")), (LATEST, sampler("tf_function")))
    first_call = comparison.old_first_call or 0
    report(
        f"first call of {_label(LATEST, sampler('tf_tuned'))}",
        "under 20 s",
        format_seconds(first_call),
        first_call < 20,
    )
    block = "lazy_build.build/{}/full".format
    within(1.3, (LATEST, block("tf_block_traced_no_autograph")), (LATEST, block("python")))


def whole_runs() -> None:
    """Check the targets for complete training runs, with one pair each, since a pair takes minutes."""
    train = "lac.train/{}/full".format
    faster(2.5, (LATEST, train("tf_tuned")), (OLD, train("tf_session")), pairs=1)
    faster(1.5, (TORCH, train("torch_tuned")), (OLD, train("tf_session")), pairs=1)


def _seconds(command: list[str], folder: Path) -> float:
    start = time.perf_counter()
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True)
    if done.returncode:
        sys.exit(f"{command} failed:\n{done.stdout[-3000:]}{done.stderr[-3000:]}")
    return time.perf_counter() - start


def overheads() -> None:
    """Check the overhead of timing an empty step under asv, and perfcore's start-up time."""
    benchmark = get_benchmark_from_name(str(ROOT / "benchmarks"), "control_flow.FizzBuzz.time_step-0")
    with mock.patch("benchmarks._harness.warmed_up", return_value=SimpleNamespace(step=lambda: None)):
        benchmark.do_setup()
        cost = statistics.median(benchmark.do_run()["samples"])
    report("asv's reading for a step that does nothing", "under 1 µs", format_seconds(cost), cost < 1e-6)

    for word in ("list", "--help"):
        seconds = statistics.median(
            _seconds([sys.executable, "-m", "perfcore", word], ROOT) for _ in range(9)
        )
        report(f"`perfcore {word}`, the median of 9", "under 0.5 s", format_seconds(seconds), seconds < 0.5)


if __name__ == "__main__":
    sections = {each.__name__: each for each in (overheads, fastest, loops, training, whole_runs)}
    if not set(sys.argv[1:]) <= set(sections):
        sys.exit(f"The sections are: {' '.join(sections)}")
    for section in sys.argv[1:] or sections:
        sections[section]()
