"""The JavaScript files that the pages load: perfcore's own scripts and the chart library."""

from collections.abc import Iterator
from contextlib import suppress
from importlib.metadata import version
from pathlib import Path

from perfcore.site.rendering import File
from perfcore.support.errors import PerfcoreError
from perfcore.support.files import home, write_atomically

_CREDIT = (
    "// Vega, Vega-Lite and Vega-Embed, by the University of Washington Interactive Data Lab. BSD-3-Clause."
)


def script_files() -> Iterator[File]:
    for path in sorted(Path(__file__).with_name("scripts").glob("*.js")):
        yield f"scripts/{path.name}", path.read_bytes()
    yield "scripts/vega.js", _chart_library()


def _chart_library() -> str:
    """Return Vega-Lite as one browser script. Bundling takes a second, so the result is cached."""
    cached = home() / "charts" / f"vega-{version('vl-convert-python')}.js"
    with suppress(OSError, ValueError):
        return cached.read_text(encoding="utf-8")
    import vl_convert

    bundle = vl_convert.javascript_bundle("window.vegaEmbed = vegaEmbed;")
    # The bundle is written as a module. Wrapping it in a function keeps its names out of the global scope.
    text = f'{_CREDIT}\n(() => {{"use strict";\n{bundle}\n}})();\n'
    with suppress(PerfcoreError):
        write_atomically(cached, text)
    return text
