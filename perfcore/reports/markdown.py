"""A report as GitHub's Markdown."""

import re
import textwrap
from collections.abc import Sequence

from perfcore.reports.model import Block, Report, Table

HELP = "Print Markdown."
STREAMS = True
_MARKUP = {"title": "# {}", "heading": "## {}", "strong": "**{}**", "warning": "**Warning:** {}"}


def render(report: Report, blocks: Sequence[Block]) -> str:
    return "\n\n".join(map(_text, blocks))


def _text(block: Block) -> str:
    if isinstance(block, Table):
        lines = [f"| {' | '.join(map(_escaped, row))} |" for row in (block.header, *block.rows)]
        return "\n".join([lines[0], "|" + "---|" * len(block.header), *lines[1:]])
    text = _MARKUP.get(block.style, "{}").format("  \n".join(map(_escaped, block.text.splitlines())))
    if block.code and block.language:
        fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", block.code))])
        return f"{text}\n\n{fence}{block.language}\n{block.code}\n{fence}"
    return f"{text}\n\n{textwrap.indent(block.code, '    ')}" if block.code else text


def _escaped(text: str) -> str:
    """Escape the characters that Markdown would interpret, since the text may contain user-chosen names.

    An underscore inside a word is not escaped, because Markdown gives it no meaning.
    """
    return re.sub(r"^#|[\\`*|<>\[\]&~$]|(?<![^\W_])_|_(?![^\W_])", r"\\\g<0>", " ".join(text.split()))
