"""pytest suites, and asv's kinds of benchmark, through real workers."""

import pytest

from perfcore.sides.batches import SideBatch
from perfcore.sides.resolving import resolve
from perfcore.sides.terms import side_named
from perfcore.timing.pool import CaseError
from perfcore.worker.protocol import TakeTurn, TearDown
from tests.analyses.test_own_code import COARSE, write
from tests.conftest import contents
from tests.made_up_index import Index

# Each test passes only if every call of it is made as pytest would make the one.
PROJECT = {
    "pytest.ini": """
        [pytest]
        addopts = --strict-markers --strict-config --cov shapes -n auto --benchmark-skip -m "not huge"
        required_plugins = pytest-benchmark
        filterwarnings = error
        asyncio_mode = auto
    """,
    "data.txt": "1",
    "tests/conftest.py": """
        import os, pytest
        def pytest_benchmark_update_json(config): pass
        def pytest_configure(config): assert not config.getoption("--benchmark-disable")
        @pytest.fixture(scope="session")
        def once():
            assert "MADE" not in os.environ
            os.environ["MADE"] = open("data.txt").read()
            yield
            open(os.environ["MARK"], "w").close()
        @pytest.fixture(params=[1, 2])
        def fresh(request, once): return [request.param]
    """,
    "tests/test_plain.py": """
        import asyncio, logging, unittest, pytest
        def test_fixtures(fresh, tmp_path, capsys, caplog):
            print(fresh.pop())
            (tmp_path / "a").mkdir()
            logging.getLogger("a").warning("once")
            assert (len(capsys.readouterr().out), len(caplog.records)) == (2, 1)
        @pytest.mark.asyncio
        async def test_async():
            await asyncio.sleep(0)
            assert 1 == 2
        class Case(unittest.TestCase):
            def setUp(self): self.items = [1]
            def test_method(self): self.items.pop()
            @unittest.skip("not today")
            def test_skipped(self): pass
        @pytest.mark.xfail(reason="known")
        def test_known(): 1 / 0
        def test_lacking(mocker): pass
        @pytest.mark.huge
        def test_deselected(): pass
        SEEN = set()
        def test_once():
            assert not SEEN
            SEEN.add(1)
    """,
    "tests/test_fixture.py": """
        import io, pytest
        from pytest_codspeed import BenchmarkFixture
        def test_block(benchmark: BenchmarkFixture):
            benchmark.group = benchmark.extra_info["a"] = "a"
            with io.StringIO("abc") as stream:
                assert benchmark(stream.getvalue) == "abc"
            assert benchmark.stats.stats.mean > 0
        def test_pedantic(benchmark):
            assert benchmark.pedantic(list.pop, setup=lambda: (([7],), {}), rounds=2) == 7
        def test_wrong(benchmark):
            assert benchmark(dict, function=1, self=2) == {}
        def test_unused(benchmark): pass
        def test_raises(benchmark):
            with pytest.raises(ValueError): benchmark(int, "a")
    """,
    "tests/test_broken.py": "import absent",
    "tests/test_optional.py": "import pytest\npytest.importorskip('absent', reason='optional')",
}
PROBLEMS = {
    "test_broken.py": "ModuleNotFoundError: No module named 'absent'",
    "test_optional.py": "optional",
    "test_fixture.py::test_block": None,
    "test_fixture.py::test_pedantic": None,
    "test_fixture.py::test_wrong": "AssertionError: assert benchmark(dict, function=1, self=2) == {}",
    "test_fixture.py::test_unused": "it asks for the `benchmark` fixture and never calls it",
    "test_fixture.py::test_raises": "it ended before the function had run once. "
    "A call that raises cannot be timed",
    "test_plain.py::test_fixtures[1]": None,
    "test_plain.py::test_fixtures[2]": None,
    "test_plain.py::test_async": "AssertionError: assert 1 == 2",
    "test_plain.py::Case::test_method": None,
    "test_plain.py::Case::test_skipped": "not today",
    "test_plain.py::test_known": "it is expected to fail: known",
    "test_plain.py::test_lacking": "it needs the fixture 'mocker', which the side lacks. If a plugin has it, "
    "add that to the side, as in --with pytest-mock",
    "test_plain.py::test_once": None,
}


def by_name(done):
    return {case["name"]: case for case in done.json["cases"]}


def test_tests_are_checked_as_they_stand_on_a_python_3_7_that_has_no_pytest(perfcore, tmp_path, marks):
    write(project := tmp_path / "my [project]é", PROJECT)
    before = contents(project)
    mark = marks / "mark"
    variables = {"MARK": str(mark), "PYTHONDONTWRITEBYTECODE": "1"}
    done = perfcore("check", project / "tests", "-r", "python=3.7", "--json", **variables)
    assert {name: case["reason"] for name, case in by_name(done).items()} == PROBLEMS
    assert done.status == 2
    assert mark.exists()
    assert contents(project) == before
    assert "pluggy" not in done.err


def test_every_timed_call_of_a_test_gets_fresh_fixtures(tmp_path):
    write(tmp_path, PROJECT)
    (side,) = resolve([side_named(f"MARK={tmp_path / 'mark'}", script=tmp_path / "tests")])

    def calls_made(case):
        target = batch.prepared(side).target(case)
        with batch.pool.forks([target], 60) as forks:
            forks.ask(target, target.build([]))
            turns = [forks.ask(target, TakeTurn(1, lead_in=1)) for _ in range(3)]
            forks.ask(target, TearDown())
        return sum(turn.calls for turn in turns)

    with SideBatch() as batch:
        cases = {case.name.partition("::")[2]: case for case in batch.cases(side)[0]}
        for name in ("test_fixtures[1]", "Case::test_method", "test_block", "test_pedantic"):
            assert calls_made(cases[name]) == 3
        with pytest.raises(CaseError, match="--metric first-call"):
            calls_made(cases["test_once"])


@pytest.mark.slow
@pytest.mark.parametrize(
    ("script", "name"),
    [("shapes/tests/test_a.py::test_area[3]", "test_area[3]"), ("bench", "a.timeraw_area")],
)
def test_the_sides_release_is_timed_and_not_the_checkout_around_the_suite(perfcore, tmp_path, script, name):
    index = Index(tmp_path / "index")
    for version, length in {"1": 10_000, "2": 200_000}.items():
        index.add("shapes", version, f"def area(): sum(range({length}))")
    test = """
        import pytest, time
        from .. import area
        from .sizes import SIZES
        @pytest.mark.parametrize("size", SIZES)
        def test_area(benchmark, size):
            time.sleep(0.01)
            benchmark(area)
    """
    asv = """
        from shapes import __version__
        def timeraw_area(): return "area()", "from shapes import area"
    """
    checkout = {"shapes/__init__.py": "def area(): pass", "shapes/tests/__init__.py": "", "bench/a.py": asv}
    write(tmp_path, checkout | {"shapes/tests/test_a.py": test, "shapes/tests/sizes.py": "SIZES = [3, 4]"})
    sides = ["shapes==1", "shapes==2", "--with", f"index={index.url}"]
    done = perfcore("compare", *sides, script, "--threshold=100%", "--json")
    (case,) = done.json["cases"]
    assert done.status == 1
    assert case["name"] == name
    assert case["ratio"] > 5
    assert done.json["new"]["packages"] == {"shapes": "2"}


KINDS = """
    import asyncio, os, time
    K = 3 if "SLOW" in os.environ else 1
    async def time_async():
        await asyncio.sleep(0)
        sum(range(K * 50_000))
    def peakmem_bytes(): b"x" * (K * 30_000_000)
    def mem_list(): return [None] * (K * 1000)
    def track_calls(): return 10 * K
    track_calls.unit = "calls"
    def track_errors(): return K - 1
    def track_absent(): return float("nan")
    class Lookup:
        def setup(self):
            time.sleep(0.01)
            self.items = [0] * (K * 300)
        def time_sum(self): sum(self.items)
"""


@pytest.mark.slow
def test_each_kind_of_asv_benchmark_has_its_own_metric_and_unit(perfcore, tmp_path):
    write(tmp_path, {"a.py": KINDS})
    cases = by_name(perfcore("compare", "", "SLOW=1", "a.py", *COARSE, "--json"))
    assert {name[2:]: (c["verdict"], c["metric"], c["unit"]) for name, c in cases.items()} == {
        "time_async": ("slower", "time", "seconds"),
        "Lookup.time_sum": ("slower", "time", "seconds"),
        "peakmem_bytes": ("slower", "memory", "bytes"),
        "mem_list": ("slower", "size", "bytes"),
        "track_calls": ("slower", "track", "calls"),
        "track_errors": ("slower", "track", "unit"),
        "track_absent": ("skipped", "track", "unit"),
    }
    values = {name[2:]: (case["old_value"], case["new_value"]) for name, case in cases.items()}
    assert (*values["track_calls"], *values["track_errors"]) == pytest.approx((10, 30, 0, 2))
    # A list has a pointer of 8 bytes for each item.
    assert values["mem_list"] == pytest.approx((8000, 24_000), rel=0.02)
    assert values["peakmem_bytes"][1] - values["peakmem_bytes"][0] == pytest.approx(60e6, rel=0.05)


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("def time_a(a, b, c): pass\ntime_a.params = [list(range(1000))] * 3", "limit is 100,000"),
        (
            "import pytest\nover = lambda name: pytest.mark.parametrize(name, range(10**4))\n"
            "@over('a')\n@over('b')\ndef test_a(a, b): pass",
            "limit of 20,000 tests",
        ),
    ],
)
def test_a_suite_past_the_limit_is_refused_before_its_cases_are_made(perfcore, tmp_path, text, said):
    write(tmp_path, {"a.py": text})
    done = perfcore("list", "a.py")
    assert done.status == 2
    assert said in " ".join(done.err.split())


def test_two_checkouts_keep_their_own_code_beside_a_copy_in_the_users_environment(perfcore, tmp_path):
    write(tmp_path, {"installed/shapes.py": "SIZE = 1"})
    for folder, size in {"a": 2, "b": 6}.items():
        files = {
            "shapes.py": f"SIZE = {size}",
            "bench.py": "import shapes\ndef track_size(): return shapes.SIZE",
        }
        write(tmp_path / folder, files)
    common = ["--with", f"PYTHONPATH={tmp_path / 'installed'}", "--threshold=100%", "--json"]
    (case,) = perfcore("compare", "script=a/bench.py", "script=b/bench.py", *common).json["cases"]
    assert (case["old_value"], case["new_value"]) == pytest.approx((2, 6))


def test_a_suite_that_cannot_be_forked_is_imported_only_as_far_as_the_case_needs(perfcore, tmp_path):
    threaded = "import threading\nthreading.Thread(target=threading.Event().wait, daemon=True).start()"
    counting = "import sys\ndef track_others(): return 1 + ('benchmarks.threaded' in sys.modules)"
    files = {"__init__.py": "", "threaded.py": threaded, "plain.py": counting}
    write(tmp_path / "benchmarks", files)
    (case,) = perfcore("compare", "", "NEW=1", "benchmarks", "--json").json["cases"]
    assert case["name"] == "plain.track_others"
    assert case["new_value"] == pytest.approx(1)
