"""Changes that are far too small for any timing, so that only watching the case can find them."""

import re

import pytest

from tools.planted_changes import PROJECTS, SIZE, is_called_unreached

# The first of each kind is a quick test.
EACH = [
    pytest.param(files, id=f"{kind}: {name}", marks=[pytest.mark.slow] if number else [])
    for kind, projects in PROJECTS.items()
    for number, (name, files) in enumerate(projects.items())
]


@pytest.mark.parametrize("files", EACH)
def test_a_change_that_a_case_uses_is_never_called_unreached(tmp_path, files, monkeypatch, capsys):
    monkeypatch.setenv("PERFCORE_VERBOSE", "1")
    assert not is_called_unreached(tmp_path, files, SIZE + 1)
    # A case that fails, or whose pairs differ by luck, is timed too.
    assert re.search(
        "is timed, since (it (runs|uses|starts|lists)|its compiled code)", capsys.readouterr().err
    )


def test_a_change_that_it_does_not_use_is(tmp_path):
    core = """
import re
PATTERN = re.compile("a{@N@}")
class Other:
    size = @N@
    def run(self): return PATTERN.match("a" * self.size)
def other(size=@N@): return Other().run()
def step(): work(10_000)
"""
    assert is_called_unreached(tmp_path, {"core.py": core, "unread.txt": "@N@"}, 2 * SIZE)


def test_a_changed_name_counts_only_once_its_module_is_imported(tmp_path):
    unused = "class Record:\n    real = @N@\nRECORDS = [Record]"
    assert is_called_unreached(tmp_path, {"unused.py": unused, "core.py": "def step(): work(1000).real"}, 1)


def test_the_short_pair_finds_what_no_mark_shows(tmp_path):
    core = 'def other(): """@N@"""\ndef step(): work(int(other.__doc__))'
    assert not is_called_unreached(tmp_path, {"core.py": core}, 2 * SIZE)
