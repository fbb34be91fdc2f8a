"""Finds errors in the output of a case that kept running, and so may have skipped some of its work."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

# CPython prints the heading for an uncaught exception in a thread, or in a multiprocessing child.
_TRACEBACK = re.compile(
    r"^(?P<heading>Exception in thread .*:\n|Process .+:\n)?"
    r"Traceback \(most recent call last\):\n(?P<frames>(?: .*\n)*)(?P<error>.+)",
    re.MULTILINE,
)
# The messages that a shell, or a program such as `cat`, prints for a file that it cannot use.
_FILE_ERRORS = ("No such file or directory", "not found", "Permission denied")
_FILE_ERROR = re.compile(rf"^[\w./-]+: .*(?:{'|'.join(_FILE_ERRORS)})$", re.MULTILINE)
_OUTERMOST_FRAME = re.compile(r".*, in (<module>|_run_module_as_main)\n")
_LONGEST_ERROR = 200


@dataclass(frozen=True)
class PrintedError:
    """An error found in a case's output: its last `line`, and its full `text`.

    `uncaught_in` is "a thread" or "a child process" if a heading such as "Exception in thread ..."
    comes before the traceback. `starts_at_the_top` is true if the traceback's first frame is a
    program's top-level code. If it is true and there is no heading, then either a child process
    crashed, or an `except` block around the whole program printed the traceback.
    """

    line: str
    text: str
    uncaught_in: str = ""
    starts_at_the_top: bool = False


def errors_in(output: str) -> Iterator[PrintedError]:
    if "Traceback (most" in output:
        for found in _TRACEBACK.finditer(output):
            heading = found["heading"] or ""
            place = ""
            if heading:
                place = "a thread" if heading.startswith("Exception") else "a child process"
            at_the_top = bool(_OUTERMOST_FRAME.match(found["frames"]))
            yield PrintedError(found["error"][:_LONGEST_ERROR], found[0], place, at_the_top)
    if any(each in output for each in _FILE_ERRORS):
        for found in _FILE_ERROR.finditer(output):
            yield PrintedError(found[0][:_LONGEST_ERROR], found[0])
