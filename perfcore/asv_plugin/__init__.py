"""perfcore's asv plugin, and the one place that touches asv's internals.

`environment` uses asv's plugin point for environment types. Everything else replaces a function of the
pinned asv, and `wraps` lists them all.
"""

import importlib
import sys


def setup() -> None:
    """Install the plugin. asv calls this after it has parsed the command, and before it runs it."""
    from asv.console import log

    # An asv in an environment without perfcore can still measure that environment.
    remedy = "Only `-E existing` will work. For the rest, run `make setup` and `. .venv/bin/activate`."
    if sys.version_info[:2] < (3, 11):  # noqa: UP036 - any asv may load this file
        log.warning(f"perfcore's plugin needs Python 3.11 or later. {remedy}")
        return
    try:
        # perfcore imports these on first use, which would be in the middle of a command.
        for name in ("filelock", "psutil", "uv"):
            importlib.import_module(name)
        from perfcore.asv_plugin.wraps import install
    except ModuleNotFoundError as error:
        log.warning(f"perfcore's plugin needs the package {error.name}. {remedy}")
        return
    install()
