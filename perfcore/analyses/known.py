"""`perfcore known`: the confirmed slowdowns that a side's versions have. It measures nothing."""

from collections.abc import Iterator, Sequence

from packaging.version import Version

from perfcore.analyses.question import Question
from perfcore.releases.catalogue import release_near, releases_of
from perfcore.releases.frameworks import FRAMEWORKS
from perfcore.reports.model import Block, Paragraph, Report, SimpleReport
from perfcore.results.slowdowns import Slowdown, read_slowdowns
from perfcore.sides.side import SideSpec
from perfcore.sides.stated import stated_versions
from perfcore.support.units import counted, format_change, format_number

_SCOPE = (
    "Each was measured with a small workload on a CPU, and slows your code only if that does the same. "
    "To measure yours: perfcore compare OLD NEW your_script.py"
)


def known(side: SideSpec, slowdowns: Sequence[Slowdown] | None = None) -> Report:
    """Of those that ship in the package, unless other `slowdowns` are given."""
    listed = sorted(read_slowdowns() if slowdowns is None else slowdowns, key=lambda each: -each.ratio)
    versions, found, blocks = stated_versions(side), list[Slowdown](), list[Block]()
    for package, version in [(name, each) for name in versions for each in versions[name]]:
        measured = _measured_as(package, version)
        own = [each for each in listed if each.package == package and each.affects(measured)]
        found += [each for each in own if each not in found]
        blocks.append(Paragraph(_heading(package, version, len(own)), "heading"))
        blocks += [block for each in own for block in _blocks(each)]
    if not versions:
        *titles, last = (each.title for each in FRAMEWORKS.values())
        blocks.append(Paragraph(f"{side.title} has no {', '.join(titles)} or {last}. Only those are mapped."))
    blocks += [Paragraph(_SCOPE, "faint")] if found else []
    left_open = [
        f"{side.title} does not say which version of {package} it has. Add {package}==VERSION to the side, "
        "or give its lock or its installed environment."
        for package in versions
        if not versions[package]
    ]
    stated = {package: list(map(str, versions[package])) for package in versions}
    return SimpleReport(
        blocks, {"slowdowns": [each.as_json() for each in found], "versions": stated}, left_open
    )


def _measured_as(package: str, version: Version) -> Version:
    """A minor release is measured at its last patch, which stands for the others."""
    release = release_near(package, str(version))
    return Version(release.version) if release else version


def _heading(package: str, version: Version, count: int) -> str:
    releases, measured = releases_of(package), _measured_as(package, version)
    said = f"{package} {version} has {counted(count, 'known slowdown') if count else 'no known slowdown'}"
    if measured < Version(releases[0].version):
        return f"{package} {version} is older than all that is mapped, which starts at {releases[0].version}."
    if measured > Version(releases[-1].version):
        return f"{said}, going by {releases[-1].version}, the newest that this perfcore knows."
    return f"{said}." if measured == version else f"{said}, going by {measured}, its last patch."


def _blocks(slowdown: Slowdown) -> Iterator[Block]:
    yield Paragraph(f"{format_change(slowdown.ratio)}: {slowdown.title}", "strong")
    python = ", with another Python" * slowdown.changes_python
    sides = [f"{slowdown.package}-{version}" for version in (slowdown.old, slowdown.new)]
    command = Question(sides, None).only(slowdown.name).command("explain")
    lines = {
        "when": f"It came in {slowdown.new}, after {slowdown.old}{python}. {slowdown.state}",
        "ratio": "{} (interval {} to {})".format(
            *map(format_number, (slowdown.ratio, slowdown.low, slowdown.high))
        ),
        "cause": slowdown.cause,
        "remedy": slowdown.remedy or "None is known.",
        "report": slowdown.report,
        "to repeat": command,
    }
    yield Paragraph("\n".join(f"{label}: {text}" for label, text in lines.items() if text), "detail")
