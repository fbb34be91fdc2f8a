"""perfcore's asv plugin, which is the only code that touches asv's internals.

The module `environment` uses asv's plugin point for environment types. Everything else replaces functions of
the pinned version of asv, and the module `wraps` lists them all.
"""

import importlib
import sys


def setup() -> None:
    """Install the plugin. asv calls this after it has parsed the command, and before it runs it."""
    from asv.console import log

    # Without perfcore's dependencies, asv can still measure the environment that it runs in.
    remedy = (
        "Only `-E existing` will work. To use other environments, run `make setup` and "
        "`. .venv/bin/activate`."
    )
    if sys.version_info[:2] < (3, 11):  # noqa: UP036 - any asv may load this file
        log.warning(f"perfcore's plugin needs Python 3.11 or later. {remedy}")
        return
    try:
        # perfcore imports these lazily, so a missing one would otherwise fail in the middle of a command.
        for name in ("filelock", "psutil", "uv"):
            importlib.import_module(name)
        from perfcore.asv_plugin.wraps import install
    except ModuleNotFoundError as error:
        log.warning(f"perfcore's plugin needs the package {error.name}. {remedy}")
        return
    install()
