"""`perfcore blame` as a user runs it, on real environments of made-up packages."""

import os
import re
import sys
from pathlib import Path

import pytest

import perfcore as package
from tests.conftest import contents, run_command
from tests.made_up_index import Index
from tests.promised import require_promised_keys
from tools.planted_packages import MadeUp, calling, environment, work

QUICK = ["--threshold", "20%", "--budget", "2"]
NAMES = ["first", "second", "third", "fourth"]


def sides(folder, old, new, script=calling(NAMES)):  # noqa: B008
    """Two environments in which NAMES and an idle package move. Some have the code or the package given."""
    (folder / "use.py").write_text(script)
    for version, own in (("1.0", old), ("2.0", new)):
        codes = dict.fromkeys([*NAMES, "idle"], work(500)) | own
        packages = {
            name: MadeUp(version, each) if isinstance(each, str) else each for name, each in codes.items()
        }
        environment(folder / version, packages)
    return "./1.0", "./2.0", "use.py:step"


def by_package(case):
    return {each["package"]: each for each in case["culprits"]}


@pytest.mark.slow
def test_two_culprits_are_found_with_what_must_move_together_and_no_environment_changes(perfcore, tmp_path):
    old = {"second": MadeUp("1.0", work(500), ["third==1.0"])}
    new = {"first": work(4500), "second": MadeUp("2.0", work(2500), ["third==2.0"])}
    arguments = sides(tmp_path, old, new)
    before = contents(tmp_path)
    done = perfcore("blame", *arguments, *QUICK, "--no-versions", "--json", PYTHONDONTWRITEBYTECODE="1")
    require_promised_keys("blame", done.json)
    (case,) = done.json["cases"]
    found = by_package(case)
    assert done.status == 1
    assert {name: each["with"] for name, each in found.items()} == {"first": [], "second": ["third"]}
    assert 2.2 < found["first"]["ratio"] < 4
    assert case["cleared"] == ["fourth", "idle"]
    assert case["not_loaded"] == ["idle"]
    # It is measured, and is exactly 0 only once the remainder has been shown to be the same.
    assert case["unaccounted"] < 0.05
    assert case["pin"]["requirements"] == ["first==1.0", "second==1.0", "third==1.0"]
    assert case["pin"]["kept"] == 2
    assert contents(tmp_path) == before


@pytest.mark.slow
def test_one_that_hides_behind_a_speed_up_is_found_and_the_sides_still_pass(perfcore, tmp_path):
    arguments = sides(tmp_path, {"fourth": work(4500)}, {"second": work(4500)})
    done = perfcore("blame", *arguments, *QUICK, "--no-versions")
    assert done.status == 0
    assert "Changing second from 1.0 to 2.0 made it" in done.out
    assert re.search(r"(?m)^fourth +1.0 +2.0 .* faster$", done.out)


@pytest.mark.slow
def test_a_pair_that_is_slow_only_together_beside_a_mixture_that_does_not_run(perfcore, tmp_path):
    reader = "import first\n" + work("500 + first.EXTRA")
    fussy = "import fourth\nassert fourth.LAYOUT == {0}, 'fourth has another layout'\n" + work(500)
    old = {"first": work(500) + "EXTRA = 0", "third": fussy.format(1), "fourth": work(500) + "LAYOUT = 1"}
    new = {"first": work(500) + "EXTRA = 6000", "third": fussy.format(2), "fourth": work(500) + "LAYOUT = 2"}
    done = perfcore(
        "blame", *sides(tmp_path, old, new | {"second": reader}), *QUICK, "--no-versions", "--json"
    )
    found = by_package(done.json["cases"][0])
    assert {name: each["only_with"] for name, each in found.items()} == {
        "first": ["second"],
        "second": ["first"],
    }


@pytest.mark.slow
def test_where_nothing_is_slower_nobody_is_named_also_from_python(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    found = package.blame(*sides(tmp_path, {}, {}), threshold=0.2, budget=60)
    (case,) = found.as_json()["cases"]
    assert found.exit_status == 0
    assert case["culprits"] == []
    assert case["cleared"] == sorted([*NAMES, "idle"])


@pytest.mark.slow
def test_the_project_and_a_variable_are_suspects_too(perfcore, tmp_path):
    script = "import os, own, first\ndef step():\n    first.work(), own.work()\n"
    script += "    if 'MORE' in os.environ: own.work()\n"
    old, new, script = sides(tmp_path, {}, {}, script)
    for name, length in (("before", 500), ("after", 3000)):
        (tmp_path / name).mkdir()
        (tmp_path / name / "own.py").write_text(work(length))
    done = perfcore("blame", f"{old} project=before", f"{new} project=after MORE=1", script, *QUICK, "--json")
    (case,) = done.json["cases"]
    assert by_package(case).keys() == {"after", "settings"}
    assert by_package(case)["settings"]["new"] == "MORE=1"
    assert case["pin"] is None
    assert "first" in case["cleared"]


@pytest.mark.slow
def test_a_change_of_python_is_told_from_that_of_a_package(perfcore, tmp_path, installed):
    installed("tensorflow-1.15")
    index = Index(tmp_path / "index")
    for version in ("1.0", "2.0"):
        index.add("lib", version, "import sys\n" + work("500 if sys.version_info < (3, 8) else 5000"))
    (tmp_path / "use.py").write_text(calling(["lib"]))
    done = perfcore(
        "blame",
        "python=3.7 lib==1.0",
        "python=3.11 lib==2.0",
        "use.py:step",
        f"--with=index={index.url}",
        *QUICK,
        "--json",
    )
    (case,) = done.json["cases"]
    assert list(by_package(case)) == ["python"]
    assert case["cleared"] == ["lib"]
    assert case["pin"]["requirements"] == ["python=3.7"]


@pytest.mark.slow
def test_the_release_and_its_fix_are_found_and_the_report_repeats_elsewhere(perfcore, tmp_path):
    index = Index(tmp_path / "index")
    home = str(tmp_path / "home")
    for version in ("1.0", "1.1", "1.2", "1.3", "1.4", "1.5", "1.6"):
        broken = "raise ImportError\n" * (version == "1.1")
        index.add("guilty", version, broken + work(5000 if version in ("1.3", "1.4") else 500))
        index.add("other", version, work(500))
    (tmp_path / "use.py").write_text(calling(["guilty", "other"]))
    for name, version in (("old", "1.0"), ("new", "1.4")):
        (tmp_path / f"{name}.txt").write_text(f"guilty=={version}\nother=={version}\n")
    with index.served() as server:
        words = ["requirements=old.txt", "requirements=new.txt", "use.py:step", f"--with=index={server.url}"]
        done = perfcore("blame", *words, *QUICK, "--report=report.md", PERFCORE_HOME=home)
        assert re.search(
            r"guilty 1.3 made it [\d.]+ times slower, and 1.5 fixed that. "
            r"`guilty!=1.3,!=1.4` restores the old speed, with the other upgrade kept.",
            done.out,
        )
        report = (tmp_path / "report.md").read_text()
        assert "+    for number in range(5000):" in report
        assert str(tmp_path) not in report
        (elsewhere := tmp_path / "elsewhere").mkdir()
        commands = re.search(r"(?s)```sh\n(.*?)\n```", report)[1]
        path = f"{Path(sys.executable).parent}:{os.defpath}"
        again = run_command(
            ["sh", "-ec", f"{commands} --no-trials {' '.join(QUICK)}"],
            elsewhere,
            {"PATH": path, "PERFCORE_HOME": home},
        )
    assert again.status == 0
    assert "They differ in guilty (1.2 to 1.3)." in again.out
    assert "slower" in again.out
