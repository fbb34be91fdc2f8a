"""Provides the cases of perfcore's built-in workloads, which are run instead of a user's script."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

from perfcore import workloads
from perfcore.environments.git import export_package
from perfcore.releases.catalogue import ADDITIONS
from perfcore.subjects.selection import select_names
from perfcore.subjects.subject import CasePairs, Subject
from perfcore.support.errors import PerfcoreError
from perfcore.support.files import PACKAGE
from perfcore.support.scratch import scratch_folder
from perfcore.timing.plans import CaseRef
from perfcore.worker.protocol import CaseSpec, Discovered, Problem
from perfcore.workloads.needs import Program, version_of

WORKING_TREE = "working tree"


@dataclass(frozen=True)
class BuiltIn(Subject):
    """The built-in workloads, in one execution `mode`, such as `jax_jit`, or in all modes.

    `checkout` is an optional git checkout of perfcore to take the workloads' code from. The code is that of
    `commit`, or of the working tree if `commit` is None.
    """

    mode: str | None = None
    checkout: Path | None = None
    commit: str | None = None

    publishable = True
    requirements = ("numpy", ADDITIONS[1])

    def cases(self, packages: Mapping[str, str], device: str, found: Discovered | None) -> list[CaseRef]:
        cases = []
        for name, case in workloads.cases().items():
            reason = case.why_skipped(packages, device)
            framework = case.mode.framework
            is_startup = case.workload == "startup"
            cases.append(
                CaseRef(
                    CaseSpec("builtin", name, arguments=(case.operation.version,)),
                    Problem(reason, skipped=True) if reason else None,
                    framework=framework or "",
                    has_framework=not framework or bool(version_of(framework, packages)),
                    task=case.task_name,
                    needs_program=any(isinstance(need, Program) for need in case.mode.needs),
                    libraries=(framework,) if framework and not is_startup else (),
                    is_lengthy=is_startup,
                )
            )
        return cases

    def beside(self, other: Self) -> Self:
        """Return a copy that loads the built-in workloads from the same git checkout as `other` does.

        `other` belongs to the opposite side. If `self` already names a checkout, the copy keeps it.
        """
        return replace(self, checkout=self.checkout or other.checkout)

    def known_names(self) -> list[str]:
        return list(workloads.cases())

    def select(self, names: Sequence[str], patterns: Sequence[str]) -> list[str]:
        chosen = select_names(patterns, names) if patterns else filter(_is_headline, names)
        return [name for name in chosen if self.mode in (None, workloads.cases()[name].mode.name)]

    def pair(self, other: Self, old: list[CaseRef], new: list[CaseRef], patterns: Sequence[str]) -> CasePairs:
        """Match each old case with the new case that runs the same task at the same input size.

        A task has several implementations, called modes, such as `jax_jit`. If the user chose a mode
        for a side, that side uses only that mode. Otherwise it uses all of the task's modes.
        """
        modes = (self.mode, other.mode)
        pairs = {}
        olds, news = ({case.name: case for case in cases} for cases in (old, new))
        for name, case in workloads.cases().items():
            first, second = (mode or case.mode.name for mode in modes)
            if _in_mode(name, first) in olds and _in_mode(name, second) in news:
                joint = first if first == second else f"{first}:{second}"
                pairs[_in_mode(name, joint)] = olds[_in_mode(name, first)], news[_in_mode(name, second)]
        if not pairs:
            raise PerfcoreError(f"The modes {' and '.join(map(str, modes))} have no operation in common.")
        if patterns:
            aliases = {name: {name, *(case.name for case in pair)} for name, pair in pairs.items()}
            asked = set(select_names(patterns, sorted(set().union(*aliases.values()))))
            return {name: pair for name, pair in pairs.items() if asked & aliases[name]}
        # If only one side has a mode, the headline cases are picked from the other side.
        free = [k for k, mode in enumerate(modes) if not mode] or [0, 1]
        usual = [name for name, pair in pairs.items() if any(_is_headline(pair[k].name) for k in free)]
        usual = usual or [name for name in pairs if name.endswith("/small")]
        # Leave out the cases of frameworks that neither side has.
        present = {case.framework for case in old + new if case.has_framework}
        return {name: pairs[name] for name in usual if {case.framework for case in pairs[name]} <= present}

    def other_modes(self, case: CaseRef, packages: Mapping[str, str], device: str) -> dict[str, CaseRef]:
        declared = workloads.cases()
        runnable = (each for each in self.cases(packages, device, None) if not each.skipped)
        others = (each for each in runnable if declared[each.name].can_replace(declared[case.name]))
        return {f"mode={declared[each.name].mode.name}": each for each in others}

    def describe(self, name: str) -> dict[str, Any]:
        case = workloads.cases()[name]
        parts = {"workload": case.workload, "operation": case.operation.name, "mode": case.mode.name}
        return parts | {"size": case.size, "headline": case.headline}

    def settings(self) -> dict[str, str]:
        given = {"mode": self.mode, "commit": self.commit or (self.checkout and WORKING_TREE)}
        return {name: str(value) for name, value in given.items() if value}

    @contextmanager
    def package(self) -> Iterator[Path]:
        if self.checkout and self.commit:
            with scratch_folder() as folder:
                yield export_package(self.checkout, self.commit, folder)
        else:
            yield self.checkout / "perfcore" if self.checkout else PACKAGE


def built_in_names(patterns: Sequence[str] = ()) -> list[str]:
    """Return the names of the built-in cases that match `patterns`. No patterns means the default cases."""
    return BuiltIn().select(list(workloads.cases()), patterns)


def _is_headline(name: str) -> bool:
    return workloads.cases()[name].headline


def _in_mode(name: str, mode: str) -> str:
    operation, _, size = name.split("/")
    return f"{operation}/{mode}/{size}"
