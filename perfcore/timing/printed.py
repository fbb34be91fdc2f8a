"""Errors that a case printed while it went on, and so may have left its work undone."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

# CPython prints the first line for an uncaught exception in a thread, and in a multiprocessing child.
_TRACEBACK = re.compile(
    r"^(?P<heading>Exception in thread .*:\n|Process .+:\n)?"
    r"Traceback \(most recent call last\):\n(?P<frames>(?: .*\n)*)(?P<error>.+)",
    re.MULTILINE,
)
# What a shell, or a program such as `cat`, says of a file that it could not use.
_FILE_ERRORS = ("No such file or directory", "not found", "Permission denied")
_FILE_ERROR = re.compile(rf"^[\w./-]+: .*(?:{'|'.join(_FILE_ERRORS)})$", re.MULTILINE)
_OUTERMOST_FRAME = re.compile(r".*, in (<module>|_run_module_as_main)\n")
_LONGEST_ERROR = 200


@dataclass(frozen=True)
class PrintedError:
    """An error's last `line`, and all of its `text`.

    It is `uncaught_in` a thread or a child process, if its heading says so. Otherwise one that
    `starts_at_the_top` of a program was either uncaught in a child, or printed by a handler around the whole
    program.
    """

    line: str
    text: str
    uncaught_in: str = ""
    starts_at_the_top: bool = False


def errors_in(output: str) -> Iterator[PrintedError]:
    if "Traceback (most" in output:
        for found in _TRACEBACK.finditer(output):
            heading = found["heading"] or ""
            place = {"E": "a thread", "P": "a child process"}.get(heading[:1], "")
            at_the_top = bool(_OUTERMOST_FRAME.match(found["frames"]))
            yield PrintedError(found["error"][:_LONGEST_ERROR], found[0], place, at_the_top)
    if any(each in output for each in _FILE_ERRORS):
        for found in _FILE_ERROR.finditer(output):
            yield PrintedError(found[0][:_LONGEST_ERROR], found[0])
