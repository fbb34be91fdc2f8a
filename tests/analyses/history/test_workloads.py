"""`perfcore run`, the main job, in a repository of its own."""

import json
import re
import sys

import pytest

from perfcore.results.commits import read_result
from tests.promised import require_promised_keys

LOOP = "control_flow.fizzbuzz/python/small"
FILTER = "kalman.filter/numpy/small"
BASELINES = "perfcore/workloads/control_flow/baselines.py"


def statuses(done):
    return {(case["release"], case["name"]): case["status"] for case in done.json["cases"]}


@pytest.mark.slow
def test_the_main_job_measures_tensorflow_1_and_2_and_torch_and_publishes(clone, installed):
    old, new, torch = (installed(name)[0] for name in ("tensorflow-1.15", "latest", "torch-2.13"))
    traced = "kalman.filter/tf_function/small"
    eager = "kalman.filter/torch_eager/small"
    done = clone.perfcore("run", "-r", old, "-r", new, "-r", torch, "-b", traced, "-b", eager, "--budget=1")
    assert done.status == 0, done.err

    results = {result.release: result.readings for result in map(read_result, clone.result_files())}
    for release, measured, skipped in [(old, traced, eager), (new, traced, eager), (torch, eager, traced)]:
        assert set(results[release][measured].metrics) == {"step", "first_call", "python_calls", "error"}
        assert results[release][skipped].reason.startswith("needs t")
    row = next(line for line in done.out.splitlines() if line.startswith(traced))
    assert re.fullmatch(rf"{traced} +[\d.]+ \([\d.]+ to [\d.]+\).*", row)
    assert "tensorflow-1.15 to 2." in done.out
    assert (clone.folder / "html/index.html").as_uri() in done.out
    assert (clone.folder / "html/history/index.json").exists()
    assert clone.git("status", "--porcelain") == ""

    for path in clone.result_files():
        assert json.loads(path.read_text())["perfcore"]["packages"]["gym"] == "0.26.2"
        assert str(clone.folder.parent) not in path.read_text()


@pytest.mark.slow
def test_asv_measures_a_release_that_the_catalogue_lacks_in_an_environment_of_its_own(clone):
    clone.edit("asv.conf.json", '"pythons": []', '"pythons": [], "matrix": {"req": {"numpy": ["2.1.1"]}}')
    clone.edit(BASELINES, "lambda: fizzbuzz(range(n)", "lambda: sum(range(10**5)) and fizzbuzz(range(n)")
    clone.commit()
    done = clone.asv("continuous", "HEAD~1", "HEAD", "-E", "virtualenv:3.12", "-b", LOOP)
    assert re.search(rf"^\| \+ .*time_step\('{LOOP}'\)", done.out, re.MULTILINE), done.text
    for path in clone.result_files():
        notes = json.loads(path.read_text())["perfcore"]
        assert notes["python"][:5] == "3.12."
        assert notes["packages"]["numpy"] == "2.1.1"
        assert "perfcore" not in notes["packages"]


@pytest.mark.slow
def test_every_command_calls_the_machine_what_asv_does(clone):
    assert clone.asv("machine", "--yes", "--machine", "desk").status == 0
    assert clone.perfcore("run", "-r", "baseline", "-b", LOOP).status == 0
    assert (
        clone.perfcore("survey", "-r", "baseline", "-b", "buzz/(python|numpy)/small", "--budget=0.1").status
        == 0
    )
    assert {path.name for path in clone.folder.glob("results/*/*/")} == {"desk"}


def test_a_wrong_answer_is_a_failure_with_no_time(clone):
    clone.edit(BASELINES, "range(n), 0, 0, 0", "range(n), 1, 0, 0")
    clone.commit()
    done = clone.perfcore("run", "-r", "baseline", "-b", LOOP, "-b", FILTER, "--json")
    wrong, right = done.json["cases"]
    assert wrong["status"] == "failed"
    assert wrong["seconds"] is None
    assert wrong["metrics"] == {}
    assert wrong["reason"] == "wrong answer: the counters[0] is 334, and the oracle gives 333"
    assert right["seconds"] > 0
    assert done.status == 2


@pytest.mark.parametrize(
    ("step", "reason"),
    [
        ("fizzbuzz(range(n), next(calls) > 0, 0, 0)", "wrong answer"),
        ("(_ for _ in ()).throw(NotImplementedError('no kernel'))", "NotImplementedError: no kernel"),
        ("ctypes.string_at(0)", "signal 11"),
        ("__import__('os')._exit(0)", "exited with status 0"),
        ("__import__('time').sleep(600)", "no answer within 3 s"),
    ],
)
def test_a_broken_mode_fails_alone(clone, step, reason):
    clone.edit(
        BASELINES,
        "return lambda: fizzbuzz(range(n), 0, 0, 0)",
        f"calls = iter(range(99)); return lambda: {step}",
    )
    done = clone.perfcore("check", "-r", "baseline", "-b", LOOP, "-b", FILTER, "--timeout", "3", "--json")
    broken, whole = done.json["cases"]
    assert broken["status"] == "failed"
    assert whole["status"] == "ok"
    assert done.status == 2
    assert reason in broken["reason"]


def test_each_commit_is_measured_with_its_own_code(clone):
    clone.edit(
        BASELINES, "lambda: fizzbuzz(range(n), 0, 0, 0)", "lambda: (lambda: fizzbuzz(range(n), 0, 0, 0))()"
    )
    second = clone.commit()
    clone.git("revert", "--no-edit", "HEAD")
    clone.edit(BASELINES, "range(n), 0, 0, 0", "range(n), 1, 0, 0")
    done = clone.perfcore("run", "HEAD~2..HEAD", "-r", "baseline", "-b", LOOP, "--json")
    calls = [(case["commit"], case["metrics"]["python_calls"]) for case in done.json["cases"]]
    assert calls == [(second, 3), (clone.git("rev-parse", "HEAD"), 2)]
    assert "uncommitted changes" in done.err
    require_promised_keys("run", done.json)


@pytest.mark.slow
def test_a_commit_that_changes_no_workload_gets_a_value_and_no_file(clone):
    start = clone.git("rev-parse", "HEAD")
    commits = [clone.commit() for _ in range(3)]
    clone.edit(BASELINES, "lambda: fizzbuzz(range(n)", "lambda: sum(range(10**5)) and fizzbuzz(range(n)")
    commits += [clone.commit() for _ in range(3)]
    done = clone.perfcore("run", f"{start}..HEAD", "-r", "baseline", "-b", LOOP, "--json")

    assert {file.name[:8] for file in clone.result_files()} == {
        each[:8] for each in (start, commits[0], commits[3], commits[5])
    }
    sources = [case["reused"] for case in done.json["cases"]]
    assert sources == [start, start, start, None, commits[3], commits[3]]
    assert [(step["to"], step["commits"]) for step in done.json["steps"]] == [(commits[3], 1)]
    stored = json.loads(clone.result_files()[0].read_text())["results"]["control_flow.FizzBuzz.time_step"]
    assert stored[1] == [[repr(LOOP)]]
    table = clone.asv("compare", commits[2], commits[4]).out
    assert re.search(r"^\| \+ .*time_step", table, re.MULTILINE), table


@pytest.mark.slow
def test_a_release_that_cannot_be_installed_stops_no_other(clone, tmp_path):
    offline = {"PERFCORE_HOME": str(tmp_path / "empty"), "PIP_NO_INDEX": "1"}
    done = clone.perfcore("run", "-r", "tensorflow-2.20", "-r", sys.prefix, "-b", LOOP, "--json", **offline)
    assert list(statuses(done).values()) == ["ok"]
    assert "tensorflow-2.20 could not be installed" in done.err
    assert done.status == 2


@pytest.mark.parametrize(
    ("revisions", "said"), [("nowhere", "neither a commit"), ("HEAD..HEAD", "no commit")]
)
def test_a_bad_range_is_refused(shared_clone, revisions, said):
    done = shared_clone.perfcore("run", revisions, "-r", "baseline")
    assert done.status == 2
    assert said in done.err


@pytest.mark.slow
def test_a_benchmark_that_wraps_no_workload_is_paired_too(clone):
    (clone.folder / "benchmarks/mine.py").write_text(
        "from perfcore import workloads\ndef time_sum(): sum(range(getattr(workloads, 'LENGTH', 2000)))"
    )
    clone.commit()
    with (clone.folder / "perfcore/workloads/__init__.py").open("a") as module:
        module.write("LENGTH = 8000\n")
    slower = clone.commit()
    done = clone.asv("run", "HEAD~2..HEAD", "-E", "baseline", "-b", "mine")
    assert re.search(rf"{slower[:8]} +mine.time_sum .* slower", done.out), done.text
