"""Times a whole program, and any sections of it that its own code already times.

Such a section, for example the code between two `time.time()` calls, is called a stretch. The
whole program is timed from the start of its interpreter to its exit. `CaseSpec.arguments` has
one entry: the encoded `Invocation`, which says how to start the program.
"""

from __future__ import annotations

import marshal
import os
from dataclasses import replace
from typing import Any

from ..cases import BuiltCase, FoundCase, SkipCase, Unusable
from ..profiling.samples import SampleReader
from ..profiling.watch import records_in
from ..programs.definitions import contents_of, refusal
from ..programs.invocation import ALL_STRETCHES, NOT_REACHED, Invocation
from ..programs.own_files import read_own_files
from ..programs.running import ProgramRun, RunFailed, prepared, run_python, scratch_file
from ..programs.stretches import MOST_STRETCHES, stretches_in
from ..protocol import BuildCase, BuildResult, CaseSpec, RawProfile, Samples, Turn, decode
from . import Form

_SHORT_PASS_SECONDS = 100e-6


class ProgramForm(Form):
    # The kind of cause that `explain` reports for time that the samples do not cover.
    outside = "interpreter"

    def load(self, spec: CaseSpec) -> None:
        """Do nothing, because a program always runs from scratch in a new process."""

    def cases(self, spec: CaseSpec) -> dict[str, FoundCase]:
        """Return one case for the whole program, and one for each section that the program times itself.

        The main perfcore process normally finds these cases by parsing the program. It asks a worker only if
        the program's syntax needs a newer Python.
        """
        invocation = Invocation.of(spec)
        files = read_own_files(spec.path, invocation)
        contents = contents_of(files[0].tree) if files and invocation.must_work else None
        if contents and not (contents.works or contents.only_imports):
            raise Unusable(refusal(files[0].name, contents))
        names = [spec.name, *(each.name for each in stretches_in(files)[:MOST_STRETCHES])]
        return dict.fromkeys(names, FoundCase(lambda: BuiltCase(int)))

    def build(self, request: BuildCase) -> BuiltCase:
        spec = request.case
        invocation = Invocation.of(request.case)
        try:
            case = self._built(request, is_whole=spec.name in (invocation.name, ALL_STRETCHES))
        except RunFailed as error:
            raise Unusable(str(error)) from None
        case.module_files["__main__"] = spec.path if os.path.isfile(spec.path) else __file__
        return case

    def run_once(self, spec: CaseSpec, **how: Any) -> ProgramRun:
        return run_python(spec, **how)

    def _built(self, request: BuildCase, is_whole: bool) -> BuiltCase:
        spec = request.case
        if request.sampled_run:
            log = scratch_file(f"{spec.path} {spec.arguments} {request.sampled_run}", "samples", bytes)
            run = self._shared_run(spec, log, samples=log, pause_log=request.pause_log)
        elif request.cores or is_whole:
            run = self.run_once(spec, shares_core=request.shares_core, pause_log=request.pause_log)
        else:
            # A request without cores only checks that the case works, so one run can serve all cases.
            run = self._shared_run(spec, "untimed")
        case = _whole_program_case(request, run) if is_whole else _stretch_case(spec, run)
        if request.sampled_run:
            case.samples = self._samples(log, run, None if is_whole else spec.name)
        if request.traced:
            case.profile = self._traced(spec, run, None if is_whole else case.first.clocks)
        return case

    def _shared_run(self, spec: CaseSpec, key: str, **how: Any) -> ProgramRun:
        """Run the program once, measuring all the sections that it times itself, and return the timings.

        The result is cached on disk under `key`, so that the program's other cases need not run it again.
        """
        every = replace(spec, name=ALL_STRETCHES)
        file = scratch_file(f"{every} {key}", "run", lambda: marshal.dumps(vars(self.run_once(every, **how))))
        with open(file, "rb") as kept:
            return ProgramRun(**marshal.load(kept))

    def _samples(self, log: str, run: ProgramRun, stretch: str | None) -> Samples:
        # For a whole program, pass no pid: the report may come from another interpreter, or be missing after
        # os._exit.
        pid = run.pid if stretch else 0
        spans = run.spans[stretch] if stretch else None
        with open(log, "rb") as records:
            found = SampleReader().samples(records_in(records), pid, spans)
        sampled = sum(period[0] for period in found.periods)
        found.modules = sorted({name.partition(".")[0] for name in run.files})
        found.run_seconds = run.wall
        found.kernel_share = run.in_kernel / run.wall
        found.outside = {} if stretch else {self.outside: max(run.wall - sampled, 0)}
        return found

    def _traced(self, spec: CaseSpec, run: ProgramRun, stretch: Turn | None) -> RawProfile | None:
        """Run the program under the tracing profiler, and return the profile, or None if none was written.

        Tracing slows the program, so the profile also stores a time that was measured without tracing. `run`
        is the earlier, untraced run that supplies this time. If only one section of the program is profiled,
        `stretch` holds that section's untraced timings and is used instead.
        """
        *_, starts, ends = run.stretches[spec.name] if stretch else (0, 0)
        # A stretch with more ends than starts continues after an end, so only the last end stops the tracer.
        trace = self.run_once(spec, traced=True, last_end=ends if ends > starts else 0).trace
        profile: RawProfile | None = decode(trace) if trace else None
        if profile:
            profile.steps = stretch.calls if stretch else 1
            profile.plain = stretch.wall if stretch else max(run.inside - run.imports, 0)
        return profile


def _whole_program_case(request: BuildCase, run: ProgramRun) -> BuiltCase:
    whole = run.cpu if request.shares_core else run.wall - run.overhead
    whole = max(whole - run.own_seconds, run.wall / 100)
    stretches = _stretch_clocks(request.case, run) if request.case.name == ALL_STRETCHES else {}
    first = BuildResult(whole, clocks=run.clocks, stretches=stretches)
    case = BuiltCase(int, first=first, peak_memory=run.peak, module_files=run.files)
    if 0 < run.imports < whole:
        case.parts = {"imports": run.imports, "the rest": whole - run.imports}
    return case


def _stretch_case(spec: CaseSpec, run: ProgramRun) -> BuiltCase:
    if spec.name not in run.stretches:
        raise SkipCase(NOT_REACHED)
    clocks = _stretch_clocks(spec, run)[spec.name]
    first = BuildResult(clocks.wall / clocks.calls, clocks=clocks)
    return BuiltCase(int, first=first, peak_memory=run.peak, module_files=run.files)


def _stretch_clocks(spec: CaseSpec, run: ProgramRun) -> dict[str, Turn]:
    """Return the timings of each section that the program timed itself in `run`, keyed by case name.

    The time to report for a section is `wall / calls`. Sections that never finished are left out.
    """
    averaged = prepared(spec)["averaged"]
    found = {}
    for name, (passes, wall, cpu, waits, _, ends) in run.stretches.items():
        # The cost of reading the CPU clock would swamp many short passes. Counting the passes as waits makes
        # the host use the wall clock.
        if ends > 1 and wall < ends * _SHORT_PASS_SECONDS:
            waits += ends
        found[name] = Turn(passes if name in averaged else 1, max(wall, 1e-9), max(cpu, 1e-9), int(waits), 0)
    return found


FORM = ProgramForm()
