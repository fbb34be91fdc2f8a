"""`perfcore explain`: its arithmetic against known answers, and real runs with planted causes."""

import textwrap

import pytest
from hypothesis import given
from hypothesis import strategies as st

from perfcore.analyses.explain.causes import Causes
from perfcore.analyses.explain.contrast import Contrast
from perfcore.analyses.explain.native_frames import hottest_frames
from perfcore.analyses.explain.profiles import OPERATORS, Profile, corrected
from perfcore.analyses.explain.tree import aligned
from perfcore.worker.protocol import Function
from tests.conftest import contents
from tests.made_up_index import Index
from tests.promised import require_promised_keys

QUICK = ["--budget", "1", "--threshold", "30%"]


def function(text):
    file, name = text.split(".")
    return Function(file, name, title=name, kind="native" if file == "native" else "python")


def stacks(times):
    """From {"file.name file.name": seconds}."""
    return {tuple(map(function, path.split())): seconds for path, seconds in times.items()}


def causes(fast, slow):
    contrast = Contrast(aligned(stacks(fast), stacks(slow)), Profile({}), Profile({}), {})
    return [(cause.where, round(cause.share, 2)) for cause in Causes(contrast).found]


PATHS = st.lists(st.sampled_from(["a.f", "a.g", "b.f", "b.h", "c.k"]), max_size=4).map(" ".join)
TIMES = st.dictionaries(PATHS, st.floats(0.01, 10), min_size=1, max_size=12)


@given(TIMES, TIMES)
def test_aligning_loses_no_time_and_finds_none_between_equals(fast, slow):
    lines = aligned(stacks(fast), stacks(slow))
    assert sum(line.fast for line in lines) == pytest.approx(sum(fast.values()))
    assert sum(line.slow for line in lines) == pytest.approx(sum(slow.values()))
    assert all(line.fast == line.slow for line in aligned(stacks(slow), stacks(slow)))


def test_a_new_wrapper_and_a_renamed_file_are_no_causes():
    fast = {"u.run old.solve": 10, "u.run old.solve old.check": 1}
    slow = {"u.run w.wrapper new.solve": 10, "u.run w.wrapper new.solve new.check": 3}
    assert causes(fast, slow) == [("check", 1)]


def test_small_leaves_are_rolled_into_their_caller():
    leaves = {f"u.run lib.validate lib.leaf{k}": 0.6 for k in range(10)}
    assert causes({"u.run lib.solve": 10}, {"u.run lib.solve": 14, **leaves}) == [
        ("validate", 0.6),
        ("solve", 0.4),
    ]


def test_causes_that_end_in_one_native_function_are_added_up():
    paths = [f"u.run ops.{name} native.dispatch" for name in ("add", "mul", "sub", "div")]
    fast = dict.fromkeys(paths, 1) | {"u.run u.own": 5}
    slow = dict.fromkeys(paths, 2.75) | {"u.run u.own": 8}
    assert causes(fast, slow) == [("dispatch", 0.7), ("own", 0.3)]


def test_the_tracers_cost_is_taken_from_the_functions_that_are_called_most():
    true = [0.0, 4.0, 1.0, 5.0]
    gaps = [10, 10, 10_000, 2]
    cost = 0.002
    nodes = [
        [0, at, seconds + cost * count, count]
        for at, (seconds, count) in enumerate(zip(true, gaps, strict=True))
    ]
    assert corrected(nodes, [False, False, False, True], sum(true), cost / 2) == pytest.approx(true, abs=1e-9)


def test_native_frames_are_the_innermost_with_a_name():
    step = "_in_a_row (clock.py:9);run (a.py:3)"
    folded = f"{step};Eval<int>(x) (/l/libtf.so.2);0x7f (libtf.so.2);memcpy (libc.so.6) 6\n{step} 4\n"
    folded += "send (channel.py:5);write (libother.so) 90\n"
    assert hottest_frames(folded) == "On the calling thread: Eval in libtf.so.2 (60%)."


def write(folder, text, name="use.py"):
    (folder / name).write_text(textwrap.dedent(text))
    return name


@pytest.mark.slow
def test_a_guilty_dependency_is_found_among_others_and_reported(perfcore, tmp_path):
    index = Index(tmp_path / "index")
    for version, repeats in {"1.0": 1, "2.0": 40}.items():
        index.add(
            "guilty",
            version,
            f"def one(): return sum(range(300))\ndef check(): [one() for _ in range({repeats})]",
        )
        index.add("innocent", version, "def log(): sum(range(3000))")
        code = "import guilty, innocent\ndef work(): guilty.check(), innocent.log()"
        index.add("lib", version, code, requires=["guilty", "innocent"])
    script = write(tmp_path, "import lib\ndef setup(): return lambda: lib.work()")
    sides = [f"lib=={version} guilty=={version} innocent=={version}" for version in ("1.0", "2.0")]
    options = [*QUICK, "--report=report.md", "--html=flame.html", "--switches=known", "--json"]
    with index.served(login="ann:hunter2") as server:
        terms = f"--with=index={server.url} API_TOKEN=hunter2"
        done = perfcore("explain", *sides, script, terms, *options, PERFCORE_HOME=str(tmp_path / "home"))
    require_promised_keys("explain", done.json)
    (case,) = done.json["cases"]
    found = {cause["kind"]: cause for cause in case["causes"]}
    assert done.status == 0
    assert found["dependency"]["where"] == "guilty"
    assert found["python"]["where"] == "one"
    assert min(cause["share"] for cause in found.values()) > 0.7
    assert found["python"]["path"][:3] == ["<lambda>", "work", "check"]
    assert {"function": "one", "where": "guilty/__init__.py:2", "old": 1, "new": 40} in case["calls"]
    assert [remedy["change"] for remedy in case["remedies"]] == ["guilty==1.0"]
    report = (tmp_path / "report.md").read_text()
    assert "perfcore explain 'lib==1.0 guilty==1.0" in report
    assert "def setup()" in report
    assert found["python"]["low"] < found["python"]["share"] < found["python"]["high"]
    assert [(each["package"], each["function"]) for each in case["changes"]] == [("guilty", "check")]
    assert "\n+def check(): [one() for _ in range(40)]" in case["changes"][0]["diff"]
    assert str(tmp_path) not in report
    assert not any(b"hunter2" in data for data in [done.text.encode(), *contents(tmp_path).values()])
    assert "&lt;lambda&gt;" in (tmp_path / "flame.html").read_text()


@pytest.mark.slow
def test_one_side_tells_python_from_native_time_and_sees_a_leak(perfcore, tmp_path):
    script = write(tmp_path, """
        import numpy
        kept, matrix = [], numpy.ones((200, 200))
        def tiny(): pass
        def many_calls():
            for _ in range(500): tiny()
        def product(): return matrix @ matrix
        def step(): many_calls(), product(), kept.append(object())
    """)  # fmt: skip
    (case,) = perfcore("explain", "current", f"{script}:step", "--no-trials", "--budget=1", "--json").json[
        "cases"
    ]
    first = case["causes"][0]
    # Under the tracer the 500 calls take longer than the product, and without it a tenth as long.
    assert first["kind"] == "native"
    assert first["where"].split()[0] == "product"
    assert first["share"] > 0.6
    assert "about 1 of Python's objects" in case["causes"][-1]["detail"]


@pytest.mark.slow
def test_equal_sides_get_no_causes(perfcore, tmp_path):
    done = perfcore("explain", "current", "A=1", write(tmp_path, "def time_it(): sum(range(999))"), *QUICK)
    assert done.status == 0
    assert "none to explain" in done.out
    assert "Unexplained" not in done.out


@pytest.mark.slow
def test_retracing_is_named_with_its_argument(perfcore, installed, tmp_path):
    script = write(tmp_path, """
        import itertools, tensorflow as tf
        def setup():
            @tf.function
            def scaled(x, rate): return x * rate
            x, rates = tf.ones(3), itertools.count(1.0)
            return lambda: scaled(x, next(rates)).numpy()
    """)  # fmt: skip
    done = perfcore(
        "explain", f"{installed('latest')[0]} threads=1", script, "--no-trials", "--budget=1", "--json"
    )
    found = {cause["kind"]: cause for cause in done.json["cases"][0]["causes"]}["retracing"]
    assert found["where"] == "retracing scaled"
    assert "The argument rate of scaled changes: the Python value" in found["detail"]


@pytest.mark.slow
def test_autograph_is_named_in_a_whole_program(perfcore, installed, tmp_path):
    script = write(tmp_path, """
        import numpy, tensorflow as tf
        def design():
            x = numpy.ones(9)
            for _ in range(60_000): x = x.copy()
            return x
        @tf.function
        def run(gain):
            with tf.init_scope(): x = design()
            return gain * x
        run(tf.constant(1.0))
    """)  # fmt: skip
    done = perfcore(
        "explain", f"{installed('latest')[0]} threads=1", script, "--no-trials", "--budget=1", "--json"
    )
    found = {cause["kind"]: cause for cause in done.json["cases"][0]["causes"]}
    assert "design" in found["autograph"]["detail"]
    assert "imports" in found
    assert "init_scope" not in str(found)


@pytest.mark.slow
def test_the_fastest_other_mode_is_offered_as_measured(perfcore):
    done = perfcore("explain", "baseline", "-b", "fizzbuzz/numpy/small", *QUICK, "--switches=known", "--json")
    (remedy,) = done.json["cases"][0]["remedies"]
    assert remedy["change"] == "mode=cpp"
    assert remedy["high"] < 1
    assert remedy["repaid_after"] >= 1


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        (["a", "b", "c", "d"], "two sides and a script at most"),
        (["baseline", "--report", "no/r.md"], "folder that exists"),
    ],
)
def test_bad_arguments_exit_2_with_the_cause(perfcore, arguments, said):
    done = perfcore("explain", *arguments)
    assert done.status == 2
    assert said in done.err
    assert "Traceback" not in done.text


def test_each_call_that_the_users_own_code_makes_is_a_cause_of_its_own():
    def own(name):
        return Function("train", name, title=name, line=1, owner="user")

    loop, wrapper = (Function("lib", name, title=name, line=1, owner="lib") for name in ("loop", "_wrapper"))
    forward = Function("lib", "forward", title="forward", line=9, owner="lib")
    main = (own("<module>"), loop, own("main"))
    shares = {(*main, own("save")): 0.8, (*main, own("parse")): 0.12, (*main, wrapper, forward): 0.08}
    found = Causes(Contrast.of([Profile(shares)], [1])).found
    assert [cause.where for cause in found] == ["save", "parse", "forward"]


def test_a_functions_operators_are_no_cause_apart_from_it():
    step = Function("use", "step", title="step", line=1, owner="user")
    found = Causes(Contrast.of([Profile({(step,): 0.7, (step, OPERATORS): 0.3})], [1])).found
    assert [(cause.where, cause.share) for cause in found] == [("step", 1)]


def test_two_callers_of_one_helper_are_told_apart():
    step, load, save, helper = (
        Function("use", name, title=name, line=1, owner="user") for name in ("step", "load", "save", "helper")
    )
    found = Causes(Contrast.of([Profile({(step, load, helper): 0.6, (step, save, helper): 0.4})], [1])).found
    assert [cause.where for cause in found] == ["load > helper", "save > helper"]
