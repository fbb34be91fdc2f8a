"""Conversion of one side's profile, or two sides' compared profiles, into the boxes of a flame graph."""

from dataclasses import replace
from typing import Literal

from perfcore.analyses.explain.contrast import Contrast
from perfcore.analyses.explain.tree import CallNode, tree_of
from perfcore.reports.model import FlameBox

# A function with a smaller share of the time gets no box.
_LEAST_SHARE = 0.004
_DEEPEST = 120


def flame_graph(contrast: Contrast) -> FlameBox:
    """Return the root box of the flame graph, which stands for one whole call of the case."""
    # Drop native functions in the middle of a path. The sampler cannot see them, so the same chain of calls
    # would otherwise appear twice.
    root = tree_of(
        replace(timed, stack=(*(each for each in timed.stack[:-1] if not each.native), *timed.stack[-1:]))
        for timed in contrast.path_times
    )
    on_faster = (
        {contrast.moved.get(each, each) for each in contrast.fast.functions} if contrast.fast else set()
    )

    def box(node: CallNode, depth: int) -> FlameBox:
        function = node.function
        shown = [each for each in node.children.values() if each.slow > _LEAST_SHARE * root.slow]
        shown.sort(key=lambda each: -each.slow)
        has_both = contrast.fast is not None and (node is root or function in on_faster)
        python_kind: Literal["own", "library"] = "own" if function.owner == "user" else "library"
        return FlameBox(
            title=function.title,
            place=function.place,
            kind="native" if function.native else python_kind,
            seconds=node.slow,
            other_seconds=node.fast if has_both else None,
            callees=[box(each, depth + 1) for each in shown] if depth < _DEEPEST else [],
        )

    return box(root, 0)
