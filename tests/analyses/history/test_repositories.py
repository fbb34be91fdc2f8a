"""`perfcore run` in other people's repositories, with real builds."""

import json
import sys

import pytest

from perfcore.analyses.history.report import short_title
from tests.conftest import contents, run_module
from tests.made_up_projects import commit, git, package, write
from tests.promised import require_promised_keys

CODE = "def work():\n    return sum(range({}))\n"
SUITE = """import os, lib
def time_work(n): lib.work()
time_work.params = [1]
def track_total(): return lib.work()
def track_size(): return len(os.environ["FROM_MATRIX"])
def mem_list(): return [0] * 100
def time_never(): pass
def no(): raise NotImplementedError("no device")
time_never.setup = no
"""
SITE = "{env_dir}/lib/python%d.%d/site-packages" % sys.version_info[:2]  # noqa: UP031 - the braces are asv's


def history_in(folder, files):
    """Four commits: the first, a threefold slowdown, a document, and one that cannot be imported."""
    package(folder, "lib", "")
    commits = [commit(write(folder, files | {"lib/__init__.py": CODE.format(2000), ".gitignore": "out"}))]
    for change in ({"lib/__init__.py": CODE.format(6000)}, {"README.md": "x"}, {"lib/__init__.py": "def ("}):
        commits.append(commit(write(folder, change)))
    return commits


def run(folder, module, *arguments):
    return run_module(
        module, arguments, folder, {"HOME": str(folder.parent), "PERFCORE_HOME": str(folder.parent / "home")}
    )


@pytest.mark.slow
def test_an_asv_repository_is_measured_with_its_own_matrix_and_build(tmp_path):
    # Each install writes into the last one's files, and must not reach the other commits' copies.
    conf = {
        "version": 1,
        "project": "lib",
        "repo": "..",
        "branches": ["main"],
        "environment_type": "virtualenv",
    }
    conf |= {
        "matrix": {"env_nobuild": {"FROM_MATRIX": ["abc"]}},
        "build_command": [],
        "uninstall_command": [],
    }
    copying = f"import shutil; shutil.copytree('lib', '{SITE}/lib', dirs_exist_ok=True)"
    conf |= {"install_command": [f'python -c "{copying}"']} | {
        f"{k}_dir": f"out/{k}" for k in ("env", "results", "html")
    }
    files = {
        "asv.conf.json": f"// A comment.\n{json.dumps(conf)}",
        "benchmarks/__init__.py": "",
        "benchmarks/b.py": SUITE,
    }
    folder = tmp_path / "a project"
    first, slower, document, broken = history_in(
        folder, {f"speed/{name}": text for name, text in files.items()}
    )

    assert run(folder, "perfcore", "run", first, "--budget=1").status == 0
    done = run(folder, "perfcore", "run", f"{first}..{broken}", "--budget=1", "--json")
    require_promised_keys("run", {**done.json, "cases": []})
    assert done.status == 2, done.err
    assert f"at {broken[:8]}: SyntaxError" in done.err, done.err
    found = {(step["name"], step["to"], step["verdict"]) for step in done.json["steps"]}
    assert found == {("b.time_work(1)", slower, "slower"), ("b.track_total", slower, "slower")}
    rows = {row["name"]: row for row in done.json["cases"] if row["commit"] == document}
    assert [rows[f"b.track_{name}"]["value"] for name in ("total", "size")] == [sum(range(6000)), 3]
    assert rows["b.time_work(1)"]["reused"] == slower
    assert "no device" in rows["b.time_never"]["reason"]
    assert git(folder, "status", "--porcelain", "--ignored") == "!! speed/out/"
    assert list(folder.glob("speed/out/env/*/perfcore-commits/*")) == []

    assert run(folder / "speed", "perfcore", "site").status == 0
    assert run(folder / "speed", "asv", "publish").status == 0
    table = run(folder / "speed", "asv", "compare", first, slower).out
    assert {line.split("|")[-2].strip() for line in table.splitlines() if line.startswith("| +")} == {
        "b.time_work(1)",
        "b.track_total",
    }


@pytest.mark.slow
def test_a_script_needs_no_configuration_and_shards_run_on_a_cluster(tmp_path):
    from distributed import LocalCluster

    folder = tmp_path / "project"
    first, slower, document, _ = history_in(folder, {})
    write(folder, {"use it.py": "import lib\ndef step(): lib.work()\n"})
    assert run(folder, "perfcore", "run", first, "use it.py:step").status == 0
    write(folder, {"use it.py": "import lib\ndef step(): lib.work()  # A comment keeps the history.\n"})
    with LocalCluster(
        n_workers=1, processes=False, protocol="tcp", host="127.0.0.1", dashboard_address=None
    ) as cluster:
        options = ["--budget=1", "--scheduler", cluster.scheduler_address, "--json"]
        done = run(folder, "perfcore", "run", f"{first}..{document}", "use it.py:step", *options)
    assert done.status == 0, done.err
    assert "values: 2 stored before" in done.err, done.err
    assert [(step["from"], step["to"], step["verdict"]) for step in done.json["steps"]] == [
        (first, slower, "slower")
    ]
    assert git(folder, "status", "--porcelain") == '?? "use it.py"'

    assert run(folder, "perfcore", "site").status == 0
    assert run(folder, "asv", "publish", "--config", ".perfcore/asv.conf.json").status == 0
    graphs = [
        data for name, data in contents(folder / ".perfcore/html/graphs").items() if name.startswith("arch")
    ]
    assert [len(json.loads(each)) for each in graphs if b"prettyname" not in each.replace(b"_", b"")] == [3]


@pytest.mark.parametrize(
    ("conf", "arguments", "said"),
    [
        (None, [], "no asv.conf.json here"),
        ("{", [], "not an asv configuration"),
        ('{"repo": "."}', [], 'needs "version": 1'),
        ('{"version": 1, "repo": "nowhere"}', [], "nowhere cannot be read"),
        ('{"version": 1, "repo": ".", "environment_type": "existing"}', [], "cannot install commits"),
        ('{"version": 1, "repo": ".", "environment_type": "other"}', [], "-r virtualenv"),
        ('{"version": 1, "repo": "."}', ["--with", "six"], "for a SCRIPT"),
        (None, ["--stmt", "1", "--with", "commit=HEAD"], "remove commit="),
        (None, ["--stmt", "1", "--shard=1/2", "--scheduler=x"], "Leave out --shard"),
    ],
)
def test_what_cannot_have_a_history_is_refused_with_the_remedy(tmp_path, conf, arguments, said):
    commit(write(tmp_path / "project", {"asv.conf.json": conf} if conf else {"a.py": ""}))
    done = run(tmp_path / "project", "perfcore", "run", *arguments)
    assert done.status == 2, done.err
    assert said in done.err, done.err
    assert "Traceback" not in done.err, done.err


@pytest.mark.slow
def test_a_project_with_a_dependency_no_build_command_and_a_deleted_branch_is_measured(tmp_path):
    conf = {"version": 1, "project": "lib", "repo": ".", "environment_type": "virtualenv"}
    conf |= {"branches": ["deleted", "main"]}
    suite = "import lib, six\ndef track_size(): return len(lib.__version__)"
    folder = package(tmp_path / "project", "lib", "1.0", ["six"])
    files = {"asv.conf.json": json.dumps(conf), "benchmarks/__init__.py": "", "benchmarks/b.py": suite}
    commit(write(folder, files))
    done = run(folder, "perfcore", "run", "--json")
    assert [(row["name"], row["value"]) for row in done.json["cases"]] == [("b.track_size", 3)], done.err
    assert done.status == 0, done.err
    assert "has 'deleted' among" in done.err, done.err


def test_a_long_environment_name_keeps_what_tells_it_from_the_others():
    names = [f"virtualenv-py3.11-bottleneck-distributed-numpy{each}-scipy" for each in ("1.26", "2.1")]
    assert short_title(names[0], names) == "virtualenv-py3.11-numpy1.26"
    assert short_title(names[0], names[:1]) == "virtualenv-py3.11"
    assert short_title("virtualenv-py3.11-six", ["virtualenv-py3.11-six"]) == "virtualenv-py3.11-six"
