"""`perfcore survey`: its plan, and real runs of it."""

import json
import os
import shlex
import subprocess
import sys
from contextlib import ExitStack, suppress
from itertools import pairwise

import psutil
import pytest

from perfcore.analyses.question import Question
from perfcore.analyses.survey.plan import jobs_for
from perfcore.axes.axis import release_axis
from perfcore.releases.catalogue import catalogue
from perfcore.sides.pythons import common_pythons, fixed_python, resolver
from perfcore.sides.resolving import resolve
from perfcore.sides.terms import side_named, sides_named
from tests.conftest import wait_for

XLA = "control_flow.fizzbuzz/tf_xla/full"
MODES = ["-b", "fizzbuzz/(python|numpy)/small", "--budget", "0.1"]
THREE_SIDES = [word for seed in range(3) for word in ("-r", f"baseline seed={seed}")]


def planned(sides, patterns=()):
    return {key for job in jobs_for(release_axis(sides), patterns) for key in job.keys}


def test_each_release_meets_its_neighbour_and_the_first_that_has_its_python():
    minors = ["2.0", "2.1", "2.2", "2.9", "2.10", "2.11", "2.12", "2.13", "2.14"]
    sides = [side_named(f"tensorflow-{minor}") for minor in reversed(minors)]
    found = {(old.side[11:], new.side[11:]) for old, new in planned(sides, [XLA])}
    neighbours = set(pairwise(minors[1:]))
    anchors = {("2.1", "2.9"), ("2.1", "2.10"), ("2.12", "2.14")}
    skip = {("2.0", "2.0")}
    assert found == neighbours | anchors | skip


def test_a_new_release_costs_only_its_own_comparisons():
    sides = sides_named("tensorflow-all")
    before = planned(sides[:-1])
    after = planned(sides)
    assert before < after
    assert {new.side for _, new in after - before} == {sides[-1].name}


@pytest.mark.parametrize(
    ("old", "new", "python"),
    [("tensorflow-2.10", "tensorflow-2.11", "3.10"), ("tensorflow-1.15", "tensorflow-2.20", None)],
)
def test_neighbours_share_a_python_where_both_have_a_wheel_for_one(old, new, python):
    sides = [side_named(old), side_named(new)]
    with resolver() as installer:
        assert next(common_pythons(sides, map(fixed_python, sides), installer), None) == python


@pytest.mark.slow
def test_a_change_of_python_is_not_charged_to_the_framework(perfcore):
    done = perfcore(
        "survey", "-r", "tensorflow-2.11", "-r", "tensorflow-2.12", "-b", "act/tf_session", "--json"
    )
    (ratio,) = done.json["ratios"]
    assert ratio["old_python"] == ratio["new_python"]


@pytest.mark.parametrize("text", ["torch-2.13 seed=6 threads=1 'A=b c'", "baseline device=gpu", "current"])
def test_a_sides_terms_read_back_as_that_side(text):
    assert side_named(side_named(text).terms) == side_named(text)


def test_a_label_holds_no_path_and_no_secret():
    side = side_named(f"{sys.prefix} API_TOKEN=hunter2 DATA=/home/ann/x.bin")
    assert [word.partition("#")[0] for word in shlex.split(side.label)[1:]] == [
        "API_TOKEN=****",
        "DATA=x.bin",
    ]
    assert "/" not in side.label


@pytest.mark.parametrize("terms", ["FUSION_PASS={}", "API_TOKEN=secret{}", "DATA=/{}/x.bin"])
def test_what_is_masked_or_left_out_still_tells_sides_apart(terms):
    first, second = Question([f"baseline {terms.format(each)}" for each in (0, 1)]).all_sides()
    assert first.label != second.label
    assert first.title != second.title
    assert first.shown_settings() != second.shown_settings()
    assert "secret" not in f"{first.label} {first.title} {first.shown_settings()}"


@pytest.mark.parametrize(
    ("sides", "pairs"),
    [
        (["2.3", "2.3 A=1", "2.4", "2.4 A=1"], [(0, 1), (0, 2), (1, 3)]),
        (["2.3", "2.4", "2.5 A=1", "2.6 A=1"], [(0, 1), (2, 3)]),
        (["2.3 A=1", "2.3 A=2", "2.3 A=3"], [(0, 1), (1, 2)]),
        (["2.3 A=1", "2.4 A=2"], [(0, 1)]),
    ],
)
def test_a_side_meets_one_from_which_it_differs_in_one_way(sides, pairs):
    found = {(old.side[11:], new.side[11:]) for old, new in planned(map(side_named, tf(sides)), [XLA])}
    assert found == {(sides[old], sides[new]) for old, new in pairs}


def tf(sides):
    return [f"tensorflow-{each}" for each in sides]


@pytest.mark.slow
def test_two_real_releases_are_compared_kept_and_drawn(perfcore, installed, tmp_path):
    old, new = (installed(name)[0] for name in ("tensorflow-1.15", "latest"))
    arguments = ["survey", "-r", new, "-r", old, "-b", "fizzbuzz/tf_vectorized/small", "--budget=1"]
    done = perfcore(*arguments, "--json")
    (ratio,) = done.json["ratios"]
    assert done.status == 0
    assert ratio["old"] == old
    assert ratio["new"] == new
    assert ratio["pairs"] >= 3
    assert ratio["ratio"] == pytest.approx(ratio["new_seconds"] / ratio["old_seconds"], rel=1e-4)
    assert "no Python suits both" in done.err

    again = perfcore(*arguments)
    assert "0 of 1 comparisons to make" in again.err
    assert f"{ratio['ratio']:.2f}" in again.out
    assert perfcore("site").status == 0
    assert (
        'data-case="control_flow.fizzbuzz/tf_vectorized/small"' in (tmp_path / "html/index.html").read_text()
    )


@pytest.mark.slow
def test_shards_make_up_the_whole_and_share_no_file(perfcore, installed, tmp_path):
    installed("baseline")
    for shard in (1, 2):
        assert (
            perfcore("survey", *THREE_SIDES, *MODES, f"--shard={shard}/2", f"--results={shard}").status == 0
        )
    first, second = ({path.name for path in tmp_path.glob(f"{shard}/*/*/*")} for shard in (1, 2))
    assert len(first) == 2
    assert len(second) == 1
    assert first & second == set()
    subprocess.run(["cp", "-r", "2/releases", "1"], cwd=tmp_path, check=True)
    merged = perfcore("survey", *THREE_SIDES, *MODES, "--results=1", "--json").json
    assert merged["measured"] == 0
    assert len(merged["ratios"]) == 3
    for ratio in merged["ratios"]:
        assert ratio["pairs"] >= 3
        assert ratio["cpu"]


@pytest.mark.slow
def test_settling_measures_only_what_is_inconclusive(perfcore, installed, tmp_path):
    installed("baseline")
    arguments = ["survey", "-r", "baseline", "-b", "fizzbuzz/(python|numpy|numpy_vectorized)/small", "--json"]
    assert perfcore(*arguments, "--pairs=1", "--budget=0.1").json["measured"] == 2
    (file,) = tmp_path.glob("results/*/*/*.json")
    batch = json.loads(file.read_text())
    kept, open_ = batch["ratios"]
    kept["verdict"], open_["verdict"], batch["date"] = "same", "inconclusive", "2020-01-01T00:00:00+00:00"
    file.write_text(json.dumps(batch))
    assert perfcore(*arguments).json["measured"] == 0
    settled = perfcore(*arguments, "--settle", "--pairs=5", "--budget=1").json
    assert settled["measured"] == 1
    untouched, remeasured = settled["ratios"]
    assert untouched["verdict"] == "same"
    assert untouched["date"] == batch["date"]
    assert remeasured["verdict"] == "faster"
    assert remeasured["date"] != batch["date"]


@pytest.mark.slow
def test_a_failure_and_a_skip_are_kept_with_their_reasons_and_the_failure_is_tried_again(clone):
    clone.edit("perfcore/workloads/control_flow/baselines.py", "range(n), 0, 0, 0", "range(n), 1, 0, 0")
    arguments = ["survey", "-r", "baseline", *MODES, "-b", "fizzbuzz/cpp/small", "--json"]
    done = clone.perfcore(*arguments, CXX="no-such-compiler")
    assert [(ratio["verdict"], ratio["reason"][:12]) for ratio in done.json["ratios"]] == [
        ("failed", "wrong answer"),
        ("skipped", "needs a C++ "),
    ]
    assert done.status == 2
    assert "fizzbuzz/python/small failed on baseline" in done.err
    clone.git("checkout", ".")
    mended = clone.perfcore(*arguments, CXX="no-such-compiler")
    assert mended.status == 0
    assert mended.json["measured"] == 1
    assert clone.git("status", "--porcelain") == ""
    clone.edit("perfcore/workloads/control_flow/baselines.py", "range(n), 0, 0, 0", "range(0, n), 0, 0, 0")
    edited = clone.perfcore(*arguments, CXX="no-such-compiler")
    assert edited.json["measured"] == 1
    assert "The code of control_flow has changed" in edited.err


@pytest.mark.slow
def test_a_release_that_cannot_be_installed_stops_no_other(perfcore, tmp_path):
    offline = {"PERFCORE_HOME": str(tmp_path / "empty"), "PIP_NO_INDEX": "1"}
    done = perfcore("survey", "-r", "tensorflow-2.20", "-r", "current", *MODES, "--json", **offline)
    assert done.status == 2
    assert done.json["measured"] == 1
    assert "tensorflow-2.20 could not be installed" in done.err


@pytest.mark.slow
def test_a_cluster_finishes_though_a_worker_is_killed_and_never_measures_twice_at_once(installed, tmp_path):
    installed("baseline")
    record = tmp_path / "scheduler.json"
    quiet = ["--host=127.0.0.1", "--no-dashboard", "--dashboard-address=127.0.0.1:0"]

    def measuring(worker):
        with suppress(psutil.NoSuchProcess):
            return any("start.py" in " ".join(child.cmdline()) for child in worker.children())

    with ExitStack() as stack:

        def start(*arguments, **options):
            variables = os.environ | {"DASK_TEMPORARY_DIRECTORY": str(tmp_path)}
            process = psutil.Popen([sys.executable, "-m", *arguments], cwd=tmp_path, env=variables, **options)
            stack.enter_context(process)
            stack.callback(lambda: process.poll() is None and process.kill())
            return process

        start("distributed.cli.dask_scheduler", "--port=0", f"--scheduler-file={record}", *quiet)
        address = json.loads(wait_for(lambda: record.exists() and record.read_text()))["address"]
        workers = [start("distributed.cli.dask_worker", address, "--no-nanny", *quiet) for _ in range(2)]
        run = start(
            "perfcore",
            "survey",
            *THREE_SIDES,
            *MODES,
            "--scheduler",
            address,
            "--json",
            stdout=subprocess.PIPE,
        )
        wait_for(lambda: list(tmp_path.glob("results/*/*/*.json")))
        (busy,) = wait_for(lambda: [worker for worker in workers if measuring(worker)])
        busy.kill()
        found = json.loads(run.communicate(timeout=120)[0])
    assert run.returncode == 0
    assert len(found["ratios"]) == 3
    for ratio in found["ratios"]:
        assert ratio["pairs"] >= 2


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        (["--shard", "3/2"], "K from 1 to N"),
        (["-r", "baseline", "-b", "python/small"], "nothing to compare"),
        (["-r", "torch-2.13 mode=torch_eager"], "-b chooses the modes"),
        (["--machine", "../up"], "cannot name a machine"),
        (["-r", "baseline", *MODES, "--scheduler", "nonsense://x"], "No Dask scheduler"),
    ],
)
def test_bad_input_is_refused(perfcore, arguments, said):
    done = perfcore("survey", *arguments)
    assert done.status == 2
    assert said in done.err
    assert "Traceback" not in done.err


def test_on_another_python_a_release_keeps_its_pins_except_those_without_a_wheel():
    own = catalogue()["torch-1.13"].pins()
    (moved,) = resolve([side_named("torch-1.13 python=3.11")])
    # NumPy has had wheels for 3.11 since 1.23.2, and 1.24 came out within a week of this torch.
    assert own["numpy"][:4] == "1.21"
    assert moved.packages()["numpy"][:4] == "1.24"
    assert moved.packages()["typing-extensions"] == own["typing-extensions"]
