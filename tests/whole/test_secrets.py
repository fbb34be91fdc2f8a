"""A password in an index's address, or in a variable, reaches nothing that is shown or stored."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from perfcore.analyses.question import Question
from perfcore.results.asv_files import read_run, result_files
from perfcore.results.history_files import HistoryFiles, SeriesHeader, Slot
from perfcore.site.command import site_from
from perfcore.support.masking import distinct_masked_value, remember, without_private, without_secrets
from tests.conftest import contents
from tests.made_up import write_run
from tests.made_up_index import Index, work
from tests.made_up_projects import commit, package, write

SECRET = "made-up-7f3a9c"
TELLS = "raise RuntimeError('refused ' + __import__('os').environ['API_TOKEN'])"


def files_with_the_secret(folder):
    return [name for name, data in contents(folder).items() if SECRET.encode() in data + name.encode()]


@pytest.fixture(autouse=True)
def no_earlier_sides(monkeypatch):
    monkeypatch.setattr("perfcore.support.masking._given_variables", {})


@pytest.fixture
def server(tmp_path, monkeypatch):
    index = Index(tmp_path / "index")
    for version, length in {"1.0": 3000, "2.0": 30000}.items():
        index.add("lib", version, work(length))
    (tmp_path / "use.py").write_text("import lib\ndef setup(): return lib.work")
    monkeypatch.setenv("PERFCORE_HOME", str(tmp_path / "home"))
    with index.served(login=f"ann:{SECRET}") as running:
        yield running


@pytest.mark.slow
def test_an_index_with_a_password_is_used_and_the_password_is_kept_nowhere(perfcore, server, tmp_path):
    terms = ["--with", f"index={server.url} API_TOKEN={SECRET}"]
    outcomes = [
        perfcore("bisect", "lib", "1.0", "2.0", "use.py", *terms, "--json"),
        perfcore("check", "use.py", "-r", "absent==1.0", *terms),
        perfcore("check", "use.py", "-r", "lib>=9", PIP_INDEX_URL=server.url.replace("ann", "bob")),
    ]
    assert [done.status for done in outcomes] == [1, 2, 2], [done.err for done in outcomes]
    assert [done.text for done in outcomes if SECRET in done.text] == []
    assert files_with_the_secret(tmp_path) == []


def test_a_secret_that_a_failure_spells_out_reaches_no_log_result_or_page(clone):
    clone.edit(
        "perfcore/workloads/control_flow/baselines.py", "return lambda: fizzbuzz(range(n), 0, 0, 0)", TELLS
    )
    clone.commit()
    cases = ["-b", "fizzbuzz/(python|numpy)/small"]
    outcomes = [
        clone.perfcore("survey", "-r", f"baseline API_TOKEN={SECRET}", *cases, "--budget=0.1"),
        clone.perfcore("run", "-r", "baseline", *cases, API_TOKEN=SECRET),
    ]
    assert [("refused ****" in done.text, SECRET in done.text) for done in outcomes] == [(True, False)] * 2
    assert "refused ****" in (clone.folder / "html/data/history.csv").read_text()
    assert files_with_the_secret(clone.folder) == []


def test_secrets_in_other_peoples_results_stay_off_the_pages(tmp_path):
    requirement = f"git+https://ann:{SECRET}@example.org/lib"
    for index, settings in enumerate(
        [{"env_vars": {"HF_TOKEN": SECRET}}, {"requirements": {requirement: ""}}]
    ):
        results = {"time_sort": [[1.0], [], "1"]}
        write_run(tmp_path / "results/desk", "aaaa", f"venv{index}-{SECRET}", results, **settings)
    assert site_from(tmp_path / "results", tmp_path / "html")[1] == []
    assert files_with_the_secret(tmp_path / "html") == []


@given(
    st.text("abcXYZ019-_.~%+!", min_size=8),
    st.sampled_from(
        [
            "https://ann:{}@example.org/simple",
            "https://{}@example.org",
            "https://example.org/a.whl?token={}&b=1",
            "AWS_SECRET_ACCESS_KEY={} next",
            "'DB_PASSWORD=two {}'",
            "--api-key={}",
        ]
    ),
)
def test_a_secret_that_is_written_out_is_masked(secret, text):
    assert without_secrets(text.format(secret)) == text.replace("two ", "").replace("ann:", "").format("****")


def test_a_setting_that_only_sounds_like_a_secret_stays():
    assert without_secrets("MAX_TOKENS=512 NUM_PASSES=3") == "MAX_TOKENS=512 NUM_PASSES=3"


@pytest.mark.parametrize(
    ("terms", "arguments"),
    [
        ("SLOW=1", ["--password", SECRET]),
        (f"DSN='host=db password={SECRET}'", []),
        (f"MYSQL_PWD={SECRET}", []),
        (f"""SETTINGS='{{"api_key": "{SECRET}"}}'""", []),
    ],
)
def test_a_secret_in_a_term_or_an_argument_is_in_no_command_or_setting(tmp_path, terms, arguments):
    (tmp_path / "run.py").write_text("print(sum(range(9)))")
    question = Question(["current", terms], tmp_path / "run.py", arguments)
    side = question.each_side()[1]
    assert SECRET not in f"{question.command('explain')} {side.title} {side.label} {side.shown_settings()}"


def test_what_is_shown_of_a_secret_confirms_no_guess():
    shown = [
        distinct_masked_value(f"{name}_PASSWORD", value)
        for name, value in (("A", "hunter2"), ("B", "letmein"))
    ]
    assert [*shown, distinct_masked_value("A_PASSWORD", "another")] == ["****", "****", "****#2"]


@pytest.mark.parametrize(
    ("name", "value", "is_masked"),
    [
        ("ANYTHING", "Zq8-made-up", True),
        ("NOTIFY", "https://hooks.example.org/T0/B0/made-up", True),
        ("FRAMEWORK", "tensorflow", False),
        ("DATA", "/data/imagenet-2012", False),
        ("WANTED", "2.13.0.1", False),
        ("GITHUB_REPOSITORY", "someone/something", False),
    ],
)
def test_an_inherited_value_is_private_unless_it_is_plainly_harmless(monkeypatch, name, value, is_masked):
    monkeypatch.setenv(name, value)
    assert without_private(f"got {value}") == f"got {'****' if is_masked else value}"


@given(st.text("ab'\"\\\nü🙂 /", min_size=1, max_size=6), st.sampled_from(["API_TOKEN", "ANYTHING"]))
def test_a_value_is_masked_however_python_or_json_escapes_it(middle, name):
    value = f"Zq9{middle}Zq9-end"
    with pytest.MonkeyPatch.context() as patched:
        patched.setenv(name, value)
        escaped = value.encode("unicode_escape").decode()
        for text in (value, repr([value]), json.dumps(value), escaped, repr(value.encode())):
            assert "Zq9" not in without_private(text)


TESTS = """
import os, pytest

@pytest.mark.parametrize("word", [os.environ["ANYTHING"], "f(x)", "f[x]"])
def test_call(word):
    assert word != "$ANYTHING"
    sum(range(100_000 if word == "f(x)" else 1000))
"""


def test_a_secret_in_a_test_id_is_stored_nowhere_and_each_id_has_a_value_of_its_own(perfcore, tmp_path):
    commit(write(tmp_path, {"test_it.py": TESTS}))
    done = perfcore("run", "HEAD", "test_it.py", "--json", ANYTHING=SECRET)
    values = {case["name"].partition("::")[2] or case["name"]: case["value"] for case in done.json["cases"]}
    assert list(values) == ["test_call[$ANYTHING]", "test_call[f(x)]", "test_call[f[x]]"]
    assert values["test_call[f(x)]"] > 10 * values["test_call[f[x]]"]
    assert done.status == 0
    assert SECRET not in done.text
    assert files_with_the_secret(tmp_path) == []


def test_a_history_that_was_stored_under_a_secret_goes_on_without_it(tmp_path, monkeypatch):
    monkeypatch.setenv("ANYTHING", SECRET)
    remember({})
    former, name = (f"virtualenv-py3.11-API_TOKEN{each}" for each in (SECRET, "____"))
    stored = {f"test_call[{SECRET}]": [[1.0], [], "1"]}
    write_run(tmp_path / "desk", "a" * 40, former, stored, env_vars={"API_TOKEN": "****"})
    (tmp_path / "desk/1.json").rename(tmp_path / f"desk/aaaaaaaa-{former}.json")
    assert [read_run(path).environment for path in result_files(tmp_path)] == [name]
    header = SeriesHeader(name, "3.11", variables={"API_TOKEN": SECRET}, former_name=former)
    files = HistoryFiles(tmp_path, "desk", header)
    assert files.entry("a" * 40, Slot("test_call[$ANYTHING]", "1")).value == 1.0
    assert files_with_the_secret(tmp_path) == []


@pytest.mark.slow
def test_a_secret_in_the_matrix_is_in_no_result_or_page(perfcore, tmp_path):
    benchmarks = "import os\ndef time_it(word): sum(range(999))\ntime_it.params = [os.environ['API_TOKEN']]"
    configuration = {"version": 1, "project": "proj", "repo": ".", "environment_type": "virtualenv"}
    configuration |= {"branches": ["main"], "matrix": {"env_nobuild": {"API_TOKEN": [SECRET]}}}
    files = {"benchmarks/__init__.py": "", "benchmarks/b.py": benchmarks}
    commit(write(package(tmp_path, "proj", "mine"), files | {"asv.conf.json": json.dumps(configuration)}))
    done = perfcore("run", "--json")
    assert [case["status"] for case in done.json["cases"]] == ["ok"], done.text
    assert SECRET not in done.text, done.text
    assert files_with_the_secret(tmp_path / "results") + files_with_the_secret(tmp_path / "html") == []
