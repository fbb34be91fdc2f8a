"""perfcore's own workloads, as a subject."""

import tempfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from perfcore import workloads
from perfcore.environments.git import export_package
from perfcore.releases.catalogue import ADDITIONS
from perfcore.results.modes import is_alternative, task_of
from perfcore.subjects.selection import select_names
from perfcore.subjects.subject import CasePairs, Subject
from perfcore.support.errors import PerfcoreError
from perfcore.support.files import PACKAGE
from perfcore.timing.plans import CaseRef
from perfcore.worker.protocol import CaseSpec, Discovered, Problem
from perfcore.workloads.needs import Program, version_of


@dataclass(frozen=True)
class BuiltIn(Subject):
    """The workloads, in one `mode` or in all. They are a `commit` of the `checkout`, or its working tree."""

    mode: str | None = None
    checkout: Path | None = None
    commit: str | None = None

    publishable = True
    requirements = ("numpy", ADDITIONS[1])

    def cases(self, packages: Mapping[str, str], device: str, found: Discovered | None) -> list[CaseRef]:
        return [
            CaseRef(
                CaseSpec("builtin", name, arguments=(case.operation.version,)),
                Problem(reason, skipped=True) if (reason := case.why_skipped(packages, device)) else None,
                framework=case.mode.framework or "",
                has_framework=not case.mode.framework or bool(version_of(case.mode.framework, packages)),
                task=task_of(case),
                needs_program=any(isinstance(need, Program) for need in case.mode.needs),
            )
            for name, case in workloads.cases().items()
        ]

    def known_names(self) -> list[str]:
        return list(workloads.cases())

    def select(self, names: Sequence[str], patterns: Sequence[str]) -> list[str]:
        chosen = select_names(patterns, names) if patterns else filter(_is_headline, names)
        return [name for name in chosen if self.mode in (None, workloads.cases()[name].mode.name)]

    def pair(
        self, other: Subject, old: list[CaseRef], new: list[CaseRef], patterns: Sequence[str]
    ) -> CasePairs:
        """Each operation and size in the two sides' modes. A side without a mode takes each case's own."""
        assert isinstance(other, BuiltIn)
        modes, by_name, pairs = (
            (self.mode, other.mode),
            [{c.name: c for c in each} for each in (old, new)],
            {},
        )
        for name, case in workloads.cases().items():
            chosen = [mode or case.mode.name for mode in modes]
            first, second = (
                cases.get(_in_mode(name, mode)) for cases, mode in zip(by_name, chosen, strict=True)
            )
            if first and second:
                pairs[_in_mode(name, ":".join(dict.fromkeys(chosen)))] = first, second
        if not pairs:
            raise PerfcoreError(
                f"The modes {self.mode} and {other.mode} have no operation in common. See `perfcore list`."
            )
        if patterns:
            aliases = {name: {name, *(case.name for case in pair)} for name, pair in pairs.items()}
            asked = set(select_names(patterns, sorted(set().union(*aliases.values()))))
            return {name: pair for name, pair in pairs.items() if asked & aliases[name]}
        # With a mode on one side alone, the other side's cases are the ones that are being chosen.
        free = [k for k, mode in enumerate(modes) if not mode] or [0, 1]
        usual = [name for name, pair in pairs.items() if any(_is_headline(pair[k].name) for k in free)]
        # Nobody who compares two TensorFlows wants a row for each torch case.
        return {
            name: pairs[name]
            for name in usual or [name for name in pairs if name.endswith("/small")]
            if all(any(cases[case.name].has_framework for cases in by_name) for case in pairs[name])
        }

    def other_modes(self, case: CaseRef, packages: Mapping[str, str], device: str) -> dict[str, CaseRef]:
        declared = workloads.cases()
        runnable = (each for each in self.cases(packages, device, None) if not each.skipped)
        others = (each for each in runnable if is_alternative(declared[each.name], declared[case.name]))
        return {f"mode={declared[each.name].mode.name}": each for each in others}

    def describe(self, name: str) -> dict[str, Any]:
        case = workloads.cases()[name]
        parts = {"workload": case.workload, "operation": case.operation.name, "mode": case.mode.name}
        return parts | {"size": case.size, "headline": case.headline}

    def settings(self) -> dict[str, str]:
        given = {"mode": self.mode, "commit": self.commit or (self.checkout and "working tree")}
        return {name: str(value) for name, value in given.items() if value}

    @contextmanager
    def package(self) -> Iterator[Path]:
        if self.checkout and self.commit:
            with tempfile.TemporaryDirectory(prefix="perfcore-") as folder:
                yield export_package(self.checkout, self.commit, Path(folder))
        else:
            yield self.checkout / "perfcore" if self.checkout else PACKAGE


def built_in_names(patterns: Sequence[str] = ()) -> list[str]:
    """The cases that the patterns ask for, or without any the headline cases."""
    return BuiltIn().select(list(workloads.cases()), patterns)


def _is_headline(name: str) -> bool:
    return workloads.cases()[name].headline


def _in_mode(name: str, mode: str) -> str:
    operation, _, size = name.split("/")
    return f"{operation}/{mode}/{size}"
