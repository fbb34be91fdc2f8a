"""Tables and progress, on terminals of any width and in pipes."""

import io
import re
import sys
from contextlib import contextmanager

import pytest
from hypothesis import given
from hypothesis import strategies as st

from perfcore.reports import markdown, terminal
from perfcore.reports.model import Paragraph, SimpleReport, Table
from perfcore.support import progress

HEADER = ["case", "old", "ratio", "verdict"]
WORDS = st.text("abcXYZ_/.[]019", min_size=1, max_size=30)
ROWS = st.lists(
    st.tuples(st.text("mnop./", min_size=1, max_size=90), WORDS, WORDS, st.lists(WORDS).map(" ".join)),
    min_size=1,
    max_size=4,
)


class Screen(io.StringIO):
    encoding = "utf-8"

    def isatty(self):
        return True


@contextmanager
def screen(columns, **variables):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(sys, "stdout", Screen())
        wanted = {"COLUMNS": str(columns), "TERM": "xterm", "LC_ALL": "C.UTF-8", "NO_COLOR": "", **variables}
        for name, value in wanted.items():
            patch.setenv(name, value)
        yield


def shown(*blocks, output=terminal):
    return output.render(SimpleReport(blocks, {}), blocks)


@given(ROWS, st.integers(30, 140))
def test_a_table_fits_any_terminal_and_cuts_no_name(rows, columns):
    with screen(columns, NO_COLOR="1"):
        text = shown(Table(HEADER, rows, optional=["old"]))
    assert max(map(len, text.splitlines())) <= columns
    assert all(row[0] in "".join(text.split()) for row in rows)
    assert "\x1b" not in text


@given(ROWS)
def test_in_a_pipe_each_row_is_one_whole_line(rows):
    lines = shown(Table(HEADER, rows)).splitlines()
    assert [line.split() for line in lines[2:]] == [" ".join(row).split() for row in rows]


@pytest.mark.parametrize(("verdict", "colour"), [("slower", 31), ("faster", 32), ("inconclusive", 33)])
def test_a_verdict_is_a_word_in_its_colour(verdict, colour):
    with screen(80):
        text = shown(Table(HEADER, [["slower.step", "1 s", "2.0", f"{verdict}: why"]]))
    assert re.findall(rf"\x1b\[(?:1;)?{colour}m(.*?)\x1b", text) == [verdict]


def test_a_users_text_is_never_markup():
    name = "[bold]a[/bold]|:smile:*b*"
    blocks = Table(["case", "verdict"], [[name, "same"]]), Paragraph(name)
    with screen(80):
        assert shown(*blocks).count(name) == 2
    assert r"\[bold\]a\[/bold\]\|:smile:\*b\*" in shown(*blocks, output=markdown)


def test_a_command_is_never_folded():
    command = "perfcore explain " + "numpy==1.16.6 " * 10 + "x.py"
    with screen(40):
        assert f"\n  {command}" in shown(Paragraph("To see why:", code=command))


def test_without_a_terminal_there_is_a_progress_line_every_15_seconds(monkeypatch, capsys):
    bar = progress.ProgressBar()
    for second in range(1, 41):
        monkeypatch.setattr(progress.time, "monotonic", lambda second=second: second)
        bar.show("Timing", second / 40, f"{second} s")
    assert capsys.readouterr() == ("", "Timing, 1 s\nTiming, 16 s\nTiming, 31 s\n")
