"""Notebooks on real processes, with the IPython that a side is lent."""

import pytest

from tests.analyses.test_own_code import verdicts, write
from tests.analyses.test_programs import COARSE, SLOW, reasons
from tests.subjects.test_programs import notebook

AS_IN_JUPYTER = [
    "6 * 7",
    "assert (_, Out[1], In[1]) == (42, 42, '6 * 7')",
    "%%time\n1 + 1",
    "%time _ + 1",
    "'unseen';",
    "assert _ == 3",
    "pip install absent",
    "%run helper.ipynb",
    "%%capture out\nprint(helped)\n%timeit -n 5 -r2 -q len(helped)",
    "assert out.stdout == 'yes\\n'",
    "best = %timeit -qon 1000 helped.upper()\nassert (best.loops, best.repeat) == (1, 1)",
    "%%bash\necho $((1 + 1)) > two\npip install absent && touch installed",
    "mkdir inner",
    "cd inner",
    "pwd",
    "import os\nassert _.endswith('inner') and open('../two').read() == '2\\n'",
    "%load_ext autoreload\n%autoreload 2\n%prun -q seen = os.listdir('..')",
    "assert 'two' in seen and 'installed' not in seen",
    "from IPython.display import HTML\ndisplay(HTML('<b>é</b>'))\nlen?",
]


@pytest.mark.parametrize("side", ["current", pytest.param("python=3.7", marks=pytest.mark.slow)])
def test_a_notebook_has_all_that_ipython_gives_it(perfcore, tmp_path, side):
    helper = notebook("helped = 'yes'", "%timeit helped")
    write(tmp_path, {"a.ipynb": notebook(*AS_IN_JUPYTER), "helper.ipynb": helper})
    steps = ["a.ipynb:cell9:3 len(helped)", "a.ipynb:cell11:1 helped.upper()"]
    stretches = ["a.ipynb:cell3:1-3", "a.ipynb:cell4:1-1"]
    done = perfcore("check", "-r", side, "a.ipynb", "--json")
    assert reasons(done) == dict.fromkeys(["a", *stretches, *steps])
    assert {each.name for each in tmp_path.iterdir()}.isdisjoint(["two", "inner"])


@pytest.mark.parametrize(
    ("cell", "said"),
    [
        ("%%capture\n1 / 0", "ZeroDivisionError"),
        ("%run fails.py", "ZeroDivisionError"),
        ("%%cython\ncdef int n", "%%cython"),
    ],
)
def test_an_error_that_ipython_only_shows_fails_the_notebook(perfcore, tmp_path, cell, said):
    write(tmp_path, {"a.ipynb": notebook(cell, "print(1)"), "fails.py": "1 / 0"})
    done = perfcore("check", "a.ipynb")
    assert done.status == 2
    assert said in done.out + done.err


def test_a_notebook_is_timed_without_the_start_of_ipython(perfcore, tmp_path):
    write(tmp_path, {"a.ipynb": notebook(SLOW, "wait()")})
    (case,) = perfcore("compare", "", "NEW=1", "a.ipynb", "--threshold=20%", "--json").json["cases"]
    assert case["verdict"] == "slower"
    assert case["ratio"] > 1.5


@pytest.mark.slow
def test_a_side_keeps_its_old_version_of_what_ipython_needs(perfcore, tmp_path):
    write(tmp_path, {"a.ipynb": notebook("import traitlets", "assert traitlets.__version__ == '5.0.5'")})
    assert reasons(perfcore("check", "-r", "python=3.11 traitlets==5.0.5", "a.ipynb", "--json")) == {
        "a": None
    }


def test_a_notebook_installs_nothing_and_each_timeit_in_a_loop_is_a_case(perfcore, tmp_path, marks):
    cells = [
        "%%capture\n!pip install absent && touch installed\n%matplotlib inline\n%env MADE=1\nimport os",
        "from __future__ import annotations\nimport asyncio\nname = await asyncio.sleep(0, 'x')\n"
        "lines = !echo {name}",
        "assert (lines, os.environ['MADE']) == (['x'], '1')",
        "assert not os.path.exists('installed')\nos.chdir(os.environ['MARKS'])",
        "for n in (1, 2):\n    %timeit open(f'{n}', 'a').write('.')",
    ]
    write(tmp_path, {"é n.ipynb": notebook(*cells)})
    step = "é n.ipynb:cell5:2 open(f'{n}', 'a').write('.')"
    assert reasons(perfcore("check", "é n.ipynb:__main__", "--json")) == dict.fromkeys(
        ["é n", f"{step} #1", f"{step} #2"]
    )
    # Both are run to be counted, and in the whole; the first also on the way to the second.
    assert [(marks / name).read_text() for name in "12"] == ["....", "..."]


@pytest.mark.slow
def test_a_timeit_in_a_plain_file_has_its_own_verdict(perfcore, tmp_path):
    write(tmp_path, {"a.py": f"{SLOW}%timeit -n 1 wait()\n%%timeit k = 1000\nsum(range(k))"})
    done = perfcore("compare", "", "NEW=1", "a.py", "-b", r"a\.py", *COARSE)
    assert verdicts(done) == {"a.py:3 wait()": "slower", "a.py:4 sum(range(k))": "same"}
