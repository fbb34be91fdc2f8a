"""The format-independent classes that make up a report.

All their strings are plain text. Each output format does its own escaping.
"""

from abc import ABC, abstractmethod
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal

from perfcore.support.progress import run_warnings


@dataclass(frozen=True)
class Table:
    """A table of text cells.

    `numbers` has the titles of the columns to align right. `optional` has the titles of the columns that may
    be dropped to save width. The first column names the row, and the last column may hold prose. A verdict at
    the start of the last column is coloured.
    """

    header: Sequence[str]
    rows: Sequence[Sequence[str]]
    numbers: Collection[str] = ()
    optional: Collection[str] = ()


@dataclass(frozen=True)
class Paragraph:
    """A paragraph of text, optionally followed by a block of `code` that is printed verbatim.

    The style `detail` marks a paragraph that elaborates on the previous block. `language` is the language of
    the code, and may be empty.
    """

    text: str
    style: Literal["plain", "title", "heading", "strong", "faint", "warning", "detail"] = "plain"
    code: str = ""
    language: Literal["", "diff", "sh", "python"] = ""


Block = Table | Paragraph


@dataclass(frozen=True)
class FlameBox:
    """One function's box in a flame graph.

    `seconds` is the function's time on the slower side, or on the only side if just one was profiled.
    `other_seconds` is its time on the faster side, or None if there is no such side or the function did not
    run there.
    """

    title: str
    place: str
    kind: Literal["own", "library", "native"]
    seconds: float
    other_seconds: float | None
    callees: Sequence["FlameBox"]


@dataclass(frozen=True)
class RatioRow:
    """One row in a plot of ratios. If the ratio has no confidence interval, `low` and `high` equal it."""

    name: str
    ratio: float
    low: float
    high: float
    verdict: str


class Report(ABC):
    """The findings of an analysis.

    A long analysis yields a series of reports, each more complete than the one before. The last one is final.
    """

    @abstractmethod
    def blocks(self) -> Iterable[Block]:
        """Return the tables and paragraphs that make up the human-readable form of the report."""

    @abstractmethod
    def data(self) -> dict[str, Any]:
        """Return the report's contents for JSON output, without the fields that `as_json` adds."""

    def as_json(self) -> dict[str, Any]:
        return {"schema": 1, "warnings": list(run_warnings), **self.data()}

    def settled_blocks(self) -> Iterable[Block]:
        """Return the blocks at the start of the report that will not change, and can be printed early."""
        return ()

    def ratios(self) -> Sequence[RatioRow]:
        """Return the ratios that a web page plots."""
        return ()

    def graphs(self) -> Mapping[str, FlameBox]:
        """Return the flame graphs to show in the HTML version of this report, keyed by title."""
        return {}

    def errors(self) -> Sequence[str]:
        """Return the errors that did not stop the analysis."""
        return ()

    @property
    def exit_status(self) -> int:
        return 2 if self.errors() else 0


@dataclass(frozen=True)
class SimpleReport(Report):
    """A report whose blocks and JSON data are passed in ready-made."""

    content: Sequence[Block]
    keys: dict[str, Any]
    problems: Sequence[str] = ()

    def blocks(self) -> Iterable[Block]:
        return self.content

    def data(self) -> dict[str, Any]:
        return self.keys

    def errors(self) -> Sequence[str]:
        return self.problems
