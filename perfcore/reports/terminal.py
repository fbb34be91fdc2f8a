"""Tables and JSON on standard output."""

import json
import math
import re
import shutil
import sys
from collections.abc import Container, Iterable, Sequence
from typing import Any

from perfcore.support.progress import write_line

# A last column of prose is left for the terminal to fold.
_PROSE_WIDTH = 12


def print_json(**contents: Any) -> None:
    print_text(json.dumps({"schema": 1, **contents}, indent=1, allow_nan=False))


def print_table(header: Sequence[str], rows: Iterable[Sequence[str]], right: Container[int] = ()) -> None:
    """No cell is cut, so that a name can be copied. In a pipe a row is always one line, for grep."""
    lines = [list(header), ["-" * len(title) for title in header], *map(list, rows)]
    widths = [max(len(line[column]) for line in lines) for column in range(len(header))]
    needed = [*widths[:-1], widths[-1] if len(widths) - 1 in right else min(widths[-1], _PROSE_WIDTH)]
    room = shutil.get_terminal_size().columns if sys.stdout.isatty() else math.inf

    def aligned(line: Sequence[str], start: int) -> str:
        cells = ((str.rjust if at in right else str.ljust)(line[at], widths[at]) for at in range(len(line)))
        return "  ".join(list(cells)[start:]).rstrip()

    if sum(needed) + 2 * len(needed) - 2 <= room:
        texts = [aligned(line, 0) for line in lines]
    elif sum(needed[1:]) + 2 * len(needed) - 2 <= room:
        texts = [f"{line[0]}\n  {aligned(line, 1)}".rstrip() for line in lines]
        texts[1] = f"  {aligned(lines[1], 1)}"
    else:
        texts = [
            "\n  ".join(
                [first, *(f"{title}: {cell}" for title, cell in zip(header[1:], rest, strict=True) if cell)]
            )
            for first, *rest in lines[2:]
        ]
    print_text("\n".join(texts))


def print_markdown_table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    print_text(f"| {' | '.join(map(escaped, header))} |\n|{'---|' * len(header)}")
    for row in rows:
        print_text(f"| {' | '.join(map(escaped, row))} |")


def escaped(text: str) -> str:
    """For Markdown. Names come from users, and must stay text. An underscore inside a word is no markup."""
    return re.sub(r"[\\`*|<>\[\]&~$]|(?<![^\W_])_|_(?![^\W_])", r"\\\g<0>", " ".join(text.split()))


def print_text(text: str = "") -> None:
    write_line(sys.stdout, text)
