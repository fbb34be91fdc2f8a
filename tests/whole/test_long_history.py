"""A history outlives what happens to its repository, its suite and its machine."""

import json

import pytest

from tests.made_up import SESSION, write_run

LOOP = "control_flow.fizzbuzz/python/small"
MEASURE = ["run", "-E", "baseline", "-b", f"time_step.*{LOOP}", "-a", "repeat=3", "-a", "rounds=1"]


def store_a_time(clone, commit, date):
    results = {"lac.Act.time_step": [[0.002], [[repr(SESSION)]], "1"]}
    write_run(clone.folder / "results/commits/desk", commit, "old", results, date=date)


def published(clone):
    rows = json.loads((clone.folder / "html/data/history.json").read_text())["rows"]
    return [row for row in rows if row["benchmark"].endswith(".time_step")]


def test_a_commit_that_git_has_lost_keeps_its_place_on_the_pages(clone):
    commits = [clone.commit(), clone.commit()]
    clone.git("commit", "--amend", "--allow-empty", "--message=Rebased")
    commits.append(clone.commit())
    clone.git("reflog", "expire", "--expire=now", "--all")
    clone.git("gc", "--quiet", "--prune=now")
    for date, commit in enumerate(commits):
        store_a_time(clone, commit, date)
    assert clone.asv("publish").status == 0
    assert [row["commit"] for row in published(clone)] == commits
    assert commits[1][:7] in (clone.folder / "html/lac.html").read_text()


@pytest.mark.slow
def test_a_shallow_detached_clone_without_its_branch_works_or_names_the_remedy(clone, tmp_path):
    older = clone.commit()
    _ = clone.commit()
    clone.git("clone", "--quiet", "--depth=1", clone.folder.as_uri(), tmp_path / "shallow")
    clone.folder = tmp_path / "shallow"
    clone.git("checkout", "--quiet", "--detach")
    clone.git("branch", "--quiet", "--delete", "trunk")
    for command, remedy in [
        (clone.perfcore("run", "HEAD~1..HEAD", "-r", "baseline"), "git fetch --unshallow"),
        (clone.perfcore("run", "trunk", "-r", "baseline"), "write origin/trunk"),
        (clone.asv(*MEASURE, "trunk^!"), "write origin/trunk"),
    ]:
        assert command.status == 2, command.text
        assert remedy in command.text, command.text

    clone.edit("asv.conf.json", '"project":', '"branches": ["trunk"], "project":')
    assert clone.asv(*MEASURE).status == 0
    store_a_time(clone, older, 0)
    done = clone.asv("publish")
    assert done.status == 0
    assert "git fetch --unshallow" in done.text
    assert {row["commit"] for row in published(clone)} == {older, clone.git("rev-parse", "HEAD")}


def asv_lines(clone):
    """The number of points in each of the lines that asv's own application draws."""
    graphs = clone.folder.glob("html/history/graphs/arch*/**/control_flow.FizzBuzz.time_step.json")
    return [len(json.loads(path.read_text())) for path in graphs]


@pytest.mark.slow
def test_only_a_changed_task_splits_the_history(clone):
    clone.edit("benchmarks/control_flow.py", '"numpy_vectorized", ', "")
    assert clone.asv(*MEASURE).status == 0

    clone.git("checkout", "benchmarks")
    machines = clone.folder.parent / ".asv-machine.json"
    known = json.loads(machines.read_text())
    for machine in known.keys() - {"version"}:
        known[machine] |= {"os": "Linux 99.0", "ram": "12345"}
    machines.write_text(json.dumps(known))
    clone.commit()
    assert clone.asv(*MEASURE).status == 0
    assert clone.asv("publish").status == 0
    assert [row["standing"] for row in published(clone)] == ["current"] * 2
    assert asv_lines(clone) == [2]
    assert "task version" not in (clone.folder / "html/control_flow.html").read_text()

    clone.edit("benchmarks/control_flow.py", 'version = "1"', 'version = "2"')
    clone.edit("perfcore/workloads/control_flow/__init__.py", 'version="1"', 'version="2"')
    clone.commit()
    assert clone.asv(*MEASURE, "HEAD~2..HEAD").status == 0
    assert clone.asv("publish").status == 0
    assert [row["standing"] for row in published(clone) if row["status"] == "ok"] == [
        "older version",
        "older version",
        "current",
    ]
    assert "task version 1" in (clone.folder / "html/control_flow.html").read_text()


@pytest.mark.slow
def test_a_damaged_result_is_named_and_left_and_the_rest_is_measured_and_published(clone):
    assert clone.asv(*MEASURE).status == 0
    (damaged,) = clone.result_files()
    damaged.write_bytes(left := damaged.read_bytes()[:1000])
    newer = clone.commit()
    for done in (clone.asv(*MEASURE, "ALL"), clone.asv("publish")):
        assert done.status == 2
        assert damaged.name in done.text
        assert "Traceback" not in done.text
    assert damaged.read_bytes() == left
    assert [row["commit"] for row in published(clone)] == [newer]
    assert asv_lines(clone) == [1]
