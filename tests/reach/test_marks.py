"""Which parts of a project get marks, and that marked code still does what it did."""

import ast
import re
import textwrap

import pytest
from hypothesis import given
from hypothesis import strategies as st

from perfcore.reach.files import file_pairs
from perfcore.reach.marks import differences_in
from perfcore.worker.reach import IMPORTED, REACHED, VALUES_DIFFER
from tests.made_up_projects import write

MODULE = '''\
"""A docstring."""
from __future__ import annotations
import functools
from typing import TYPE_CHECKING
if TYPE_CHECKING:
    from collections.abc import Sequence
LIMIT = 1
TWICE = 2 * LIMIT
def uses_it(): return TWICE
def other(a):
    """Its own."""
    def inner(): return 3
    return a  # a comment
class Thing:
    size = 4
    def method(self): return 5
def makes_one(): return Thing()
'''


def differences(folder, old, new):
    write(folder / "old", old), write(folder / "new", new)
    return differences_in(file_pairs(folder / "old", folder / "new"), [])


def reaching(marks):
    return {place for source in marks.sources.values() for place in re.findall(rf"{REACHED}\('(.*)'", source)}


@pytest.mark.parametrize(
    ("old", "new", "marked"),
    [
        ("Its own.", "Other words.", []),
        ("Sequence", "Mapping", []),
        ("import functools", "import functools, os", []),
        ("return a", "return -a", ["m.other"]),
        ("return 3", "return 30", ["m.other.inner"]),
        ("def other(a)", "@functools.cache\ndef other(a)", ["m.other"]),
        ("LIMIT = 1", "LIMIT = 10", ["m.uses_it"]),
        ("return 5", "return 50", ["m.Thing.method"]),
        ("size = 4", "size = 40", ["m.Thing.method", "m.makes_one"]),
        ("class Thing:", "class Thing(dict):", ["m.Thing.method", "m.makes_one"]),
        ("LIMIT = 1", "LIMIT = 1\nfunctools.LIMIT = 0", ["m.py:8"]),
        ("LIMIT = 1", "LIMIT = 1\nA_FRAMEWORKS_SETTING = 0", ["m.py:8"]),
        ("class Thing", "SET = other(1)\nprint(SET)\nclass Thing", ["m.py:14", "m.py:15"]),
    ],
)
def test_an_edit_marks_what_it_can_alter_and_no_more(tmp_path, old, new, marked):
    found = differences(tmp_path, {"m.py": MODULE}, {"m.py": MODULE.replace(old, new)})
    assert not found.is_empty
    assert reaching(found.marks[1]) == set(marked)


def test_comments_layout_and_metadata_are_no_difference(tmp_path):
    old = {"m.py": MODULE, "m-1.dist-info/METADATA": "1"}
    new = {"m.py": "\ufeff" + MODULE.replace("# a comment", "\n\n").replace("\n", "\r\n")}
    assert differences(tmp_path, old, new | {"m-2.dist-info/METADATA": "2"}).is_empty


def test_a_module_that_cannot_be_parsed_is_watched_as_a_whole(tmp_path):
    marks = differences(tmp_path, {"m.py": "a = 1"}, {"m.py": "a = ?"}).marks[1]
    assert marks.sources == {}
    assert list(marks.watched.values()) == ["m.py"]


STATEMENTS = [
    "A = {}",
    "B = A + {}",
    "def f(x={}): return x + B",
    "def g():\n    'Words.'\n    return A * {}",
    "class C:\n    n = {}\n    def m(self): return self.n + f()",
    "if A > {}:\n    B = 7\nelse:\n    def g(): return 0",
    "def h(): return C().m() + {}",
    "B += {}",
]
START = (
    "A = B = 0\ndef f(): return 0\ndef g(): return 0\ndef h(): return 0\nclass C:\n    def m(self): return 0"
)


@given(st.lists(st.tuples(st.sampled_from(STATEMENTS), st.integers(0, 1), st.sampled_from([0, 0, 0, 1]))))
def test_a_call_that_meets_no_mark_returns_the_same_on_both_sides(tmp_path_factory, lines):
    """The oracle is the unmarked code itself."""
    old = "\n".join([START, *(text.format(number) for text, number, _ in lines)])
    new = "\n".join([START, *(text.format(number + added) for text, number, added in lines)])
    found = differences(tmp_path_factory.mktemp("sides"), {"m.py": old}, {"m.py": new})
    for function in "fgh":
        met = []
        values = [_called(text, function, []) for text in (old, new)]
        for marks, text, value in zip(found.marks, (old, new), values, strict=True):
            assert _called(next(iter(marks.sources.values()), text), function, met) == value
        assert met or values[0] == values[1]


def _called(source, function, met):
    names = {REACHED: met.append, VALUES_DIFFER: False}
    names[IMPORTED] = lambda place: names.update({VALUES_DIFFER: True})
    exec(compile(ast.parse(textwrap.dedent(source)), "m.py", "exec"), names)
    return names[function]()
