"""From a tracer's report to the time that an untraced step spends under each call path. Pure."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import PurePath

from perfcore.worker.protocol import Message

# Bounds on what tracing adds between two events, in multiples of what it adds to the smallest function.
_LEAST_COST, _MOST_COST = 0.7, 3.0
# A line of Python takes well under this. Time beyond it went to operators and calls of compiled objects.
_LINE = 1e-6
_MANY_OPERATORS = 0.15
_HIDDEN = ("ours", "builtin")


@dataclass(frozen=True)
class Function:
    """Two are equal if they have one name in files of one name, wherever those have moved to.

    `owner` is a package, `user`, or nothing for the standard library.
    """

    stem: str
    name: str
    title: str = field(default="", compare=False)
    file: str = field(default="", compare=False)
    line: int = field(default=0, compare=False)
    owner: str = field(default="", compare=False)
    kind: str = field(default="python", compare=False)

    @property
    def native(self) -> bool:
        return self.kind == "native"

    @property
    def place(self) -> str:
        return f"{self.file}:{self.line}" if self.line else self.file


def _pseudo(name: str, kind: str = "python") -> Function:
    return Function("", name, name, kind=kind)


STEP = _pseudo("the step")
COLLECTION = _pseudo("garbage collection")
IMPORTS = _pseudo("imports")
INTERPRETER = _pseudo("the interpreter's start and end")
OPERATORS = _pseudo("operators and compiled calls", "native")

Stack = tuple[Function, ...]


@dataclass(frozen=True)
class Profile:
    """`shares` go by call path, count the last function's own time, and add up to 1. `calls` are per step."""

    shares: dict[Stack, float]
    calls: dict[Function, float] = field(default_factory=dict)
    traces: Sequence[Message] = ()
    modules: frozenset[str] = frozenset()
    xla: bool = False
    bytes_grown: float = 0
    objects_grown: float = 0

    @property
    def native_share(self) -> float:
        return sum(share for stack, share in self.shares.items() if stack and stack[-1].native)


def profile_of(report: Message, program: Message | None = None) -> Profile:
    """For a whole program, `program` is the report of a run without the tracer."""
    described, steps = report["functions"], report["traced_calls"]
    functions = list(map(_function, described))
    besides: dict[Stack, float] = {(COLLECTION,): report.get("collecting", 0.0)}
    plain = report.get("plain", 0.0)
    if program:
        besides = {(IMPORTS,): program["imports"], (INTERPRETER,): program["first_call"] - program["seconds"]}
        plain = max(program["first_call"] - sum(besides.values()), 0)
    nodes = report["nodes"]
    native = [index is not None and functions[index].native for _, index, _, _ in nodes]
    seconds = corrected(nodes, native, plain, report["gap_cost"])

    own: dict[int, float] = defaultdict(float)
    for (_, index, _, _), time in zip(nodes, seconds, strict=True):
        own[index] += time / steps
    stacks: list[Stack] = []
    times: dict[Stack, float] = defaultdict(float)
    for (parent, index, _, _), time in zip(nodes, seconds, strict=True):
        shown = index is not None and functions[index].kind not in _HIDDEN
        stacks.append((*stacks[parent], functions[index]) if shown else stacks[parent] if stacks else ())
        lines = report.get("lines", {}).get(str(described[index]["code"])) if shown else None
        outside = 1 - lines * _LINE / 4 / own[index] if lines and own[index] > lines * _LINE else 0
        times[stacks[-1]] += time * (1 - outside)
        times[(*stacks[-1], OPERATORS)] += time * outside
    calls: dict[Function, float] = defaultdict(float)
    for function, each in zip(functions, described, strict=True):
        if function.kind not in _HIDDEN:
            calls[function] += each["calls"] / steps
    samples = [
        (tuple(functions[at] for at in stack if functions[at].kind not in _HIDDEN), time)
        for stack, time in report.get("samples", ())
    ]
    times = _resampled(times, samples) | besides
    total = sum(times.values())
    return Profile(
        {stack: time / total for stack, time in times.items() if time > 0},
        dict(calls),
        report["traces"],
        frozenset(report["modules"]),
        report["xla"],
        report.get("bytes", 0),
        report.get("objects", 0),
    )


def _resampled(traced: dict[Stack, float], samples: Sequence[tuple[Stack, float]]) -> dict[Stack, float]:
    """The sampler's undistorted times, split between Python and native as the tracer's are.

    From Python 3.10 on, the sampler charges a long operator to the next call or loop. A step with many keeps
    the tracer's times, which are good where there are few calls for the time.
    """
    total, sampled = sum(traced.values()), sum(time for _, time in samples)
    if (
        not sampled
        or sum(time for stack, time in traced.items() if OPERATORS in stack) > _MANY_OPERATORS * total
    ):
        return traced
    parts: dict[Stack, dict[Stack, float]] = defaultdict(dict)
    for stack, time in traced.items():
        if time > 0:
            parts[tuple(each for each in stack if not each.native)][stack] = time
    found: dict[Stack, float] = defaultdict(float)
    for seen, time in samples:
        own = parts.get(seen, {seen: 1})
        for stack, part in own.items():
            found[stack] += time * total / sampled * part / sum(own.values())
    return found


def corrected(
    nodes: Sequence[Sequence[float]], native: Sequence[bool], plain: float, cost: float
) -> list[float]:
    """Each node's own time without the tracer, given `plain` for all of them and the `cost` of the least gap.

    Tracing adds about the same to every gap between two events. It also slows the interpreter's own
    instructions, so what is still too much afterwards comes out of the Python functions alone.
    """
    traced, gaps = (sum(node[k] for node in nodes) for k in (2, 3))
    each = min(max((traced - plain) / max(gaps, 1), _LEAST_COST * cost), _MOST_COST * cost)
    seconds = [node[2] - each * node[3] for node in nodes]
    for at in reversed(range(len(nodes))):
        # Clipping alone would make every small function a little too slow.
        debt, seconds[at] = min(seconds[at], 0), max(seconds[at], 0)
        seconds[int(nodes[at][0])] += debt if at else 0
    outside = sum(time for time, is_native in zip(seconds, native, strict=True) if is_native)
    python = sum(seconds) - outside
    if not python:
        return seconds if outside else [plain or 1e-9, *seconds[1:]]
    scale = min(max((plain - outside) / python, 0.4), 1)
    seconds = [time if is_native else scale * time for time, is_native in zip(seconds, native, strict=True)]
    return [time * (plain / sum(seconds) if plain else 1) for time in seconds]


def _function(described: Message) -> Function:
    path, kind = PurePath(described["file"]), described["kind"]
    name, title, file, line = (described[key] for key in ("name", "title", "file", "line"))
    stem = path.parent.name if path.stem == "__init__" else path.stem
    if kind == "generated":
        stem, title, file, line = "autograph", title.removeprefix("tf__"), "generated by AutoGraph", 0
    return Function("" if kind == "native" else stem, name, title, file, line, described["owner"], kind)
