"""The model that every output format prints. All its strings are plain text, which a format escapes."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from typing import Any, Literal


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
    """Text. `code` is kept to the letter, and a `detail` belongs to the paragraph before it."""

    text: str
    style: Literal["plain", "title", "heading", "strong", "faint", "warning", "detail", "code"] = "plain"


Block = Table | Paragraph


class Report(ABC):
    """What an analysis has found. A long one yields a fuller report from time to time, the last being final."""

    @abstractmethod
    def blocks(self) -> Iterable[Block]:
        """For people."""

    @abstractmethod
    def as_json(self) -> dict[str, Any]:
        """For programs."""

    def final_blocks(self) -> Iterable[Block]:
        """The first of `blocks`, as far as no later report will change them."""
        return ()

    def errors(self) -> Sequence[str]:
        """What went wrong without stopping the rest."""
        return ()

    @property
    def exit_status(self) -> int:
        return 2 if self.errors() else 0


@dataclass(frozen=True)
class SimpleReport(Report):
    """A report that is made in one go."""

    content: Sequence[Block]
    data: dict[str, Any]
    problems: Sequence[str] = ()

    def blocks(self) -> Iterable[Block]:
        return self.content

    def as_json(self) -> dict[str, Any]:
        return self.data

    def errors(self) -> Sequence[str]:
        return self.problems
