"""What is told of a program, a notebook or an option's script before anything is installed or run."""

import codecs
import json
import os
import pty
import shlex
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from perfcore.analyses.question import Question
from perfcore.subjects import cells, standard_input
from perfcore.subjects.scripts import script_named
from perfcore.subjects.standard_input import StandardInput
from perfcore.support.errors import PerfcoreError
from perfcore.worker.programs.invocation import UNREADABLE, Invocation
from perfcore.worker.programs.statements import step_of

STEP = "def step(): return sorted(DATA)\n"


@pytest.fixture
def script(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def named(text, name="a.py", entry="", arguments=()):
        Path(name).parent.mkdir(exist_ok=True)
        Path(name).write_bytes(text if isinstance(text, bytes) else text.encode())
        return script_named(name + entry, arguments)

    return named


def cases_of(script):
    return script.cases({}, "cpu", None)


def notebook(*sources, **metadata):
    code = [
        {"cell_type": "code", "metadata": {}, "outputs": [], "source": s.splitlines(True)} for s in sources
    ]
    listed = [{"cell_type": "markdown", "metadata": {}, "source": "%timeit é"}, *code]
    return json.dumps({"nbformat": 4, "nbformat_minor": 2, "metadata": metadata, "cells": listed}, indent=1)


@pytest.mark.parametrize(
    "text",
    [
        f"DATA = list(range(10**6))\n{STEP}",
        f"from pathlib import Path\nHERE = Path(__file__).parent\n{STEP}",
        f"import random\nrandom.seed(0)\nDATA = [1, 2]\nrandom.shuffle(DATA)\nprint('ready')\n{STEP}",
        f"DATA = []\nfor i in range(9): DATA.append(i)\n{STEP}",
        f"def make(): return [1]\nDATA = make()\n{STEP}",
        f"import functools\n@functools.cache\n{STEP}if __name__ == '__main__': pass",
        f"class Net(dict): pass\nDATA = Net()\n{STEP}",
        "N = 2 * 3\nasync def step(): pass",
        "N = 2 * 3\nstep = lambda: sum(range(N))",
        "from functools import partial\ndef work(n): pass\nstep = partial(work, 3)",
    ],
)
def test_a_file_that_only_defines_things_is_refused_with_the_forms_that_fit(script, text):
    with pytest.raises(PerfcoreError, match=r"never calls .*step\. Write a\.py:step .* a\.py:__main__"):
        script(text)
    assert script(text, entry=":__main__").form == "program"


@pytest.mark.parametrize(
    "text",
    [
        "import whenever",
        '"""Text."""\nfrom whenever import Instant\nimport a.b as c',
        "total = sum(range(10**7))",
        f"def main(): return 1\nresult = main()\n{STEP}",
        f"{STEP}DATA = [1]\nfor _ in range(9): step()",
        "def unused(x): pass\nimport numpy\nprint(numpy.ones(9).sum())",
        "import typer\napp = typer.Typer()\n@app.command()\ndef main(): pass\napp()",
    ],
)
def test_a_file_that_works_or_only_imports_is_a_program_without_a_warning(script, text):
    (whole,) = cases_of(script(text))
    assert whole.runs_once
    assert whole.warnings == ()


@pytest.mark.parametrize(
    ("text", "said"),
    [
        (f"DATA = [1]\nprint(len(DATA))\n{STEP}", "write a.py:step"),
        ("import sys\nprint(sys.stdin.read())", "was given none"),
        (
            "import time\nt = time.time()\nwhile time.time() - t < 1: pass",
            "a clock ends the loop in a.py:2-3",
        ),
        ("from time import time\n" + "t = time()\nprint(time() - t)\n" * 51, "only the first 50"),
    ],
)
def test_a_doubt_about_a_whole_program_goes_with_its_verdict(script, text, said):
    assert said in " ".join(cases_of(script(text))[0].warnings)


@pytest.mark.parametrize(
    ("text", "entry", "said"),
    [
        ("x = 1\nprint(x\n", "", "line 2, has a SyntaxError: '\\(' was never closed"),
        ("def step():\nreturn 1", ":step", "line 2, has a SyntaxError"),
        ("def time_a(): print 'a'", "", "Missing parentheses"),
        ("print(1)\nreturn", "", "line 2, has a SyntaxError: 'return' outside"),
        ("type A = int\n\n\nprint(f'{1 +}')", "", "line 4, has a SyntaxError"),
        (b"print('\xe9')", "", "Save it as UTF-8"),
    ],
)
def test_a_syntax_error_is_found_at_once(script, text, entry, said):
    with pytest.raises(PerfcoreError, match=said):
        script(text, entry=entry)


def test_syntax_of_a_later_python_is_left_to_the_side(script):
    later = 'def f[T](x: T): return f"{x["a"]}", t"{x}"\ntry: f({"a": 1})\nexcept OSError, KeyError: pass'
    assert script(later).to_discover().form == "program"


def test_a_program_gets_its_arguments_as_they_were_typed(script):
    arguments = ["data.txt", "--out=train/new.txt", "*.txt"]
    assert Invocation.of(script("print(1)", "code/a.py", arguments=arguments).spec).arguments == arguments


def test_piped_input_is_read_once_and_only_for_a_program_that_may_want_it(script):
    reading, writing = os.pipe()
    os.write(writing, b"1\r\n\xff")
    os.close(writing)
    stdin = StandardInput(reading)
    assert Invocation.of(cases_of(script("print(1)").given(stdin))[0].spec).stdin == UNREADABLE
    reader = script("print(input())").given(stdin)
    paths = [Invocation.of(cases_of(reader)[0].spec).stdin for _ in range(2)]
    assert [Path(each).read_bytes() for each in paths] == [b"1\r\n\xff"] * 2
    assert len(reader.input_digest()) == 64


def test_a_terminal_or_a_pipe_that_stays_open_is_not_waited_for(monkeypatch, capsys):
    monkeypatch.setattr(standard_input, "_FIRST_SECONDS", 0)
    monkeypatch.setattr(standard_input, "_LATER_SECONDS", 0)
    reading, writing = os.pipe()
    assert StandardInput(pty.openpty()[1]).path(True) == os.devnull
    assert StandardInput(reading).path(True) == UNREADABLE
    assert "silent" in capsys.readouterr().err
    os.write(writing, b"more to come")
    with pytest.raises(PerfcoreError, match="has not ended"):
        StandardInput(reading).path(True)


def test_a_file_of_input_keeps_its_position_and_endless_input_is_refused(tmp_path, monkeypatch):
    (tmp_path / "input").write_text("used\nleft\n")
    with (tmp_path / "input").open("rb", buffering=0) as file, open("/dev/zero", "rb") as endless:
        file.read(5)
        stdin = StandardInput(file.fileno())
        assert Path(stdin.path(False)).read_text() == "left\n"
        assert file.tell() == 5
        monkeypatch.setattr(standard_input, "_LARGEST", 10)
        with pytest.raises(PerfcoreError, match="past the limit"):
            StandardInput(endless.fileno()).path(True)


CELLS = [
    "%matplotlib inline\n!pip install other\nimport time\ndata = ['é', 2]",
    "\n%%timeit -n 3 -r2 x = 1\n# Text\nx + len(data)\n",
    "sorted?\nn = 5 \\\n% 2\nbest = %timeit -qo max(data, \\\n  key=str)\n%time y = 1\n%snakeviz y",
    "%%time\ntext = '''\n%timeit no\n'''",
]
NAMES = ["n", "n.ipynb:cell3:6-6", "n.ipynb:cell4:1-5", "n.ipynb:cell2:2 x + len(data)"]


@pytest.mark.parametrize(
    "saved",
    [
        lambda text: text.encode(),
        lambda text: codecs.BOM_UTF8 + text.replace("\n", "\r\n").replace("\\n", "\\r\\n").encode(),
        lambda text: text.encode("utf-16"),
    ],
)
@pytest.mark.parametrize("entry", ["", ":__main__"])
def test_a_notebook_has_its_whole_its_timed_cells_and_each_timeit(script, saved, entry):
    found = script(saved(notebook(*CELLS)), "n.ipynb", entry)
    assert found.known_names() == [*NAMES, "n.ipynb:cell3:4 max(data, key=str)"]
    assert "without installing anything at n.ipynb:cell1:2." in next(found.doubts(""))


def test_a_notebook_of_version_3_and_a_plain_file_with_magics_are_read_alike(script):
    listed = [{"cell_type": "code", "language": "python", "input": ["x = 1\n", "%timeit x"], "outputs": []}]
    old = json.dumps({"nbformat": 3, "nbformat_minor": 0, "metadata": {}, "worksheets": [{"cells": listed}]})
    assert script(old, "n.ipynb").known_names() == ["n", "n.ipynb:cell1:2 x"]
    plain = "\ufeffx = 1\r\n%timeit x\r\n# %%\r\n%%timeit\r\nx + 1\r\n\r\n# %%\r\nIn [3]: %timeit -x\r\n"
    assert script(plain).known_names() == ["a", "a.py:2 x", "a.py:4 x + 1", "a.py:8 -x"]
    assert script("%time len('a')").known_names() == ["a", "a.py:1-1"]
    exported = "x = 1\nget_ipython().run_line_magic('timeit', 'x')"
    assert script(exported).known_names() == ["a", "a.py:2 x"]


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("print(1)", "it is not JSON"),
        ("[]", "cannot be read as a notebook"),
        ('{"nbformat": 4, "cells": [{"cell_type": "code"}]}', "cannot be read as a notebook"),
        (notebook("1", kernelspec={"language": "julia"}), "in julia"),
        (notebook("x = 1", "%timeit x\nx +"), "cell 2, line 2, has a SyntaxError"),
        (notebook("%timeit x +"), "The %timeit at n.ipynb:cell1:1"),
        (notebook("%timeit -n 5"), "no code to time"),
        (notebook("DATA = list('a')", STEP), "n.ipynb:step"),
        (notebook(), "nothing to time"),
        (notebook("%time 1\n" * 500), "past the limit of 499 magics"),
    ],
)
def test_a_notebook_that_cannot_be_timed_is_refused_with_the_cause(script, text, said):
    with pytest.raises(PerfcoreError, match=said):
        script(text, "n.ipynb")


PIECES = [
    "x = 1",
    "",
    "%timeit x",
    "%time x",
    "!ls",
    "# %%",
    "x?",
    "if x:\n  %timeit x",
    "y = '''\n%time\n'''",
]


@given(st.lists(st.sampled_from(PIECES), max_size=8))
def test_every_line_of_a_file_with_magics_keeps_its_number(pieces):
    lines = "\n".join([*pieces, "last = 1"]).split("\n")
    found = cells.from_file("\n".join(lines), "a.py").notebook
    assert [each.line for each in found.timeits] == [
        k for k, line in enumerate(lines, 1) if "%timeit" in line
    ]
    assert found.text.split("\n").index("last = 1") == len(lines) - 1


def test_a_statement_has_its_setups_variables_and_gives_its_last_value():
    step = step_of(
        "from math import *\nn = 0\ndef twice(): return 2 * n", "n += 1\ntwice() + floor(k)", {"k": 0.5}, "s"
    )
    assert [step(), step()] == [2, 4]


@pytest.mark.parametrize(
    ("text", "arguments", "said"),
    [
        ("-m 'json.tool -h'", [], "after --"),
        ("-m a", [], "never calls step"),
        ("alias.py", [], "only defines things"),
        ("--command ' '", [], "whole command"),
        ("--command ls", ["-l"], "whole command"),
        ("--stmt 'x +'", [], "--stmt, line 1, has a SyntaxError"),
        ("--stmt return", [], "outside function"),
        ("--stmt 1 --setup 'import'", [], "--setup, line 1"),
        ("--stmt '# nothing'", [], "no code to time"),
    ],
)
def test_what_gives_nothing_to_time_is_refused(script, text, arguments, said):
    script(STEP, entry=":step")
    script("import lib\nstep = lib.work", "alias.py", ":step")
    with pytest.raises(PerfcoreError, match=said):
        script_named(text, arguments)


@given(st.text(min_size=1).filter(str.strip))
def test_a_suggested_command_gives_an_options_text_back_as_it_was(text):
    question = Question(["old", "new"], shlex.join(["--command", text]))
    words = shlex.split(question.only(script_named(question.script).name).command("explain"))
    assert words == ["perfcore", "explain", "old", "new", "--command", text]


def test_a_secret_in_a_command_is_in_no_name_or_suggestion():
    question = Question([], shlex.join(["--command", "API_TOKEN=made-up-123 tool"]))
    assert "made-up" not in script_named(question.script).name + question.command("check")


def test_two_programs_that_time_themselves_pair_their_stretches_in_order(script):
    stretch = "t = time.time()\nprint(time.time() - t)\n"
    first = script(f"import time\n{stretch}")
    second = script(f"import time\n\n{stretch}", "b.py")
    assert list(first.pair(second, cases_of(first), cases_of(second), [])) == ["a:b", "a.py:2-3 and b.py:3-4"]
    second = script(f"import time\n{stretch * 2}", "b.py")
    ((whole, _),) = first.pair(second, cases_of(first), cases_of(second), ["^b$"]).values()
    assert "1 and 2 timed stretches" in whole.warnings[0]


@pytest.mark.parametrize(
    ("body", "call", "form"),
    [("return 'noon'", "print(time_stamp())", "program"), ("sorted('ba')", "time_stamp()", "suite")],
)
def test_a_function_named_like_a_benchmark_is_none_if_a_program_uses_its_result(script, body, call, form):
    assert script(f"def time_stamp(): {body}\nif __name__ == '__main__': {call}").form == form
