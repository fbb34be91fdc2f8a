"""The commands of the README, the tutorial and the guides run, and print what those pages show."""

import re
import shlex
import shutil
import subprocess
import sys
import tomllib

import pytest

from tests.conftest import ROOT, run_module
from tools.manual import pages

MANUAL = sorted(ROOT.glob("docs/**/*.md"))
WITH_COMMANDS = [page for page in (ROOT / "README.md", *MANUAL) if "```console" in page.read_text("utf-8")]
# Figures, units, rules, hashes and addresses differ from run to run.
VARYING = re.compile(r"\(?[\d,]+(\.\d+)?%?\)?[,;.]*|[nµm]?s[,.]?|-+|\W*(\w+=)?[0-9a-f]{8,12}\W*|file:.*")


def transcript_of(page):
    """Each command of the page, with the lines that it shows of the output."""
    blocks = "".join(re.findall(r"```console\n(.*?)```", page.read_text(encoding="utf-8"), re.DOTALL))
    for entry in re.split(r"^\$ ", blocks, flags=re.MULTILINE)[1:]:
        command, *output = entry.splitlines()
        yield shlex.split(command), [line.removesuffix("...") for line in output]


def without_figures(text):
    return " ".join(word for word in text.split() if not VARYING.fullmatch(word))


@pytest.mark.slow
@pytest.mark.parametrize("page", WITH_COMMANDS, ids=lambda page: page.stem)
def test_a_pages_commands_print_what_it_shows(tmp_path, page):
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    folder = tmp_path
    for (program, *arguments), shown in transcript_of(page):
        if program == "cd":
            folder /= arguments[0]
        elif program == "python":
            subprocess.run([sys.executable, *arguments], cwd=folder, check=True)
        else:
            done = run_module(program, arguments, folder, {})
            assert done.status in (0, 1), done.text
            printed = without_figures(done.out)
            assert [line for line in shown if without_figures(line) not in printed] == [], done.out
    for report in tmp_path.glob("bug.md"):
        title = report.read_text(encoding="utf-8").splitlines()[0]
        assert without_figures(title) in without_figures(page.read_text(encoding="utf-8"))


def test_the_tutorial_shows_the_example_as_it_is():
    tutorial = (ROOT / "docs/tutorial.md").read_text(encoding="utf-8")
    (code,) = re.findall(r"```python\n(.*?)```", tutorial, re.DOTALL)
    assert (ROOT / "examples/clip_step.py").read_text().endswith(code)


def test_the_generated_pages_are_those_of_todays_code():
    for path, text in pages().items():
        assert path.read_text(encoding="utf-8") == text, "Run `python -m tools.manual`."


def test_the_published_manual_has_every_page_in_its_menu():
    menu = str(tomllib.loads((ROOT / "zensical.toml").read_text())["project"]["nav"])
    assert set(re.findall(r"[\w/-]+\.md", menu)) == {str(page.relative_to(ROOT / "docs")) for page in MANUAL}


def test_every_link_leads_to_a_file_and_a_heading():
    broken = []
    for page in (*ROOT.glob("*.md"), *MANUAL, *ROOT.glob("perfcore/**/*.md")):
        for path, heading in re.findall(r"\]\((?!https?:)([^)#\s]*)#?([^)\s]*)\)", page.read_text("utf-8")):
            target = page.parent / path if path else page
            if not (target.exists() and (not heading or heading in headings_of(target))):
                broken.append(f"{page.relative_to(ROOT)}: {path}#{heading}")
    assert broken == []


def headings_of(page):
    """The page's headings, as GitHub names them in an address."""
    titles = re.findall(r"^#+ (.*)", page.read_text(encoding="utf-8"), re.MULTILINE)
    return {re.sub(r"[^\w\- ]", "", title.lower()).replace(" ", "-") for title in titles}
