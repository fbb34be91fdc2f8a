"""Disks, indexes and other commands that get in the way."""

import json
import os
import shlex
import socket
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.conftest import contents, run_command
from tests.made_up import write_run
from tests.made_up_index import Index

PERFCORE = shlex.join([sys.executable, "-m", "perfcore"])


@pytest.fixture
def index(tmp_path, monkeypatch):
    made = Index(tmp_path / "index")
    for version in ("1.0", "2.0"):
        made.add("lib", version, "def work(): pass\n" + "#" * 10**6)
    (tmp_path / "use.py").write_text("import lib\ndef setup(): return lib.work")
    monkeypatch.setenv("PERFCORE_HOME", str(tmp_path / "home"))
    monkeypatch.setenv("PIP_INDEX_URL", made.url)
    return made


@pytest.fixture
def with_own_mounts(tmp_path):
    """Runs shell lines in a mount namespace of their own, so that nothing else sees their small disks."""
    if subprocess.run("unshare -rm mount -t tmpfs none .", shell=True, cwd=tmp_path).returncode:
        pytest.skip("needs `unshare -rm`")

    def run(*lines):
        done = run_command(["unshare", "-rm", "sh", "-c", "\n".join(lines)], tmp_path, {})
        assert "Traceback" not in done.err
        return done

    return run


@pytest.mark.slow
@pytest.mark.parametrize("size", ["4k", "500k"])
def test_a_full_store_is_named_and_the_install_works_once_there_is_room(with_own_mounts, index, size):
    done = with_own_mounts(
        f"mkdir home; mount -t tmpfs -o size={size} none home",
        f"{PERFCORE} check use.py -r lib==1.0 >&2; echo $? $(ls home/environments)",
        "mount -o remount,size=50m home",
        f"{PERFCORE} check use.py -r lib==1.0 >&2; echo $?",
    )
    assert done.out.split() == ["2", "0"], done.err
    assert "No space left" in done.err


def test_a_read_only_store_is_named_with_the_way_to_move_it(with_own_mounts, index):
    done = with_own_mounts(
        "mkdir home; mount -t tmpfs -o ro none home", f"{PERFCORE} compare lib==1.0 lib==2.0 use.py"
    )
    assert done.status == 2
    assert "Read-only file system" in done.err
    assert "PERFCORE_HOME" in done.err


@pytest.mark.slow
def test_a_full_disk_leaves_the_last_site_and_the_stored_ratios(with_own_mounts, tmp_path):
    write_run(tmp_path / "results/commits/desk", "aaaa", "plain", {"time_sort": [[1.0], [], "1"]})
    survey = f"{PERFCORE} survey -r current -b 'fizzbuzz/(python|numpy)/small' --budget=0.1 --results=disk"
    done = with_own_mounts(
        "mkdir disk; mount -t tmpfs -o size=8m none disk",
        f"{PERFCORE} site results -o disk/html >&2 && {survey} >&2",
        "cat /dev/zero >disk/filler 2>/dev/null; cp -r disk before",
        f"{PERFCORE} site results -o disk/html >&2; echo $?",
        f"{survey} --redo >&2; echo $?",
        "cp -r disk after",
    )
    assert done.out.split() == ["2", "2"]
    assert done.err.count("No space left on device. Free some") == 2
    assert contents(tmp_path / "after") == contents(tmp_path / "before")
    assert len(list(tmp_path.glob("after/releases/*/*.json"))) == 1


@pytest.mark.slow
def test_an_index_that_is_down_is_named_and_blames_no_version(perfcore, index):
    # Bound, so that the port is ours, and not listening, so that it refuses.
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        address = f"http://127.0.0.1:{closed.getsockname()[1]}"
        with ThreadPoolExecutor() as pool:
            commands = [["check", "use.py", "-r", "lib==1.0"], ["bisect", "lib", "1.0", "2.0", "use.py"]]
            outcomes = list(pool.map(lambda words: perfcore(*words, PIP_INDEX_URL=address), commands))
    for done in outcomes:
        assert done.status == 2
        assert "Check the network" in done.err
        assert "Traceback" not in done.err


@pytest.mark.slow
def test_a_download_that_is_dropped_leaves_nothing_and_blames_no_version(perfcore, index, tmp_path):
    arguments = ["bisect", "lib", "1.0", "2.0", "use.py", "--threshold=50%", "--json"]
    with index.served() as server:
        server.cuts_short = "lib-2.0"
        dropped = perfcore(*arguments, PIP_INDEX_URL=server.url)
        assert dropped.status == 2, dropped.err
        assert dropped.out == "", dropped.err
        assert "Check the network" in dropped.err, dropped.err
        records = tmp_path.glob("home/environments/*")
        assert all((each / "perfcore-environment.json").exists() for each in records)
        server.cuts_short = None
        done = perfcore(*arguments, PIP_INDEX_URL=server.url)
    assert done.status == 0
    assert done.json["unmeasured"] == []
    assert done.json["complete"]


@pytest.mark.slow
def test_two_commands_share_a_store_and_never_time_on_one_core_at_once(index, tmp_path, marks):
    """A step is long and sleeps, so on a shared core the system would run the other command's meanwhile."""
    (tmp_path / "use.py").write_text(
        "import json, os, time\n"
        "def step():\n"
        "    start = time.monotonic(); time.sleep(0.02)\n"
        "    with open(os.environ['LOG'], 'a') as log:\n"
        "        print(json.dumps([start, time.monotonic(), list(os.sched_getaffinity(0))]), file=log)\n"
    )
    core = min(os.sched_getaffinity(0))
    options = "--all-cases --threshold=300% --budget=5"
    command = f"taskset -c {core} {PERFCORE} compare lib==1.0 lib==2.0 use.py:step {options}"

    def compare(log):
        variables = os.environ | {"LOG": str(marks / log)}
        return subprocess.run(
            command, shell=True, cwd=tmp_path, env=variables, capture_output=True, text=True
        )

    with ThreadPoolExecutor() as pool:
        outcomes = list(pool.map(compare, "ab"))
    assert [(done.returncode, "same" in done.stdout) for done in outcomes] == [(0, True)] * 2
    assert sum(done.stderr.count(": ready") for done in outcomes) == 2
    first, second = (list(map(json.loads, (marks / log).read_text().splitlines())) for log in "ab")
    assert first[0][0] < second[-1][1]
    assert second[0][0] < first[-1][1]
    overlaps = [(a, b) for a in first for b in second if a[0] < b[1] and b[0] < a[1]]
    # One that has waited for seconds, as it may beside other tests, says so and shares the core.
    assert overlaps == [] or any("Sharing a core with" in done.stderr for done in outcomes)
