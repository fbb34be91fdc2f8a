"""Looks up the slowdowns that are known for the dependency upgrades in a pull request.

The CI job that measures may run a fork's code, so it passes on only version numbers. The job
that posts the comment looks those versions up in its own list of slowdowns, so that no text
from a fork is shown. The lookup is optional, so a failure only prints a notice.
"""

import textwrap
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager

from packaging.version import Version

from perfcore.analyses.known import StatedSide, UpgradeReport, known_upgrade
from perfcore.analyses.known.versions import followed_packages
from perfcore.analyses.question import Question
from perfcore.github.documents import JobResult, ReportedVersions
from perfcore.reports import markdown
from perfcore.reports.model import Block, Paragraph
from perfcore.results.slowdowns import read_slowdowns
from perfcore.support.progress import say

# A lock has at most a version for each Python and platform.
_MOST_VERSIONS = 20
_LONGEST_VERSION = 40
_CODE_WIDTH = 100


@contextmanager
def failure_as_notice() -> Iterator[None]:
    """Turn any error in the block into a notice, so that the comparison's own report is kept."""
    try:
        yield
    except Exception as error:
        say(f"::notice::The known slowdowns could not be looked up. {' '.join(str(error).split())}")


def upgrade_of(question: Question) -> UpgradeReport | None:
    """Return a report of the known slowdowns between the old and new sides' framework versions.

    Return None if both sides have the same framework versions.
    """
    old, new = question.each_side()
    report = known_upgrade(old, new)
    return report if report.changes else None


def upgrade_texts(results: Sequence[JobResult]) -> tuple[list[str], list[str]]:
    """Return Markdown paragraphs on the known slowdowns in the framework upgrades that CI jobs tested.

    The first list holds the summaries, and the second holds the details.
    """
    answers: list[str] = []
    details: list[str] = []
    seen = []
    for upgrade in (result.upgrade for result in results):
        if not upgrade or upgrade in seen:
            continue
        seen.append(upgrade)
        with failure_as_notice():
            slowdowns = read_slowdowns()
            packages = followed_packages(slowdowns)
            old = _side("OLD", upgrade.old, packages)
            new = _side("NEW", upgrade.new, packages)
            report = UpgradeReport(old, new, slowdowns)
            answers += _paragraphs(report, report.opening_blocks())
            details += _paragraphs(report, map(_with_detail_as_code, report.detail_blocks()))
    return answers, details


def _side(title: str, reported: ReportedVersions, packages: Sequence[str]) -> StatedSide:
    """Build a side from a job's untrusted report, taking only the version numbers of known packages."""
    versions = {}
    for package in packages:
        if package in reported.versions:
            texts = (each[:_LONGEST_VERSION] for each in reported.versions[package][:_MOST_VERSIONS])
            versions[package] = sorted({Version(Version(each).base_version) for each in texts})
    return StatedSide(title, versions)


def _paragraphs(report: UpgradeReport, blocks: Iterable[Block]) -> list[str]:
    return [markdown.render(report, [block]).strip("\n") + "\n" for block in blocks]


def _with_detail_as_code(block: Block) -> Block:
    """Convert a paragraph with the style `detail` to a code block. Return any other block unchanged.

    Such a paragraph may cite a GitHub issue. If the citation were ordinary text, GitHub would add a
    cross-reference to the issue's timeline for every pull request that we comment on.
    """
    if not (isinstance(block, Paragraph) and block.style == "detail"):
        return block
    wrapper = textwrap.TextWrapper(
        _CODE_WIDTH, subsequent_indent="  ", break_long_words=False, break_on_hyphens=False
    )
    return Paragraph("", code="\n".join(map(wrapper.fill, block.text.splitlines())))
