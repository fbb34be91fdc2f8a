"""A report on a terminal, or as plain text. No name is cut, and in a pipe a row is one line, for grep."""

import re
import shutil
import sys
import textwrap
from collections.abc import Iterator, Sequence
from itertools import compress

from rich import box
from rich.cells import cell_len
from rich.console import Console, RenderableType
from rich.padding import Padding
from rich.table import Column
from rich.table import Table as RichTable
from rich.text import Text

from perfcore.reports.model import Block, Report, Table
from perfcore.support.progress import is_styled

STREAMS = True
_STYLES = {
    "title": "bold",
    "heading": "bold underline",
    "strong": "bold",
    "faint": "dim",
    "warning": "yellow",
}
_VERDICTS = {"slower": "bold red", "failed": "bold red", "faster": "bold green", "ok": "green"}
_VERDICTS |= {"same": "cyan", "inconclusive": "yellow", "skipped": "dim"}
_ASCII_RULE = box.Box("    \n    \n -- \n" + "    \n" * 5, ascii=True)
# A last column of prose is folded, down to this width.
_PROSE_WIDTH = 20
_PIPE_WIDTH = 100_000


def render(report: Report, blocks: Sequence[Block]) -> str:
    width = shutil.get_terminal_size().columns if sys.stdout.isatty() else _PIPE_WIDTH
    styled = is_styled(sys.stdout)
    console = Console(
        width=width, height=25, force_terminal=styled, color_system="standard" if styled else None
    )
    with console.capture() as captured:
        for place, block in enumerate(blocks):
            if place and (isinstance(block, Table) or block.style != "detail"):
                console.print()
            if isinstance(block, Table):
                console.print(*_fitted(block, width, styled), sep="\n")
            elif block.style == "code":
                console.print(Text(textwrap.indent(block.text, "  ")), soft_wrap=True)
            else:
                text = Text(
                    "warning: " * (block.style == "warning") + block.text, _STYLES.get(block.style, "")
                )
                console.print(Padding.indent(text, 7) if block.style == "detail" else text)
    return re.sub(r" +$", "", captured.get(), flags=re.MULTILINE).rstrip()


def _fitted(table: Table, room: int, styled: bool) -> Iterator[RenderableType]:
    """The first layout that fits: a line for each row; its name on a line of its own; a list for each row."""
    widths = [max(map(cell_len, column)) for column in zip(table.header, *table.rows, strict=True)]
    least = [*widths[:-1], min(widths[-1], _PROSE_WIDTH)]
    for stacked, brief in ((False, False), (False, True), (True, False), (True, True)):
        shown = [not (brief and title in table.optional) for title in table.header]
        shown[0] = not stacked
        before_last = sum(width + 2 for width in compress(least[:-1], shown)) + 2 * stacked
        if before_last + least[-1] > room:
            continue
        sizes = [*widths[:-1], min(widths[-1], room - before_last)]
        if not stacked:
            yield _grid(table, table.rows, sizes, shown, box.SIMPLE_HEAD if styled else _ASCII_RULE)
            return
        yield Text(table.header[0], "bold")
        yield Padding.indent(_grid(table, [], sizes, shown, box.SIMPLE_HEAD if styled else _ASCII_RULE), 2)
        for row in table.rows:
            yield from (Text(row[0]), Padding.indent(_grid(table, [row], sizes, shown, None), 2))
        return
    for name, *cells in table.rows:
        labelled = (f"{title}: {cell}" for title, cell in zip(table.header[1:], cells, strict=True) if cell)
        yield from (Text(name, "bold"), Padding.indent(Text(";  ".join(labelled)), 2))


def _grid(
    table: Table, rows: Sequence[Sequence[str]], widths: list[int], shown: list[bool], rule: box.Box | None
) -> RichTable:
    """With a `rule`, it has the header. The rule's own line between columns is as wide as a space."""
    columns = (
        Column(
            Text(title), justify="right" if title in table.numbers else "left", width=width, overflow="fold"
        )
        for title, width in compress(zip(table.header, widths, strict=True), shown)
    )
    padding = (0, 1 if rule else 2, 0, 0)
    grid = RichTable(
        *columns, box=rule, show_header=bool(rule), show_edge=False, pad_edge=False, padding=padding
    )
    for row in rows:
        cells = list(map(Text, compress(row, shown)))
        verdict = re.split("[:;,]", row[-1])[0]
        cells[-1].stylize(_VERDICTS.get(verdict, ""), 0, len(verdict))
        grid.add_row(*cells)
    return grid
