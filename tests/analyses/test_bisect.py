"""`perfcore bisect`: its search against known answers, and real runs on a small index with planted steps."""

import math
import os
import subprocess
import sys
import time
from itertools import pairwise

import pytest
from hypothesis import given
from hypothesis import strategies as st
from packaging.version import Version

import perfcore as api
from perfcore.analyses.bisect.findings import warnings_beside_steps
from perfcore.axes.versions import between
from perfcore.environments.interpreters import find_python
from perfcore.releases.index import Published
from perfcore.results.cases import CaseResult
from perfcore.stats.search import VersionSearch, change
from perfcore.support.errors import PerfcoreError
from tests.conftest import has_stored_pairs
from tests.made_up_index import Index, work

# Planted steps are large and the threshold wide, so that no noise can make or hide one.
COARSE = ["--threshold", "50%"]


def test_a_warning_on_a_span_that_is_no_step_is_given_once():
    def leaking(amount):
        return CaseResult(name="a", verdict="same", warnings=[f"its memory grows by about {amount}."])

    one, two, three = map(Version, "123")
    scanned = {"a": {(two, three): leaking("1.2 MB"), (one, two): leaking("230 kB")}}
    assert warnings_beside_steps(scanned, []) == ["From 1 to 2, a: its memory grows by about 230 kB."]


def searched(times, strategy, broken=()):
    """Runs a search against an oracle. Gives the steps, and the versions that had to be installed."""
    state, installed = final_state(times, strategy, broken)
    return state.located, installed


def final_state(times, strategy, broken=(), unseen=1):
    """The oracle takes a ratio within a factor of `unseen` for no change."""
    known = {}
    found_broken = set()
    installed = set()
    while (
        state := VersionSearch(list(times), known, found_broken, lambda *_: ["3.11"], strategy).state()
    ).due:
        for span in state.due:
            installed.update(span)
            found_broken.update(set(span) & set(broken))
            ratio = times[span[1]] / times[span[0]]
            verdict = "slower" if ratio > unseen else "faster" if ratio < 1 / unseen else "same"
            known[span] = change(ratio, verdict)
    return state, installed


@st.composite
def histories(draw):
    """The time may change once in each minor release, at any of its patches."""
    times = {Version("0.9.0"): 1}
    level = 1
    for minor in range(draw(st.integers(1, 8))):
        patches = draw(st.integers(1, 20))
        at = draw(st.integers(0, patches - 1))
        later = draw(st.sampled_from([level, level, 1, 2, 8]))
        times |= {Version(f"1.{minor}.{patch}"): later if patch >= at else level for patch in range(patches)}
        level = later
    return times


@given(histories())
def test_every_step_is_found_with_few_environments(times):
    steps = [(old, new) for old, new in pairwise(times) if times[old] != times[new]]
    found, installed = searched(times, "minors")
    assert found == steps == searched(times, "all")[0]
    patches = [sum(each.minor == new.minor for each in times) for _, new in steps]
    minors = len({each.release[:2] for each in times})
    assert len(installed) <= minors + sum(1 + math.ceil(math.log2(count)) for count in patches)


@given(st.lists(st.lists(st.sampled_from([1, 1.07, 1.07, 4, 1 / 4]), min_size=1, max_size=8), max_size=3))
def test_all_finds_what_came_and_went_and_what_built_up_slowly(minors):
    times = {Version("0.9"): 1}
    level = 1
    for minor, factors in enumerate(minors):
        for patch, factor in enumerate(factors):
            times[Version(f"1.{minor}.{patch}")] = level = level * factor
    every, by_minors = (final_state(times, strategy, unseen=1.1)[0] for strategy in ("all", "minors"))
    assert every.located == [(a, b) for a, b in pairwise(times) if not 0.5 < times[b] / times[a] < 2]
    for old, new in by_minors.diffuse:
        hides_a_step = any(old <= start < new for start, _ in every.located)
        assert hides_a_step or any(start <= old and new <= end for start, end in every.diffuse)
    for old, new in every.diffuse:
        assert times[new] / times[old] > 1.1
        assert not any(old <= start < new for start, _ in every.located)


def test_the_ends_of_a_stretch_have_a_python_in_common():
    versions = [Version(f"1.0.{patch}") for patch in range(5)]

    def shared(old, new):
        return ["3.11"] * (new.micro - old.micro <= 2)

    state = VersionSearch(versions, dict.fromkeys(pairwise(versions), 0), (), shared, "all").state()
    assert state.due == list(pairwise(versions[::2]))


@given(st.integers(2, 200), st.data())
def test_first_is_a_binary_search(count, data):
    at = data.draw(st.integers(1, count - 1))
    times = {Version(f"1.{k // 7}.{k % 7}"): 1 + (k >= at) for k in range(count)}
    found, installed = searched(times, "first")
    assert found == [tuple(times)[at - 1 : at + 1]]
    assert len(installed) <= 2 + math.ceil(math.log2(count))


@given(histories(), st.data())
def test_a_step_found_round_broken_versions_is_real_and_has_only_broken_ones_inside(times, data):
    broken = data.draw(st.sets(st.sampled_from(list(times)), max_size=6))
    for old, new in searched(times, "minors", broken)[0]:
        assert times[old] != times[new]
        assert {each for each in times if old <= each <= new} - broken == {old, new}


@pytest.mark.parametrize(
    ("ends", "pre", "expected"),
    [
        (("2.1", "2.10"), False, "2.1.1 2.2 2.10.0"),
        (("2.1.0", "2.2.0"), False, "2.1.0 2.1.1 2.2"),
        (("2.2", "latest"), True, "2.2 2.10.0rc1 2.10.0 3.0b1"),
        (("2.10.0rc1", "2"), False, "2.10.0rc1 2.10.0"),
    ],
)
def test_a_partial_version_means_its_last_patch(ends, pre, expected):
    offered = [Published(Version(v), ()) for v in ("2.1.0", "2.1.1", "2.2", "2.10.0rc1", "2.10.0", "3.0b1")]
    assert " ".join(str(each.version) for each in between("lib", offered, *ends, pre)) == expected


@pytest.fixture(scope="module")
def python_3_7():
    """From the real store, so that a test with a store of its own need not download it."""
    return find_python("3.7")


@pytest.fixture
def python_3_10(monkeypatch):
    """From the real store too."""
    monkeypatch.setenv("PATH", str(find_python("3.10").parent), prepend=os.pathsep)


@pytest.fixture
def index(tmp_path, monkeypatch):
    """Two steps with equal ends, a version that raises, one that cannot be installed, and a yanked one."""
    made = Index(tmp_path / "an index")
    made.add("lib", "1.0.0", work(3000))
    made.add("lib", "1.1.0", work(3000))
    made.add("lib", "1.1.1", work(12000))
    made.add("lib", "1.1.2", work(12000))
    made.add("lib", "1.2.0", "def work(): raise RuntimeError('a bad release')")
    made.add("lib", "1.3.0", work(12000), requires=["absent"])
    made.add("lib", "1.4.0rc1", work(99000))
    made.add("lib", "1.4.0", work(3000))
    made.add("lib", "1.4.1", work(99000), yanked=True)
    (tmp_path / "use.py").write_text("import lib\ndef setup(): return lib.work")
    monkeypatch.setenv("PERFCORE_HOME", str(tmp_path / "home"))
    return made


@pytest.mark.slow
def test_planted_steps_are_found_round_broken_versions_and_after_a_kill(perfcore, index, tmp_path):
    arguments = ["bisect", "lib", "1.0", "1.4", "use.py", "--with", f"index={index.url}", "--minors", *COARSE]
    with subprocess.Popen([sys.executable, "-m", "perfcore", *arguments], cwd=tmp_path) as run:
        while not has_stored_pairs(tmp_path / "home"):
            assert run.poll() is None
            time.sleep(0.02)
        run.kill()
    done = perfcore(*arguments, "--json")
    assert [(s["from"], s["to"], s["verdict"], s["gone_round"]) for s in done.json["steps"]] == [
        ("1.1.0", "1.1.1", "slower", []),
        ("1.1.2", "1.4.0", "faster", ["1.2.0", "1.3.0"]),
    ]
    raises, lacks = done.json["unmeasured"]
    assert raises["version"] == "1.2.0"
    assert raises["reason"] == "RuntimeError: a bad release"
    assert lacks["version"] == "1.3.0"
    assert "absent" in lacks["reason"]
    assert done.status == 1
    assert "Resuming" in done.err


@pytest.mark.slow
def test_a_slowdown_that_came_and_went_among_a_few_patches_is_found(perfcore, index):
    for patch, length in enumerate([3000, 150000, 3000]):
        index.add("lib", f"2.0.{patch}", work(length))
    options = ["--with", f"index={index.url}", *COARSE, "--budget", "1", "--json"]
    done = perfcore("bisect", "lib", "2.0.0", "2", "use.py", *options)
    assert [(s["to"], s["verdict"]) for s in done.json["steps"]] == [("2.0.1", "slower"), ("2.0.2", "faster")]
    assert done.status == 1
    assert "Measuring every version (--all), since there are only 3." in done.err


@pytest.mark.parametrize(
    ("count", "strategy", "last_needs", "chosen", "said"),
    [
        (13, None, [], "all", "since one takes only"),
        (13, None, ["heavy"], "minors", "with its dependencies"),
        (51, None, [], "minors", "since there are more than 50"),
        (3, "minors", [], "minors", "3 versions"),
    ],
)
def test_every_version_is_measured_only_where_that_is_cheap(
    index, tmp_path, monkeypatch, capsys, count, strategy, last_needs, chosen, said
):
    index.add("heavy", "1.0", "#" * 1_000_000)
    for patch in range(count):
        index.add("lib", f"2.0.{patch}", requires=last_needs * (patch == count - 1))
    used = []
    monkeypatch.setattr("perfcore.analyses.bisect._SMALL_BYTES", 500_000)
    monkeypatch.setattr(
        "perfcore.analyses.bisect._search", lambda compared, _: used.append(compared.strategy)
    )
    api.bisect("lib", "2.0.0", "2", tmp_path / "use.py", with_terms=f"index={index.url}", strategy=strategy)
    assert used == [chosen]
    assert said in capsys.readouterr().err


@pytest.mark.slow
def test_a_timeout_on_one_side_is_a_slowdown(index, tmp_path):
    index.add("lib", "2.0.0", "import time\ndef work(): time.sleep(600)")
    found = api.bisect("lib", "1.4", "2", tmp_path / "use.py", with_terms=f"index={index.url}", timeout=2)
    (step,) = found.steps
    assert step.old == "1.4.0"
    assert step.new == "2.0.0"
    assert step.verdict == "slower"
    assert step.timed_out
    assert step.high is None
    assert [each.version for each in found.unmeasured] == ["2.0.0"]
    assert found.exit_status == 1


@pytest.mark.slow
def test_a_change_of_python_is_no_step_and_an_extra_is_held_or_named(perfcore, python_3_7, index):
    quicker_on_3_7 = "import sys\n" + work("3000 if sys.version_info < (3, 8) else 30000")
    for version, pythons in {"3.0": ["37"], "3.1": ["37", "311"], "3.2": ["311"]}.items():
        for python in pythons:
            tag = f"cp{python}-cp{python}{'m' * (python == '37')}-manylinux1_x86_64"
            index.add("lib", version, quicker_on_3_7, ["extra<2"] * (version == "3.2"), tag=tag)
    for name in ("extra", "steady"):
        index.add(name, "1.0")
        index.add(name, "2.0")
    index.add("steady", "3.0", tag="cp311-cp311-manylinux1_x86_64")
    terms = f"index={index.url} extra steady"
    home = {"PATH": f"{python_3_7.parent}:{os.environ['PATH']}"}
    done = perfcore("bisect", "lib", "3.0", "3.2", "use.py", "--with", terms, *COARSE, "--json", **home)
    assert done.status == 0
    assert done.json["steps"] == []
    assert done.json["unmeasured"] == []
    assert done.json["warnings"] == ["extra could not be held at 2.0. It was 1.0 on 3.2."]


@pytest.mark.slow
def test_a_step_of_python_is_found_with_the_packages_held_equal(python_3_10, index, tmp_path):
    """The newest `dep` is for one Python alone, and would hide the step."""
    index.add("app", "1.0", "from dep import work", ["dep"])
    index.add("dep", "1.0", "import sys\n" + work("3000 if sys.version_info < (3, 11) else 30000"))
    index.add("dep", "2.0", work(3000), tag="cp311-cp311-manylinux1_x86_64")
    (tmp_path / "use.py").write_text("import app\ndef setup(): return app.work")
    found = api.bisect(
        "python", "3.10", "3.11", tmp_path / "use.py", with_terms=f"app index={index.url}", threshold=0.5
    )
    (step,) = found.steps
    assert step.old == "3.10"
    assert step.new == "3.11"
    assert step.verdict == "slower"
    assert step.also_changed == {}
    assert "perfcore explain python=3.10 python=3.11 " in list(found.blocks())[-1].code


@pytest.mark.slow
def test_an_index_that_forbids_what_it_lacks_and_fails_once_stops_no_bisection(index, tmp_path):
    index.add("lib", "1.1.3+debug", work(12000), requires=["dep"])
    index.add("dep", "1.0")
    with index.served(missing=403, as_json=True) as server:
        server.errors = {"/lib/": [503], "dep-1.0-py3-none-any.whl": [503]}
        terms = f"index={server.url} python=3.11"
        found = api.bisect("lib", "1.1.3", "1.4", tmp_path / "use.py", with_terms=terms, threshold=0.5)
    assert [(step.old, step.new, step.verdict) for step in found.steps] == [("1.1.3", "1.4.0", "faster")]
    assert [each.version for each in found.unmeasured] == ["1.2.0", "1.3.0"]
    assert found.exit_status == 0
    assert [warning.partition(",")[0] for warning in found.warnings] == ["dep could not be dated"]
    assert "1.1.3+debug and 1.4.0 are different builds" in found.steps[0].warnings[-1]


@pytest.mark.slow
def test_no_slowdown_is_no_success_if_an_end_could_not_be_measured(index, tmp_path):
    found = api.bisect(
        "lib", "1.1.1", "1.2", tmp_path / "use.py", with_terms=f"index={index.url}", threshold=1
    )
    assert found.steps == []
    assert not found.complete
    assert found.exit_status == 2


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        (["absent", "1", "2"], "has no absent"),
        (["lib", "1.4", "1.0"], "older version first"),
        (["lib", "1.0", "1.4.1"], "only yanked"),
        (["lib", "1.0", "soon"], "not a version"),
        (["--lib", "1.0", "1.4"], "not a package's name"),
        (["python", "3.12", "3.10"], "older version first"),
        (["python", "2.7", "3.10"], "Give 3.7 to"),
        (["python", "3.10", "3.99"], "Give 3.7 to"),
        (["Python", "3.11.2", "3.12"], "write 3.11 for 3.11.2"),
    ],
)
def test_bad_arguments_are_refused(index, tmp_path, arguments, said):
    with pytest.raises(PerfcoreError, match=said):
        api.bisect(*arguments, tmp_path / "use.py", with_terms=f"index={index.url}")
