"""The report of `perfcore known OLD NEW`.

It lists the known slowdowns that an upgrade introduces or fixes, and the features it removes.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from perfcore.analyses.known.effects import Removal, brings_in, mends, removed_by
from perfcore.analyses.known.versions import (
    VersionChange,
    can_slow,
    followed_versions,
    measured_as,
    version_changes,
    versions_as_json,
)
from perfcore.analyses.known.wording import (
    ONLY_FRAMEWORKS,
    SCOPE,
    any_framework,
    open_version_errors,
    slowdown_blocks,
    slowdown_count,
    slowdown_title,
    version_note,
)
from perfcore.reports.model import Block, Paragraph, Report
from perfcore.results.slowdowns import Slowdown, by_cause, read_slowdowns
from perfcore.sides.side import SideSpec
from perfcore.sides.stated import StatedVersions
from perfcore.support.units import counted, in_words


@dataclass(frozen=True)
class StatedSide:
    """A side's title, and the framework versions that it specifies.

    `newest` is set if the side asks for a framework's newest build, with a name such as torch-nightly.
    """

    title: str
    versions: StatedVersions
    newest: str | None = None

    def as_json(self) -> dict[str, Any]:
        return {"name": self.title, "versions": versions_as_json(self.versions)}


def known_upgrade(
    old: SideSpec, new: SideSpec, slowdowns: Sequence[Slowdown] | None = None
) -> "UpgradeReport":
    """Return a report on moving from `old` to `new`. `slowdowns` defaults to the list that perfcore ships."""
    listed = read_slowdowns() if slowdowns is None else slowdowns
    return UpgradeReport(_stated(old, listed), _stated(new, listed), listed)


def _stated(side: SideSpec, slowdowns: Sequence[Slowdown]) -> StatedSide:
    return StatedSide(side.title, followed_versions(side, slowdowns), side.environment.newest)


@dataclass(frozen=True)
class UpgradeReport(Report):
    """A report of the known slowdowns that an upgrade from `old` to `new` introduces or fixes.

    It also lists the features that the upgrade removes or restores.
    """

    old: StatedSide
    new: StatedSide
    slowdowns: Sequence[Slowdown]

    @cached_property
    def changes(self) -> list[VersionChange]:
        return version_changes(self.old.versions, self.new.versions)

    @cached_property
    def brought_in(self) -> list[Slowdown]:
        found = []
        for each in self._largest_first:
            if change := next((change for change in self.changes if brings_in(change, each)), None):
                found.append(each.on(str(measured_as(change.package, change.new))))
        return found

    @cached_property
    def mended(self) -> list[Slowdown]:
        return [each for each in self._largest_first if any(mends(c, each) for c in self.changes)]

    @cached_property
    def removed(self) -> list[Removal]:
        return self._removed_by(self.changes)

    @cached_property
    def restored(self) -> list[Removal]:
        return self._removed_by([change.reversed() for change in self.changes])

    @property
    def is_mapped(self) -> bool:
        """Whether both sides give exact versions, and perfcore has measured the releases that differ."""
        is_open = not all((*self.old.versions.values(), *self.new.versions.values()))
        if is_open or self.old.newest or self.new.newest:
            return False
        return all(change.is_mapped for change in self.changes)

    def summary(self) -> str:
        """Return the effects of the upgrade in one sentence."""
        if not self.changes:
            return self._summary_without_changes()
        subject = in_words([_change_in_words(change) for change in self.changes])
        if not (self.removed or self.restored or any(change.spans_releases for change in self.changes)):
            return f"It is not known what {subject} changes, since that was not measured."
        effects = [
            f"introduces {slowdown_count(len(by_cause(self.brought_in)))}",
            f"fixes {len(by_cause(self.mended)) or 'none'}",
        ]
        if self.removed:
            effects.append(f"removes {in_words([each.feature for each in self.removed])}")
        # A downgrade may lose features that were added later, and additions are not tracked.
        elif not any(change.is_downgrade for change in self.changes):
            effects.append("removes nothing that perfcore measures")
        if self.restored:
            effects.append(f"restores {in_words([each.feature for each in self.restored])}")
        opening = subject.capitalize() if self.is_mapped else f"As far as it was measured, {subject}"
        return f"{opening} {in_words(effects)}."

    def notes(self) -> list[str]:
        """Return the report's caveats, such as a package that was not compared.

        If a version was never measured, a caveat says which measured version is used in its place.
        """
        notes = [*_side_notes(self.old, self.new), *_side_notes(self.new, self.old)]
        for change in self.changes:
            notes += filter(None, (version_note(change.package, each) for each in (change.old, change.new)))
        return list(dict.fromkeys(notes))

    def opening_blocks(self) -> Iterator[Block]:
        """Yield the report's summary, followed by any caveats about it."""
        yield Paragraph(self.summary(), "strong")
        if notes := self.notes():
            yield Paragraph("\n".join(notes))

    def detail_blocks(self) -> Iterator[Block]:
        """Yield sections on the slowdowns introduced or fixed, and the features removed or restored."""
        if self.brought_in:
            yield Paragraph("Introduced", "heading")
        for group in by_cause(self.brought_in):
            yield from slowdown_blocks(group)
        lists = {
            "Fixed": [self._mended_line(group) for group in by_cause(self.mended)],
            "Removed": [_removal_line(each) for each in self.removed],
            "Restored": [_removal_line(each) for each in self.restored],
        }
        for heading, lines in lists.items():
            if lines:
                yield Paragraph(heading, "heading")
                yield Paragraph("\n".join(lines), "detail")
        if self.brought_in or self.mended:
            yield SCOPE

    def blocks(self) -> list[Block]:
        return [*self.opening_blocks(), *self.detail_blocks()]

    def data(self) -> dict[str, Any]:
        return {
            "old": self.old.as_json(),
            "new": self.new.as_json(),
            "summary": self.summary(),
            "notes": self.notes(),
            "mapped": self.is_mapped,
            "changes": [each.as_json() for each in self.changes],
            "brought_in": [each.as_json() for each in self.brought_in],
            "mended": [each.as_json() for each in self.mended],
            "removed": [each.as_json() for each in self.removed],
            "restored": [each.as_json() for each in self.restored],
        }

    def errors(self) -> list[str]:
        errors = (open_version_errors(side.title, side.versions) for side in (self.old, self.new))
        return list(dict.fromkeys(error for each in errors for error in each))

    @property
    def _largest_first(self) -> list[Slowdown]:
        own = (s for s in self.slowdowns if can_slow(s, self.old.versions) and can_slow(s, self.new.versions))
        return sorted(own, key=lambda each: -each.ratio)

    def _removed_by(self, changes: Sequence[VersionChange]) -> list[Removal]:
        return list(dict.fromkeys(each for change in changes for each in removed_by(change, self.slowdowns)))

    def _summary_without_changes(self) -> str:
        if not (self.old.versions or self.new.versions):
            return f"Neither side has {any_framework()}. {ONLY_FRAMEWORKS}"
        if not self.is_mapped:
            return "It is not known what changes, since a side does not state its version."
        shared = [package for package in self.old.versions if package in self.new.versions]
        if not shared:
            return "The sides have no framework in common, so there is no upgrade to look up."
        kept = in_words([_versions_in_words(package, self.old) for package in shared])
        return f"Both sides have {kept}, so no known slowdown is brought in or mended."

    def _mended_line(self, group: Sequence[Slowdown]) -> str:
        """Return one line about a group of slowdowns that the old side has and the new side does not.

        For an upgrade, the line also says how the slowdown was fixed. A downgrade involves no fix, since it
        only goes back to before the slowdown began.
        """
        slowdown, *others = group
        title = slowdown_title(slowdown)
        if others:
            title += f", and {counted(len(others), 'other case')} with the same cause"
        line = f"{title}. It began in {slowdown.new}."
        if any(mends(change, slowdown) and not change.is_downgrade for change in self.changes):
            return f"{line} {slowdown.state}"
        return line


def _change_in_words(change: VersionChange) -> str:
    verb = "downgrading" if change.is_downgrade else "upgrading"
    return f"{verb} {change.package} from {change.old} to {change.new}"


def _versions_in_words(package: str, side: StatedSide) -> str:
    return f"{package} {in_words(list(map(str, side.versions[package])))}"


def _removal_line(removal: Removal) -> str:
    return f"From {removal.package} {removal.gone_in} on, {removal.feature} no longer runs."


def _side_notes(side: StatedSide, other: StatedSide) -> Iterator[str]:
    if side.newest:
        yield f"No package index is queried, so {side.newest} means the newest release that perfcore knows."
    for package, versions in side.versions.items():
        if not versions:
            yield f"{package} is not compared, since {side.title} does not state its version."
        elif package not in other.versions:
            yield f"{other.title} has no {package}, so {_versions_in_words(package, side)} is not compared."
        elif len(versions) > 1 and versions != other.versions[package]:
            yield f"There are several versions in {side.title}: {_versions_in_words(package, side)}."
