"""What a command prints: one model of tables and text, and a module for each output format.

A format's module has `render(report, blocks) -> str`. Unless it is the default, `terminal`, it also has a
`HELP` line, and every command gets a flag of its name. With `STREAMS`, it may be given the blocks in parts.
`page` is no such format, since it goes to a file beside the usual output.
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
    """Print an analysis's growing report: each part once it is final, and the rest even after Ctrl-C."""
    output = importlib.import_module(f"{__name__}.{format_name}")
    report = None
    printed = 0

    def show(latest: Report, blocks: list[Block]) -> None:
        text = output.render(latest, blocks[printed:])
        # A mask in JSON's text could take a quotation mark with it, so that format masks its data.
        text = text if format_name == "json" else without_secrets(text)
        write_line(sys.stdout, f"\n{text}" if printed else text)

    def show_rest() -> None:
        if not report:
            return
        blocks = list(report.blocks())
        # A terminal has shown the run's warnings as they came. Other output is read somewhere else.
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
