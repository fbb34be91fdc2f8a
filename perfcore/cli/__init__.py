"""The command-line interface. Each module here registers its commands with `@command`.

A command imports its analysis code only when it runs, so that `--help` and `list` start quickly.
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
    """Print an error message and exit with status 2 if the `with` block raises an exception.

    Inside the block, SIGINT, SIGTERM and SIGHUP raise KeyboardInterrupt, so that the block can clean up.
    """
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
