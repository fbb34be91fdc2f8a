"""A password in an index's address, or in a variable, reaches nothing that is shown or stored."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from perfcore.site.command import site_from
from perfcore.support.masking import without_secrets
from tests.conftest import contents
from tests.made_up import write_run
from tests.made_up_index import Index, work

SECRET = "made-up-7f3a9c"
TELLS = "raise RuntimeError('refused ' + __import__('os').environ['API_TOKEN'])"


def files_with_the_secret(folder):
    return [name for name, data in contents(folder).items() if SECRET.encode() in data + name.encode()]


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
