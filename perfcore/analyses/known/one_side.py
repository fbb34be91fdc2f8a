"""The report of `perfcore known SIDE`: the known slowdowns in one side's versions."""

from collections.abc import Sequence

from packaging.version import Version

from perfcore.analyses.known.versions import (
    can_slow,
    followed_versions,
    mapped_versions,
    measured_as,
    versions_as_json,
)
from perfcore.analyses.known.wording import (
    ONLY_FRAMEWORKS,
    SCOPE,
    any_framework,
    open_version_errors,
    slowdown_blocks,
    slowdown_count,
    version_note,
)
from perfcore.releases.frameworks import FRAMEWORKS
from perfcore.reports.model import Block, Paragraph, Report, SimpleReport
from perfcore.results.slowdowns import Slowdown, by_cause, read_slowdowns
from perfcore.sides.side import SideSpec


def known(side: SideSpec, slowdowns: Sequence[Slowdown] | None = None) -> Report:
    """Return a report of the side's known slowdowns. `slowdowns` defaults to the list that perfcore ships."""
    listed = sorted(read_slowdowns() if slowdowns is None else slowdowns, key=lambda each: -each.ratio)
    versions = followed_versions(side, listed)
    listed = [each for each in listed if can_slow(each, versions)]
    found: list[Slowdown] = []
    blocks: list[Block] = []
    for package, version in [(name, each) for name in versions for each in versions[name]]:
        measured = measured_as(package, version)
        own = [each for each in listed if each.package == package and each.affects(measured)]
        own = [each.on(str(measured)) for each in own]
        seen = {(each.name, each.new) for each in found}
        found += [each for each in own if (each.name, each.new) not in seen]
        groups = by_cause(own)
        blocks.append(Paragraph(_heading(package, version, len(groups)), "heading"))
        blocks += [block for group in groups for block in slowdown_blocks(group)]
    for package in versions:
        if package not in FRAMEWORKS and not versions[package]:
            blocks.append(
                Paragraph(f"The slowdowns of {package} are left out, since its version is not stated.")
            )
    if not versions:
        blocks.append(Paragraph(f"{side.title} has no {any_framework()}. {ONLY_FRAMEWORKS}"))
    if found:
        blocks.append(SCOPE)
    keys = {"slowdowns": [each.as_json() for each in found], "versions": versions_as_json(versions)}
    return SimpleReport(blocks, keys, open_version_errors(side.title, versions))


def _heading(package: str, version: Version, count: int) -> str:
    mapped = mapped_versions(package)
    measured = measured_as(package, version)
    opening = f"{package} {version} has {slowdown_count(count)}"
    if measured < mapped[0] and (note := version_note(package, version)):
        return note
    if measured > mapped[-1]:
        return f"{opening}, going by {mapped[-1]}, the newest that this perfcore knows."
    return f"{opening}." if measured == version else f"{opening}, going by {measured}, its last patch."
