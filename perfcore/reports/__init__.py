"""The reports that commands print: a shared model of tables and text, and a module for each output format.

Each format's module defines `render(report, blocks) -> str`. If the module's `STREAMS` is true, `render` may
be called several times, each time with the next few blocks. Every format except the default, `terminal`, also
defines `HELP`, the help text of the flag that selects the format.

The module `page` is not one of these formats. It produces an HTML file in addition to the usual output.
"""

import importlib
import pkgutil
import sys
from collections.abc import Iterable
from types import ModuleType

from perfcore.reports.model import Block, Paragraph, Report
from perfcore.support.masking import without_secrets
from perfcore.support.progress import run_warnings, write_line


def optional_formats() -> dict[str, ModuleType]:
    names = (
        each.name for each in pkgutil.iter_modules(__path__) if each.name not in ("model", "terminal", "page")
    )
    return {name: importlib.import_module(f"{__name__}.{name}") for name in names}


def print_reports(reports: Iterable[Report], format_name: str) -> Report | None:
    """Print an analysis's report, and return its last version.

    `reports` yields successively more complete versions of the report. If the format allows, each block is
    printed as soon as it is final. The remaining blocks are printed at the end, even after Ctrl-C.
    """
    output = importlib.import_module(f"{__name__}.{format_name}")
    report = None
    printed = 0

    def show(latest: Report, blocks: list[Block]) -> None:
        text = output.render(latest, blocks[printed:])
        # The JSON format masks secrets before it serializes, since masking its text could remove a quote.
        text = text if format_name == "json" else without_secrets(text)
        write_line(sys.stdout, f"\n{text}" if printed else text)

    def show_rest() -> None:
        if not report:
            return
        blocks = list(report.blocks())
        # The terminal has already shown the warnings. Other formats are read elsewhere, so they repeat them.
        if format_name != "terminal":
            warnings = [Paragraph(each, "warning") for each in run_warnings]
            blocks += [each for each in warnings if each not in blocks]
        if len(blocks) > printed or not output.STREAMS:
            show(report, blocks)

    try:
        for report in reports:
            if output.STREAMS and len(settled := list(report.settled_blocks())) > printed:
                show(report, settled)
                printed = len(settled)
    except KeyboardInterrupt:
        show_rest()
        raise
    show_rest()
    return report
