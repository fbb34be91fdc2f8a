"""The model that every output format prints. All its strings are plain text, which a format escapes."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal

from perfcore.support.progress import run_warnings


@dataclass(frozen=True)
class Table:
    """Rows of text. By their titles, `numbers` are aligned right, and `optional` columns may be dropped.

    The first column names the row, and the last may be prose. A verdict at its start is coloured.
    """

    header: Sequence[str]
    rows: Sequence[Sequence[str]]
    numbers: Collection[str] = ()
    optional: Collection[str] = ()


@dataclass(frozen=True)
class Paragraph:
    """Text, and any `code` after it, which is kept to the letter. A `detail` belongs to the block before.

    The code's `language` is given where it helps to read it or to copy it.
    """

    text: str
    style: Literal["plain", "title", "heading", "strong", "faint", "warning", "detail"] = "plain"
    code: str = ""
    language: Literal["", "diff", "sh", "python"] = ""


Block = Table | Paragraph


@dataclass(frozen=True)
class FlameBox:
    """A function in a flame graph, with its `seconds` on the slower side or the only one.

    It has `other_seconds` only if there is a faster side, and that ran it too.
    """

    title: str
    place: str
    kind: Literal["own", "library", "native"]
    seconds: float
    other_seconds: float | None
    callees: Sequence["FlameBox"]


@dataclass(frozen=True)
class RatioRow:
    """A row of a plot. Without an interval, `low` and `high` are the ratio itself."""

    name: str
    ratio: float
    low: float
    high: float
    verdict: str


class Report(ABC):
    """The findings of an analysis. A long analysis yields ever fuller reports, and the last is final."""

    @abstractmethod
    def blocks(self) -> Iterable[Block]:
        """Return the tables and paragraphs that people read."""

    @abstractmethod
    def data(self) -> dict[str, Any]:
        """Return the keys of the JSON object."""

    def as_json(self) -> dict[str, Any]:
        return {"schema": 1, "warnings": list(run_warnings), **self.data()}

    def settled_blocks(self) -> Iterable[Block]:
        """Return the leading `blocks` that no later report will change, which may be printed at once."""
        return ()

    def ratios(self) -> Sequence[RatioRow]:
        """Return the ratios that a web page plots."""
        return ()

    def graphs(self) -> Mapping[str, FlameBox]:
        """Return the flame graphs of a web page, by their titles."""
        return {}

    def errors(self) -> Sequence[str]:
        """Return the errors that did not stop the analysis."""
        return ()

    @property
    def exit_status(self) -> int:
        return 2 if self.errors() else 0


@dataclass(frozen=True)
class SimpleReport(Report):
    """A report that is made in one go."""

    content: Sequence[Block]
    keys: dict[str, Any]
    problems: Sequence[str] = ()

    def blocks(self) -> Iterable[Block]:
        return self.content

    def data(self) -> dict[str, Any]:
        return self.keys

    def errors(self) -> Sequence[str]:
        return self.problems
