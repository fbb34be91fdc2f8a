import shutil
import sys

import pytest

from perfcore.support.units import format_number, format_seconds

PYTHON_LOOP = "control_flow.fizzbuzz/python/small"


def test_list_gives_every_case_as_json(perfcore):
    listed = perfcore("list", "--json").json
    assert listed["schema"] == 1
    assert {
        "name": "kalman.filter/tf_xla/full",
        "workload": "kalman",
        "operation": "filter",
        "mode": "tf_xla",
        "size": "full",
        "headline": True,
    } in listed["cases"]


def test_list_says_why_a_case_is_skipped_without_installing(perfcore, tmp_path):
    done = perfcore(
        "list", "-r", "tensorflow-1.13", "-b", "filter/tf_xla/small", PERFCORE_HOME=str(tmp_path / "h")
    )
    assert "needs tensorflow>=2.1" in done.out
    assert not (tmp_path / "h").exists()


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        (["check", "-r", "tensorflow-2.33"], "tensorflow-2.3"),
        (["check", "-r", "troch-2.13"], "torch-2.13"),
        (["list", "-r", "torch-all"], "this takes one"),
        (["check", "-b", "kalmen.filter"], "kalman.filter"),
        (["survey", "-b", "tf_xal"], "tf_xla"),
        (["list", "-b", "*xla"], "not a regular expression"),
        (["check", "-r", "/no/such/venv"], "neither a Python"),
        (["check", "-r", shutil.which("true")], "does not run as a Python"),
        (["check", "-r", "baseline", "-b", "tf_xla"], "Every case was skipped"),
        (["run", "-r", "baseline"], "in a checkout of perfcore"),
        (["releases", "prune", "--keep", "5"], "with a unit"),
    ],
)
def test_bad_input_exits_2_with_the_cause_and_no_traceback(perfcore, arguments, said):
    done = perfcore(*arguments)
    assert done.status == 2
    assert said in done.err
    assert "Traceback" not in done.text


def test_a_mode_is_skipped_where_its_compiler_or_program_is_missing(perfcore, tmp_path):
    done = perfcore(
        "check",
        "-r",
        "current",
        "-b",
        "filter/(numpy|cpp|octave)/small",
        "--json",
        PATH=str(tmp_path),
        CXX="",
    )
    assert [(case["status"], case["reason"]) for case in done.json["cases"]] == [
        ("ok", None),
        ("skipped", "needs a C++ compiler (c++ or g++ or clang++ on PATH)"),
        ("skipped", "needs Octave (octave-cli or octave on PATH)"),
    ]
    assert done.status == 0


def test_check_goes_on_past_a_release_that_cannot_be_installed(perfcore, tmp_path):
    offline = {"PERFCORE_HOME": str(tmp_path), "PIP_NO_INDEX": "1"}
    done = perfcore(
        "check", "-r", "tensorflow-2.20", "-r", sys.prefix, "-b", PYTHON_LOOP, "--json", **offline
    )
    assert [case["status"] for case in done.json["cases"]] == ["failed", "ok"]
    assert "tensorflow-2.20 could not be installed" in done.err
    assert done.status == 2


@pytest.mark.skipif(shutil.which("nvidia-smi") is not None, reason="this machine may have a GPU")
def test_a_gpu_release_is_refused_before_its_download_where_there_is_no_gpu(perfcore, tmp_path):
    done = perfcore("check", "-r", "torch-2.13", "--device", "gpu", PERFCORE_HOME=str(tmp_path / "h"))
    assert done.status == 2
    assert "nvidia-smi finds none" in done.err
    assert not (tmp_path / "h").exists()


@pytest.mark.slow
@pytest.mark.parametrize(
    ("release", "pattern"),
    [("torch-2.13", "(act|import)/torch_eager"), ("tensorflow-1.15", "act/tf_(session|eager)|import/tf")],
)
def test_asking_an_environment_for_a_gpu_that_it_lacks_is_never_a_cpu_run(
    perfcore, installed, release, pattern
):
    python = installed(release)[1]
    done = perfcore(
        "check", "-r", python, "--device", "gpu", "-b", pattern, "--json", CUDA_VISIBLE_DEVICES="-1"
    )
    assert done.status == 2
    assert all(
        "sees none" in case["reason"] and case["release"].endswith("-gpu") for case in done.json["cases"]
    )


def test_releases_shows_what_is_installed(perfcore, installed):
    installed("baseline")
    listed = {release["name"]: release for release in perfcore("releases", "--json").json["releases"]}
    assert listed["baseline"]["bytes"] > 10**7
    defaults = {name for name, release in listed.items() if release["default"]}
    assert len(defaults) == 5
    assert {"tensorflow-1.15", "tensorflow-2.3"} < defaults
    assert "torch-1.3" in perfcore("releases", "list").out


@pytest.mark.parametrize(
    ("seconds", "text"), [(1.234e-7, "123 ns"), (0.0009996, "1 ms"), (0.0421, "42.1 ms"), (1234.0, "1,230 s")]
)
def test_times_have_three_digits(seconds, text):
    assert format_seconds(seconds) == text


def test_numbers_never_have_an_exponent():
    assert [format_number(value) for value in (0.00001234, 10, 1234567)] == ["0.0000123", "10", "1,230,000"]
