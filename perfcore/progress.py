"""Progress goes to standard error, which keeps standard output for results."""

import sys


def say(message: str) -> None:
    print(message, file=sys.stderr, flush=True)
