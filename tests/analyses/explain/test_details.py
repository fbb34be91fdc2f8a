"""What `explain` shows beneath a cause: changed lines, new calls, other threads, operators and links."""

import subprocess
import textwrap
from types import SimpleNamespace

import pytest
from hypothesis import assume, given
from hypothesis import strategies as st

from perfcore.analyses.explain.changes import unified
from perfcore.analyses.explain.links import comparison_link
from perfcore.analyses.explain.operators import native_time
from perfcore.analyses.explain.sources import SourceFile
from perfcore.worker.frameworks import ProfilerSpan
from perfcore.worker.profiling.operators import sum_spans
from perfcore.worker.protocol import Operators
from tests.promised import require_promised_keys
from tools.planted_packages import MadeUp, environment

QUICK = ["--budget=1", "--threshold=30%", "--no-trials", "--json"]
LINES = st.lists(st.sampled_from("abcde"), min_size=1, max_size=20)


@given(LINES, LINES)
def test_a_diff_applies_at_the_lines_that_it_names(tmp_path_factory, old, new):
    assume(old != new)
    folder = tmp_path_factory.mktemp("diff")
    before = ["x"] * 7
    (folder / "f").write_text("\n".join([*before, *old, ""]))
    hunks = unified(list(enumerate(old, 8)), list(enumerate(new, 8)))
    diff = "\n".join(["--- a/f", "+++ b/f", *hunks, ""])
    done = subprocess.run(
        ["git", "apply", "-v", "--unidiff-zero"], cwd=folder, input=diff, text=True, capture_output=True
    )
    assert done.returncode == 0
    assert "offset" not in done.stderr
    assert (folder / "f").read_text().split() == [*before, *new]


@pytest.mark.parametrize(
    ("new", "changed"),
    [
        (
            'N = 1\nclass A:\n  def f(self, x: int):\n    """Other."""\n    # Why.\n    return (x +\n N)',
            False,
        ),
        ("N = 9\nclass A:\n  def f(self, x):\n    return x + N", True),
        ("N = 1\nclass A:\n  def f(self, x=2):\n    return x + N", True),
        ("N = 1\nM = 2\ndef f(): pass\nclass A:\n  def f(self, x):\n    return x + N", False),
    ],
)
def test_a_function_has_changed_if_its_code_or_its_constants_have_and_not_for_its_words(
    tmp_path, new, changed
):
    (tmp_path / "old.py").write_text('N = 1\nclass A:\n  def f(self, x):\n    """Adds."""\n    return x + N')
    (tmp_path / "new.py").write_bytes(b"\xef\xbb\xbf" + new.replace("\n", "\r\n").encode())
    old, new = (SourceFile(tmp_path / name).code_of("A.f") for name in ("old.py", "new.py"))
    assert (old.meaning != new.meaning) == changed


@pytest.mark.parametrize(
    ("addresses", "link"),
    [
        (
            ["Funding, https://github.com/sponsors/a", "Source, https://github.com/a/b.git"],
            "github.com/a/b/compare/v1.0...v1.1",
        ),
        (
            ["Notes, https://gitlab.com/a/b.py/-/tags/rel_1.1"],
            "gitlab.com/a/b.py/-/compare/rel_1.0...rel_1.1",
        ),
        (["Home, https://example.org"], None),
    ],
)
def test_the_link_is_to_the_repository_that_the_metadata_names(addresses, link):
    old, new = (
        SimpleNamespace(version=version, metadata=lambda field: addresses * (field == "Project-URL"))
        for version in ("1.0", "1.1+cpu")
    )
    assert comparison_link(old, new) == (link and f"https://{link}")


def test_a_spans_own_time_leaves_out_those_within_it():
    spans = [
        ProfilerSpan(0, 10, "run", False),
        ProfilerSpan(1, 4, "add", True),
        ProfilerSpan(2, 1, "copy", True),
        ProfilerSpan(6, 2, "add", True),
    ]
    found = sum_spans(spans, steps=2)
    assert found.operators == {"add": [1, 2.5], "copy": [0.5, 0.5]}
    assert found.runtime == {"run": [0.5, 2]}


@pytest.mark.parametrize(
    ("calls", "seconds", "native", "part"),
    [(30, 3, 9, "more_operators"), (10, 4, 6, "slower_operators"), (10, 1, 7, "dispatch")],
)
def test_more_operators_are_told_from_slower_ones_and_from_slower_dispatch(calls, seconds, native, part):
    sides = [Operators({"add": (10, 1)}, {}), Operators({"add": (calls, seconds)}, {})]
    assert native_time(sides, [3, native]).parts[part] == pytest.approx(1)


@pytest.mark.slow
def test_where_a_default_changed_the_new_calls_and_their_lines_are_shown(perfcore, tmp_path):
    code = """
        def check(values): return sorted(values, key=abs)
        class Table:
            STRICT = {0}
            def put(self, values):
                if self.STRICT and check(values):
                    return 1
                return sum(values)
    """
    for version in ("1.0", "2.0"):
        environment(
            tmp_path / version, {"lib": MadeUp(version, textwrap.dedent(code).format(version > "1.0"))}
        )
    (tmp_path / "use.py").write_text(
        "import lib\nvalues = [*range(999)]\ndef step(): lib.Table().put(values)"
    )
    (case,) = perfcore("explain", "./1.0", "./2.0", "use.py:step", *QUICK).json["cases"]
    call = {"function": "check", "caller": "Table.put", "where": "lib/__init__.py:6", "old": 0, "new": 1}
    assert case["new_calls"] == [call | {"code": "if self.STRICT and check(values):"}]
    assert case["changes"] == []


@pytest.mark.slow
@pytest.mark.parametrize(
    ("pool", "place"), [("ThreadPoolExecutor", "another thread"), ("ProcessPoolExecutor", "a child process")]
)
def test_work_on_another_thread_or_in_a_child_is_named(perfcore, tmp_path, pool, place):
    (tmp_path / "use.py").write_text(textwrap.dedent(f"""
        import os
        from concurrent.futures import {pool}
        def crunch(length):
            total = 0
            for number in range(length):
                total += number & 3
        def setup():
            pool, length = {pool}(1), int(os.environ["LENGTH"])
            return lambda: pool.submit(crunch, length).result()
    """))  # fmt: skip
    (case,) = perfcore("explain", "LENGTH=20000", "LENGTH=200000", "use.py", *QUICK).json["cases"]
    assert f"crunch, in {place}" in [cause["where"] for cause in case["causes"]]


@pytest.mark.parametrize(
    ("start", "where"),
    [
        ("subprocess.run([sys.executable, '-c', 'import tables'])", "importing tables"),
        ("multiprocessing.get_context('spawn').Pool(1).apply(load)", "starting and ending workers"),
    ],
)
def test_a_childs_imports_are_blamed_on_a_pool_only_if_it_has_one(perfcore, tmp_path, start, where):
    installed = tmp_path / "site-packages"
    installed.mkdir()
    (installed / "tables.py").write_text("for _ in range(8_000_000):\n    pass\n")
    (tmp_path / "use.py").write_text(textwrap.dedent(f"""
        import multiprocessing, subprocess, sys
        def load():
            import tables
        if __name__ == "__main__":
            {start}
    """))  # fmt: skip
    (case,) = perfcore("explain", f"PYTHONPATH={installed}", "use.py", *QUICK).json["cases"]
    shares = {cause["where"]: cause["share"] for cause in case["causes"]}
    assert shares[where] > 0.25


@pytest.mark.slow
def test_a_childs_long_native_call_is_charged_to_the_child_and_not_to_the_wait(perfcore, tmp_path):
    (tmp_path / "child.py").write_text("import time\nsum(range(20_000_000))\ntime.sleep(0.02)\n")
    (tmp_path / "use.py").write_text("import subprocess, sys\nsubprocess.run([sys.executable, 'child.py'])\n")
    (case,) = perfcore("explain", "current", "use.py", *QUICK).json["cases"]
    first = case["causes"][0]
    assert first["where"].endswith("in a child process")
    assert first["share"] > 0.4


def test_the_costly_line_of_a_programs_function_is_shown(perfcore, tmp_path):
    (tmp_path / "use.py").write_text(textwrap.dedent("""
        def gather(values):
            found = 0
            for number in range(1500):
                found += 1
                found += number in values[:]
                found -= 1
        gather([*range(20_000)])
    """))  # fmt: skip
    (case,) = perfcore("explain", "current", "use.py", "--no-trials", "--json").json["cases"]
    (line,) = case["lines"]
    assert line["where"] == "use.py:6"
    assert line["share"] > 0.9


@pytest.mark.slow
@pytest.mark.parametrize(
    ("release", "start", "operator"),
    [("latest", "import tensorflow as m", "MatMul"), ("torch-2.13", "import torch as m", "mm")],
)
def test_a_frameworks_profiler_gives_each_operators_calls(
    perfcore, installed, tmp_path, release, start, operator
):
    (tmp_path / "use.py").write_text(
        f"{start}\ndef setup():\n x = m.ones((200, 200))\n return lambda: x @ x @ x @ x"
    )
    done = perfcore("explain", installed(release)[0], "use.py", "--no-trials", "--budget=1", "--json")
    require_promised_keys("explain", done.json)
    first = done.json["cases"][0]["operators"][0]
    assert first["name"] == operator
    assert first["new_calls"] == pytest.approx(3)


@pytest.mark.slow
def test_sampling_does_not_crash_matrix_products_on_an_old_python(perfcore, installed, tmp_path):
    (tmp_path / "use.py").write_text(textwrap.dedent("""
        import tensorflow as tf
        def setup():
            matrices = [tf.ones((256, width)) for width in (1, 3, 8, 64, 128, 256)]
            return lambda: [tf.matmul(a, b, transpose_a=True) for a in matrices for b in matrices]
    """))  # fmt: skip
    (case,) = perfcore("explain", installed("tensorflow-2.9")[0], "use.py", *QUICK).json["cases"]
    assert case["operators"][0]["name"] == "MatMul"
