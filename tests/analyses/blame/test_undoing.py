"""Proof by undoing: the search, the text that undoes a change, and the whole command."""

import subprocess
import textwrap

import pytest
from hypothesis import given
from hypothesis import strategies as st

from perfcore.analyses.blame.definitions import DefiningFile, change_between, patch_of, undone
from perfcore.stats.estimates import Estimate
from perfcore.stats.shares import share_won_back
from perfcore.stats.undoing import UndoingSearch
from tests.made_up_projects import commit, write
from tests.promised import require_promised_keys
from tools.planted_packages import MadeUp, environment

QUICK = ["--threshold=30%", "--budget=2", "--no-versions"]
SUSPECTS = st.sets(st.integers(0, 39), min_size=1, max_size=3)


def searched(wins, related=lambda suspect: []):
    search = UndoingSearch(lambda groups: [wins(set(group)) for group in groups], related)
    return sorted(map(sorted, search.run(range(15), range(15, 40))))


@given(SUSPECTS, SUSPECTS)
def test_each_guilty_function_is_named_alone_beside_those_that_cannot_be_undone(guilty, broken):
    def wins(group):
        return None if group & (broken - guilty) else len(group & guilty) / len(guilty)

    assert searched(wins) == [[each] for each in sorted(guilty)]


@given(st.sets(st.integers(0, 14), min_size=2, max_size=2))
def test_two_that_win_only_together_are_one_group(both):
    assert searched(lambda group: float(both <= group)) == [sorted(both)]


def test_a_function_that_runs_only_with_its_caller_undone_moves_with_it():
    def wins(group):
        return None if len(group & {0, 9}) == 1 else float(0 in group)

    assert searched(wins, {0: [4, 9], 9: [0]}.get) == [[0, 9]]


def test_where_nothing_wins_nothing_is_named():
    assert searched(lambda group: 0.05) == []


def test_the_share_won_back_is_of_the_time_that_was_lost():
    # The old side takes 10 s, the new 30 s, and the new with the remedy 15 s.
    share, low, high = share_won_back(Estimate(2, 1.9, 2.1), Estimate(1.5, 1.45, 1.55))
    assert share == pytest.approx(15 / 20)
    assert 0.7 < low < share < high < 0.8


OLD = '''
from math import floor, pi
def _scale(): return floor(pi)
class Table:
    LIMIT = 1
    def _helper(self): return 10
    @property
    def size(self):
        """Größe."""
        return self._helper() * _scale() + self.LIMIT
    @size.setter
    def size(self, value): pass
    def other(self): return 1
'''
NEW = """
class Table:
    LIMIT = 2
    @property
    def size(self):
        return 0
    @size.setter
    def size(self, value: int):
        "Only its words have changed."
    def other(self): return 2
"""
AS_SAVED = {
    "plain": str.encode,
    "with CRLF and a BOM": lambda text: text.replace("\n", "\r\n").encode("utf-8-sig"),
    "with tabs and no last newline": lambda text: text.replace("    ", "\t").rstrip().encode(),
}


@pytest.mark.parametrize("saved", AS_SAVED.values(), ids=AS_SAVED)
def test_an_undone_function_brings_back_what_it_needs_and_git_takes_the_patch(tmp_path, saved):
    (tmp_path / "old.py").write_bytes(saved(OLD.lstrip()))
    (tmp_path / "new.py").write_bytes(saved(NEW.lstrip().replace('changed."', 'changed."; pass')))
    old = DefiningFile(tmp_path / "old.py")
    new = DefiningFile(tmp_path / "new.py")
    found = (
        change_between("new.py", old.definitions.get(name), each) for name, each in new.definitions.items()
    )
    changes = {each.new.name: each for each in found if each}
    assert list(changes) == ["Table.LIMIT", "Table.size", "Table.other"]

    patch = patch_of(tmp_path, undone([changes["Table.size"]]), {"new.py": "new.py"})
    subprocess.run(["git", "apply"], cwd=tmp_path, input=patch.encode(), check=True)
    module = {}
    exec((tmp_path / "new.py").read_bytes(), module)
    assert module["Table"]().size == 10 * 3 + 2
    assert module["Table"]().other() == 2


LIBRARY = """
def innocent():
    return sum(range({0}))

def guilty({2}):
    return {1}

def work():
    return innocent() + guilty([*range(300)])

def unused():
    return guilty({3})
"""


def test_blame_names_the_function_of_a_branch_and_its_report_is_a_patch(perfcore, tmp_path):
    before = LIBRARY.format("900", "len(set(names))", "names", "[]")
    after = LIBRARY.format("0, 900", "sum(names.count(each) for each in names)", "names, more=0", "[], 1")
    commit(write(tmp_path, {"use.py": "import own\ndef step(): return own.work()", "own.py": before}))
    write(tmp_path, {"own.py": after})
    done = perfcore("blame", "HEAD", "use.py:step", *QUICK, "--json", "--report=why.md", "--html=why.html")
    require_promised_keys("blame", done.json)
    (culprit,) = done.json["cases"][0]["culprits"]
    assert [(each["file"], each["function"]) for each in culprit["functions"]] == [("own.py", "guilty")]
    assert culprit["won_back"]["share"] == pytest.approx(1, abs=0.1)
    assert culprit["answer"] == "same"
    assert "Undoing the change to `guilty` wins back" in (tmp_path / "why.html").read_text()
    assert (tmp_path / "own.py").read_text() == after

    subprocess.run(["git", "apply", "why.md"], cwd=tmp_path, check=True)
    assert (tmp_path / "own.py").read_text() == LIBRARY.format("0, 900", "len(set(names))", "names", "[]")


@pytest.mark.slow
@pytest.mark.parametrize(
    ("new", "named"),
    [
        ("LENGTH = 9000\ndef work(): return max(range(LENGTH)) > 0", ["LENGTH"]),
        ("from lib.moved import work", ["work"]),
        ("LENGTH = 900\ndef work(): return max(range(LENGTH)) > 0\nglobals()['LENGTH'] = 9000", []),
    ],
    ids=["a constant", "a moved function", "a statement"],
)
def test_a_packages_change_is_undone_or_said_not_to_be(perfcore, tmp_path, new, named):
    old = "LENGTH = 900\ndef work(): return max(range(LENGTH)) > 0"
    for version, code in (("1.0", old), ("2.0", new)):
        environment(tmp_path / version, {"lib": MadeUp(version, code)})
    (package,) = tmp_path.glob("2.0/lib/*/site-packages/lib")
    (package / "moved.py").write_text(textwrap.dedent("def work(): return max(range(9000)) > 0"))
    write(tmp_path, {"use.py": "import lib\ndef step(): return lib.work()"})
    done = perfcore("blame", "./1.0", "./2.0", "use.py:step", *QUICK, "--json")
    (case,) = done.json["cases"]
    assert [each["function"] for each in case["culprits"][0]["functions"]] == named
    assert bool(case["culprits"][0]["patch"]) == bool(named)
