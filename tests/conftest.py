"""The tests have a store of their own, which is kept so that each framework is installed once."""

import json
import os
import pty
import shutil
import sqlite3
import subprocess
import sys
import termios
import time
from contextlib import closing, suppress
from dataclasses import dataclass
from pathlib import Path

import pytest
from hypothesis import settings

from perfcore.support.files import home
from tests.installing import install, use_the_tests_home

ROOT = Path(__file__).parent.parent

use_the_tests_home()

pytest.register_assert_rewrite("tests.promised", "tests.whole.killing")

settings.register_profile("seeded", derandomize=True, max_examples=60, deadline=None, database=None)
settings.load_profile("seeded")


@dataclass
class CommandResult:
    status: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out, parse_constant=lambda word: pytest.fail(f"{word} is not JSON"))

    @property
    def text(self):
        return self.out + self.err


def contents(folder):
    files = (path for path in folder.rglob("*") if path.is_file())
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in files}


def has_stored_pairs(store):
    with suppress(sqlite3.Error), closing(sqlite3.connect(store / "pairs-2.sqlite")) as connection:
        return bool(connection.execute("SELECT 1 FROM pairs").fetchone())
    return False


def wait_for(condition):
    deadline = time.monotonic() + 120
    while not (found := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.02)
    return found


def run_module(module, arguments, folder, variables):
    return run_command([sys.executable, "-m", module, *map(str, arguments)], folder, variables)


def run_command(command, folder, variables):
    done = subprocess.run(
        command,
        cwd=folder,
        env=os.environ | variables,
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
    )
    return CommandResult(done.returncode, done.stdout, done.stderr)


def on_a_terminal(command, columns, folder, **variables):
    """All that the command writes to a terminal of that width, which takes colour and UTF-8."""
    ours, theirs = pty.openpty()
    termios.tcsetwinsize(theirs, (24, columns))
    inherited = {name: value for name, value in os.environ.items() if name not in ("COLUMNS", "NO_COLOR")}
    variables = inherited | {"TERM": "xterm", "LC_ALL": "C.UTF-8"} | variables
    shown = b""
    with subprocess.Popen(command, cwd=folder, stdin=theirs, stdout=theirs, stderr=theirs, env=variables):
        os.close(theirs)
        # Linux reports the end of a terminal's output as an error.
        with suppress(OSError):
            while data := os.read(ours, 4096):
                shown += data
    os.close(ours)
    return shown.decode()


@pytest.fixture(autouse=True)
def own_core():
    """Keeps each of xdist's workers to one core, so that its measurements do not wait for another's."""
    cores = os.sched_getaffinity(0)
    if worker := os.environ.get("PYTEST_XDIST_WORKER"):
        os.sched_setaffinity(0, {sorted(cores)[int(worker.removeprefix("gw")) % len(cores)]})
    yield
    os.sched_setaffinity(0, cores)


@pytest.fixture
def perfcore(tmp_path):
    """The command, run outside any checkout. Keywords are environment variables."""
    return lambda *arguments, **variables: run_module("perfcore", arguments, tmp_path, variables)


@pytest.fixture
def marks(tmp_path_factory, monkeypatch):
    """A folder, named by the variable MARKS, in which measured code leaves files for its test.

    It lies outside the protected folders. Its name is that of a bytecode folder, so writing there does not
    change how a case is measured.
    """
    folder = tmp_path_factory.mktemp("marks") / "__pycache__"
    folder.mkdir()
    monkeypatch.setenv("MARKS", str(folder))
    return folder


@pytest.fixture(scope="session")
def installed():
    return install


class Clone:
    """A repository of its own, whose first commit is this working tree."""

    def __init__(self, folder):
        self.folder = folder / "a checkout"
        for name in ("perfcore", "benchmarks"):
            shutil.copytree(ROOT / name, self.folder / name)
        (self.folder / "html").mkdir()
        for name in ("asv.conf.json", ".gitignore", "html/README.md"):
            shutil.copy(ROOT / name, self.folder / name)
        # asv keeps its list of machines in the home folder.
        self.variables = {"HOME": str(folder), "PERFCORE_HOME": str(home())}
        self.git("init", "--quiet", "--initial-branch=trunk")
        self.commit()

    def git(self, *arguments):
        identity = ["-c", "user.name=test", "-c", "user.email=test@example.org", "-c", "commit.gpgsign=false"]
        return subprocess.check_output(["git", *identity, *arguments], cwd=self.folder, text=True).strip()

    def commit(self):
        self.git("add", "--all")
        self.git("commit", "--quiet", "--allow-empty", "--message=A commit")
        return self.git("rev-parse", "HEAD")

    def edit(self, path, old, new):
        text = (self.folder / path).read_text()
        assert old in text
        (self.folder / path).write_text(text.replace(old, new, 1))

    def perfcore(self, *arguments, **variables):
        return run_module("perfcore", arguments, self.folder, self.variables | variables)

    def asv(self, *arguments, **variables):
        return run_module("asv", arguments, self.folder, self.variables | variables)

    def result_files(self):
        return sorted(
            set(self.folder.glob("results/commits/*/*.json")) - set(self.folder.glob("**/machine.json"))
        )


@pytest.fixture
def clone(tmp_path, installed):
    installed("baseline")
    return Clone(tmp_path)


@pytest.fixture(scope="module")
def shared_clone(tmp_path_factory, installed):
    installed("baseline")
    return Clone(tmp_path_factory.mktemp("clone"))
