"""The front page: each machine's latest time for every case on every release."""

import importlib
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import groupby

from jinja2 import Environment, PackageLoader, StrictUndefined

from perfcore.results.commits import Result
from perfcore.results.grid import Grid, grid_of
from perfcore.units import format_number, format_seconds
from perfcore.workloads import cases


@dataclass(frozen=True)
class _Machine:
    name: str
    cpu: str
    commit: str
    grid: Grid


def front_page(results: Sequence[Result]) -> str:
    """`results` are in the order of their commits."""
    machines = []
    for name, group in groupby(
        sorted(results, key=lambda result: result.machine), lambda result: result.machine
    ):
        own = list(group)
        machines.append(_Machine(name, own[-1].cpu, own[-1].commit, grid_of(own)))
    templates = Environment(
        loader=PackageLoader(__package__), autoescape=True, undefined=StrictUndefined, trim_blocks=True
    )
    templates.filters.update(seconds=format_seconds, number=format_number)
    workloads = {
        name: importlib.import_module(f"perfcore.workloads.{name}").__doc__
        for name in dict.fromkeys(case.workload for case in cases().values())
    }
    return templates.get_template("index.html").render(machines=machines, workloads=workloads, cases=cases())
