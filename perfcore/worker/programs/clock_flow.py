"""A data-flow analysis that follows clock readings through a program to where they are subtracted."""

from __future__ import annotations

import ast
from collections import ChainMap, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any, FrozenSet

from .own_files import OwnFile, is_main_guard

_TIME_FUNCTIONS = (
    "time",
    "perf_counter",
    "monotonic",
    "process_time",
    "thread_time",
    "clock_gettime",
    "clock",
)
_CLOCKS = {
    *(f"time.{name}{unit}" for name in _TIME_FUNCTIONS for unit in ("", "_ns")),
    *(f"datetime.datetime.{name}" for name in ("now", "utcnow", "today")),
    "timeit.default_timer",
}
_TIMEITS = {
    "timeit.timeit",
    "timeit.repeat",
    *(f"timeit.Timer.{m}" for m in ("timeit", "repeat", "autorange")),
}
_KNOWN = {*_CLOCKS, *_TIMEITS, "time", "timeit", "timeit.Timer", "datetime", "datetime.datetime"}
_OTHER_MODULE = "a module"
# Functions and attributes whose result is still a clock reading or a duration.
_CONVERSIONS = ("int", "float", "round", "abs", "timestamp", "total_seconds", "seconds", "microseconds")
# Each pass over the files propagates values through one more function call or import.
_PASSES = 3
_MAX_LOOP_DEPTH = 3

# The possible values of an expression: known dotted names, definitions (AST nodes), clock readings
# (`SourcePoint`) and durations (`Span`).
Values = FrozenSet[Any]
_NOTHING: Values = frozenset()


@dataclass(frozen=True)
class SourcePoint:
    """A position in a program's source, just before or just after a function call or a block's body.

    `node` is that call or block, and `after` says which of the two positions is meant.
    """

    node: ast.AST
    after: bool
    file: OwnFile = field(compare=False)
    line: int = field(compare=False)
    scope: ast.AST = field(compare=False)


@dataclass(eq=False)
class Span:
    """A duration that the program computes by subtracting two clock readings.

    `starts` holds the places where the earlier reading may be taken, and `ends` does the same for the later
    reading. If the program uses the duration to end a loop, `loop_end` is the last line of that loop.
    """

    starts: set[SourcePoint] = field(default_factory=set)
    ends: set[SourcePoint] = field(default_factory=set)
    loop_end: int = 0
    in_loop: bool = False


@dataclass
class _Scope:
    """The analysis state of one module, class or function.

    `now` maps each name to its possible values at the current statement, and `ever` to its values at any
    statement.
    """

    node: Any
    file: OwnFile
    outer: ChainMap[str, Values] = field(default_factory=ChainMap)
    now: ChainMap[str, Values] = field(default_factory=ChainMap)
    ever: dict[str, Values] = field(default_factory=dict)
    declared: set[str] = field(default_factory=set)
    functions: dict[Any, None] = field(default_factory=dict)
    loops: list[ast.AST] = field(default_factory=list)


class ClockFlow(ast.NodeVisitor):
    """A static analysis of how a program uses clocks. It runs when the instance is created.

    Attributes and module-level variables are tracked by name only, so `a.start` and `b.start` count
    as the same. The results are:

    - `spans` maps each expression that computes a duration, such as `end - start`, to the places
      where its two clock readings are taken.
    - `only_compared` holds the operands of comparisons, except in asserts. A duration that is only
      compared, as in a timeout check, is not a measurement.
    - `readings` holds all clock readings, and `stamps` those that are used as a date or a seed.
    - `timeits` holds the calls of `timeit` functions.
    - `blocks` maps each `with` statement to its context managers.
    - `calls`, `mentions` and `decorated` map a definition to where it is called, named or used as a
      decorator.
    """

    def __init__(self, files: Sequence[OwnFile]) -> None:
        self.spans: dict[ast.AST, Span] = {}
        self.only_compared: set[ast.AST] = set()
        self.readings: dict[SourcePoint, None] = {}
        self.stamps: set[Any] = set()
        self.timeits: dict[SourcePoint, None] = {}
        self.blocks: dict[SourcePoint, Values] = {}
        self.calls: dict[Any, dict[SourcePoint, None]] = defaultdict(dict)
        self.decorated: dict[Any, dict[SourcePoint, None]] = defaultdict(dict)
        self.mentions: dict[Any, set[ast.AST]] = defaultdict(set)
        self._shared: dict[str, Values] = defaultdict(frozenset)
        self._exported: dict[str, Values] = defaultdict(frozenset)
        self._returned: dict[Any, Values] = defaultdict(frozenset)
        # Wrappers are functions that return a clock reading. Reporters subtract a reading that is passed to
        # them.
        self._wrappers: set[Any] = set()
        self._reporters: set[Any] = set()
        self._main = files[0]
        self._line = 0
        self._deciding = False
        for _ in range(_PASSES):
            for file in files[::-1]:
                self._walk(_Scope(file.tree, file))

    def visit(self, node: ast.AST) -> Values:
        if isinstance(node, ast.stmt):
            self._line = node.lineno
        return super().visit(node) or _NOTHING

    def _walk(self, scope: _Scope) -> None:
        self._scope = scope
        self._frame = node = scope.node
        if not isinstance(node, ast.Module):
            arguments = [*getattr(node.args, "posonlyargs", ()), *node.args.args]
            defaults = [*zip(arguments[::-1], node.args.defaults[::-1])]
            defaults += zip(node.args.kwonlyargs, node.args.kw_defaults)
            given = {name.arg: self.visit(default) for name, default in defaults if default}
            scope.now.update({each.arg: _NOTHING for each in (*arguments, *node.args.kwonlyargs)}, **given)
        self._visit_all(node.body)
        for function in scope.functions:
            self._walk(_Scope(function, scope.file, ChainMap(scope.ever, scope.now, scope.outer)))

    def _visit_all(self, nodes: Iterable[ast.AST]) -> Values:
        return _NOTHING.union(*map(self.visit, nodes))

    def _point(self, node: ast.AST, after: bool) -> SourcePoint:
        return SourcePoint(node, after, self._scope.file, self._line, self._frame)

    # Names

    def _bind(self, name: str, values: Values) -> None:
        scope = self._scope
        scope.now[name] = values
        scope.ever[name] = scope.ever.get(name, _NOTHING) | values
        if name in scope.declared or name.startswith("."):
            self._shared[name] |= values
        elif isinstance(scope.node, ast.Module):
            self._exported[name] |= values

    def _values_of(self, name: str, node: ast.AST) -> Values:
        scope = self._scope
        values = scope.now.get(name, scope.outer.get(name, _NOTHING))
        if name.startswith("."):
            values = scope.now.get(name) or self._shared[name]
        elif isinstance(scope.node, ast.Module) or name not in scope.now:
            values |= self._shared[name]
        return self._mentioned(values, node)

    def _mentioned(self, values: Values, node: ast.AST) -> Values:
        for each in values:
            self.mentions[each].add(node)
        return values

    def _assign(self, target: ast.AST, value: ast.AST) -> Values:
        if isinstance(target, ast.Tuple) and isinstance(value, ast.Tuple):
            for each, values in zip(target.elts, list(map(self.visit, value.elts))):
                self._bind(_key(each), values)
            return _NOTHING
        values = self.visit(value)
        self._bind(_key(target), values)
        return values

    def visit_Name(self, node: ast.Name) -> Values:
        return self._values_of(node.id, node)

    def visit_Subscript(self, node: ast.Subscript) -> Values:
        self.generic_visit(node)
        return self._values_of(_key(node), node)

    def visit_Attribute(self, node: ast.Attribute) -> Values:
        owner = self.visit(node.value)
        if node.attr in _CONVERSIONS and _times(owner):
            return owner
        self.stamps.update(_readings(owner))
        if _OTHER_MODULE in owner:
            return self._mentioned(self._exported[node.attr] or frozenset([_OTHER_MODULE]), node)
        dotted = frozenset(f"{each}.{node.attr}" for each in owner if isinstance(each, str))
        return dotted & _KNOWN if dotted else self._values_of(_key(node), node)

    def visit_Import(self, node: ast.Import) -> None:
        for alias in node.names:
            module = alias.name if alias.name in _KNOWN else _OTHER_MODULE
            self._bind(alias.asname or alias.name.partition(".")[0], frozenset([module]))

    def visit_ImportFrom(self, node: ast.ImportFrom) -> None:
        offered = dict(self._exported)
        if node.module in _KNOWN and not node.level:
            parts = (name.rpartition(".") for name in _KNOWN)
            offered = {
                last: frozenset([f"{owner}.{last}"]) for owner, _, last in parts if owner == node.module
            }
        for alias in node.names:
            if alias.name == "*":
                for name in offered:
                    self._bind(name, self._scope.now.get(name) or offered[name])
            else:
                self._bind(alias.asname or alias.name, offered.get(alias.name) or frozenset([_OTHER_MODULE]))

    def visit_Global(self, node: Any) -> None:
        self._scope.declared.update(node.names)

    def visit_Assign(self, node: ast.Assign) -> None:
        values = self._assign(node.targets[0], node.value)
        for target in node.targets[1:]:
            self._bind(_key(target), values)

    def visit_AnnAssign(self, node: Any) -> Values:
        return self._assign(node.target, node.value) if node.value else _NOTHING

    def visit_AugAssign(self, node: ast.AugAssign) -> None:
        self._bind(_key(node.target), self._operation(node, node.target, node.value))

    visit_Nonlocal = visit_Global
    visit_NamedExpr = visit_AnnAssign

    # Expressions

    def _span(self, node: ast.AST, starts: Iterable[SourcePoint], ends: Iterable[SourcePoint]) -> Values:
        span = self.spans.setdefault(node, Span(in_loop=bool(self._scope.loops)))
        span.starts.update(starts)
        span.ends.update(ends)
        return frozenset([span])

    def _operation(self, node: ast.BinOp | ast.AugAssign, left: ast.AST, right: ast.AST) -> Values:
        first = self.visit(left)
        second = self.visit(right)
        if isinstance(node.op, ast.Sub) and _readings(first) and _readings(second):
            return self._span(node, _readings(second), _readings(first))
        function = self._scope.node
        if isinstance(node.op, ast.Sub) and isinstance(right, ast.Name) and hasattr(function, "args"):
            self._reporters.update(function for each in function.args.args if each.arg == right.id)
        return _times(first | second)

    def visit_BinOp(self, node: ast.BinOp) -> Values:
        return self._operation(node, node.left, node.right)

    def visit_Compare(self, node: ast.Compare) -> Values:
        operands = [node.left, *node.comparators]
        values = list(map(self.visit, operands))
        self.only_compared.update(operands)
        readings = list(filter(None, map(_readings, values)))
        if self._deciding and len(readings) == 2:
            return self._span(node, *sorted(readings, key=lambda points: min(each.line for each in points)))
        return frozenset(each for operand in values for each in operand if isinstance(each, Span))

    def visit_Assert(self, node: ast.Assert) -> None:
        self.generic_visit(node)
        self.only_compared.difference_update(ast.walk(node))

    def visit_BoolOp(self, node: ast.AST) -> Values:
        return self._visit_all(ast.iter_child_nodes(node))

    visit_UnaryOp = visit_IfExp = visit_BoolOp

    def visit_Lambda(self, node: Any) -> None:
        frame = self._frame
        self._frame = node
        self.generic_visit(node)
        self._frame = frame

    visit_ListComp = visit_SetComp = visit_DictComp = visit_GeneratorExp = visit_Lambda

    def visit_Call(self, node: ast.Call) -> Values:
        called = self.visit(node.func)
        arguments = [self.visit(each) for each in (*node.args, *(each.value for each in node.keywords))]
        given = list(filter(None, map(_readings, arguments)))
        after = self._point(node, True)
        name = _key(node.func).lstrip(".")
        if called & _CLOCKS or called & self._wrappers:
            self.readings[after] = None
            return frozenset([after])
        if called & _TIMEITS:
            self.timeits[self._point(node, False)] = None
        if called & self._reporters and given:
            given.sort(key=lambda points: min(each.line for each in points))
            return self._span(node, given[0], given[1] if len(given) > 1 else [after])
        if name in _CONVERSIONS:
            return _times(called.union(*arguments))
        if "seed" in name.lower():
            self.stamps.update(*given)
        for each in called:
            self.calls[each][self._point(node, False)] = None
        # Represent an instance by its class, and a context manager by the function that creates it.
        made = (
            c for c in called if c == "timeit.Timer" or isinstance(c, ast.ClassDef) or is_context_manager(c)
        )
        return frozenset(made).union(*(self._returned[each] for each in called))

    # Statements

    def visit_Return(self, node: ast.Return) -> None:
        values = self.visit(node.value) if node.value else _NOTHING
        self._returned[self._scope.node] |= values
        if any(each.line == node.lineno and each.scope is self._frame for each in _readings(values)):
            self._wrappers.add(self._scope.node)

    def visit_FunctionDef(self, node: Any) -> None:
        decorators = self._visit_all(node.decorator_list)
        # Skip stacked decorators: under a compiler's decorator, the body may not run as Python.
        if len(node.decorator_list) == 1:
            for each in decorators:
                self.decorated[each][self._point(node, False)] = None
        self._bind(node.name, frozenset([node]))
        self._scope.functions[node] = None

    visit_AsyncFunctionDef = visit_FunctionDef

    def visit_ClassDef(self, node: ast.ClassDef) -> None:
        scope = self._scope
        members = _Scope(node, scope.file, ChainMap(scope.now, scope.outer), functions=scope.functions)
        self._scope = members
        self._visit_all(node.body)
        self._scope = scope
        for name, values in members.ever.items():
            self._shared[f".{name}"] |= values
        self._bind(node.name, frozenset([node]))

    def visit_With(self, node: Any) -> None:
        self.blocks[self._point(node, False)] = self._visit_all(each.context_expr for each in node.items)
        self._visit_all(node.body)

    visit_AsyncWith = visit_With

    def visit_If(self, node: ast.If) -> None:
        if is_main_guard(node) and self._scope.file is not self._main:
            return
        leaves = any(isinstance(each, (ast.Break, ast.Return)) for each in node.body)
        self._visit_condition(node.test, self._scope.loops[-1] if leaves and self._scope.loops else None)
        self._visit_branches(node.body, node.orelse)

    def visit_Try(self, node: Any) -> None:
        self._visit_branches([*node.body, *node.orelse], node.handlers)
        self._visit_all(node.finalbody)

    def visit_For(self, node: Any) -> None:
        loops = self._scope.loops
        if not isinstance(node, ast.While):
            self.visit(node.iter)
        loops.append(node)
        # Visit the body twice, since a name may hold a value from the end of the previous iteration.
        for _ in range(2 if len(loops) <= _MAX_LOOP_DEPTH else 1):
            if isinstance(node, ast.While):
                self._line = node.lineno
                self._visit_condition(node.test, node)
            self._visit_branches(node.body, [])
        loops.pop()
        self._visit_all(node.orelse)

    visit_AsyncFor = visit_While = visit_For

    def _visit_condition(self, test: ast.AST, loop: ast.AST | None) -> None:
        """Visit the condition of an `if` or `while`, and mark any elapsed time in it that can end a loop.

        An example is `while time() - start < 5`. `loop` is the loop that the condition can end, or
        None. The mark is the attribute `Span.loop_end`, which is set to the last line of `loop`.
        """
        self._deciding = loop is not None
        for each in self.visit(test):
            if loop and isinstance(each, Span):
                each.loop_end = last_line(loop)
        self._deciding = False

    def _visit_branches(self, first: Sequence[ast.AST], second: Sequence[ast.AST]) -> None:
        """Visit two alternative branches, and merge the values that each name can have after them."""
        scope = self._scope
        before = self._scope.now
        changes = []
        for branch in (first, second):
            scope.now = before.new_child()
            self._visit_all(branch)
            changes.append(scope.now.maps[0])
        scope.now = before
        for name in {*changes[0], *changes[1]}:
            earlier = before.get(name, scope.outer.get(name, _NOTHING))
            before[name] = changes[0].get(name, earlier) | changes[1].get(name, earlier)


def last_line(node: ast.AST) -> int:
    """Return the line on which the last statement in `node` starts.

    Unlike `end_lineno`, this line is available and identical in all supported Python versions.
    """
    return max(each.lineno for each in ast.walk(node) if isinstance(each, ast.stmt))


def is_context_manager(definition: Any) -> bool:
    return any("contextmanager" in _key(each) for each in getattr(definition, "decorator_list", ()))


def _times(values: Values) -> Values:
    """Return only the clock readings and the durations among `values`."""
    return frozenset(each for each in values if isinstance(each, (SourcePoint, Span)))


def _readings(values: Values) -> set[SourcePoint]:
    return {each for each in values if isinstance(each, SourcePoint)}


def _key(node: ast.AST) -> str:
    """Return the key that identifies a variable, attribute or subscript in the data-flow analysis.

    For example, `t` gives "t" and `self.t` gives ".t". A key with a leading dot refers to the same
    value in every scope.
    """
    if isinstance(node, ast.Name):
        return node.id
    if isinstance(node, ast.Subscript):
        return f".{_key(node.value)}[{ast.dump(node.slice)}]"
    return f".{node.attr}" if isinstance(node, ast.Attribute) else ""
