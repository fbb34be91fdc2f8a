"""The weekly comparison of a nightly build with its release, and its issue."""

import json

import pytest

from perfcore.support.errors import PerfcoreError
from tests.github.conftest import github, waits  # noqa: F401
from tests.github.mock_api import REPOSITORY, WRITING
from tools import nightlies

NIGHTLY = "0.13.0.dev20261228"


def compared(nightly=NIGHTLY, **ratios):
    def side(version):
        return {"packages": {"jax": version, "jaxlib": version}, "settings": {"newest": f"jax=={version}"}}

    cases = [
        {"name": name, "ratio": ratio, "verdict": "slower" if (ratio or 0) > 1.1 else "same", "reason": "No"}
        for name, ratio in ratios.items()
    ]
    return {"old": side("0.12.2"), "new": side(nightly), "cases": cases}


@pytest.fixture
def measured(monkeypatch, tmp_path):
    """Given the reports of the commands in turn, it gives what was written, and the commands."""

    def run(*reports):
        commands = []

        def answer(*arguments):
            commands.append(arguments)
            if arguments[0] == "explain":
                (tmp_path / arguments[-1].removeprefix("--report=")).write_text("# Why")
            return reports[len(commands) - 1]

        monkeypatch.setattr(nightlies, "perfcore_json", answer)
        file = tmp_path / "found/jax.json"
        nightlies.main(["measure", str(file), "jax-latest", "jax-nightly"], {})
        return json.loads(file.read_text()) if file.exists() else None, commands

    return run


def test_only_what_is_slower_twice_is_reported_and_on_the_same_builds(measured):
    found, (first, second) = measured(compared(a=1.5, b=3, c=1), compared(a=1.02, b=3))
    assert (found["cases"], found["nightly"], found["report"]) == (["b"], NIGHTLY, "# Why")
    assert any("reported" in word for word in first)
    assert second[1:3] == ("jax==0.12.2", f"jax=={NIGHTLY} jaxlib=={NIGHTLY}")
    assert [word for word in second if word.startswith("--bench")] == ["--bench=^b$", "--bench=^a$"]


@pytest.mark.parametrize(
    "reports", [[compared(a=1)], [compared(a=2), compared(a=1)], [compared("0.12.2.dev20261201", a=2)]]
)
def test_no_slowdown_one_that_does_not_repeat_and_a_stale_build_give_nothing(measured, reports):
    assert measured(*reports)[0] is None


def test_a_build_on_which_nothing_runs_is_an_error(measured):
    with pytest.raises(PerfcoreError, match="No case could be measured on jax-nightly: No"):
        measured(compared(a=None))


@pytest.fixture
def weekly(github, waits, tmp_path):  # noqa: F811
    def run(cases, release="0.12.2", report="# Why"):
        found = {"framework": "jax", "release": release, "nightly": NIGHTLY, "cases": cases, "report": report}
        (tmp_path / "jax.json").write_text(json.dumps(found))
        variables = {"GITHUB_API_URL": github.url, "GITHUB_REPOSITORY": REPOSITORY["full_name"]}
        nightlies.main(["issues", str(tmp_path)], variables | {"GITHUB_TOKEN": WRITING})
        return list(github.issues.values())

    return run


def test_a_slowdown_gets_one_issue_and_another_only_for_a_new_case_or_release(weekly):
    (issue,) = weekly(["a", "b"])
    assert (issue["title"], issue["body"][-5:]) == (f"JAX {NIGHTLY} is slower than 0.12.2", "# Why")
    issue["state"] = "closed"
    assert [len(weekly(cases)) for cases in (["b"], ["a", "c"], ["b", "c"])] == [1, 2, 2]
    assert len(weekly(["a"], "0.13.0")) == 3


def test_a_long_report_is_cut_outside_its_code(weekly):
    (issue,) = weekly(["a"], report="# Why\n\n```diff\n" + "a line\n\n" * 10_000 + "```\n\nThe end")
    assert issue["body"].endswith(f"# Why\n\n{nightlies._CUT}")
