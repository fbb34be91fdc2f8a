"""The command line: arguments in, a report out. Each module here adds its commands with `@command`.

A command imports its analysis when it runs, so that `--help` and `list` answer at once.
"""

import importlib
import pkgutil
import sys
import traceback
from collections.abc import Iterator
from contextlib import contextmanager

from perfcore.cli.application import app
from perfcore.support.errors import PerfcoreError, system_errors
from perfcore.support.processes import interruptible
from perfcore.support.progress import say

__all__ = ["app", "ending_errors", "main"]

for _module in pkgutil.iter_modules(__path__):
    importlib.import_module(f"{__name__}.{_module.name}")


def main() -> None:
    words = sys.argv[1:]
    # What follows -- belongs to the user's program. Click would hand it to the next free argument.
    end = words.index("--") if "--" in words and words[0] not in ("site", "releases") else len(words)
    with ending_errors():
        app(words[:end], prog_name="perfcore", obj=words[end + 1 :])


@contextmanager
def ending_errors() -> Iterator[None]:
    """Exit with a message and the status 2 if the block raises. A signal may interrupt the block."""
    with interruptible():
        try:
            with system_errors():
                yield
        except PerfcoreError as error:
            say(f"error: {error}")
            sys.exit(2)
        except Exception:
            # Python would exit with 1, which means that a slowdown was established.
            say(f"{traceback.format_exc()}error: This is a fault in perfcore. Please report the lines above.")
            sys.exit(2)
