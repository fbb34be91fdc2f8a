"""Times each line of selected functions. A function is selected by its file and its first line number."""

from __future__ import annotations

import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from types import FrameType
    from typing import Any, Callable

# Times are written when a function returns, since the process may exit without warning. This is the minimum
# number of seconds between two writes.
_BETWEEN_WRITES = 0.01


def start(write: Callable[[Any], None], functions: list[Any], clock: Callable[[], float]) -> None:
    wanted = set(map(tuple, functions))
    times: dict[tuple[str, int, int], float] = {}
    written = 0.0

    def on_call(frame: FrameType, event: str, argument: object) -> Any:
        function = frame.f_code.co_filename, frame.f_code.co_firstlineno
        if function not in wanted:
            return None
        line = frame.f_lineno
        since = clock()

        def on_line(frame: FrameType, event: str, argument: object) -> Any:
            nonlocal line, since, written
            now = clock()
            place = (*function, line)
            times[place] = times.get(place, 0) + now - since
            if event == "return" and now > written + _BETWEEN_WRITES:
                write(times)
                times.clear()
                written = now
            line = frame.f_lineno or line
            since = clock()
            return on_line

        return on_line

    sys.settrace(on_call)
