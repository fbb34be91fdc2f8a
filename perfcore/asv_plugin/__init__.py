"""perfcore's asv plugin, and the one place that touches asv's internals.

asv has plugin points for environments only. For the rest, `wrapping.wrap` replaces named functions of
the pinned asv.
"""

import sys


def setup() -> None:
    """asv calls this once it has imported the plugin."""
    from asv.console import log

    # An asv in an environment without perfcore can still measure that environment.
    remedy = "Only `-E existing` will work. For the rest, run `make setup` and `. .venv/bin/activate`."
    if sys.version_info[:2] < (3, 11):  # noqa: UP036 - any asv may load this file
        log.warning(f"perfcore's plugin needs Python 3.11 or later. {remedy}")
        return
    try:
        from perfcore.asv_plugin import commands, display, loading, publishing, saving
    except ModuleNotFoundError as error:
        log.warning(f"perfcore's plugin needs the package {error.name}. {remedy}")
        return
    for module in (commands, display, loading, publishing, saving):
        module.install()
    if sys.platform == "linux":
        from perfcore.asv_plugin import children, measuring, recording

        for module in (children, measuring, recording):
            module.install()
