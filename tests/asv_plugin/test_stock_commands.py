"""Stock asv in a checkout. The plugin's README names the test that guards each wrapped function."""

import json
import re
import shutil
import signal
import socket
import subprocess
import sys
import time
import urllib.request
from contextlib import suppress

import pytest

from perfcore.results.commits import read_result
from perfcore.workloads import cases
from tests.conftest import ROOT, contents, run_command
from tests.whole.killing import AsvRun

LOOP = "control_flow.fizzbuzz/python/small"
FILTER = "kalman.filter/numpy/small"
BASELINES = "perfcore/workloads/control_flow/baselines.py"
BRIEF = ["-a", "repeat=3"]
UNPAIRED = [*BRIEF, "--launch-method=forkserver"]


def readings(clone):
    (path,) = clone.result_files()
    return read_result(path).readings


@pytest.mark.slow
def test_a_planted_slowdown_is_shown_at_its_commit_and_found(clone):
    commits = [clone.commit() for _ in range(4)]
    clone.edit(BASELINES, "lambda: fizzbuzz(range(n)", "lambda: sum(range(10**6)) and fizzbuzz(range(n)")
    commits += [clone.commit() for _ in range(3)]
    revisions = f"{commits[0]}~1..{commits[-1]}"

    done = clone.asv("run", revisions, "-E", "baseline", "-b", f"time_step.*{LOOP}")
    assert done.status == 0
    assert re.findall(r"^(\w{8}) .* slower", done.out, re.MULTILINE) == [commits[4][:8]]
    assert {file.name[:8] for file in clone.result_files()} == {commits[at][:8] for at in (0, 4, 6)}
    for index in range(1, 7):
        table = clone.asv("compare", commits[index - 1], commits[index]).out
        (row,) = [line for line in table.splitlines() if "time_step" in line]
        assert row.startswith("| +") == (index == 4)
    found = clone.asv("find", "-E", "baseline", revisions, LOOP)
    assert f"Greatest regression found: {commits[4][:8]}" in found.out


def test_plain_run_takes_the_headline_cases_on_the_default_releases(clone):
    signature = "def default_releases() -> list[Release]:\n"
    only_baseline = '    return [catalogue()["baseline"]]\n'
    clone.edit("perfcore/releases/catalogue.py", signature, signature + only_baseline)
    assert clone.asv("run", *BRIEF).status == 0
    assert clone.result_files()[0].name.endswith("-baseline.json")
    assert set(readings(clone)) == {name for name, case in cases().items() if case.headline}


def test_find_names_no_commit_for_a_case_that_is_always_skipped(clone):
    for _ in range(3):
        clone.commit()
    refused = clone.asv("find", "-E", "baseline", "HEAD~3..HEAD", "kalman.filter/tf_xla/small")
    assert refused.status == 2
    assert "needs tensorflow" in refused.text
    clone.edit("benchmarks/control_flow.py", 'version = "1"', 'version = "2"')
    searched = clone.asv("find", "-E", "baseline", "HEAD~3..HEAD", LOOP)
    assert searched.status != 0
    assert "regression found" not in searched.text


@pytest.mark.slow
def test_continuous_skips_what_the_older_commit_lacks(clone):
    shutil.rmtree(clone.folder / "perfcore/workloads/kalman")
    clone.edit(
        BASELINES,
        "lambda: fizzbuzz(range(n), 0, 0, 0)",
        "lambda: sum(range(10**6)) and fizzbuzz(range(n), 0, 0, 0)",
    )
    clone.commit()
    clone.git("revert", "--no-edit", "HEAD")
    done = clone.asv("continuous", "HEAD~1", "HEAD", "-E", "baseline", "-b", LOOP, "-b", FILTER)
    assert "PERFORMANCE INCREASED" in done.out
    assert done.status == 0


def test_a_commit_from_before_the_package_is_skipped(clone):
    clone.git("rm", "-rq", "perfcore")
    bare = clone.commit()
    clone.git("revert", "--no-edit", "HEAD")
    assert clone.asv("run", f"{bare}^!", "-E", "baseline", "-b", LOOP).status == 0
    assert readings(clone)[LOOP].reason == "this commit has no workloads"


@pytest.mark.slow
def test_profile_works_on_another_python_than_the_hosts(clone, installed):
    done = clone.asv("profile", "kalman.filter/tf_function/small", "-E", installed("tensorflow-1.15")[0])
    assert re.search(r"with_tensorflow.py:\d+\(<lambda>\)", done.out), done.text


def test_profile_says_that_a_skipped_case_has_none(clone):
    clone.edit("benchmarks/control_flow.py", 'version = "1"', 'version = "2"')
    done = clone.asv("profile", LOOP, "-E", "baseline")
    assert done.status == 2, done.text
    assert "There is no profile" in done.text, done.text


def test_setup_takes_the_name_of_a_release(shared_clone):
    assert shared_clone.asv("setup", "-E", "baseline").status == 0
    assert shared_clone.asv("setup", "-E", "torch-2.133").status == 2


def test_show_takes_any_name_of_an_environment(clone):
    assert clone.asv("run", "-E", "current", "-b", f"time_step.*{LOOP}", *BRIEF).status == 0
    assert "FizzBuzz.time_step" in clone.asv("show", "HEAD", "-E", "current").out


def test_the_log_has_rows_only_for_cases_that_were_measured(clone):
    done = clone.asv("run", "-E", "baseline", "-b", LOOP, "-b", "filter/tf_xla/small", *UNPAIRED)
    assert set(re.findall(r"\w+\.\w+/\w+/\w+", done.out)) == {LOOP}
    assert re.search(r"Filter.time_step +skipped", done.out)


@pytest.mark.slow
def test_a_process_that_asv_started_ends_when_asv_is_killed(tmp_path):
    command = AsvRun(tmp_path)
    started = tmp_path / "started"
    hang = f"open({str(started)!r}, 'w'); __import__('time').sleep(600)"
    command.clone.edit(BASELINES, "return lambda: fizzbuzz(range(n), 0, 0, 0)", hang)
    command.clone.commit()
    command.command = ["asv", "run", "-E", "current", "-b", LOOP, "--launch-method=spawn"]
    # `run` fails if any process outlives the command.
    assert command.run(lambda output, seconds: started.exists(), signal.SIGKILL).status == -signal.SIGKILL


@pytest.mark.slow
def test_a_process_that_asv_started_ends_at_its_timeout(clone):
    clone.edit(BASELINES, "return lambda: fizzbuzz(range(n), 0, 0, 0)", "__import__('time').sleep(600)")
    clone.edit("benchmarks/_harness.py", "timeout = 3600", "timeout = 2")
    clone.commit()
    done = clone.asv("run", "-E", "baseline", "-b", f"time_step.*{LOOP}", "--launch-method=spawn")
    assert done.status == 2
    assert readings(clone)[LOOP].reason == "timed out"


def test_an_existing_environment_works(clone):
    done = clone.asv("run", "-E", "existing", "-b", LOOP, *BRIEF)
    assert done.status == 0
    assert re.search(rf"{LOOP} +\d[\d.]*±", done.out)


def test_an_asv_without_perfcore_measures_its_own_environment(clone, tmp_path):
    (tmp_path / "filelock.py").write_text("raise ModuleNotFoundError(name='filelock')")
    assert clone.asv("machine", "--yes").status == 0
    done = clone.asv("run", "-E", "existing", "-b", LOOP, *BRIEF, PYTHONPATH=str(tmp_path))
    assert "Only `-E existing` will work" in done.text
    assert re.search(rf"{LOOP} +\d[\d.]*±", done.out), done.text


@pytest.mark.slow
def test_a_process_for_each_benchmark_gives_the_same_exact_metrics(clone):
    found = []
    for method in ("spawn", "forkserver", "auto"):
        arguments = ["-E", "baseline", "-b", FILTER, "-b", "filter/tf_xla/small", "--launch-method", method]
        assert clone.asv("run", *arguments, *BRIEF).status == 0
        stored = readings(clone)
        found.append([stored[FILTER].metrics[name] for name in ("python_calls", "error")])
        assert stored["kalman.filter/tf_xla/small"].reason == "needs tensorflow"
    assert found[0] == found[1] == found[2]


@pytest.mark.slow
@pytest.mark.parametrize("method", [BRIEF, UNPAIRED])
def test_a_later_run_keeps_earlier_results_and_calls_no_new_case_a_failure(clone, method):
    clone.edit("benchmarks/control_flow.py", '"numpy_vectorized", ', "")
    assert clone.asv("run", "-E", "baseline", "-b", LOOP, "-b", "fizzbuzz/tf_xla/small", *method).status == 0
    before = readings(clone)
    clone.git("checkout", "benchmarks")
    assert clone.asv("run", "-E", "baseline", "-b", "fizzbuzz/numpy/small$", *method).status == 0
    assert clone.asv("run", "-E", "baseline", "-b", LOOP, "--quick").status == 0
    after = readings(clone)
    assert after.pop("control_flow.fizzbuzz/numpy/small").seconds > 0
    assert after == before


@pytest.mark.slow
def test_one_failed_install_leaves_the_other_environments_running(clone, tmp_path):
    offline = {"PERFCORE_HOME": str(tmp_path / "empty"), "PIP_NO_INDEX": "1"}
    done = clone.asv("run", "-E", "tensorflow-2.20", "-E", "current", "-b", LOOP, *BRIEF, **offline)
    assert done.status == 2
    assert readings(clone)[LOOP].seconds > 0


def test_an_unknown_release_is_named_with_the_nearest(shared_clone):
    done = shared_clone.asv("run", "-E", "torch-2.133")
    assert done.status == 2
    assert "torch-2.13," in done.text


def test_the_suite_passes_asvs_own_check(shared_clone):
    assert "No problems found" in shared_clone.asv("check").out


@pytest.mark.slow
def test_the_reference_machine_is_never_the_default(clone):
    for machine in (["--machine", "reference"], []):
        assert clone.asv("run", "-E", "baseline", "-b", LOOP, *BRIEF, *machine).status == 0
    assert {path.parent.name for path in clone.result_files()} == {"reference", socket.gethostname()}
    assert LOOP in clone.asv("compare", "HEAD", "HEAD").out


@pytest.fixture
def published(clone):
    assert clone.asv("run", "-E", "baseline", "-b", LOOP).status == 0
    (clone.folder / "html/CNAME").write_text("example.org")
    assert clone.asv("publish").status == 0
    return clone


def test_publishing_keeps_the_readme_and_cname_and_the_graphs_that_asv_cannot_draw_again(published):
    site = published.folder / "html"
    before = contents(site)
    assert {"CNAME", "README.md", "index.html"} < set(before)
    graphs = contents(site / "history")
    (published.folder / "results/commits/benchmarks.json").write_text("{")
    done = published.asv("publish")
    assert done.status == 2
    assert "benchmarks.json is not a whole list" in done.text
    assert set(contents(site)) == set(before)
    assert contents(site / "history") == graphs
    assert (
        "control_flow.FizzBuzz.time_step"
        in json.loads((site / "history/index.json").read_text())["benchmarks"]
    )


@pytest.mark.slow
def test_publishing_starts_no_pool_of_processes(published):
    without_fork = "import os; del os.fork; from asv.main import main; main()"
    done = run_command([sys.executable, "-c", without_fork, "publish"], published.folder, published.variables)
    assert done.status == 0, done.text


def test_a_damaged_machine_file_leaves_asvs_graphs_as_they_were(published):
    graphs = contents(published.folder / "html/history")
    next(published.folder.glob("results/commits/*/machine.json")).write_text("{")
    done = published.asv("publish")
    assert done.status == 2
    assert "machine.json" in done.text
    assert "Traceback" not in done.text
    assert contents(published.folder / "html/history") == graphs


@pytest.mark.slow
def test_removing_one_benchmark_keeps_the_hardware_and_the_notes(published):
    (path,) = published.result_files()
    before = json.loads(path.read_text())
    assert published.asv("rm", "-y", "benchmark=*.track_python_calls").status == 0
    del before["results"]["control_flow.FizzBuzz.track_python_calls"]
    after = json.loads(path.read_text())
    assert set(after["results"]) == set(before["results"])
    assert after["params"] == before["params"]
    assert after["perfcore"] == before["perfcore"]


def test_update_converts_a_result_in_format_1(published):
    (path,) = published.result_files()
    old = json.loads(path.read_text()) | {"version": 1, "results": {"time_sort": 0.5}}
    path.write_text(json.dumps(old))
    assert published.asv("update").status == 0
    assert json.loads(path.read_text())["results"]["time_sort"][0] == [0.5]


def test_the_manual_lists_each_wrapped_function_with_a_test_that_exists():
    source = (ROOT / "perfcore/asv_plugin/wraps.py").read_text()
    wrapped = [*re.findall(r'_wrap\((?:\w+\.)?(\w+), "(\w+)"', source)]
    wrapped += [("util", "subprocess"), ("util", "select")]
    manual = (ROOT / "perfcore/asv_plugin/README.md").read_text(encoding="utf-8")
    rows = re.findall(r"^\| `(\w+)\.(\w+)` \|.*\| `(\w+)` \|$", manual, re.MULTILINE)
    assert [row[:2] for row in rows] == wrapped
    tests = "".join(path.read_text(encoding="utf-8") for path in ROOT.glob("tests/**/test_*.py"))
    assert [row[2] for row in rows if not re.search(rf"def test_\w*{row[2]}", tests)] == []


def test_preview_serves_both_parts_of_the_site(published):
    with socket.socket() as free:
        free.bind(("127.0.0.1", 0))
        port = free.getsockname()[1]
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    pages = []
    with subprocess.Popen(
        [sys.executable, "-m", "asv", "preview", f"--port={port}"], cwd=published.folder
    ) as server:
        try:
            for _ in range(200):
                with suppress(OSError):
                    pages = [
                        direct.open(f"http://127.0.0.1:{port}/{path}").read() for path in ("", "history/")
                    ]
                    break
                time.sleep(0.1)
        finally:
            server.terminate()
    assert b"fizzbuzz/python/small" in pages[0]
    assert b"airspeed velocity" in pages[1]
