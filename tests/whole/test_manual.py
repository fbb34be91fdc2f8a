"""The commands of the README and the tutorial run, and print what those pages show, but for the figures."""

import re
import shlex
import shutil

import pytest

from tests.conftest import ROOT

PAGES = ("README.md", "docs/is-my-code-slower.md", "docs/known.md")
FIGURE = re.compile(r"\(?[\d,]+(\.\d+)?%?\)?[,;]?|[nµm]?s,?|-+")


def transcripts():
    """Each command of the pages, with all the lines that they show of its output."""
    shown = {}
    for page in PAGES:
        text = (ROOT / page).read_text(encoding="utf-8")
        for command, output in re.findall(r"```console\n\$ (.*?)\n(.*?)```", text, re.DOTALL):
            shown.setdefault(command, []).extend(line for line in output.splitlines() if line != "...")
    return shown


def without_figures(text):
    """Which function of a chain of calls heads a cause is measured too."""
    words = re.sub(r"(?<=  python:) .*", "", text).split()
    return " ".join(word for word in words if not FIGURE.fullmatch(word))


@pytest.mark.slow
@pytest.mark.parametrize("command", transcripts())
def test_a_command_prints_what_the_manual_shows(perfcore, tmp_path, command):
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    program, *arguments = shlex.split(command)
    done = perfcore(*arguments)
    assert program == "perfcore", done.text
    assert done.status in (0, 1), done.text
    printed = without_figures(done.out)
    assert [line for line in transcripts()[command] if without_figures(line) not in printed] == [], done.out
    if "--report" in arguments:
        title = (tmp_path / "bug.md").read_text(encoding="utf-8").splitlines()[0]
        assert without_figures(title) in without_figures((ROOT / PAGES[1]).read_text(encoding="utf-8"))


def test_the_tutorial_shows_the_example_as_it_is():
    (code,) = re.findall(r"```python\n(.*?)```", (ROOT / PAGES[1]).read_text(encoding="utf-8"), re.DOTALL)
    assert (ROOT / "examples/clip_step.py").read_text().endswith(code)


def test_every_link_in_the_manual_leads_to_a_file_and_a_heading():
    broken = []
    for page in (ROOT / "README.md", *ROOT.glob("docs/**/*.md")):
        for path, heading in re.findall(r"\]\((?!https?:)([^)#\s]*)#?([^)\s]*)\)", page.read_text("utf-8")):
            target = page.parent / path if path else page
            if not (target.exists() and (not heading or heading in headings_of(target))):
                broken.append(f"{page.name}: {path}#{heading}")
    assert broken == []


def headings_of(page):
    """As GitHub names them in an address."""
    titles = re.findall(r"^#+ (.*)", page.read_text(encoding="utf-8"), re.MULTILINE)
    return {re.sub(r"[^\w\- ]", "", title.lower()).replace(" ", "-") for title in titles}
