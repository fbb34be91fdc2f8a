"""The text that `perfcore known` prints, shared by its report on one side and its report on an upgrade."""

from collections.abc import Iterator, Sequence

from packaging.version import Version

from perfcore.analyses.known.versions import judged_by, mapped_versions, measured_as
from perfcore.analyses.question import Question
from perfcore.releases.frameworks import FRAMEWORKS
from perfcore.reports.model import Block, Paragraph
from perfcore.results.slowdowns import Slowdown
from perfcore.sides.stated import StatedVersions
from perfcore.support.units import counted, format_change, format_number, in_words

ONLY_FRAMEWORKS = "perfcore has measured only those frameworks. Use `perfcore compare` for other packages."
SCOPE = Paragraph(
    "Each was measured with a small workload on a CPU, and slows your code only if that does the same. "
    "To measure yours: perfcore compare OLD NEW your_script.py",
    "faint",
)


def slowdown_blocks(group: Sequence[Slowdown]) -> Iterator[Block]:
    """Yield the text for a group of slowdowns with one cause: the first in full, the others a line each."""
    slowdown, *others = group
    yield Paragraph(slowdown_title(slowdown), "strong")
    came = f"{slowdown.package} {slowdown.new}" if slowdown.is_of_dependency else slowdown.new
    python = ", with another Python" if slowdown.changes_python else ""
    ratio, low, high = map(format_number, (slowdown.ratio, slowdown.low, slowdown.high))
    lines = [
        ("when", f"It began between {slowdown.old} and {came}{python}. {slowdown.state}"),
        ("ratio", f"{ratio} (interval {low} to {high})"),
        ("cause", slowdown.cause),
        ("remedy", slowdown.remedy or "None is known for this version."),
        ("report", slowdown.report),
        *(
            ("with the same cause", f"{slowdown_title(each)}{_differing_fix(each, slowdown)}")
            for each in others
        ),
        ("to repeat", Question(slowdown.sides, None).only(slowdown.name).command("explain")),
    ]
    yield Paragraph("\n".join(f"{label}: {text}" for label, text in lines if text), "detail")


def _differing_fix(slowdown: Slowdown, first: Slowdown) -> str:
    if slowdown.fixed_in == first.fixed_in:
        return ""
    return f", fixed in {slowdown.fixed_in}" if slowdown.fixed_in else ", with no fix shown"


def slowdown_title(slowdown: Slowdown) -> str:
    cores = " on all cores" if slowdown.threads == "all" else ""
    return f"{format_change(slowdown.ratio)}{cores}: {slowdown.title}"


def slowdown_count(count: int) -> str:
    return counted(count, "known slowdown") if count else "no known slowdown"


def version_note(package: str, version: Version) -> str | None:
    """Return a note saying that perfcore has no timings for this exact version, or None if it has.

    The note names a nearby version that was measured.
    """
    mapped = mapped_versions(package)
    measured = measured_as(package, version)
    if measured < mapped[0]:
        return f"{package} {version} is older than all that was measured, which starts at {mapped[0]}."
    if measured > mapped[-1]:
        return f"{package} {version} is newer than all that was measured, which ends at {mapped[-1]}."
    if measured not in mapped:
        return f"{package} {version} was not measured, and is judged by {judged_by(package, version)}."
    if measured != version:
        return (
            f"{package} {version} is judged by {measured}, the only patch of its release that was measured."
        )
    return None


def any_framework() -> str:
    return in_words([each.title for each in FRAMEWORKS.values()], "or")


def open_version_errors(title: str, versions: StatedVersions) -> list[str]:
    """Return an error message for each framework that a side requires without giving its version.

    `title` is the side's name in the messages.
    """
    return [
        f"{title} does not say which version of {package} it has. Add {package}==VERSION to the side, "
        "or give its lock or its installed environment."
        for package in versions
        if package in FRAMEWORKS and not versions[package]
    ]
