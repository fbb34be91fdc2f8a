"""Finding the line of the user's own code that leads to a slow part of a profile."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from perfcore.analyses.explain.causes import UserLine
from perfcore.analyses.explain.contrast import Contrast
from perfcore.analyses.explain.profiles import Place, Profile, Stack
from perfcore.analyses.explain.sources import SourceFiles
from perfcore.analyses.explain.tree import PathTime, growth_of


def origin_of(path_times: Sequence[PathTime], contrast: Contrast, files: SourceFiles) -> UserLine | None:
    """Return the line of the user's code that leads to most of the added time on these call paths.

    Return None if no line accounts for at least a third of the added time.
    """
    grown: dict[Place, float] = defaultdict(float)
    slow_parts, fast_parts = (_parts_by_path(each) for each in (contrast.slow, contrast.fast))
    for timed in path_times:
        # The sides' files may differ, so their lines are matched by their text.
        before = {_code(place, files): part for place, part in fast_parts.get(timed.stack, {}).items()}
        for place, part in slow_parts.get(
            timed.stack, dict(_traced_place(timed.stack, contrast.slow))
        ).items():
            fast_part = before.get(_code(place, files), 0) if before else part
            grown[place] += timed.slow * part - timed.fast * fast_part
    most = max(grown, key=grown.__getitem__, default=None)
    if not most or grown[most] < growth_of(path_times) / 3:
        return None
    function, number = most
    return UserLine(f"{function.file}:{number or function.line}", function.title, _code(most, files))


def _parts_by_path(profile: Profile | None) -> dict[Stack, dict[Place, float]]:
    parts: dict[Stack, dict[Place, float]] = defaultdict(dict)
    if profile:
        for (stack, place), share in profile.user_lines.items():
            parts[stack][place] = share / profile.shares[stack]
    return parts


def _traced_place(stack: Stack, profile: Profile) -> Iterator[tuple[Place, float]]:
    """Yield the innermost function of the user's code in `stack`, as `((function, line), 1)`.

    `line` is where that function makes the next call in the stack, or 0 if that was not recorded.
    The 1 means that all of the stack's time is attributed to this line. Nothing is yielded if the
    stack has no user code.
    """
    for at in reversed(range(len(stack))):
        if stack[at].owner == "user":
            callees = (profile.call_lines.get((stack[at], each)) for each in stack[at + 1 :])
            yield (stack[at], next(filter(None, callees), 0)), 1
            return


def _code(place: Place, files: SourceFiles) -> str:
    function, number = place
    lines = files[function.path].lines
    return lines[number - 1].strip() if 0 < number <= len(lines) else ""
