"""A whole program, timed from the start of its interpreter to the end; or a stretch that it times by itself.

The one argument is its `Invocation`.
"""

from __future__ import annotations

import marshal
import os
from dataclasses import replace
from typing import Any

from ..cases import BuiltCase, FoundCase, SkipCase, Unusable
from ..programs.definitions import contents_of, refusal
from ..programs.invocation import ALL_STRETCHES, NOT_REACHED, Invocation
from ..programs.own_files import read_own_files
from ..programs.running import ProgramRun, RunFailed, prepared, run_python, scratch_file
from ..programs.stretches import MOST_STRETCHES, stretches_in
from ..protocol import BuildCase, BuildResult, CaseSpec, RawProfile, Turn, decode
from . import Form

_SHORT_PART = 100e-6


class ProgramForm(Form):
    def load(self, spec: CaseSpec) -> None:
        """Nothing of a program can be done ahead."""

    def cases(self, spec: CaseSpec) -> dict[str, FoundCase]:
        """The host asks only if the file is for a later Python than its own."""
        invocation = Invocation.of(spec)
        files = read_own_files(spec.path, invocation)
        contents = contents_of(files[0].tree) if files and invocation.must_work else None
        if contents and not (contents.works or contents.only_imports):
            raise Unusable(refusal(files[0].name, contents))
        names = [spec.name, *(each.name for each in stretches_in(files)[:MOST_STRETCHES])]
        return dict.fromkeys(names, FoundCase(lambda: BuiltCase(int)))

    def build(self, request: BuildCase) -> BuiltCase:
        spec, invocation = request.case, Invocation.of(request.case)
        try:
            is_whole = spec.name in (invocation.name, ALL_STRETCHES)
            case = self._whole(request) if is_whole else self._stretch(request)
        except RunFailed as error:
            raise Unusable(str(error)) from None
        case.module_files["__main__"] = spec.path if os.path.isfile(spec.path) else __file__
        return case

    def run_once(self, spec: CaseSpec, **how: Any) -> ProgramRun:
        return run_python(spec, **how)

    def profile_of(self, traced: ProgramRun, run: ProgramRun) -> RawProfile:
        """The profile of a whole run, from a traced one and a plain one."""
        profile = _profile_in(traced)
        profile.plain = max(run.inside - run.imports, 0)
        profile.outside = {"imports": run.imports, "interpreter": run.wall - run.inside}
        return profile

    def _whole(self, request: BuildCase) -> BuiltCase:
        # The traced run comes first, and fills the disk's cache for the one that gives the times.
        traced = self.run_once(request.case, traced=True) if request.traced else None
        run = self.run_once(request.case, shares_core=request.shares_core, pause_log=request.pause_log)
        whole = run.cpu if request.shares_core else run.wall - run.overhead
        whole = max(whole - run.own_seconds, run.wall / 100)
        stretches = _stretch_clocks(request.case, run) if run.stretches else {}
        first = BuildResult(whole, clocks=run.clocks, stretches=stretches)
        case = BuiltCase(int, first=first, peak_memory=run.peak, module_files=run.files)
        case.parts = (
            {"imports": run.imports, "the rest": whole - run.imports} if 0 < run.imports < whole else {}
        )
        case.profile = self.profile_of(traced, run) if traced else None
        return case

    def _stretch(self, request: BuildCase) -> BuiltCase:
        spec = request.case
        run = self.run_once(spec) if request.cores else _untimed_run(spec)
        if spec.name not in run.stretches:
            raise SkipCase(NOT_REACHED)
        clocks = _stretch_clocks(spec, run)[spec.name]
        first = BuildResult(clocks.wall / clocks.calls, clocks=clocks)
        case = BuiltCase(int, first=first, peak_memory=run.peak, module_files=run.files)
        if request.traced:
            # With more ends than starts it goes on from an end, and so only the last one stops the tracer.
            *_, starts, ends = run.stretches[spec.name]
            traced = self.run_once(spec, traced=True, last_end=ends if ends > starts else 0)
            case.profile = profile = _profile_in(traced)
            imports = min(traced.stretch_imports, clocks.wall)
            profile.steps, profile.plain, profile.outside = (
                clocks.calls,
                clocks.wall - imports,
                {"imports": imports},
            )
        return case


def _untimed_run(spec: CaseSpec) -> ProgramRun:
    """A build on no cores only checks the case, so one run on the side serves all its stretches."""
    every = replace(spec, name=ALL_STRETCHES)
    with open(scratch_file(repr(every), "run", lambda: marshal.dumps(vars(run_python(every)))), "rb") as kept:
        return ProgramRun(**marshal.load(kept))


def _stretch_clocks(spec: CaseSpec, run: ProgramRun) -> dict[str, Turn]:
    """The clocks of each stretch that ended. Its time is theirs over its `calls`."""
    averaged = prepared(spec)["averaged"]
    found = {}
    for name, (passes, wall, cpu, waits, _, ends) in run.stretches.items():
        # Reading the processor's clock would swamp many short parts. As waits, they keep to the wall clock.
        waits += ends if wall < ends * _SHORT_PART and ends > 1 else 0
        found[name] = Turn(passes if name in averaged else 1, max(wall, 1e-9), max(cpu, 1e-9), int(waits), 0)
    return found


def _profile_in(traced: ProgramRun) -> RawProfile:
    if not traced.trace:
        raise Unusable("the program ends with os._exit, which loses its profile. Use sys.exit")
    profile: RawProfile = decode(traced.trace)
    return profile


FORM = ProgramForm()
