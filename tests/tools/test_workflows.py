"""What the workflows run, against a bare repository on disk."""

import os
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import pytest
import yaml

from perfcore.github.runners import runner_name
from perfcore.releases.catalogue import catalogue
from perfcore.results.hardware import this_hardware
from tools.new_releases import to_survey

ROOT = Path(__file__).parents[2]
LOOP = "control_flow.fizzbuzz/python/small"


def git(folder, *arguments):
    return subprocess.check_output(["git", *arguments], cwd=folder, text=True).strip()


class Origin:
    def __init__(self, clone):
        self.bare = clone.folder.parent / "origin.git"
        self.variables = clone.variables
        git(clone.folder, "clone", "--quiet", "--bare", ".", self.bare)

    def checkout(self, name):
        git(self.bare.parent, "clone", "--quiet", self.bare, name)
        return self.bare.parent / name

    def start(self, folder, tool, *arguments):
        variables = os.environ | self.variables | {"PYTHONPATH": str(ROOT)}
        return subprocess.Popen(
            [sys.executable, "-m", f"tools.{tool}", *arguments], cwd=folder, env=variables
        )

    def run(self, folder, *arguments, tool="data_branch"):
        return self.start(folder, tool, *arguments).wait()

    def files(self, branch="results"):
        names = git(self.bare, "ls-tree", "-r", "--name-only", branch, "results").splitlines()
        return {name.removeprefix("results/"): git(self.bare, "show", f"{branch}:{name}") for name in names}


def write(folder, name, text):
    (folder / "results" / name).parent.mkdir(parents=True, exist_ok=True)
    (folder / "results" / name).write_text(text)


@pytest.mark.slow
def test_each_run_adds_head_to_the_stored_results_and_a_fresh_clone_publishes_them(clone):
    commits = [clone.git("rev-parse", "HEAD"), clone.commit()]
    origin = Origin(clone)
    machine = runner_name(this_hardware())
    stored = {f"commits/{machine}/machine.json"}
    for commit in commits:
        folder = origin.checkout(commit)
        git(folder, "reset", "--quiet", "--hard", commit)
        for action in (["restore"], ["measure", "--json", "-r", "baseline", "-b", LOOP], ["save"]):
            assert origin.run(folder, *action) == 0
        stored.add(f"commits/{machine}/{commit[:8]}-baseline.json")
        assert set(origin.files()) == stored
        assert git(folder, "status", "--porcelain") == ""

    fresh = origin.checkout("fresh")
    tip = git(origin.bare, "rev-parse", "results")
    assert [origin.run(fresh, "restore"), origin.run(fresh, "save")] == [0, 0]
    assert git(origin.bare, "rev-parse", "results") == tip
    clone.folder = fresh
    assert clone.asv("publish").status == 0
    assert machine in (fresh / "html/index.html").read_text()
    assert (fresh / "html/history/index.json").exists()


def test_pushes_at_once_lose_nothing_and_undo_nothing(clone):
    origin = Origin(clone)
    first = origin.checkout("first")
    second = origin.checkout("second")
    write(first, "commits/a/shared.json", "old")
    write(first, "commits/reference/tracked.json", "belongs with the code")
    assert [origin.run(first, "save"), origin.run(first, "restore"), origin.run(second, "restore")] == [
        0,
        0,
        0,
    ]
    write(first, "commits/a/shared.json", "new")
    write(second, "commits/b/second.json", "2")
    # Each push is held until both have arrived, so that one of them must lose and try again.
    hook = origin.bare / "hooks/pre-receive"
    hook.write_text(
        "#!/bin/sh\necho >> arrivals\n"
        'for i in $(seq 300); do [ "$(wc -l < arrivals)" -ge 2 ] && break; sleep 0.1; done\n'
    )
    hook.chmod(0o755)
    pushes = [origin.start(folder, "data_branch", "save") for folder in (first, second)]
    assert [push.wait() for push in pushes] == [0, 0]
    assert (origin.bare / "arrivals").read_text().count("\n") == 3
    assert origin.files() == {"commits/a/shared.json": "new", "commits/b/second.json": "2"}


def test_a_remote_that_is_gone_is_not_taken_for_a_missing_branch(clone):
    origin = Origin(clone)
    folder = origin.checkout("first")
    origin.bare.rename(origin.bare.with_name("elsewhere"))
    assert origin.run(folder, "restore") == 2


def test_new_releases_are_proposed_on_a_branch_of_their_own(clone):
    origin = Origin(clone)
    folder = origin.checkout("first")
    (folder / "perfcore/releases/locks/torch-9.0.txt").write_text("torch==9.0.0\n")
    write(folder, "releases/reference/batch.json", "ratios")
    (folder / "stray.txt").touch()
    assert [origin.run(folder, "propose", tool="new_releases") for _ in range(2)] == [0, 0]
    assert git(origin.bare, "diff", "--name-only", "trunk", "new-releases").splitlines() == [
        "perfcore/releases/locks/torch-9.0.txt",
        "results/releases/reference/batch.json",
    ]


@pytest.mark.parametrize(
    ("python", "expected"),
    [("3.11", ["torch-2.0", "torch-2.16", "torch-9.0"]), ("3.14", ["torch-2.16", "torch-9.0"])],
)
def test_a_new_release_is_surveyed_with_its_neighbour_and_anchor(python, expected):
    known = list(catalogue().values())
    known = known[: known.index(catalogue()["torch-2.16"]) + 1]
    new = replace(known[-1], name="torch-9.0", python=python)
    assert to_survey([new], [*known, new]) == expected


def test_runners_of_one_processor_model_are_one_machine():
    amd = "AMD EPYC 7763 64-Core Processor"
    intel = "Intel(R) Xeon(R) Platinum 8370C CPU @ 2.80GHz"
    kinds = [(amd, "4"), (amd, "2"), (intel, "2")]
    assert [runner_name({"cpu": cpu, "num_cpu": cores}) for cpu, cores in kinds] == [
        "runner-amd-epyc-7763-64-core-processor",
        "runner-amd-epyc-7763-64-core-processor",
        "runner-intel-xeon-platinum-8370c-cpu-2-80ghz",
    ]


@pytest.mark.parametrize("path", sorted(ROOT.glob(".github/workflows/*.yml")), ids=lambda path: path.name)
def test_no_job_has_both_a_pull_requests_code_and_a_token_that_can_write(path):
    workflow = yaml.safe_load(path.read_text())
    # YAML reads the key `on` as True.
    events = workflow[True] if isinstance(workflow[True], dict) else [workflow[True]]
    assert "pull_request_target" not in events
    # A fork would lose the other events too.
    assert "schedule" not in events or len(events) == 1
    for job in workflow["jobs"].values():
        if "write" in job.get("permissions", workflow["permissions"]).values():
            assert "pull_request" not in events
        if "workflow_run" in events:
            assert job["steps"] == [
                {"uses": "actions/checkout@v7", "with": {"persist-credentials": False}},
                {"uses": "./.github/actions/comment"},
            ]
