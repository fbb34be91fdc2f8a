"""Times `perfcore compare` on single edits, on a busy machine, and on a suite of ten times the size.

python -m tools.everyday_edits packaging CLONE    # of pypa/packaging, without edits of your own
python -m tools.everyday_edits scale
"""

import json
import os
import subprocess
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from perfcore.environments.git import git

_ORIGINAL_LINE = 'value = name.lower().replace("_", "-").replace(".", "-")'
_SLOWER_LINE = 'value = re.sub(r"[-_.]+", "-", name).lower()'
_SUITE = """
import lib
class Suite:
    params = list(range({cases}))
    def time_it(self, number): lib.edited() if number % 50 == 0 else lib.other()
"""


def report(what: str, folder: Path, *arguments: str) -> None:
    """Run a perfcore command. Print its time, the peak memory of its largest process, and its verdicts."""
    start = time.perf_counter()
    command = [sys.executable, "-m", "perfcore", *arguments, "--json"]
    process = subprocess.Popen(command, cwd=folder, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL)
    assert process.stdout
    cases = json.load(process.stdout).get("cases", [])
    _, _, usage = os.wait4(process.pid, 0)
    found = Counter(
        "unreached" if case.get("basis") == "unreached" else case.get("verdict") for case in cases
    )
    seconds = time.perf_counter() - start
    print(f"{what}: {seconds:.1f} s, {usage.ru_maxrss / 1000:.0f} MB, {dict(found)}", flush=True)


@contextmanager
def edited(file: Path, old: str, new: str) -> Iterator[None]:
    """Replace the first `old` in the file with `new` for the duration of the `with` block."""
    text = file.read_text()
    if old not in text:
        raise SystemExit(f"{file} has no {old!r}. Check out a commit that has it.")
    file.write_text(text.replace(old, new, 1))
    try:
        yield
    finally:
        file.write_text(text)


@contextmanager
def busy_machine() -> Iterator[None]:
    """Keep every core busy with another program."""
    with ExitStack() as stack:
        for _ in os.sched_getaffinity(0):
            process = stack.enter_context(subprocess.Popen([sys.executable, "-c", "while True: pass"]))
            stack.callback(process.kill)
        yield


def of_packaging(clone: Path) -> None:
    """Time `compare` after typical edits to a clone of pypa/packaging, and then time `bisect`."""
    utils = clone / "src/packaging/utils.py"
    report("the first build", clone, "compare", "HEAD")
    with edited(clone / "README.rst", "packaging", "Packaging"):
        report("a document", clone, "compare")
    with edited(utils, _ORIGINAL_LINE, f"{_ORIGINAL_LINE}  # A comment"):
        report("a comment", clone, "compare")
    with edited(utils, _ORIGINAL_LINE, _SLOWER_LINE):
        report("one edit, one case", clone, "compare", "-b", "canonicalize_name")
    with edited(utils, _ORIGINAL_LINE, _SLOWER_LINE):
        report("one edit, every case", clone, "compare")
    with edited(utils, _ORIGINAL_LINE, _SLOWER_LINE), busy_machine():
        report("the same on a busy machine", clone, "compare")
    for what in ("bisect, with its builds", "bisect, with its builds present"):
        report(what, clone, "bisect", ".", "26.2", "26.3", "asv.conf.json", "-b", "time_str$")


def at_scale() -> None:
    """Time `compare` on suites of 100 and 1,000 cases, after an edit that affects one case in fifty."""
    for cases in (100, 1000):
        with tempfile.TemporaryDirectory() as scratch:
            folder = Path(scratch)
            library = "def edited(): sum(range(1000))\ndef other(): sum(range(3000))\n"
            (folder / "lib.py").write_text(library)
            (folder / "bench.py").write_text(_SUITE.format(cases=cases))
            git(folder, "init", "--quiet")
            git(folder, "add", "--all")
            git(folder, "-c", "user.name=scale", "-c", "user.email=", "commit", "--quiet", "--message=Start")
            with edited(folder / "lib.py", "1000", "2000"):
                report(f"{cases} cases", folder, "compare", "bench.py", "--with", "current")


if __name__ == "__main__":
    match sys.argv[1:]:
        case ["packaging", clone]:
            of_packaging(Path(clone))
        case ["scale"]:
            at_scale()
        case _:
            raise SystemExit(__doc__)
