"""Taking profiles: the tracer's from inside a worker, and py-spy's native frames from outside."""

import os
import re
import shutil
import subprocess
import sysconfig
import tempfile
import time
from collections import Counter
from collections.abc import Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass
from pathlib import Path

from perfcore.analyses.explain.profiles import Profile, profile_of
from perfcore.sides.batches import Seat
from perfcore.support.processes import Child
from perfcore.timing import cores
from perfcore.timing.interleaving import Entrant
from perfcore.timing.workers import Failed, Worker
from perfcore.worker.protocol import Message

# The sides are profiled in turn, in spells short enough for both to meet the same machine.
_SECONDS_EACH, _SPELL = 4, 0.02
# How much longer than usual traced code may take.
_SLOWED = 20
_WORTH_NATIVE_FRAMES = 0.2
_SPY_SECONDS = 2


@dataclass(frozen=True)
class Collected:
    """`frames` are the native functions seen most, or else the reason that there are none."""

    profile: Profile
    seconds: float
    first_call: float
    frames: str = ""


def collect(subjects: Sequence[tuple[Seat, Entrant]], timeout: float) -> list[Collected]:
    """The slower side comes last, and is the one whose native frames are looked for."""
    if subjects[0][1].whole:
        return [_of_program(seat, entrant, timeout) for seat, entrant in subjects]
    with ExitStack() as stack:
        workers = [stack.enter_context(closing(seat.start())) for seat, _ in subjects]
        for worker, (_, entrant) in zip(workers, subjects, strict=True):
            stack.callback(worker.end_fork)
            worker.post({"do": "fork", **entrant.preload})
        pids = [worker.reply(timeout)["pid"] for worker in workers]
        held = stack.enter_context(cores.claimed(max(entrant.threads for _, entrant in subjects))).cores
        builds = [
            worker.ask("build", timeout, **entrant.build, cores=held[: entrant.threads])
            for worker, (_, entrant) in zip(workers, subjects, strict=True)
        ]
        steps = [_warm_step(worker, build, timeout) for worker, build in zip(workers, builds, strict=True)]
        # Two traced calls can show which argument changes. A step of seconds gets one.
        spells, end = 0, time.monotonic() + _SECONDS_EACH * len(workers)
        while spells < (2 if max(steps) < 2 else 1) or time.monotonic() < end:
            spells += 1
            for worker, step in zip(workers, steps, strict=True):
                worker.ask("profile", _SLOWED * timeout, step=step, seconds=_SPELL)
        profiles = [
            profile_of(worker.ask("profile", _SLOWED * timeout, step=step))
            for worker, step in zip(workers, steps, strict=True)
        ]
        frames = [""] * len(workers)
        if profiles[-1].native_share >= _WORTH_NATIVE_FRAMES:
            frames[-1] = _native_frames(workers[-1], pids[-1], steps[-1], timeout)
        first_calls = [build["first_call"] for build in builds]
        return list(map(Collected, profiles, steps, first_calls, frames))


def _warm_step(worker: Worker, build: Message, timeout: float) -> float:
    step = build.get("warm_call") or build["first_call"]
    for _ in range(0 if build.get("warm_call", 0) and step > 0.2 else 4):
        calls = max(1, round(0.05 / step))
        before, step = step, max(worker.ask("turn", timeout, calls=calls)["wall"] / calls, 2e-8)
        if 1 < before < 1.25 * step:
            break
    return float(step)


def _of_program(seat: Seat, entrant: Entrant, timeout: float) -> Collected:
    with closing(seat.start()) as worker, worker.fork(), cores.claimed(entrant.threads) as claim:
        request = entrant.build | {"cores": claim.cores}
        # The traced run comes first, and fills the disk's cache for the one that gives the times.
        traced = worker.ask("build", _SLOWED * timeout, **request, profile=True)
        plain = worker.ask("build", timeout, **request)
    if "nodes" not in traced:
        raise Failed("the program ends with os._exit, which loses its profile. Use sys.exit")
    return Collected(profile_of(traced, plain), plain["first_call"], plain["first_call"])


def _native_frames(worker: Worker, pid: int, step: float, timeout: float) -> str:
    spy = shutil.which("py-spy", path=os.pathsep.join([sysconfig.get_path("scripts"), *os.get_exec_path()]))
    if not spy:
        return "No native frames: py-spy is not installed."
    worker.ask("be_watched", timeout, host=os.getpid())
    with tempfile.TemporaryDirectory(prefix="perfcore-") as folder:
        output = Path(folder, "stacks")
        options = [
            "--native",
            "--idle",
            "--format=raw",
            f"--duration={_SPY_SECONDS}",
            "--rate=50",
            f"--output={output}",
        ]
        with Child(
            [spy, "record", *options, f"--pid={pid}"],
            stdout=subprocess.DEVNULL,
            stderr=subprocess.PIPE,
        ) as watcher:
            try:
                # Reading a framework's symbols can take it several seconds.
                for _ in range(round(20 / max(step, 0.1)) + 1):
                    if watcher.poll() is None:
                        worker.ask("turn", timeout, calls=max(1, round(0.1 / step)))
            finally:
                watcher.kill()
            said = watcher.communicate()[1].decode(errors="replace").strip().partition("\n")[0]
        if not output.exists():
            return f"No native frames: py-spy could not look into the process ({said or 'it took too long'})."
        return hottest_frames(output.read_text(errors="replace"))


def hottest_frames(folded: str) -> str:
    """From py-spy's stacks, one a line with its count: the innermost named frame of each in a step."""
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
        if re.search(r"\.py:\d+\)$", place):
            break
        if re.search("(?i)futex|pthread_cond_|nsync_|Notification::Wait", name):
            return "waiting for other threads"
        if (
            name
            and not name.startswith("0x")
            and not re.match(r"(libc|libpthread|ld)[-.]|(lib)?python", place)
        ):
            short = re.sub(r"[<(].*", "", name.replace("(anonymous namespace)::", ""))[:70]
            return f"{short} in {Path(place.rstrip(')')).name}"
    return ""
