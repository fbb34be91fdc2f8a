"""Renders a report for a terminal, or as plain text.

Names are never truncated. If the output is piped, each table row stays on one line, so that grep finds it.
"""

import re
import shutil
import sys
import textwrap
from collections.abc import Iterator, Sequence

from rich import box
from rich.cells import cell_len
from rich.console import Console, RenderableType
from rich.padding import Padding
from rich.table import Table as RichTable
from rich.text import Text

from perfcore.reports.model import Block, Paragraph, Report, Table
from perfcore.support.progress import is_styled

STREAMS = True
_STYLES = {"heading": "bold underline", "strong": "bold", "faint": "dim", "warning": "yellow"}
_VERDICTS = {"slower": "bold red", "failed": "bold red", "faster": "bold green", "ok": "green"}
_VERDICTS |= {"larger": "bold red", "smaller": "bold green"}
_VERDICTS |= {"same": "cyan", "inconclusive": "yellow", "skipped": "dim"}
_DIFF_SIGNS = {"+": "green", "-": "red", "@": "dim"}
_ASCII_RULE = box.Box("    \n    \n -- \n" + "    \n" * 5, ascii=True)
# A last column of prose is folded, down to this width.
_PROSE_WIDTH = 20
_PIPE_WIDTH = 100_000


def render(report: Report, blocks: Sequence[Block]) -> str:
    width = shutil.get_terminal_size().columns if sys.stdout.isatty() else _PIPE_WIDTH
    colours = is_styled(sys.stdout)
    console = Console(width=width, height=25, color_system="standard" if colours else None)
    with console.capture() as captured:
        for block in blocks:
            if isinstance(block, Table):
                console.print("", *_fitted(block, width), sep="\n")
            else:
                _print_paragraph(console, block)
    return re.sub(r" +$", "", captured.get(), flags=re.MULTILINE).strip("\n")


def _print_paragraph(console: Console, block: Paragraph) -> None:
    words = f"warning: {block.text}" if block.style == "warning" else block.text
    text = Text(words, _STYLES.get(block.style, ""))
    console.print(Padding.indent(text, 7) if block.style == "detail" else Text("\n") + text)
    if block.code:
        margin = " " * (9 if block.style == "detail" else 2)
        code = Text(textwrap.indent(block.code, margin))
        if block.language == "diff":
            for sign, colour in _DIFF_SIGNS.items():
                code.highlight_regex(f"(?m)^{margin}[{sign}].*", colour)
        console.print(code, soft_wrap=True)


def _fitted(table: Table, room: int) -> Iterator[RenderableType]:
    """Yield the table in the first layout that fits into a width of `room` characters.

    The first layout has one line for each row. The second puts each row's name on a line above its other
    cells. The fallback writes each row as a list of "title: value" items.
    """
    by_column = zip(table.header, *table.rows, strict=True)
    widths = {k: max(map(cell_len, cells)) for k, cells in enumerate(by_column) if k == 0 or any(cells[1:])}
    *every, last = widths
    needed = [column for column in every if table.header[column] not in table.optional]
    for indent, columns in ((0, every), (0, needed), (2, every[1:]), (2, needed[1:])):
        left = room - indent - sum(widths[column] + 2 for column in columns)
        if left < min(widths[last], _PROSE_WIDTH):
            continue
        shown = {column: widths[column] for column in columns} | {last: min(widths[last], left)}
        if not indent:
            yield _grid(table, table.rows, shown, header=True)
            return
        yield from (Text(table.header[0], "bold"), Padding.indent(_grid(table, [], shown, header=True), 2))
        for row in table.rows:
            yield from (Text(row[0]), Padding.indent(_grid(table, [row], shown, header=False), 2))
        return
    for name, *cells in table.rows:
        labelled = (f"{title}: {cell}" for title, cell in zip(table.header[1:], cells, strict=True) if cell)
        yield from (Text(name, "bold"), Padding.indent(Text(";  ".join(labelled)), 2))


def _grid(table: Table, rows: Sequence[Sequence[str]], widths: dict[int, int], header: bool) -> RichTable:
    """Lay out some rows of the table, with only the columns that are in `widths`."""
    rule = box.SIMPLE_HEAD if is_styled(sys.stdout) else _ASCII_RULE
    grid = RichTable(box=rule, show_header=header, show_edge=False, pad_edge=False, padding=(0, 1, 0, 0))
    for column, width in widths.items():
        title = table.header[column]
        numeric = title in table.numbers
        grid.add_column(Text(title), justify="right" if numeric else "left", width=width, overflow="fold")
    for row in rows:
        cells = [Text(row[column]) for column in widths]
        verdict = re.split("[:;,]", row[-1])[0]
        cells[-1].stylize(_VERDICTS.get(verdict, ""), 0, len(verdict))
        grid.add_row(*cells)
    return grid
