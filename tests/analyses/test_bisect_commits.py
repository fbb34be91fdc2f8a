"""`perfcore bisect DIR`, on real repositories with planted steps."""

import json
import shlex
import subprocess
import sys

import pytest

import perfcore as api
from perfcore.support.errors import PerfcoreError
from tests.conftest import contents, has_stored_pairs, run_module, wait_for
from tests.made_up_index import work
from tests.made_up_projects import commit, git, package, write

# Planted steps are large and the threshold wide, so that no noise can make or hide one.
COARSE = ["--threshold", "50%", "--budget", "1"]
SCRIPT = "import lib\ndef setup(): return lib.work"


def committed(folder, files, subject="A commit"):
    commit(write(folder, files))
    git(folder, "commit", "--quiet", "--amend", "--allow-empty", f"--message={subject}")
    return git(folder, "rev-parse", "HEAD")


@pytest.fixture
def own_store(tmp_path, monkeypatch):
    monkeypatch.setenv("PERFCORE_HOME", str(tmp_path / "home"))


@pytest.mark.slow
def test_a_branchs_commit_is_found_round_a_failed_build_and_after_a_kill(own_store, tmp_path):
    folder = package(tmp_path / "my lib", "lib", "")
    backend = (folder / "backend.py").read_text()
    start = committed(folder, {"lib/__init__.py": work(3000), "use.py": SCRIPT})
    git(folder, "checkout", "--quiet", "-b", "feature")
    broken = committed(folder, {"backend.py": "raise RuntimeError('no compiler')"})
    subject = "Do \x1b[2J*more* <b>work</b>"
    guilty = committed(folder, {"backend.py": backend, "lib/__init__.py": work(30000)}, subject)
    git(folder, "checkout", "--quiet", "main")
    committed(folder, {"README.md": "A library."})
    git(folder, "merge", "--quiet", "--no-edit", "feature")
    merge = git(folder, "rev-parse", "HEAD")
    write(folder, {"lib/__init__.py": "raise SystemExit('not committed')"})
    before = {name: data for name, data in contents(folder).items() if name != ".git/index"}

    arguments = ["bisect", ".", start, "main", "use.py", *COARSE, "--markdown"]
    with subprocess.Popen([sys.executable, "-m", "perfcore", *arguments], cwd=folder) as run:
        wait_for(lambda: run.poll() is not None or has_stored_pairs(tmp_path / "home"))
        run.kill()
    done = run_module("perfcore", arguments, folder, {})

    assert done.status == 1
    assert "Resuming" in done.err
    assert "Uncommitted changes" in done.err
    assert f"| use | {start[:8]} | {guilty[:8]} |" in done.out
    assert rf"**{guilty[:8]} Do \[2J\*more\* \<b\>work\</b\>**" in done.out
    assert f"It came in with the merge {merge[:8]}." in done.out
    assert f"the step may be in {broken[:8]}, which" in done.out
    assert f"| {broken[:8]} | all | my lib could not be built: RuntimeError: no compiler |" in done.out, (
        done.out
    )
    assert "1 step found" in done.out
    assert {name: data for name, data in contents(folder).items() if name != ".git/index"} == before
    (command,) = (shlex.split(line) for line in done.out.splitlines() if "perfcore explain" in line)
    explained = run_module("perfcore", [*command[1:], "--no-trials", *COARSE, "--json"], folder, {})
    assert explained.json["cases"][0]["verdict"] == "slower"


@pytest.mark.slow
def test_a_folders_asv_suite_shows_a_slowdown_that_was_taken_back(own_store, tmp_path):
    files = {"asv.conf.json": json.dumps({"repo": ".."}), "benchmarks/suite.py": "import lib\n"}
    files["benchmarks/suite.py"] += "def time_work(): lib.work()"
    write(tmp_path / "repository/asv", files)
    hashes = [committed(tmp_path / "repository", {"lib.py": work(n)}, f"{n}") for n in (3000, 30000, 3000)]
    found = api.bisect(
        tmp_path / "repository", "HEAD~2", "HEAD", with_terms="current", threshold=0.5, budget=1
    ).as_json()
    assert [(step["from"], step["to"], step["subject"], step["verdict"]) for step in found["steps"]] == [
        (hashes[0], hashes[1], "30000", "slower"),
        (hashes[1], hashes[2], "3000", "faster"),
    ]
    assert found["versions"] == hashes
    assert found["complete"]


def test_a_commit_that_lacks_the_module_is_not_measured_with_todays(own_store, tmp_path):
    start = committed(tmp_path / "late", {"use.py": SCRIPT})
    committed(tmp_path / "late", {"lib.py": work(30000)})
    write(tmp_path / "late", {"lib.py": work(3000)})
    found = api.bisect(tmp_path / "late", start, "HEAD", tmp_path / "late/use.py", with_terms="current")
    ((lacking, reason),) = ((each.version, each.reason) for each in found.unmeasured)
    assert found.steps == []
    assert lacking == start
    assert "its commit lacks" in reason
    assert found.exit_status == 2


@pytest.mark.slow
def test_a_checkout_of_perfcore_has_its_workloads_measured(clone):
    clone.edit("perfcore/workloads/control_flow/baselines.py", "def python(", "def quick(")
    with (clone.folder / "perfcore/workloads/control_flow/baselines.py").open("a") as file:
        file.write(
            "\ndef python(*inputs):\n"
            "    step = quick(*inputs)\n"
            "    return lambda: [step() for _ in range(9)][0]\n"
        )
    guilty = clone.commit()
    case = "control_flow.fizzbuzz/python/small"
    (step,) = api.bisect(clone.folder, "HEAD~1", "HEAD", bench=case, threshold=0.5, budget=1).steps
    assert step.name == case
    assert step.new == guilty
    assert step.verdict == "slower"
    assert step.explain.startswith(f"cd '{clone.folder}' && perfcore explain commit=")


@pytest.fixture(scope="module")
def forked(tmp_path_factory):
    """A project in a subfolder. Its `main` has 40 commits, and `other` was forked from the first."""
    folder = tmp_path_factory.mktemp("forked")
    committed(folder, {"inner/lib.py": work(1), "use.py": SCRIPT, "typo.py": "import lbi\n" + SCRIPT})
    git(folder, "checkout", "--quiet", "-b", "other")
    committed(folder, {}, "Elsewhere")
    git(folder, "checkout", "--quiet", "main")
    for number in range(39):
        write(folder, {"inner/lib.py": work(number + 2)})
        git(folder, "commit", "--quiet", "--all", "--message=More")
    git(folder, "clone", "--quiet", "--depth=2", folder.as_uri(), "shallow")
    return folder


def test_a_script_that_fails_on_every_commit_is_tried_on_three(own_store, forked):
    found = api.bisect(forked / "inner", "main~39", "main", forked / "typo.py", with_terms="current")
    assert [each.reason.count("'lbi'") for each in found.unmeasured] == [1, 1, 1]
    assert found.exit_status == 2


@pytest.mark.parametrize(
    ("words", "options", "said"),
    [
        (". main main~3 use.py", {}, "put the older commit first"),
        (". main HEAD use.py", {}, "the same commit"),
        (". other main use.py", {}, "They parted at"),
        (". v9 main use.py", {}, "'v9' is not a commit"),
        (". --all main use.py", {}, "'--all' is not a commit"),
        ("./shallow HEAD~5 HEAD use.py", {}, "git fetch --unshallow"),
        ("shallow HEAD~1 HEAD use.py", {}, "write ./shallow"),
        ("./absent main~3 main use.py", {}, "is not a folder"),
        ("/ main~3 main use.py", {}, "not in the working tree of a git repository"),
        (". main~3 main", {}, "nothing to time"),
        (". main~3 main use.py", {"pre": True}, "--pre is for"),
        (". main~3 main use.py", {"strategy": "minors"}, "--minors is for"),
        (". main~3 main use.py", {"with_terms": "six commit=other"}, "--with names commit="),
    ],
)
def test_bad_arguments_are_refused(forked, monkeypatch, words, options, said):
    monkeypatch.chdir(forked)
    with pytest.raises(PerfcoreError, match=said):
        api.bisect(*words.split(), **options)
