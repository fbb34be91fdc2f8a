"""Time that belongs to a mechanism of the framework or the interpreter, whichever function it is in. Pure."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence

from perfcore.analyses.explain.profiles import (
    COLLECTION,
    IMPORTS,
    INTERPRETER,
    Function,
    Profile,
    Stack,
)
from perfcore.support.units import format_number
from perfcore.worker.protocol import Message

_ALONE = {COLLECTION: "collection", IMPORTS: "imports", INTERPRETER: "interpreter"}
_TRACING = ("func_graph_from_py_func", "_create_graph_function", "_create_concrete_function")
_FUNCTION_FILES = ("def_function", "polymorphic_function")
# AutoGraph's functions that hand over to the user's own call, or to TensorFlow's building of a graph.
_HANDS_OVER = ("_call_unconverted", "_tf_", "tf_", "_known_len_tf")


def classifier(slow: Profile, fast: Profile | None) -> Callable[[Stack], str | None]:
    # A whole program has no warm-up, and TensorFlow traces a function twice if it makes variables.
    repeated = any(len(records) > 2 for records in _by_function(slow.traces).values())
    tracing = "tracing" if (INTERPRETER,) in slow.shares and not repeated else "retracing"
    # A new graph is also optimised when it first runs. Against a side that makes none, that counts too.
    callers: set[Stack] = set()
    for stack in slow.shares if fast and not fast.traces else ():
        if any(map(_traces, stack)):
            ends = (
                at + 1
                for at, each in enumerate(stack)
                if each.name == "__call__" and each.stem in _FUNCTION_FILES
            )
            callers.update(stack[:end] for end in [next(ends, 0)] if end)
    lengths = {len(caller) for caller in callers}

    def kind_of(stack: Stack) -> str | None:
        if stack and stack[0] in _ALONE:
            return _ALONE[stack[0]]
        if _in_autograph(stack):
            return "autograph"
        return tracing if any(map(_traces, stack)) or any(stack[:n] in callers for n in lengths) else None

    return kind_of


def _traces(function: Function) -> bool:
    return function.name in _TRACING or (function.stem, function.name) == ("convert_frame", "_compile")


def _in_autograph(stack: Stack) -> bool:
    for depth, function in enumerate(reversed(stack)):
        if function.kind == "generated" or function.owner == "user":
            return depth == 0 and function.kind == "generated"
        if "/autograph/" in function.file:
            return depth == 0 or not function.name.startswith(_HANDS_OVER)
        if _traces(function):
            return False
    return False


def described(kind: str, slow: Profile) -> tuple[str, str]:
    """Where, and a sentence or two."""
    if kind == "autograph":
        converted = [each for each in slow.calls if each.kind == "generated" and each.name.startswith("tf__")]
        names = ", ".join(dict.fromkeys(each.name.removeprefix("tf__") for each in converted))
        calls = sum(count for each, count in slow.calls.items() if each.name == "converted_call")
        return (
            "AutoGraph converting plain Python",
            f"It rewrote {names or 'the traced code'}, and inspects each of their {format_number(calls)} "
            "calls. Put @tf.autograph.experimental.do_not_convert on a function that branches on no tensor.",
        )
    if kind in ("tracing", "retracing"):
        functions = _by_function(slow.traces)
        most = sorted(functions, key=lambda name: -len(functions[name]))[:3]
        reasons = [reason for name in most for reason in _reasons(name, functions[name])]
        return f"{kind} {', '.join(most)}".strip(), " ".join(reasons)
    return {
        "collection": ("garbage collection", "gc.freeze() after setup keeps long-lived objects out of it."),
        "imports": ("imports", "`python -X importtime` gives each module's part."),
        "interpreter": ("the interpreter's start and end", ""),
    }[kind]


def _by_function(traces: Sequence[Message]) -> dict[str, list[Message]]:
    found = defaultdict(list)
    for record in traces:
        found[record["function"]].append(record)
    return found


def _reasons(name: str, records: Sequence[Message]) -> Iterator[str]:
    if guard := records[-1].get("reason"):
        yield f"{name} is compiled again because a guard failed: {guard}."
    elif len(records) < 2:
        return
    elif len({record["object"] for record in records}) > len(records) / 2 and records[0]["object"]:
        yield f"A new tf.function is made of {name} each time. Make it once, and keep it."
    for argument in records[0]["arguments"]:
        values = list(dict.fromkeys(record["arguments"].get(argument, "absent") for record in records))
        if len(values) > 1:
            shaped = all(value.startswith("a tensor") for value in values)
            remedy = (
                "Give an input_signature with None for what varies." if shaped else "Pass a tensor instead."
            )
            yield f"The argument {argument} of {name} changes: {values[0]}, then {values[1]}. {remedy}"
