"""Conversion of stack samples, from all threads and child processes, into a profile."""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from itertools import dropwhile, takewhile

from perfcore.analyses.explain.profiles import (
    CHILDREN,
    LOCK,
    OPERATORS,
    OUTSIDE,
    POOL,
    THREADS,
    Place,
    Profile,
    Stack,
    is_shown,
    native_splits,
)
from perfcore.worker.protocol import Function, SampledStack, Samples

_IMPORTER = "_find_and_load"
_POOL_FILES = re.compile(r"(^|/)(multiprocessing|concurrent|loky)/|^threading\.py")
_POOL_WORK = ("start", "shutdown", "terminate")


def with_samples(traced: Profile | None, samples: Samples) -> Profile:
    """Return a profile whose times come from the sampling profiler's `samples`.

    Call counts and native functions come from `traced`, the tracing profiler's result, if given.
    """
    base = traced or Profile({}, notes=samples.notes, modules=frozenset(samples.modules))
    splits = native_splits(base.shares)
    if not samples.stacks and not samples.outside:
        # The case finished before the first sample.
        return base if traced else replace(base, shares={(): 1})
    total = sum(each.seconds for each in samples.stacks) + sum(samples.outside.values())
    shares: dict[Stack, float] = defaultdict(float)
    shares.update({(OUTSIDE[kind],): time / total for kind, time in samples.outside.items()})
    user_lines: dict[tuple[Stack, Place], float] = defaultdict(float)
    leaf_lines: dict[Place, float] = defaultdict(float)
    for each in samples.stacks:
        frames = [(samples.functions[at], line) for at, line in each.frames]
        starts_a_worker = each.place == "child" and _starts_a_worker([function for function, _ in frames])
        frames = [frame for frame in _without_bootstrap(frames, each) if is_shown(frame[0])]
        own = [frame for frame in frames if frame[0].owner == "user"]
        path = (POOL,) if starts_a_worker else _path_of([function for function, _ in frames], each.place)
        is_of_a_function = bool(path) and bool(frames) and path[-1] == frames[-1][0]
        if is_of_a_function:
            leaf_lines[frames[-1]] += each.seconds
        untraced = (*path, OPERATORS) if each.is_native and is_of_a_function else path
        for stack, part in splits.get(path, {untraced: 1}).items():
            shares[stack] += part * each.seconds / total
            if own:
                user_lines[stack, own[-1]] += part * each.seconds / total
    found = replace(base, shares=dict(shares), sample_count=samples.count)
    return replace(
        found,
        user_lines=user_lines,
        leaf_lines=leaf_lines,
        kernel_share=max(base.kernel_share, samples.kernel_share),
    )


def is_shared_out(samples: Samples, least: float) -> bool:
    """Return whether much of the sampled time is in other threads, in child processes or waiting for locks.

    "Much" means more than the fraction `least`.
    """
    elsewhere = sum(each.seconds for each in samples.stacks if each.place in ("thread", "child", "lock"))
    return elsewhere > least * sum(each.seconds for each in samples.stacks)


def _without_bootstrap(frames: list[Place], stack: SampledStack) -> list[Place]:
    """Drop the outer stack frames that only started the thread or child process.

    In a forked child, these include all the frames inherited from its parent.
    """
    starts = [at for at, (each, _) in enumerate(frames) if each.name == "_bootstrap" and not each.owner]
    if not (starts and stack.place):
        return frames
    return list(dropwhile(lambda frame: not frame[0].owner, frames[starts[-1] :])) or frames[starts[-1] :]


def _starts_a_worker(functions: Sequence[Function]) -> bool:
    """Return whether a child process's stack is that of a pool's worker which is importing a module.

    Any other child process, such as a script that the case runs, is charged for its imports by module.
    """
    above = list(takewhile(lambda each: each.name != _IMPORTER, functions))
    return len(above) < len(functions) and any(_POOL_FILES.search(each.file) for each in above)


def _path_of(functions: Sequence[Function], place: str) -> Stack:
    if place == "collection":
        return (OUTSIDE["collection"],)
    if place == "lock":
        return (LOCK, *functions)
    last_own = max((at for at, each in enumerate(functions) if each.owner == "user"), default=-1)
    beneath = functions[last_own + 1 :]
    names = [each.name for each in beneath]
    if place == "child" and not functions:
        return (POOL,)
    if _IMPORTER in names:
        modules = (each for each in beneath[names.index(_IMPORTER) :] if each.name == "<module>")
        return (OUTSIDE["imports"], *(replace(each, stem=each.title) for each in modules))
    if any(each.name in _POOL_WORK and _POOL_FILES.search(each.file) for each in beneath):
        return (POOL,)
    # The tracer does not see the importer either.
    own = [each for each in functions if not each.path.startswith("<frozen importlib")]
    if place == "thread":
        return (THREADS, *own)
    if place == "child":
        return (CHILDREN, *own)
    return tuple(own)
