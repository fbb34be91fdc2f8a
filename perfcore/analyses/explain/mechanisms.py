"""Classification of time by mechanism, such as garbage collection or retracing, instead of by function."""

from collections.abc import Callable

from perfcore.analyses.explain.profiles import LOCK, OUTSIDE, POOL, Profile, Stack

_KINDS = {function: kind for kind, function in OUTSIDE.items()} | {LOCK: "lock", POOL: "pool"}
_TITLES = {kind: function.title for function, kind in _KINDS.items()}
_ADVICE = {
    "collection": "gc.freeze() after setup keeps long-lived objects out of it.",
    "lock": "A thread stands still meanwhile, because another holds the lock.",
}


def classifier(slow: Profile, fast: Profile | None) -> Callable[[Stack], str | None]:
    """Return a function that names the overhead, such as garbage collection, that a call stack is in.

    That function considers only the self time of the stack's innermost frame. It returns None if
    the stack is running ordinary code.
    """
    # A whole program has no warm-up, and a function that makes variables is traced twice.
    repeated = any(count > 2 for count, _ in slow.notes.traces.values())
    tracing = "tracing" if slow.runs_once and not repeated else "retracing"
    # A new graph is also optimised on its first run. If the faster side traces nothing, count that too.
    callers: set[Stack] = set()
    if fast and not fast.notes.traces:
        for stack in filter(_traces, slow.shares):
            entries = [at for at, each in enumerate(stack) if each.role == "entry"]
            if entries:
                callers.add(stack[: entries[0] + 1])
    lengths = {len(caller) for caller in callers}

    def kind_of(stack: Stack) -> str | None:
        if own := (stack and _KINDS.get(stack[0])) or _mechanism(stack):
            return own
        return tracing if _traces(stack) or any(stack[:n] in callers for n in lengths) else None

    return kind_of


def _traces(stack: Stack) -> bool:
    return any(function.role == "tracing" for function in stack)


def _mechanism(stack: Stack) -> str:
    """Return the framework mechanism, such as retracing, that a call path's own time belongs to, or "".

    Code that a mechanism hands control to, such as the user's own function, is not part of the mechanism.
    """
    for depth, function in enumerate(reversed(stack)):
        if function.role == "untraced" and _traces(stack):
            continue
        if function.mechanism or function.owner == "user" or function.role == "tracing":
            hands_over = function.kind == "generated" or function.role == "handover"
            return "" if depth and hands_over else function.mechanism
    return ""


def shown_kind(kind: str) -> str:
    return "threads" if kind in ("lock", "pool") else kind


def described(kind: str, slow: Profile) -> tuple[str, str]:
    """Return the report's title and advice for a source of overhead, such as garbage collection."""
    if kind in _TITLES:
        return _TITLES[kind], _ADVICE.get(kind, "")
    if kind in slow.notes.mechanisms:
        return slow.notes.mechanisms[kind]
    traces = slow.notes.traces
    most = sorted(traces, key=lambda name: -traces[name][0])[:3]
    return f"{kind} {', '.join(most)}".strip(), " ".join(traces[name][1] for name in most).strip()
