"""Tables and JSON on standard output."""

import json
import re
import sys
from collections.abc import Container, Iterable, Sequence
from typing import Any


def print_json(**contents: Any) -> None:
    print(json.dumps({"schema": 1, **contents}, indent=1, allow_nan=False))


def print_table(header: Sequence[str], rows: Iterable[Sequence[str]], right: Container[int] = ()) -> None:
    """Never wrapped or cut, so that a name can be copied and a row found with grep."""
    lines = [list(header), *map(list, rows)]
    widths = [max(len(line[column]) for line in lines) for column in range(len(header))]
    lines.insert(1, ["-" * len(title) for title in header])
    for line in lines:
        cells = (
            text.rjust(width) if column in right else text.ljust(width)
            for column, (text, width) in enumerate(zip(line, widths, strict=True))
        )
        print_text("  ".join(cells).rstrip())


def print_markdown_table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    print_text(f"| {' | '.join(map(escaped, header))} |\n|{'---|' * len(header)}")
    for row in rows:
        print_text(f"| {' | '.join(map(escaped, row))} |")


def escaped(text: str) -> str:
    """For Markdown. Names come from users, and must stay text. An underscore inside a word is no markup."""
    return re.sub(r"[\\`*|<>\[\]&~$]|(?<![^\W_])_|_(?![^\W_])", r"\\\g<0>", " ".join(text.split()))


def print_text(text: str = "") -> None:
    """µ and × survive a terminal that has only ASCII."""
    encoding = sys.stdout.encoding or "ascii"
    if not encoding.lower().startswith("utf"):
        text = text.replace("µ", "u").replace("×", "x").encode(encoding, "replace").decode(encoding)
    print(text)
