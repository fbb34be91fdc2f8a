"""Today's code beside that of a released commit. These need the repository's history."""

import re
import subprocess

import pytest

from perfcore.releases.catalogue import catalogue
from tests.conftest import ROOT, run_module

RELEASE = "5dc8218"
LOOP = "control_flow.fizzbuzz/python/small"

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
