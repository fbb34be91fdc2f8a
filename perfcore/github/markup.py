"""Markdown for comments and issues, written so that untrusted text is never interpreted."""

from collections.abc import Iterable, Sequence

# GitHub refuses a body of over 65,536 characters. Counting bytes is on the safe side.
LARGEST_BODY = 65_000
_LONGEST_TEXT = 300


def literal(text: str) -> str:
    """Return the text as inline code, on one line and of limited length.

    Escaping is not enough, since GitHub links mentions, references and URLs everywhere except in code.
    Backticks are replaced, so that the text cannot end the code span early.
    """
    shown = " ".join("".join(c if c.isprintable() else " " for c in text[: 10 * _LONGEST_TEXT]).split())
    shown = shown if len(shown) <= _LONGEST_TEXT else f"{shown[:_LONGEST_TEXT]}…"
    return "`" + shown.replace("`", "'") + "`" if shown else ""


def table_row(cells: Iterable[str]) -> str:
    """Return one row of a Markdown table. Bars are escaped, since they end a cell even inside code."""
    return "| " + " | ".join(cell.replace("|", "\\|") for cell in cells) + " |"


def table_head(titles: Sequence[str]) -> list[str]:
    return [table_row(titles), "|" + "---|" * len(titles)]


def fits(body: str) -> bool:
    return len(body.encode()) <= LARGEST_BODY
