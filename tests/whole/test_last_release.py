"""Today's code beside that of a released commit. These need the repository's history."""

import re
import subprocess
import sys

import pytest

from perfcore.releases.catalogue import catalogue
from tests.conftest import ROOT, run_command, run_module

RELEASE = "5dc8218"
LOOP = "control_flow.fizzbuzz/python/small"
# The released command, ending as if it had been stopped just before it removed its journal.
STOPPED = """
from perfcore.experiments.journal import Journal
from perfcore.cli import main
Journal.close = lambda self: None
main()
"""

pytestmark = pytest.mark.skipif(
    subprocess.run(["git", "cat-file", "-e", RELEASE], cwd=ROOT, capture_output=True).returncode != 0,
    reason=f"this clone lacks commit {RELEASE}",
)


def test_its_workloads_can_be_measured(installed):
    installed("baseline")
    sides = [f"baseline commit={RELEASE}", "baseline"]
    done = run_module("perfcore", ["compare", *sides, "-b", LOOP, "--threshold", "25%", "--json"], ROOT, {})
    assert [(case["name"], case["verdict"]) for case in done.json["cases"]] == [(LOOP, "same")]


def test_none_of_its_pins_has_moved():
    lines = subprocess.check_output(
        ["git", "grep", "==", RELEASE, "--", "*/locks/*.txt"], cwd=ROOT, text=True
    )
    pins = re.findall(r"locks/(.+)\.txt:(.+)==(.+)", lines)
    now = {name: release.pins() for name, release in catalogue().items()}
    assert pins
    assert [(release, name) for release, name, version in pins if now[release].get(name) != version] == []


def test_a_survey_that_it_began_is_resumed(tmp_path, perfcore):
    archive = subprocess.check_output(["git", "archive", "--prefix=old/", RELEASE, "perfcore"], cwd=ROOT)
    subprocess.run(["tar", "-x"], input=archive, cwd=tmp_path, check=True)
    (tmp_path / "two.py").write_text("def time_a(): sum(range(1000))\ndef time_b(): sum(range(4000))")
    arguments, home = ["survey", "two.py", "--json"], {"PERFCORE_HOME": str(tmp_path / "home")}
    older = home | {"PYTHONPATH": str(tmp_path / "old")}
    begun = run_command([sys.executable, "-c", STOPPED, *arguments], tmp_path, older)
    resumed = perfcore(*arguments, **home)
    assert "Resuming" in resumed.err
    assert [each["ratio"] for each in resumed.json["ratios"]] == [begun.json["ratios"][0]["ratio"]]
