"""A contrast as the boxes of a flame graph."""

from dataclasses import replace

from perfcore.analyses.explain.contrast import Contrast
from perfcore.analyses.explain.tree import CallNode, tree_of
from perfcore.reports.model import FlameBox

# A function with less of the time gets no box.
_LEAST_SHARE = 0.004
_DEEPEST = 120


def flame_graph(contrast: Contrast) -> FlameBox:
    """Return the box of the whole step."""
    # A sampler does not see a native function between two others, and would give their chain a second time.
    root = tree_of(
        replace(line, stack=(*(each for each in line.stack[:-1] if not each.native), *line.stack[-1:]))
        for line in contrast.lines
    )
    on_faster = (
        {contrast.moved.get(each, each) for each in contrast.fast.functions} if contrast.fast else set()
    )

    def box(node: CallNode, depth: int) -> FlameBox:
        function = node.function
        shown = [each for each in node.children.values() if each.slow > _LEAST_SHARE * root.slow]
        shown.sort(key=lambda each: -each.slow)
        has_both = contrast.fast is not None and (node is root or function in on_faster)
        return FlameBox(
            title=function.title,
            place=function.place,
            kind="native" if function.native else "own" if function.owner == "user" else "library",
            seconds=node.slow,
            other_seconds=node.fast if has_both else None,
            callees=[box(each, depth + 1) for each in shown] if depth < _DEEPEST else [],
        )

    return box(root, 0)
