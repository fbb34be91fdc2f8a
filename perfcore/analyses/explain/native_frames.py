"""The native stack frames of the thread that runs a case, sampled from outside its process by py-spy."""

import os
import re
import shutil
import subprocess
import sysconfig
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from perfcore.support.processes import Child
from perfcore.support.scratch import scratch_folder
from perfcore.timing.plans import Target
from perfcore.timing.pool import Forks
from perfcore.worker.protocol import AllowTracing, TakeTurn

_SPY_SECONDS = 2


def native_frames(forks: Forks, target: Target, call_seconds: float) -> str:
    """Sample a case with py-spy, and return a sentence that names its busiest native functions.

    The case must already be set up in `forks`. If sampling fails, the sentence says why.
    """
    spy = shutil.which("py-spy", path=os.pathsep.join([sysconfig.get_path("scripts"), *os.get_exec_path()]))
    if not spy:
        return "No native frames: py-spy is not installed."
    forks.ask(target, AllowTracing(os.getpid()))
    with scratch_folder() as folder:
        output = Path(folder, "stacks")
        options = ["--native", "--idle", "--format=raw", f"--duration={_SPY_SECONDS}", "--rate=50"]
        command = [spy, "record", *options, f"--output={output}", f"--pid={forks.pids[target]}"]
        with Child(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE) as watcher:
            try:
                # py-spy can take several seconds to read a framework's symbols.
                for _ in range(round(20 / max(call_seconds, 0.1)) + 1):
                    if watcher.poll() is None:
                        forks.ask(target, TakeTurn(max(1, round(0.1 / call_seconds))))
            finally:
                watcher.kill()
            error_line = watcher.communicate()[1].decode(errors="replace").strip().partition("\n")[0]
        if not output.exists():
            reason = error_line or "it took too long"
            return f"No native frames: py-spy could not attach to the process ({reason})."
        return hottest_frames(output.read_text(errors="replace"))


def hottest_frames(folded: str) -> str:
    """Return a sentence that names the most frequent innermost frames in py-spy's folded stacks."""
    counts: Counter[str] = Counter()
    for line in filter(re.compile(r"_in_a_row \(").search, folded.splitlines()):
        stack, _, count = line.rpartition(" ")
        counts[_innermost(stack.split(";"))] += int(count)
    total = sum(counts.values())
    listed = [f"{name} ({n / total:.0%})" for name, n in counts.most_common(4) if name and n > 0.03 * total]
    return f"On the calling thread: {', '.join(listed)}." if listed else "No native frames have names."


def _innermost(frames: Sequence[str]) -> str:
    for frame in reversed(frames):
        name, _, place = frame.rpartition(" (")
        if re.search(r"(\.py|>):\d+\)$", place):
            break
        if re.search("(?i)futex|pthread_cond_|nsync_|Notification::Wait", name):
            return "waiting for other threads"
        in_runtime = re.match(r"(libc|libpthread|ld)[-.]|(lib)?python", place)
        if name and not name.startswith("0x") and not in_runtime:
            short = re.sub(r"[<(].*", "", name.replace("(anonymous namespace)::", ""))[:70]
            return f"{short} in {Path(place.rstrip(')')).name}"
    return ""
