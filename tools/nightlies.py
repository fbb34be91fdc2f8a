"""Compares a framework's nightly build with its latest release. Only `issues` needs a token that can write.

python -m tools.nightlies measure FILE OLD NEW [REGEX]...  # writes FILE if a slowdown is confirmed
python -m tools.nightlies issues FOLDER                    # opens an issue for each such file, once

Without a pattern, the cases of the map are measured.
"""

import json
import os
import re
import sys
import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from packaging.version import Version

from perfcore.cli import ending_errors
from perfcore.github.__main__ import ActionVariables, api_of
from perfcore.github.api import BOT, RepositoryApi, with_retries, written_by_bot
from perfcore.github.issues import PERMISSIONS, unless_issues_are_off
from perfcore.github.markup import fits
from perfcore.releases.frameworks import FRAMEWORKS
from perfcore.support.errors import PerfcoreError
from perfcore.support.files import read_json, write_atomically
from perfcore.support.progress import say
from perfcore.workloads.needs import version_of
from tools.commands import mapped_cases, only, perfcore_json

# Nightly builds move by a few percent all the time, and nobody would act on that.
_THRESHOLD = "--threshold=10%"
# Each slowdown takes minutes to explain, and most of a build's slowdowns share a cause.
_MAX_EXPLAINED = 4
_MARKER = re.compile(r"^<!-- perfcore nightly (\S+ \S+) (.+) -->\r?$", re.MULTILINE)
_CUT = "The rest does not fit here. The whole report is in the artifact of the workflow's run."


def measure(file: Path, old: str, new: str, patterns: Sequence[str]) -> None:
    """Compare a nightly build with a release, and write a report to the file if a slowdown is confirmed.

    A slowdown is confirmed if `explain`, which measures it again, also finds it.
    """
    (framework,) = (name for name in FRAMEWORKS if old.startswith(name))
    selection = [f"--bench={each}" for each in patterns] or only(mapped_cases(framework))
    compared = perfcore_json("compare", old, new, _THRESHOLD, *selection)
    release = str(version_of(framework, compared["old"]["packages"]))
    nightly = str(version_of(framework, compared["new"]["packages"]))
    if not any(case["ratio"] for case in compared["cases"]):
        raise PerfcoreError(f"No case could be measured on {new}: {compared['cases'][0]['reason']}")
    if Version(nightly) < Version(release):
        say(f"The newest nightly build, {nightly}, is older than the release {release}.")
        return
    slower = sorted(_slower(compared), key=lambda case: -case["ratio"])[:_MAX_EXPLAINED]
    if not slower:
        say(f"Nothing is slower on {framework} {nightly} than on {release}.")
        return
    # The sides are pinned to exact versions, so the report's commands still mean the same builds next week.
    sides = [compared[key]["settings"].get("newest", text) for key, text in (("old", old), ("new", new))]
    binaries = FRAMEWORKS[framework].binaries
    if binaries and new.endswith("-nightly"):
        sides[1] += f" {binaries}=={compared['new']['packages'][binaries]}"
    with tempfile.TemporaryDirectory() as folder:
        report = Path(folder, "report.md")
        chosen = only(case["name"] for case in slower)
        explained = perfcore_json("explain", *sides, _THRESHOLD, *chosen, f"--report={report}")
        if not (confirmed := [case["name"] for case in _slower(explained)]):
            say("A second measurement found no slowdown.")
            return
        found = {
            "format": 1,
            "framework": framework,
            "release": release,
            "nightly": nightly,
            "cases": confirmed,
        }
        write_atomically(file, json.dumps(found | {"report": report.read_text(encoding="utf-8")}))


def _slower(report: Mapping[str, Any]) -> list[Any]:
    return [case for case in report["cases"] if case["verdict"] == "slower"]


def open_issue(api: RepositoryApi, found: Mapping[str, Any]) -> None:
    """Open a GitHub issue for a slowdown.

    Nothing is opened if earlier issues about the same release, open or closed, cover all of its cases.
    """
    since = f"{found['framework']} {found['release']}"
    listed = filter(written_by_bot, api.listed("issues", state="all", creator=BOT))
    markers = filter(None, (_MARKER.search(each["body"] or "") for each in listed))
    already_reported = {name for each in markers if each[1] == since for name in each[2].split()}
    if set(found["cases"]) <= already_reported:
        say(f"{since}: the slowdown has its issue already")
        return
    title = f"{FRAMEWORKS[found['framework']].title} {found['nightly']} is slower than {found['release']}"
    body = f"<!-- perfcore nightly {since} {' '.join(found['cases'])} -->\n{found['report']}"
    issue = api.write("POST", "issues", title=title, body=_truncated(body))
    say(f"{since}: opened {issue['html_url']}")


def _truncated(body: str) -> str:
    """Return the body, dropping final paragraphs until GitHub accepts its length. No code block is split."""
    if fits(body):
        return body
    kept = body
    while True:
        kept = kept.rpartition("\n\n")[0]
        shortened = f"{kept}\n\n{_CUT}"
        is_in_code_block = len(re.findall("^```", kept, re.MULTILINE)) % 2 == 1
        if fits(shortened) and not is_in_code_block:
            return shortened


def main(words: list[str], variables: Mapping[str, str]) -> None:
    match words:
        case ["measure", file, old, new, *patterns] if old.startswith(tuple(FRAMEWORKS)):
            measure(Path(file), old, new, patterns)
        case ["issues", folder]:
            api = api_of(variables, PERMISSIONS)
            files = sorted(Path(folder).glob("*.json"))

            def open_all() -> None:
                for file in files:
                    open_issue(api, read_json(file))

            with unless_issues_are_off():
                with_retries(open_all)
        case _:
            raise PerfcoreError(str(__doc__))


if __name__ == "__main__":
    with ending_errors():
        main(sys.argv[1:], ActionVariables(os.environ))
