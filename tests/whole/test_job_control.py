"""Ctrl-Z, `fg`, `bg` and `kill`, typed into a real shell on a real terminal."""

import fcntl
import json
import os
import pty
import shlex
import signal
import subprocess
import sys
import termios
import threading
import time
from contextlib import suppress

import psutil
import pytest

from tests.conftest import wait_for

PYTHON = shlex.quote(sys.executable)
CTRL_Z = "\x1a"
# `held` says that it was reached, and then waits for as long as a file of that name exists.
HELD = """
import os, subprocess, sys, time

def held(name):
    path = os.path.join(os.environ["MARKS"], name)
    if os.path.exists(path):
        open(path + ".reached", "w").close()
    while os.path.exists(path):
        time.sleep(0.01)
"""
SCRIPT = f"""{HELD}
held("import")

def setup():
    if os.path.exists(os.path.join(os.environ["MARKS"], "build")):
        subprocess.Popen(["sleep", "200"], start_new_session=True)
    held("build")
    return lambda: sum(range(1000))
"""


class Shell:
    """An interactive bash, and all that its terminal has `shown`."""

    def __init__(self, folder, gates, variables):
        self.gates = gates
        self.shown = b""
        self.seen = set()
        self._terminal, theirs = pty.openpty()
        termios.tcsetwinsize(theirs, (24, 100))
        inherited = {name: value for name, value in os.environ.items() if name != "NO_COLOR"}
        own = {"TERM": "xterm", "LC_ALL": "C.UTF-8", "HISTFILE": "", "PS1": "prompt> "}
        self.bash = subprocess.Popen(
            ["bash", "--norc", "--noediting", "-i"],
            cwd=folder,
            env=inherited | own | variables,
            start_new_session=True,
            preexec_fn=lambda: fcntl.ioctl(0, termios.TIOCSCTTY, 0),
            **dict.fromkeys(["stdin", "stdout", "stderr"], theirs),
        )
        os.close(theirs)
        os.set_blocking(self._terminal, False)
        self._closed, self._reader = threading.Event(), threading.Thread(target=self._read)
        self._reader.start()

    def _read(self):
        while not self._closed.wait(0.01):
            with suppress(OSError):
                self.shown += os.read(self._terminal, 1 << 16)
        os.close(self._terminal)

    def type(self, text):
        os.write(self._terminal, text.encode())

    def suspend_at(self, gate):
        """Types Ctrl-Z once the gate is reached, and gives the command when it has stopped."""
        wait_for((self.gates / f"{gate}.reached").exists)
        (command,) = psutil.Process(self.bash.pid).children()
        self.type(CTRL_Z)
        wait_for(lambda: command.status() == "stopped")
        self.seen |= {command, *command.children(recursive=True)}
        return command

    def survivors(self):
        alive = []
        for process in self.seen:
            with suppress(psutil.NoSuchProcess):
                alive += [process] if process.is_running() and process.status() != "zombie" else []
        return alive

    def close_terminal(self):
        self._closed.set()
        self._reader.join()
        self.bash.wait()


@pytest.fixture
def shell(marks):
    shells = []

    def start(folder, *gates, **variables):
        for gate in gates:
            (marks / gate).touch()
        shells.append(Shell(folder, marks, variables))
        return shells[-1]

    yield start
    for each in shells:
        each.close_terminal()
        for process in each.survivors():
            with suppress(psutil.NoSuchProcess):
                process.kill()


def awake_below(command):
    """Return the descendants that are not stopped, apart from the watchdogs, the stopper and the cleaner."""
    awake = (each for each in command.children(True) if each.status() not in ("stopped", "zombie"))
    lines = (" ".join(each.cmdline()) for each in awake)
    helpers = ("kill -KILL 0", "stopper.py", "perfcore-cleaner")
    return [line for line in lines if not any(each in line for each in helpers)]


def claims_of(command):
    return [each.laddr for each in command.net_connections("unix") if "perfcore-" in each.laddr]


def compare(tmp_path, options=""):
    (tmp_path / "script.py").write_text(SCRIPT)
    return f"{PYTHON} -m perfcore compare current current script.py --budget 1 {options}"


def test_ctrl_z_stops_everything_and_the_pause_is_neither_measured_nor_a_timeout(shell, tmp_path, marks):
    terminal = shell(tmp_path, "import", "build")
    terminal.type(compare(tmp_path, "--timeout 4 --json > report\n"))
    command = terminal.suspend_at("import")
    assert awake_below(command) == []
    time.sleep(4)
    (marks / "import").unlink()
    terminal.type("fg\n")

    wait_for((marks / "build.reached").exists)
    terminal.suspend_at("build")
    assert "sleep" in [each.name() for each in command.children(True)]
    assert awake_below(command) == []
    assert claims_of(command) == []
    wait_for(lambda: terminal.shown.count(b"Stopped") == 2)
    # The bar's line is erased and the cursor is back, before the shell's own words.
    assert b"\r\x1b[2K\x1b[?25h" in terminal.shown.split(b"Stopped")[1]
    time.sleep(1)
    (marks / "build").unlink()
    terminal.type("bg\n")
    wait_for(lambda: not terminal.survivors())

    assert b"\x1b" not in terminal.shown.split(b"Stopped")[2]
    (case,) = json.loads((tmp_path / "report").read_text())["cases"]
    assert case["verdict"] in ("same", "inconclusive")
    assert case["pairs"] > 0


@pytest.mark.slow
@pytest.mark.parametrize("ending", ["kill %1", "kill -9 %1", "closing the terminal"])
def test_killing_a_suspended_command_leaves_nothing_and_touches_no_other_process(shell, tmp_path, ending):
    terminal = shell(tmp_path, "build")
    terminal.type(compare(tmp_path, "\n"))
    with subprocess.Popen(["sleep", "200"]) as stranger:
        try:
            stranger.send_signal(signal.SIGSTOP)
            terminal.suspend_at("build")
            terminal.type(f"{ending}\n") if "%" in ending else terminal.close_terminal()
            wait_for(lambda: not terminal.survivors())
            assert psutil.Process(stranger.pid).status() == "stopped"
        finally:
            stranger.kill()


def test_a_child_that_was_paused_on_purpose_stays_paused_after_fg(shell, tmp_path, marks):
    program = f"""{HELD}
import signal
from perfcore.support.processes import Child, interruptible
with interruptible():
    paused, other = Child(["sleep", "200"]), Child(["sleep", "201"])
    paused.send_signal(signal.SIGSTOP)
    held("first")
    held("second")
"""
    (tmp_path / "program.py").write_text(program)
    terminal = shell(tmp_path, "first", "second")
    terminal.type(f"{PYTHON} program.py\n")
    command = terminal.suspend_at("first")
    (marks / "first").unlink()
    terminal.type("fg\n")
    wait_for((marks / "second.reached").exists)
    assert awake_below(command) == ["sleep 201"]


@pytest.mark.slow
def test_stock_asv_is_suspended_with_its_children_and_launches_the_benchmark_again(shell, clone, marks):
    benchmark = f"""{HELD}
def track_launches():
    with open(os.path.join(os.environ["MARKS"], "launches"), "a") as launches:
        launches.write("x")
    held("benchmark")
    return os.path.getsize(launches.name)

class Cached:
    timeout = 3

    def setup_cache(self):
        held("cache")

    def track_one(self):
        return 1
"""
    (clone.folder / "benchmarks/held.py").write_text(benchmark)
    terminal = shell(clone.folder, "cache", "benchmark", **clone.variables)
    terminal.type(f"{PYTHON} -m asv run -E baseline -b held --launch-method=spawn 'HEAD^!'\n")
    for gate, seconds in {"cache": 3, "benchmark": 0}.items():
        command = terminal.suspend_at(gate)
        assert awake_below(command) == []
        assert claims_of(command) == []
        time.sleep(seconds)
        (marks / gate).unlink()
        terminal.type("fg\n")
    wait_for(lambda: not terminal.survivors())
    results = json.loads(clone.result_files()[0].read_text())["results"]
    assert results["held.Cached.track_one"][0] == [1]
    assert results["held.track_launches"][0] == [2]


STARTING_CHILDREN = """
import threading, time
from perfcore.support.processes import interruptible, output_of

def start_children():
    while True:
        output_of(["true"])

with interruptible():
    threading.Thread(target=start_children, daemon=True).start()
    print(flush=True)
    while True:
        time.sleep(0.01)
"""


def test_a_child_that_has_not_yet_left_the_commands_group_does_not_keep_ctrl_z_from_stopping_it():
    arguments = [sys.executable, "-c", STARTING_CHILDREN]
    with subprocess.Popen(arguments, stdout=subprocess.PIPE, process_group=0) as started:
        try:
            started.stdout.readline()
            for _ in range(30):
                os.killpg(started.pid, signal.SIGTSTP)
                wait_for(lambda: psutil.Process(started.pid).status() == "stopped")
                os.killpg(started.pid, signal.SIGCONT)
                time.sleep(0.05)
        finally:
            started.kill()
