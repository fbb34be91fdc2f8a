"""Commands to be killed, each with what must hold afterwards and once it has been run again."""

import json
import os
import re
import shutil
import signal
import subprocess
import sys
import time
from contextlib import suppress

import psutil

from perfcore.results.asv_files import read_run
from perfcore.results.commits import read_result
from tests.conftest import Clone, CommandResult, contents, has_stored_pairs
from tests.made_up import SESSION, write_run
from tests.made_up_index import Index, work

CASES = ["control_flow.fizzbuzz/python/small", "kalman.filter/numpy/small"]
CHOSEN = [word for case in CASES for word in ("-b", case)]
SECONDS_TO_END = 15


def in_session(leader):
    found = []
    for process in psutil.process_iter():
        with suppress(ProcessLookupError, psutil.NoSuchProcess):
            if os.getsid(process.pid) == leader and process.status() != psutil.STATUS_ZOMBIE:
                found.append(process)
    return found


class Victim:
    """`stored` names the folders that it writes to, which `reset` puts back as they were."""

    stored = ("home", "results", "html")

    def __init__(self, folder):
        self.folder = folder
        self.scratch = folder.parent / "scratch"
        self.scratch.mkdir()
        self.variables = {
            "HOME": str(folder / "home"),
            "PERFCORE_HOME": str(folder / "home"),
            "TMPDIR": str(self.scratch),
        }
        (folder / "home").mkdir()
        self.prepare()
        for name in self.stored:
            (folder / name).mkdir(exist_ok=True)
            shutil.copytree(folder / name, folder.parent / "start" / name)

    def prepare(self):
        pass

    def reset(self):
        for name in self.stored:
            shutil.rmtree(self.folder / name)
            shutil.copytree(self.folder.parent / "start" / name, self.folder / name)

    def run(self, until=None, number=None):
        """It gets the signal when `until` is true of its output and its age, unless it has ended by then."""
        out = self.scratch / "out"
        err = self.scratch / "err"
        with out.open("w") as out_stream, err.open("w") as err_stream:
            process = subprocess.Popen(
                [sys.executable, "-m", *self.command],
                cwd=self.folder,
                env=os.environ | self.variables,
                stdin=subprocess.DEVNULL,
                stdout=out_stream,
                stderr=err_stream,
                start_new_session=True,
                # A shell's background job ignores Ctrl-C, and its children would too.
                preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
            )
        start = time.monotonic()
        try:
            while until and process.poll() is None:
                if until(out.read_text() + err.read_text(), time.monotonic() - start):
                    # A terminal sends Ctrl-C to the whole group.
                    (os.killpg if number == signal.SIGINT else os.kill)(process.pid, number)
                    break
                time.sleep(0.005)
            process.wait(SECONDS_TO_END if until else 600)
            self.seconds = time.monotonic() - start
            left = in_session(process.pid)
            while left and time.monotonic() < start + self.seconds + SECONDS_TO_END:
                time.sleep(0.05)
                left = in_session(process.pid)
            self.seconds_for_children = time.monotonic() - start - self.seconds
            assert [each.cmdline() for each in left] == []
        finally:
            for each in in_session(process.pid):
                with suppress(psutil.NoSuchProcess):
                    each.kill()
        return CommandResult(process.returncode, out.read_text(), err.read_text())

    def require_whole(self):
        """Every stored file can be read, and every link of the site leads somewhere."""
        records = ("home/*.json", "home/environments/*/perfcore-environment.json")
        for pattern in ("results/**/*.json", "html/[!.]*/**/*.json", "html/*.json", *records):
            for path in self.folder.glob(pattern):
                json.loads(path.read_text())
        assert (self.folder / "html/index.html").exists() >= (
            self.folder.parent / "start/html/index.html"
        ).exists()
        for page in [*self.folder.glob("html/*.html"), *self.folder.glob("html/machines/*/*.html")]:
            text = page.read_text()
            assert text.rstrip().endswith("</html>")
            for link in re.findall(r'href="([^":#]+)["#]', text):
                assert (page.parent / link).exists(), (page, link)

    def finished(self, killed):
        """What the next run must neither lose nor change. It holds all that was said to be finished."""
        return {}

    def require_complete(self, done, finished):
        raise NotImplementedError


class InCheckout(Victim):
    def __init__(self, folder):
        self.clone = Clone(folder)
        super().__init__(self.clone.folder)


class AsvRun(InCheckout):
    """Three commits, of which each is measured."""

    command = ["asv", "run", "HEAD~3..HEAD", "-E", "current", *CHOSEN]
    commits_stored = 3

    def prepare(self):
        for _ in range(3):
            self.clone.edit("perfcore/workloads/building.py", "\n", "\n\n")
            self.clone.commit()

    def values(self):
        runs = map(read_run, self.clone.result_files())
        return {(run.commit, *each[:2]): each for run in runs for each in run.values if each.number}

    def finished(self, killed):
        values = self.values()
        for (_, *slot), value in values.items():
            if value.pairing.ratio:
                assert value.pairing.anchor_value == values[value.pairing.anchor, *slot].value
        return {key: value.pairing.raw for key, value in values.items()}

    def require_complete(self, done, finished):
        assert done.status == 0, done.text
        assert {key: value.pairing.raw for key, value in self.values().items()}.items() >= finished.items()
        shared = {"step", "first_call", "python_calls"}
        for readings in (read_result(path).readings for path in self.clone.result_files()):
            assert [set(readings[case].metrics) for case in CASES] == [shared, shared | {"error"}]
        assert len(self.clone.result_files()) == self.commits_stored


class PerfcoreRun(AsvRun):
    command = ["perfcore", "run", "HEAD~3..HEAD", "-r", "current", *CHOSEN, "--budget=1"]
    # perfcore also measures the commit before the range, to have something to compare the first one with.
    commits_stored = 4

    def prepare(self):
        super().prepare()
        assert self.clone.asv("publish", **self.variables).status == 0

    def require_complete(self, done, finished):
        super().require_complete(done, finished)
        assert CASES[1] in (self.folder / "html/index.html").read_text()


class Publish(InCheckout):
    """Since the last site, one machine has gone and another has come."""

    command = ["asv", "publish"]

    def prepare(self):
        commits = [self.clone.commit() for _ in range(5)]
        for machine in ("reference", "gone", "new"):
            if machine == "new":
                assert self.clone.asv("publish", **self.variables).status == 0
                shutil.rmtree(self.folder / "results/commits/gone")
            for date, commit in enumerate(commits):
                results = {"lac.Act.time_step": [[0.002 + date], [[repr(SESSION)]], "1"]}
                write_run(self.folder / "results/commits" / machine, commit, "old", results, machine, date)

    def finished(self, killed):
        assert (self.folder / "html/history/index.html").exists()
        return contents(self.folder / "results")

    def require_complete(self, done, finished):
        assert done.status == 0, done.text
        assert contents(self.folder / "results").items() >= finished.items()
        site = set(contents(self.folder / "html"))
        assert {"machines/new/index.html", "history/index.json", "README.md"} < site
        assert [name for name in site if "gone" in name or "perfcore-draft" in name] == []


class Anywhere(Victim):
    def __init__(self, folder):
        (folder / "work").mkdir()
        self.index = Index(folder / "index")
        super().__init__(folder / "work")


class Survey(Anywhere):
    command = ["perfcore", "survey", "-b", "fizzbuzz/(python|numpy)/small", "--budget=0.1", "--json"]
    command += [word for seed in range(3) for word in ("-r", f"current seed={seed}")]

    def finished(self, killed):
        kept = {
            name: data for name, data in contents(self.folder / "results").items() if name.endswith("json")
        }
        assert len(kept) >= killed.err.count(": done\n")
        return kept

    def require_complete(self, done, finished):
        assert done.status == 0
        assert done.json["measured"] == 3 - len(finished)
        assert len(done.json["ratios"]) == 3
        assert contents(self.folder / "results").items() >= finished.items()


class Bisect(Anywhere):
    command = ["perfcore", "bisect", "lib", "1.0", "1.2", "use.py", "--threshold=50%", "--json"]

    def prepare(self):
        for version, length in {"1.0.0": 3000, "1.1.0": 3000, "1.1.1": 30000, "1.2.0": 30000}.items():
            self.index.add("lib", version, work(length))
        (self.folder / "use.py").write_text("import lib\ndef setup(): return lib.work")
        self.variables["PIP_INDEX_URL"] = self.index.url

    def finished(self, killed):
        return killed.status != 1 and has_stored_pairs(self.folder / "home")

    def require_complete(self, done, finished):
        steps = [(step["from"], step["to"], step["verdict"]) for step in done.json["steps"]]
        assert done.status == 1
        assert steps == [("1.1.0", "1.1.1", "slower")]
        assert done.json["unmeasured"] == []
        assert not finished or "Resuming" in done.err


class Install(Anywhere):
    """The script fails unless every package is there, whole."""

    command = ["perfcore", "check", "use.py", "-r", "lib==1.0", "-r", "lib==2.0"]

    def prepare(self):
        parts = [f"part{number}" for number in range(20)]
        for name in parts:
            self.index.add(name, "1.0", "".join(f"def f{k}(): return {k}\n" for k in range(2000)))
        for version in ("1.0", "2.0"):
            self.index.add("lib", version, "".join(f"from {name} import f1999\n" for name in parts), parts)
        (self.folder / "use.py").write_text("import lib\ndef setup(): return lib.f1999")
        self.variables["PIP_INDEX_URL"] = self.index.url

    def finished(self, killed):
        return dict.fromkeys(re.findall(r"^(.+): ready", killed.err, re.MULTILINE))

    def require_complete(self, done, finished):
        assert done.status == 0, done.text
        assert [name for name in finished if f"{name}: ready" in done.err] == []
        assert len(list(self.folder.glob("home/environments/*"))) == 2
